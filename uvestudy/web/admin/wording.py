"""The part of the Design tab that rewords and translates what participants read."""

from collections.abc import Sequence
from typing import Any

import gradio as gr

from uvestudy.study.studies import Study, get_study, set_words
from uvestudy.study.tasks import task_of
from uvestudy.study.words import default_words, words_for
from uvestudy.web.access import member_of
from uvestudy.web.admin.frame import Frame
from uvestudy.web.site import Site


def wording_editor(site: Site, frame: Frame) -> None:
    # What has been typed and not yet saved, by study, so that it outlasts a redraw.
    unsaved = gr.State({})

    @gr.render([frame.study, unsaved], [frame.shown.change], show_progress="hidden")
    def wording(name: str | None, typed: dict[int, dict[str, str]]) -> None:
        if name:
            study = get_study(site.store, name)
            _editor(site, frame, study, typed.get(study.id, {}), unsaved, status)

    status = gr.HTML(elem_classes="status")


def _editor(site: Site, frame: Frame, study: Study, edits: dict[str, str], unsaved: gr.State, status: gr.HTML) -> None:
    words = words_for(study.words, (block.kind for block in study.blocks))
    instructions = {
        key: f"Instructions: {task_of(key.split('.')[0]).title}" for key in words if key.endswith(".instructions")
    }
    pages = {"consent": "Consent", **instructions, "debrief": "Debrief"}
    gr.Markdown(
        "### Wording\nReplace the consent with the one that your ethics board approved. "
        "In these pages, `# Heading`, `**bold**`, lists and links work."
    )

    def box(key: str, label: str, **options: Any) -> gr.Textbox:
        editable = not (study.frozen_at and "." in key)
        return gr.Textbox(
            edits.get(key, words[key]) if editable else words[key], label=label, interactive=editable, **options
        )

    boxes = {key: box(key, label, lines=6) for key, label in pages.items()}
    with gr.Accordion("Translate the buttons, questions and messages", open=False), gr.Row():
        gr.Markdown("Each box is headed by the English. Keep what stands in `{braces}`.", min_width=2000)
        boxes["language"] = box("language", "Language code, such as en, de or ar", min_width=340)
        boxes |= {
            key: box(key, default_words()[key], min_width=340, lines=1 + len(words[key]) // 45)
            for key in words
            if key not in boxes
        }

    def changes(typed: Sequence[str]) -> dict[str, str]:
        return {key: text or "" for key, text in zip(boxes, typed, strict=True) if text != words[key]}

    def note(by_study: dict[int, dict[str, str]], *typed: str) -> dict[int, dict[str, str]]:
        return by_study | {study.id: changes(typed)}

    def save(request: gr.Request, *typed: str) -> str:
        set_words(site.store, study, changes(typed), member_of(request).name)
        return "The wording is saved. See it as participants will with the preview link on the Recruit tab."

    fields = list(boxes.values())
    gr.on(
        [field.blur for field in fields],
        note,
        [unsaved, *fields],
        unsaved,
        show_progress="hidden",
        trigger_mode="multiple",
    )
    frame.act(gr.Button("Save the wording", variant="primary").click, save, fields, status)
