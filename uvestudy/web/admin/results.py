"""The Results tab: a study's report, and its files and data to download."""

from urllib.parse import quote, urlencode

import gradio as gr
from fastapi import APIRouter, Response

from uvestudy.errors import Refusal
from uvestudy.web.admin.frame import Frame, chosen_study
from uvestudy.web.html import notice, render
from uvestudy.web.site import Site

_DOWNLOADS = {
    "page": ("Report", "One HTML page to send or print"),
    "report": ("Tables and figures", "CSV, LaTeX, SVG, PDF and the methods text"),
    "bundle": ("Reviewer's bundle", "De-identified; reproduces the numbers"),
    "csv": ("Data as CSV", "With a dictionary; safe in a spreadsheet"),
    "raw": ("Data as raw CSV", "Every text unchanged, for R or Python"),
    "xlsx": ("Data for Excel", "One workbook"),
    "spss": ("Data for SPSS", "Labelled .sav files"),
}


def tab(site: Site, frame: Frame) -> None:
    def draw(
        name: str | None, min_support: int | None, resamples: int | None, seed: int | None, test_runs: bool
    ) -> tuple[str, str]:
        from uvestudy.report.analyses import Scoring
        from uvestudy.report.html import as_fragment
        from uvestudy.report.study_report import study_report
        from uvestudy.stats.bootstrap import Resampling

        try:
            if min_support is None or resamples is None or seed is None:
                raise Refusal("An option is empty. Give a whole number in each.")
            study = chosen_study(site.store, name)
            report = study_report(site.store, study, Scoring(min_support, Resampling(resamples, seed)))
        except Refusal as refusal:
            return "", notice(refusal)
        query = {
            "study": name,
            "min_support": min_support,
            "resamples": resamples,
            "seed": seed,
            "test_runs": test_runs,
        }
        links = [(f"/api/admin/results/{kind}?{urlencode(query)}", *words) for kind, words in _DOWNLOADS.items()]
        return render("downloads.html", links=links), as_fragment(report)

    with gr.Accordion("Options", open=False):
        with gr.Row():
            min_support = gr.Number(1, label="Minimum support", info="Participants who must name a cue", precision=0)
            resamples = gr.Number(2000, label="Resamples", info="For the bootstrap intervals", precision=0)
            seed = gr.Number(0, label="Seed", info="The same seed gives the same intervals", precision=0)
        test_runs = gr.Checkbox(label="Add pilots, previews and rehearsals to the data downloads")
        update = gr.Button("Update the results")
    downloads, report = gr.HTML(padding=False), gr.HTML(min_height=160, padding=False)
    gr.on(
        [frame.shown.change, update.click, test_runs.input, min_support.submit, resamples.submit, seed.submit],
        draw,
        [frame.study, min_support, resamples, seed, test_runs],
        [downloads, report],
        show_progress_on=[report],
        trigger_mode="always_last",
    )


def routes(site: Site) -> APIRouter:
    router = APIRouter()

    @router.get("/results/{kind}")
    def download(
        kind: str, study: str, min_support: int = 1, resamples: int = 2000, seed: int = 0, test_runs: bool = False
    ) -> Response:
        from uvestudy.report.analyses import Scoring
        from uvestudy.report.exports import export_files
        from uvestudy.report.folder import PAGE, zipped
        from uvestudy.report.html import as_page
        from uvestudy.report.study_report import study_files, study_report
        from uvestudy.stats.bootstrap import Resampling

        chosen, scoring = chosen_study(site.store, study), Scoring(min_support, Resampling(resamples, seed))
        if kind == "page":
            return _attachment(f"{chosen.name}-{PAGE}", as_page(study_report(site.store, chosen, scoring)).encode())
        if kind == "report":
            files = study_files(study_report(site.store, chosen, scoring))
        else:
            files = export_files(site.store, chosen, kind, scoring, test_runs)
        if kind == "xlsx":
            return _attachment(f"{chosen.name}.xlsx", *files.values())
        return _attachment(f"{chosen.name}-{kind}.zip", zipped(files))

    return router


def _attachment(name: str, content: bytes) -> Response:
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}", "Cache-Control": "no-store"}
    return Response(content, media_type="application/octet-stream", headers=headers)
