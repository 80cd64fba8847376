"""The Results tab: a study's report, and its files and data to download."""

from collections.abc import Iterator
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

import gradio as gr
from fastapi import APIRouter, Response

from uvestudy.errors import Refusal
from uvestudy.study.studies import Study
from uvestudy.web.admin.frame import Frame, chosen_study
from uvestudy.web.html import notice, render
from uvestudy.web.site import Site

if TYPE_CHECKING:
    from uvestudy.report.analyses import Scoring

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
        name: str | None, min_support: int, resamples: int, seed: int, test_runs: bool
    ) -> Iterator[tuple[str, str]]:
        """The downloads come first, since a report takes some seconds."""
        options = {"min_support": min_support, "resamples": resamples, "seed": seed}
        try:
            study = chosen_study(site.store, name)
            if None in options.values():
                raise Refusal("An option is empty. Give a whole number in each.")
            query = urlencode({"study": study.name, **options, "test_runs": test_runs})
            links = [(f"/api/admin/results/{kind}?{query}", *words) for kind, words in _DOWNLOADS.items()]
            downloads = render("downloads.html", links=links)
            yield downloads, notice("Computing the results…", "note")
            yield downloads, _fragment(site, study, _scoring(min_support, resamples, seed))
        except Refusal as refusal:
            yield "", notice(refusal)

    with gr.Accordion("Options", open=False):
        with gr.Row():
            min_support = gr.Number(1, label="Minimum support", info="Participants who must name a cue", precision=0)
            resamples = gr.Number(2000, label="Resamples", info="For the bootstrap intervals", precision=0)
            seed = gr.Number(0, label="Seed", info="The same seed gives the same intervals", precision=0)
        test_runs = gr.Checkbox(label="Add pilots, previews and rehearsals to the data downloads")
        update = gr.Button("Update the results")
    downloads, report = gr.HTML(padding=False), gr.HTML(padding=False)
    gr.on(
        [frame.shown.change, update.click, test_runs.input, min_support.submit, resamples.submit, seed.submit],
        draw,
        [frame.study, min_support, resamples, seed, test_runs],
        [downloads, report],
        show_progress="hidden",
        trigger_mode="always_last",
    )


def routes(site: Site) -> APIRouter:
    router = APIRouter()

    @router.get("/results/{kind}")
    def download(
        kind: str, study: str, min_support: int = 1, resamples: int = 2000, seed: int = 0, test_runs: bool = False
    ) -> Response:
        from uvestudy.report.exports import export_files
        from uvestudy.report.folder import PAGE, zipped
        from uvestudy.report.html import as_page
        from uvestudy.report.study_report import study_files, study_report

        chosen, scoring = chosen_study(site.store, study), _scoring(min_support, resamples, seed)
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


def _scoring(min_support: int, resamples: int, seed: int) -> "Scoring":
    from uvestudy.report.analyses import Scoring
    from uvestudy.stats.bootstrap import Resampling

    return Scoring(min_support, Resampling(resamples, seed))


def _fragment(site: Site, study: Study, scoring: "Scoring") -> str:
    from uvestudy.report.html import as_fragment
    from uvestudy.report.study_report import study_report

    return as_fragment(study_report(site.store, study, scoring))


def _attachment(name: str, content: bytes) -> Response:
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}", "Cache-Control": "no-store"}
    return Response(content, media_type="application/octet-stream", headers=headers)
