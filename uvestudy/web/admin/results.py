"""The Results tab: a study's report, and its files and data to download."""

from collections.abc import Iterator
from urllib.parse import urlencode

import gradio as gr
from fastapi import APIRouter, Response

from uvestudy.errors import Refusal
from uvestudy.report.downloads import Asked, download, report_fragment
from uvestudy.web.admin.frame import Frame, chosen_study
from uvestudy.web.apart import run_apart
from uvestudy.web.api import attachment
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
        name: str | None, min_support: int, resamples: int, seed: int, test_runs: bool
    ) -> Iterator[tuple[str, str]]:
        """The downloads come first, since a report takes some seconds."""
        try:
            asked = Asked(chosen_study(site.store, name).name, min_support, resamples, seed, test_runs)
            if None in vars(asked).values():
                raise Refusal("An option is empty. Give a whole number in each.")
            query = urlencode(vars(asked))
            links = [(f"/api/admin/results/{kind}?{query}", *words) for kind, words in _DOWNLOADS.items()]
            downloads = render("downloads.html", links=links)
            yield downloads, notice("Computing the results…", "note")
            yield downloads, run_apart(report_fragment, site.settings, asked)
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
    def results(
        kind: str, study: str, min_support: int = 1, resamples: int = 2000, seed: int = 0, test_runs: bool = False
    ) -> Response:
        asked = Asked(chosen_study(site.store, study).name, min_support, resamples, seed, test_runs)
        return attachment(*run_apart(download, site.settings, asked, kind))

    return router
