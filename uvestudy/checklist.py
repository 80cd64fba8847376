"""A study's way from its sample to its results: what is done, what blocks it, and the one next step."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from uvestudy.coding import ledger
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.stages import eligible_coders
from uvestudy.files.text import counted, listed
from uvestudy.hosting.durability import lacks_storage
from uvestudy.hosting.whereabouts import published_to
from uvestudy.settings import Settings
from uvestudy.store import coding
from uvestudy.store.database import Store
from uvestudy.study.analysis_plan import current_plan
from uvestudy.study.descriptions import model_texts, models_of
from uvestudy.study.participants import progress
from uvestudy.study.sample_changes import sample_warning
from uvestudy.study.studies import Study, sample_of

_State = Literal["done", "next", "later", "skipped"]


@dataclass(frozen=True)
class Step:
    """`stage` is Prepare, Collect, Code or Results, and `place` the workspace's screen for it.

    A step is "skipped" once the study has gone past it undone. `obstacle` says what must be mended first.
    """

    stage: str
    title: str
    place: str
    state: _State
    detail: str
    obstacle: str = ""


def checklist(store: Store, settings: Settings, study: Study) -> list[Step]:
    """In order, with exactly one that is "next". It asks nothing of the network."""
    with store.read() as db:
        is_coding = coding.plan_of(db, study.id) is not None
    begun = is_coding or study.frozen_at is not None or study.state not in ("draft", "pilot")
    steps = [*_prepare(store, study, begun), *_collect(store, settings, study, begun, is_coding)]
    if study.has_block("cues"):
        steps += _code(store, study, is_coding)
    steps.append(Step("Results", "Read the results", "results", "later", "The report, its methods and the data."))
    first = next(step for step in steps if step.state == "later")
    return [replace(step, state="next") if step is first else step for step in steps]


def next_step(steps: list[Step]) -> Step:
    return next(step for step in steps if step.state == "next")


def _state(done: object, passed: object = False) -> _State:
    return "done" if done else "skipped" if passed else "later"


def _prepare(store: Store, study: Study, begun: bool) -> Iterator[Step]:
    if images := len(sample_of(store, study)):
        drawn = f"{counted(images, 'image')}. {sample_warning(store, study) or ''}".strip()
        yield Step("Prepare", "Draw the sample", "sample", "done", drawn)
    own = not study.has_stock_consent
    consent = "It is in your own words." if own else "No ethics board has approved the stock text."
    yield Step("Prepare", "Word the consent", "wording", _state(own, begun), consent)
    locked = current_plan(store, study)
    plan = f"Locked on {locked.date}." if locked else "See the time and cost, and fix the analysis before you open."
    yield Step("Prepare", "Lock the plan", "plan", _state(locked, begun), plan)


def _collect(store: Store, settings: Settings, study: Study, begun: bool, is_coding: bool) -> Iterator[Step]:
    pilot, real = (progress(store, study, kind) for kind in ("pilot", "real"))
    yield _going_online(store, settings, study, begun or bool(pilot.started) or study.state == "pilot")
    wiped = "This Space has no bucket, so a restart would wipe the answers." if lacks_storage(settings) else ""
    piloted = f"{pilot.finished} finished it." if pilot.started else "Optional. A few people, who do not count."
    yield Step("Collect", "Run a pilot", "recruit", _state(pilot.finished, begun), piloted)
    opened = "Participants can be sent its link." if study.state == "open" else f"Its state is “{study.state}”."
    yield Step("Collect", "Open the study", "recruit", _state(begun), opened, "" if study.practice else wiped)
    locked = current_plan(store, study)
    wanted = locked.plan.participants if locked else study.recruiting.places
    turnout = f"{real.counted} in the results{f', of {wanted} planned' if wanted else ''}."
    if wanted and real.finished >= wanted and study.state != "closed" and not is_coding:
        yield Step("Collect", "Close the study", "recruit", "later", turnout)
    else:
        enough = (study.state == "closed" or is_coding) and real.counted
        empty = "The study is closed, and nobody counts." if study.state == "closed" and not enough else ""
        yield Step("Collect", "Collect the answers", "participants", _state(enough, is_coding), turnout, empty)


def _going_online(store: Store, settings: Settings, study: Study, passed: bool) -> Step:
    if settings.public_url or settings.space_id:
        return Step("Collect", "Go online", "hosting", "done", f"At {settings.public_url or settings.space_id}.")
    if place := published_to(store, study):
        moved = f"It was copied to {place.url}. What you do here does not reach that copy."
        return Step("Collect", "Go on at the Space", "hosting", _state(False, study.frozen_at), moved)
    return Step(
        "Collect", "Go online", "hosting", _state(False, passed), "Not needed if people take part at this machine."
    )


def _code(store: Store, study: Study, is_coding: bool) -> Iterator[Step]:
    pooled = [model for model in models_of(store, study) if model.in_pool]
    names = [model.name for model in pooled]
    answered = sum(text.model in names and not text.error for text in model_texts(store, study))
    missing = len(names) * len(sample_of(store, study)) - answered
    described = f"By {listed(names)}." if names else "Add every model before coding begins."
    if missing:
        described += f" {counted(missing, 'text is', 'texts are')} missing; another run fills in what failed."
    imported = all(model.origin == "imported" for model in pooled)
    state = _state(names and (imported or not missing), is_coding)
    yield Step("Collect", "Have models describe the faces", "describe", state, described)
    coders = eligible_coders(store, study)
    invited = f"{counted(len(coders), 'coder')} can sign in." if coders else "The paper has three."
    yield Step("Code", "Invite coders", "staff", _state(coders or is_coding), invited)
    now = read_ledger(store, study) if is_coding else None
    stage = now.stage if now else ledger.NOT_OPEN
    nobody = "Every coder's link is revoked." if is_coding and not coders and stage != ledger.DONE else ""
    coded = stage in (ledger.RECONCILIATION, ledger.DONE)
    unopened = "Open the desk, and freeze it when all are done."
    texts = f"{counted(now.tally['texts'], 'text')} in the pool." if now else unopened
    yield Step("Code", "Code the texts blind", "coding", _state(coded), texts, nobody)
    left = f"{counted(now.unsettled, 'case')} left." if now and coded else "The coders settle them together."
    yield Step("Code", "Settle the differences", "coding", _state(stage == ledger.DONE), left)
