"""The Describe tab: models' texts for a study's images."""

from pathlib import Path
from typing import Any

import gradio as gr

from uvestudy.errors import Refusal
from uvestudy.study.describing import describe, import_texts, remove_model
from uvestudy.study.descriptions import model_texts, models_of
from uvestudy.study.studies import get_study, sample_of
from uvestudy.web.access import member_of
from uvestudy.web.admin.forms import table_fields, table_options
from uvestudy.web.admin.frame import Frame, chosen_study
from uvestudy.web.html import render
from uvestudy.web.site import Site


def tab(site: Site, frame: Frame) -> None:
    gr.Markdown(
        "Each model's final affinity text joins the participants' cues in the blind pool. "
        "Add every model before coding begins."
    )
    with gr.Row():
        with gr.Column():
            spec = gr.Textbox(
                label="Model to run",
                placeholder="The model of this server",
                info="Or lite, a Hub id, an adapter's folder, or remote:NAME.",
            )
            label = gr.Textbox(label="Its name in the results", placeholder="The model's own")
            run_button = gr.Button("Describe the images", variant="primary")
        with gr.Column():
            upload = gr.File(label="Or a table of texts: image, model, text", height=150, elem_id="model-texts")
            explained = table_fields()
            import_button = gr.Button("Import the texts")
    status = gr.HTML(elem_classes="status")
    overview = gr.HTML()
    with gr.Accordion("Remove a model", open=False):
        doomed = gr.Dropdown(
            [], allow_custom_value=True, label="Model", info="Possible until coding begins, and recorded."
        )
        remove_button = gr.Button("Remove its texts", variant="stop")

    def run(name: str | None, model: str, called: str, bar: gr.Progress = gr.Progress()) -> str:  # noqa: B008
        study = chosen_study(site.store, name)
        bar(0, "Waiting for the model")
        with site.host.engine_for(model.strip() or None) as engine:
            for step in describe(site.store, study, engine, called.strip() or None):
                bar((step.done + step.failed, step.total), unit="images")
        failures = f" {step.failed} failed; run it again to retry them." if step.failed else ""
        return f"{step.model} has described {step.done} of {step.total} images.{failures}"

    def bring_in(name: str | None, path: str | None, *typed: str) -> str:
        if not path:
            raise Refusal("Add a table with the columns image, model and text.")
        imported = import_texts(site.store, chosen_study(site.store, name), Path(path), options=table_options(typed))
        return "\n".join([*(f"{model}: {count} texts." for model, count in imported.texts.items()), *imported.notes])

    def remove(name: str | None, model: str | None, request: gr.Request) -> str:
        remove_model(site.store, chosen_study(site.store, name), model or "", member_of(request).name)
        return f"Removed {model}."

    def draw(name: str | None) -> tuple[str, Any]:
        if not name:
            return "", gr.update(choices=[], value=None)
        study = get_study(site.store, name)
        models, texts = models_of(site.store, study), model_texts(site.store, study)
        images = {sampled.stimulus.id: sampled.stimulus for sampled in sample_of(site.store, study)}
        names = gr.update(choices=[model.name for model in models], value=None)
        return render("admin/models.html", models=models, texts=texts, images=images), names

    frame.act(run_button.click, run, [frame.study, spec, label], status)
    frame.act(import_button.click, bring_in, [frame.study, upload, *explained], status)
    frame.act(remove_button.click, remove, [frame.study, doomed], status)
    frame.on_show(draw, [overview, doomed])
