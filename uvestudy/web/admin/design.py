"""The Design tab: a study's blocks and its wording."""

from collections.abc import Callable
from typing import Any

import gradio as gr

from uvestudy.errors import Refusal
from uvestudy.study.blocks import Block
from uvestudy.study.studies import Study, get_study, set_blocks
from uvestudy.study.tasks import all_tasks, task_of
from uvestudy.web.admin.forms import form_fields, form_values, whole_number
from uvestudy.web.admin.frame import Frame, chosen_study
from uvestudy.web.admin.wording import wording_editor
from uvestudy.web.html import notice
from uvestudy.web.site import Site

_FROZEN = (
    "The design froze when the first real participant joined. The consent, debrief and buttons can still be mended."
)


def tab(site: Site, frame: Frame) -> None:
    offers = _offers()
    gr.Markdown("### Blocks\nAfter consenting, participants go through these in order.")
    status = gr.HTML(elem_classes="status")

    @gr.render([frame.study], [frame.shown.change], show_progress="hidden")
    def blocks(name: str | None) -> None:
        if not name:
            gr.HTML(notice("Create a study on the Sample tab first.", "note"))
            return
        study = get_study(site.store, name)
        if study.frozen_at:
            gr.HTML(notice(_FROZEN, "note"))
        for index, block in enumerate(study.blocks):
            with gr.Accordion(f"{index + 1}. {task_of(block.kind).title}", open=False):
                _block_editor(site, frame, status, study, index)
        if not study.frozen_at:
            with gr.Accordion("Add a block", open=False):
                for title, block in offers.items():
                    with gr.Accordion(title, open=False):
                        fields = form_fields(task_of(block.kind).options, block.options)
                        button = gr.Button(f"Add “{title}”")
                        frame.act(button.click, _adder(site, study, block), fields, status)

    wording_editor(site, frame)


def _offers() -> dict[str, Block]:
    offers = {}
    for task in sorted(all_tasks().values(), key=lambda task: task.title):
        offers[task.title] = Block(task.kind)
        offers |= {title: Block(task.kind, dict(options)) for title, options in task.presets.items()}
    return offers


def _block_editor(site: Site, frame: Frame, status: gr.HTML, study: Study, index: int) -> None:
    block, editable = study.blocks[index], not study.frozen_at
    form = task_of(block.kind).options
    fields = form_fields(form, block.options, editable)
    checks = gr.Number(block.attention_checks, label="Attention checks among its trials", interactive=editable)
    instructions = gr.Textbox(
        block.instructions,
        label="Instructions for this block alone",
        info="Left empty, the task's instructions under Wording are shown.",
        interactive=editable,
    )
    if not editable:
        return

    def save(count: float, text: str, *typed: Any) -> str:
        edited = Block(block.kind, form_values(form, typed), whole_number(count, "the attention checks"), text.strip())
        return _edit(site, study, lambda blocks: [*blocks[:index], edited, *blocks[index + 1 :]])

    def move_up() -> str:
        return _edit(site, study, lambda all: [*all[: index - 1], all[index], all[index - 1], *all[index + 1 :]])

    def remove() -> str:
        return _edit(site, study, lambda blocks: [*blocks[:index], *blocks[index + 1 :]])

    with gr.Row():
        frame.act(gr.Button("Save the block", variant="primary").click, save, [checks, instructions, *fields], status)
        if index:
            frame.act(gr.Button("Move up").click, move_up, [], status)
        frame.act(gr.Button("Remove the block").click, remove, [], status)


def _adder(site: Site, study: Study, block: Block) -> Callable[..., str]:
    def add(*typed: Any) -> str:
        added = Block(block.kind, form_values(task_of(block.kind).options, typed))
        return _edit(site, study, lambda blocks: [*blocks, added])

    return add


def _edit(site: Site, drawn: Study, change: Callable[[list[Block]], list[Block]]) -> str:
    if chosen_study(site.store, drawn.name).blocks != drawn.blocks:
        raise Refusal("The blocks were changed elsewhere since this tab was drawn. Open the tab again.")
    set_blocks(site.store, drawn, change(list(drawn.blocks)))
    return "The blocks are saved."
