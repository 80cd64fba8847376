"""The Data tab: importing images and their ratings."""

import re
from pathlib import Path
from typing import Any

import gradio as gr

from uvestudy.errors import Refusal
from uvestudy.files.headers import DIMENSIONS
from uvestudy.study.importing import import_stimuli
from uvestudy.study.stimuli import list_stimuli, remove_stimuli
from uvestudy.web.admin.forms import table_fields, table_options
from uvestudy.web.admin.frame import Frame
from uvestudy.web.html import render
from uvestudy.web.site import Site

_LABELS = {name: name.replace("_", "-").capitalize() for name in DIMENSIONS}


def _in_page_terms(problem: str) -> str:
    """The reader advises an option of the command; here it has a box."""

    def box(found: re.Match[str]) -> str:
        return f"type “{found['low']} to {found['high']}” under {_LABELS.get(found['name'], 'its')} scale"

    return re.sub(r"add --scale (?P<name>\w+)=(?P<low>-?[\d.]+):(?P<high>-?\d+(\.\d+)?)", box, problem)


def tab(site: Site, frame: Frame) -> None:
    gr.Markdown(
        "Import faces with a table of their ratings: columns `image`, `human_likeness` and `affinity`, and if you "
        "have them `geometry`, `texture`, `hair`, `category` and `split`. Means and each rater's values both work. "
        "Without a table the images come in unrated, ready for a rating study."
    )
    with gr.Row():
        table = gr.File(label="Ratings table (CSV, TSV or XLSX)", height=170, elem_id="ratings-table")
        images = gr.File(label="Images, or a ZIP of them", file_count="multiple", height=170, elem_id="images")
    with gr.Row():
        scales = [gr.Textbox(label=f"{_LABELS[d]} scale", placeholder="1 to 5", min_width=150) for d in DIMENSIONS]
    with gr.Row():
        turned = gr.CheckboxGroup(
            [(label, name) for name, label in _LABELS.items()],
            label="Reversed scales (--reversed)",
            info="Where more means less, as when eeriness stands for affinity.",
        )
        replace = gr.Checkbox(label="Replace stored images and ratings of the same name (--replace)")
    explained = table_fields()
    button = gr.Button("Import", variant="primary")
    status = gr.HTML(elem_classes="status")
    library = gr.HTML()
    with gr.Accordion("Remove images", open=False):
        doomed = gr.Dropdown([], multiselect=True, allow_custom_value=True, label="Images that no study uses")
        remove_button = gr.Button("Remove these images")

    def run(path: str | None, files: list[str] | None, reversed: list[str], replacing: bool, *typed: str) -> str:
        if not files:
            raise Refusal("Add the images, or a ZIP of them.")
        ranges = [f"{name}={text}" for name, text in zip(DIMENSIONS, typed, strict=False) if text and text.strip()]
        options = table_options(typed[len(DIMENSIONS) :], ranges, reversed or ())
        sources = [Path(file) for file in files]
        try:
            imported = import_stimuli(site.store, Path(path) if path else None, sources, options, replace=replacing)
        except Refusal as refusal:
            raise Refusal(_in_page_terms(refusal.message), map(_in_page_terms, refusal.problems)) from None
        return "\n".join(
            [f"Imported {len(imported.stimuli)} images. Next, draw a sample on the Sample tab.", *imported.notes]
        )

    def remove(names: list[str] | None) -> str:
        chosen = [stimulus for stimulus in list_stimuli(site.store) if stimulus.name in (names or ())]
        if not chosen:
            raise Refusal("Choose the images to remove.")
        remove_stimuli(site.store, chosen)
        return f"Removed {len(chosen)} images."

    def draw(_: str | None) -> tuple[str, Any]:
        stimuli = list_stimuli(site.store)
        rated = {name: label for name, label in _LABELS.items() if any(name in s.ratings for s in stimuli)}
        names = gr.update(choices=[stimulus.name for stimulus in stimuli], value=[])
        return render("admin/library.html", stimuli=stimuli, rated=rated), names

    frame.act(button.click, run, [table, images, turned, replace, *scales, *explained], status)
    frame.act(remove_button.click, remove, [doomed], status)
    frame.on_show(draw, [library, doomed])
