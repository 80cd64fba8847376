"""The part of the Design tab that rewords and translates what participants read."""

from typing import Any

import gradio as gr

from uvestudy.study.studies import Study, get_study, set_words
from uvestudy.study.tasks import task_of
from uvestudy.study.words import default_words, words_for
from uvestudy.web.access import member_of
from uvestudy.web.admin.frame import Frame
from uvestudy.web.site import Site


def wording_editor(site: Site, frame: Frame) -> None:
    @gr.render([frame.study], [frame.shown.change], show_progress="hidden")
    def wording(name: str | None) -> None:
        if name:
            _editor(site, frame, get_study(site.store, name), status)

    status = gr.HTML(elem_classes="status")


def _editor(site: Site, frame: Frame, study: Study, status: gr.HTML) -> None:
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
        # The key keeps what has been typed and not yet saved through a redraw, for as long as the stored text stays.
        kept = f"{study.id} {key} {hash(words[key])}"
        return gr.Textbox(
            words[key], label=label, interactive=not (study.frozen_at and "." in key), key=kept, **options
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

    def save(request: gr.Request, *typed: str) -> str:
        changes = {key: text or "" for key, text in zip(boxes, typed, strict=True) if text != words[key]}
        set_words(site.store, study, changes, member_of(request).name)
        return "The wording is saved. See it as participants will with the preview link on the Recruit tab."

    frame.act(gr.Button("Save the wording", variant="primary").click, save, list(boxes.values()), status)
