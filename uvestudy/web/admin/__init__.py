"""The researcher's page. Each tab is a module with `tab(site, frame)`, and `routes(site)` if it serves files."""

import importlib
import traceback
from functools import partial
from typing import Any

import gradio as gr
from fastapi import APIRouter

from uvestudy.study.studies import list_studies
from uvestudy.web.admin.frame import Frame, fresh_mark
from uvestudy.web.html import notice
from uvestudy.web.site import Site

STYLESHEETS = ("admin/admin.css", "results/downloads.css")

_NAMES = {
    "Start": "start",
    "Data": "data",
    "Sample": "sample",
    "Design": "design",
    "Recruit": "recruit",
    "Participants": "participants",
    "Describe": "describe",
    "Codebook": "codebook",
    "Coding": "coding",
    "Results": "results",
    "UVE-R": "rationales",
    "Instruments": "instruments",
    "Staff": "staff",
    "Hosting": "hosting",
}
_TABS = {}
for _title, _name in _NAMES.items():
    try:
        _TABS[_title] = importlib.import_module(f"{__name__}.{_name}")
    except ModuleNotFoundError:
        pass
    except Exception:
        traceback.print_exc(limit=-1)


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
                tab.select(partial(_opened, index), None, [current, changed], show_progress="hidden")
        gr.on(
            [blocks.load, changed.change, study.input],
            partial(_redraw, site),
            [study, known, current],
            [study, known, alarm, *marks],
            show_progress="hidden",
            trigger_mode="always_last",
        )
        gr.Timer(15).tick(partial(_alarm, site), None, alarm, show_progress="hidden")
    return blocks


def routes(site: Site) -> APIRouter:
    return APIRouter(routes=[r for tab in _TABS.values() if hasattr(tab, "routes") for r in tab.routes(site).routes])


def _opened(index: int) -> tuple[int, str]:
    return index, fresh_mark()


def _redraw(site: Site, chosen: str | None, known: list[str] | None, current: int) -> list[Any]:
    """Bring the list of studies up to date, choosing one that has just been made, and have the open tab redraw."""
    names = [study.name for study in list_studies(site.store)]
    if chosen not in names or names[-1] not in (known or ()):
        chosen = names[-1] if names else None
    marks = [fresh_mark() if index == current else gr.skip() for index in range(len(_TABS))]
    return [gr.update(choices=names, value=chosen), names, _alarm(site), *marks]


def _alarm(site: Site) -> str:
    return notice(site.keeper.status().alarm or "", "warning")
