"""The Coding tab: open the desk, follow the coders, freeze the first pass, and take a model-coded first look."""

from typing import Any

import gradio as gr

from uvestudy.coding import stages
from uvestudy.coding.automatic import EMBEDDINGS
from uvestudy.coding.ledger import FIRST_PASS, NOT_OPEN
from uvestudy.coding.summary import Summary, coding_summary
from uvestudy.engines.loading import is_remote, named_remotes
from uvestudy.errors import Refusal
from uvestudy.study.staff import find_member
from uvestudy.web import jobs
from uvestudy.web.access import member_of
from uvestudy.web.admin.frame import Frame, chosen_study, fresh_mark
from uvestudy.web.apart import run_apart
from uvestudy.web.html import notice, table
from uvestudy.web.site import Site


def tab(site: Site, frame: Frame) -> None:
    def draw(name: str | None) -> list[Any]:
        try:
            study = chosen_study(site.store, name)
        except Refusal as refusal:
            return [notice(str(refusal), "note"), *[gr.skip()] * 5]
        summary = coding_summary(site.store, study)
        invited = list(dict.fromkeys([*(m.name for m in stages.eligible_coders(site.store, study)), *summary.coders]))
        return [
            _overview(summary),
            gr.update(choices=invited, value=list(summary.coders) or invited),
            round(summary.overlap * 100, 6),
            "Open the coding desk" if summary.stage == NOT_OPEN else "Save the coders and the overlap",
            gr.update(interactive=summary.stage == FIRST_PASS),
            gr.update(interactive=summary.blind),
        ]

    def open_desk(name: str | None, chosen: list[str], percent: float | None, request: gr.Request) -> str:
        members = [find_member(site.store, coder, "coder") for coder in chosen]
        study = chosen_study(site.store, name)
        stages.open_coding(site.store, study, members, (percent or 0) / 100, member_of(request).name)
        return "The desk is open. Each coder reaches it by their own sign-in link."

    def freeze(name: str | None, anyway: bool, request: gr.Request) -> str:
        count = stages.freeze(site.store, chosen_study(site.store, name), member_of(request).name, unfinished=anyway)
        return f"The first codes of {count:,} texts are frozen. Coders now see any differences at their desk."

    overview = gr.HTML(padding=False)
    gr.Button("Refresh", size="sm").click(fresh_mark, None, frame.changed, show_progress="hidden")
    with gr.Row():
        with gr.Column(variant="panel"):
            gr.Markdown("### 1. Open the desk\nAdd every model on the Describe tab first, so that all texts are mixed.")
            coders = gr.CheckboxGroup([], label="Coders", info="Invite them on the Staff tab", interactive=True)
            overlap = gr.Number(100, label="Overlap, %", info="Everyone codes this share; other texts get one coder")
            opener = gr.Button("Open the coding desk", variant="primary")
        with gr.Column(variant="panel"):
            gr.Markdown("### 2. Freeze the first pass\nAgreement is fixed for good, and the coders start reconciling.")
            unfinished = gr.Checkbox(label="Freeze although not everyone has finished")
            freezer = gr.Button("Freeze the first pass", variant="primary")
    status = gr.HTML(elem_classes="status")
    frame.act(opener.click, open_desk, [frame.study, coders, overlap], status)
    frame.act(freezer.click, freeze, [frame.study, unfinished], status)
    _first_look(site, frame)
    frame.on_show(draw, [overview, coders, overlap, opener, freezer, _unblinding(site, frame)])


def _first_look(site: Site, frame: Frame) -> None:
    def run(name: str | None, spec: str, request: gr.Request) -> str:
        study = chosen_study(site.store, name)
        return run_apart(jobs.code_texts, site.settings, study.name, spec, member_of(request).name)

    served = [site.settings.model] if site.settings.model and is_remote(site.settings.model) else []
    with gr.Accordion("A first look, coded by a model", open=False):
        gr.Markdown("Its codes are kept apart and never shown to a coder. A remote model is sent the pool's texts.")
        specs = list(dict.fromkeys([EMBEDDINGS, *served, *named_remotes()]))
        spec = gr.Dropdown(specs, value=EMBEDDINGS, label="Automatic coder")
        button, status = gr.Button("Code automatically"), gr.HTML(elem_classes="status")
    frame.act(button.click, run, [frame.study, spec], status)


def _unblinding(site: Site, frame: Frame) -> gr.Button:
    def run(name: str | None, sure: bool, request: gr.Request) -> str:
        if not sure:
            raise Refusal("Unblinding cannot be taken back. Tick the box if you mean it.")
        stages.unblind(site.store, chosen_study(site.store, name), member_of(request).name)
        return "Results by source are now shown, for the cases that have a consensus so far."

    with gr.Accordion("Unblind early", open=False):
        sure = gr.Checkbox(label="I accept that the report will say that I unblinded before the coding was done")
        button, status = gr.Button("Unblind", variant="stop"), gr.HTML(elem_classes="status")
    frame.act(button.click, run, [frame.study, sure], status)
    return button


def _overview(summary: Summary) -> str:
    rows = [
        (p.coder, f"{p.coded:,} of {p.texts:,}", p.unclear, f"{p.practice_right} of {p.practice_tried}", p.guessed)
        for p in summary.progress
    ]
    progress = table(["Coder", "Texts coded", "Unclear", "Right in practice", "Sources guessed"], rows) if rows else ""
    return notice("\n".join(summary.in_words()), "note") + notice("\n".join(summary.flags), "warning") + progress
