"""The researcher's page. Each tab is a module with `tab(site, frame)`, and `routes(site)` if it serves files."""

from functools import partial
from typing import Any

import gradio as gr
from fastapi import APIRouter

from uvestudy.study.studies import list_studies
from uvestudy.web.admin import (
    codebook,
    coding,
    data,
    describe,
    design,
    hosting,
    instruments,
    participants,
    rationales,
    recruit,
    results,
    sample,
    staff,
    start,
)
from uvestudy.web.admin.frame import Frame, fresh_mark
from uvestudy.web.html import notice
from uvestudy.web.site import Site

STYLESHEETS = ("admin/admin.css", "results/downloads.css")

_TABS = {
    "Start": start,
    "Data": data,
    "Sample": sample,
    "Design": design,
    "Recruit": recruit,
    "Participants": participants,
    "Describe": describe,
    "Codebook": codebook,
    "Coding": coding,
    "Results": results,
    "UVE-R": rationales,
    "Instruments": instruments,
    "Staff": staff,
    "Hosting": hosting,
}
_AT_ONCE: dict[str, Any] = {"show_progress": "hidden", "trigger_mode": "multiple"}


def page(site: Site) -> gr.Blocks:
    with gr.Blocks(title="Research · uvestudy", fill_width=True, delete_cache=(3600, 3600)) as blocks:
        with gr.Row(elem_classes="masthead"):
            gr.Markdown("# uvestudy")
            study = gr.Dropdown([], label="Study", interactive=True, allow_custom_value=True)
        alarm = gr.HTML(elem_classes="status")
        current, known, changed = gr.State(0), gr.State(None), gr.State("")
        marks = [gr.State("") for _ in _TABS]
        with gr.Tabs():
            for index, (title, module) in enumerate(_TABS.items()):
                with gr.Tab(title) as tab:
                    module.tab(site, Frame(study, marks[index], changed))
                tab.select(partial(_opened, index), None, [current, marks[index]], **_AT_ONCE)
        # The open tab is looked up after the list has come, since another may have been opened meanwhile.
        changes = [blocks.load, changed.change, study.input]
        listed = gr.on(changes, partial(_studies, site), [study, known], [study, known, alarm], **_AT_ONCE)
        listed.then(_redraw, current, marks, **_AT_ONCE)
        gr.Timer(15).tick(partial(_alarm, site), None, alarm, show_progress="hidden")
    return blocks


def routes(site: Site) -> APIRouter:
    return APIRouter(routes=[r for tab in _TABS.values() if hasattr(tab, "routes") for r in tab.routes(site).routes])


def _opened(index: int) -> tuple[int, str]:
    return index, fresh_mark()


def _studies(site: Site, chosen: str | None, known: list[str] | None) -> tuple[Any, list[str], str]:
    """Bring the list of studies up to date, choosing one that has just been made."""
    names = [study.name for study in list_studies(site.store)]
    if chosen not in names or names[-1] not in (known or ()):
        return gr.update(choices=names, value=names[-1] if names else None), names, _alarm(site)
    return gr.update(choices=names), names, _alarm(site)


def _redraw(current: int) -> list[Any]:
    return [fresh_mark() if index == current else gr.skip() for index in range(len(_TABS))]


def _alarm(site: Site) -> str:
    return notice(site.keeper.status().alarm or "", "warning")
