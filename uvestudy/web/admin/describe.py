"""Models' texts for a study's images."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from uvestudy.describing.entries import OFF_LANGUAGE, can_ask_again, remove_model
from uvestudy.describing.prompts import PROMPTS, Prompt, prompt_for
from uvestudy.describing.runs import Described, ask_again, describe, follow, try_one
from uvestudy.describing.tables import import_texts
from uvestudy.engines.base import Engine, GenerativeEngine, Reprompted
from uvestudy.engines.specs import parse_spec
from uvestudy.errors import Option, Refusal
from uvestudy.files.text import counted
from uvestudy.jobs import SILENT, Reporter, Work, in_thread
from uvestudy.pcot.queries import FULL
from uvestudy.study.descriptions import model_texts, models_of
from uvestudy.study.studies import Study, sample_of
from uvestudy.web.admin.fields import TABLE_FIELDS, Field, table_options
from uvestudy.web.admin.models import MAX_TOKENS, bulk_advice, model_field, token_limit
from uvestudy.web.admin.screens import Screen, Visit
from uvestudy.web.site import Site

_WORDING = "If you edit it, it is recorded as a prompt of your own. lite takes none, and an adapter its trained one."
_ALL_RATED = "For the table of predicted against rated affinity. Only the study's own images are coded."
_SCORES = (
    "The model is given lite's scores and cues, and writes the four stages around them. This is not the paper's way."
)
_FREE = "The paper's. Otherwise a local model is fed the headings."

screen = Screen(
    "describe",
    "Describe",
    "Collect",
    3,
    "Each model's text joins the participants' cues in the blind pool. Add every model before coding begins.",
    offered=lambda visit: bool(sample_of(visit.store, visit.study)),
)


@dataclass(frozen=True)
class _Run:
    study: Study
    spec: str
    label: str | None
    prompt: Prompt
    all_rated: bool
    free_decoding: bool
    lite_scores: bool
    max_tokens: int | None


@screen.view
def _view(visit: Visit) -> dict[str, Any]:
    store, study = visit.store, visit.study
    return {
        "models": models_of(store, study),
        "texts": model_texts(store, study, beyond_sample=True),
        "images": {sampled.stimulus.id: sampled.stimulus for sampled in sample_of(store, study)},
        "advice": bulk_advice(),
        "off_language": OFF_LANGUAGE,
        "can_ask_again": can_ask_again,
    }


def _wordings(study: Study) -> dict[str, str]:
    return {name: (prompt_for(study, name).query or FULL).prompt for name in PROMPTS if name != "custom"}


def _run_fields(visit: Visit) -> list[Field]:
    wordings = _wordings(visit.study)
    filling = {name: {"wording": text} for name, text in wordings.items()}
    own_name = "Each prompt needs a name of its own."
    return [
        model_field(visit, "spec", "Model"),
        Field("label", "Its name in the results", hint=own_name, placeholder="The model's own", option=Option("as")),
        Field("prompt", "Prompt", "radio", choices={name: PROMPTS[name] for name in wordings}, sets=filling),
        Field("wording", "The prompt's words", "lines", wordings["staged"], _WORDING, rows=6),
        replace(MAX_TOKENS, group="more"),
        Field("all_rated", "Also predict the test split, or every rated image", "check", hint=_ALL_RATED, group="more"),
        Field("free", "Free decoding", "check", hint=_FREE, group="more"),
        Field("scores_from", "Take the scores from lite", "check", hint=_SCORES, group="more"),
    ]


def _run_of(visit: Visit, spec: str, label: str, prompt: str, wording: str, **more: Any) -> _Run:
    is_edited = wording.split() != _wordings(visit.study)[prompt].split()
    asked = prompt_for(visit.study, "custom" if is_edited else prompt, wording)
    limit = token_limit(more["max_tokens"])
    return _Run(visit.study, spec, label or None, asked, more["all_rated"], more["free"], more["scores_from"], limit)


@screen.job(_run_fields)
def _trial(visit: Visit, **typed: Any) -> Work:
    return in_thread(_try_one, visit.site, _run_of(visit, **typed))


@screen.job(_run_fields)
def _describe(visit: Visit, **typed: Any) -> Work:
    run = _run_of(visit, **typed)
    # Lite is the first choice in the list, so it is what a name that was typed for another model would land on.
    if run.label and parse_spec(run.spec).kind == "lite" and "lite" not in run.label.lower():
        visit.confirm(f"The model is lite. Store lite's texts under the name “{run.label}”?", "Yes, these are lite's")
    return in_thread(_describe_all, visit.site, run)


@screen.job(Field("model", kind="hidden"))
def _again(visit: Visit, model: str) -> Work:
    site, study = visit.site, visit.study
    if (found := next((one for one in models_of(site.store, study) if one.name == model), None)) is None:
        raise Refusal(f"{study.name} no longer has texts from “{model}”.")
    return in_thread(lambda report: _told(ask_again(site.store, study, found, site.host.engine_for, report)))


@screen.action(
    Field("table", "A table of texts: image, model, text", "file"),
    Field("label", "The model's name", hint="For a table with no column for it.", option=Option("as")),
    *TABLE_FIELDS,
)
def _import(visit: Visit, table: Path, label: str, **explained: Any) -> str:
    imported = import_texts(visit.store, visit.study, table, label or None, table_options(explained))
    return "\n".join([*(f"{model}: {counted(n, 'text')}." for model, n in imported.texts.items()), *imported.notes])


@screen.action(Field("model", kind="hidden"))
def _remove(visit: Visit, model: str) -> str:
    visit.confirm(f"Remove the texts of {model} from “{visit.study.name}”? The report will say so.", "Yes, remove them")
    remove_model(visit.store, visit.study, model, visit.actor)
    return f"Removed {model}."


@contextmanager
def _engine_and_prompt(site: Site, run: _Run, report: Reporter) -> Iterator[tuple[Engine, Prompt]]:
    report.progress("Waiting for the model…")
    with ExitStack() as held:
        engine = held.enter_context(site.host.engine_for(run.spec, run.max_tokens))
        lite = held.enter_context(site.host.engine_for("lite")) if run.lite_scores else None
        if run.free_decoding and isinstance(engine, GenerativeEngine):
            engine = Reprompted(engine, run.prompt.query or engine.query)
        yield engine, replace(run.prompt, scores_from=lite)


def _try_one(site: Site, run: _Run, report: Reporter = SILENT) -> str:
    with _engine_and_prompt(site, run, report) as (engine, prompt):
        return try_one(site.store, run.study, engine, run.label, prompt, run.all_rated).summary


def _describe_all(site: Site, run: _Run, report: Reporter = SILENT) -> str:
    with _engine_and_prompt(site, run, report) as (engine, prompt):
        spec = run.spec or engine.name  # The default model's name is its spec.
        steps = describe(
            site.store, run.study, engine, run.label, prompt, run.all_rated, spec=spec, stop=report.stopping
        )
        return _told(follow(steps, report))


def _told(ended: Described) -> str:
    if ended.failed:
        raise Refusal(ended.summary, [ended.failure])
    return ended.summary
