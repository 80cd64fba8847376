"""Running an engine over a study's images, and storing each answer as it arrives."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from threading import Event, Lock

from PIL.Image import Image

from uvestudy.describing.entries import (
    OFF_LANGUAGE,
    admit,
    can_ask_again,
    coded_texts,
    in_language,
    model_named,
    require_uncoded,
    sample_images,
    second_name,
)
from uvestudy.describing.prompts import STAGED, Asking, Prompt, asking_of, prompt_for, text_and_scores
from uvestudy.engines.anchored import Anchored
from uvestudy.engines.base import GUIDED, Completion, Engine, GenerativeEngine, Question, assess_and_keep, calls_at_once
from uvestudy.engines.calls import concurrently
from uvestudy.engines.clips import USUAL_FRAMES, assess_frames, worst_frame
from uvestudy.engines.loading import EngineFor
from uvestudy.engines.zerogpu import QuotaSpent
from uvestudy.errors import Option, Refusal, Remedy
from uvestudy.files.copies import copied_in
from uvestudy.files.text import counted, storable
from uvestudy.jobs import SILENT, Reporter
from uvestudy.library import Stimulus, open_footage, open_image
from uvestudy.pcot.assessment import Assessment
from uvestudy.pcot.parser import parse
from uvestudy.pcot.queries import (
    clip_instruction,
)
from uvestudy.store import models as rows
from uvestudy.store.database import Db, Store
from uvestudy.store.models import Model, Setup
from uvestudy.study.descriptions import model_texts, prediction_images
from uvestudy.study.studies import Study

# A model that takes a prompt is shown this many frames of a clip at once, none larger than this.
_CLIP_FRAMES, _FRAME_SIZE = 8, (512, 512)


@dataclass(frozen=True)
class Described:
    """How far a run is. `done` includes the images that were described before it; `failure` is the first.

    `fitted` counts the study's images that the model was fitted to.
    """

    model: str
    done: int
    failed: int
    total: int
    failure: str = ""
    in_pool: bool = True
    fitted: int = 0

    @property
    def summary(self) -> str:
        done = f"{self.model} has described {self.done:,} of {counted(self.total, 'image')}"
        failed = f"; {self.failed:,} failed, which a second run tries again" if self.failed else ""
        notes = ["" if self.in_pool else OFF_LANGUAGE, _fitted_note(self.fitted)]
        return " ".join([f"{done}{failed}.", *filter(None, notes)])


@dataclass(frozen=True)
class TrialRun:
    """The text for one image, and what the images that are left would take if each took as much."""

    image: str
    text: str
    calls: int
    prompt_tokens: int
    answer_tokens: int
    fitted: int

    @property
    def summary(self) -> str:
        tokens = f", with about {self.prompt_tokens:,} tokens in and {self.answer_tokens:,} out"
        again = ". An answer that cannot be read adds up to two calls"
        cost = f"The run will take {counted(self.calls, 'call')}{tokens + again if self.prompt_tokens else ''}."
        return f"{self.image}: {self.text}\n{cost} {_fitted_note(self.fitted)}".strip()


def _fitted(store: Store, study: Study, engine: Engine) -> int:
    return sum(copied_in(one.phash, engine.training_hashes) for one in sample_images(store, study))


def _fitted_note(count: int) -> str:
    note = f"It was fitted to {count:,} of the study's images, which the report will leave out of its scores."
    return note if count else ""


def _undescribed(store: Store, study: Study, name: str, all_rated: bool = False) -> tuple[list[Stimulus], int]:
    """The images that the model of that name has no text for, the sample's first, and how many there are in all."""
    images = sample_images(store, study) + (prediction_images(store, study) if all_rated else [])
    wanted = {stimulus.id: stimulus for stimulus in images}
    known = {text.stimulus_id for text in model_texts(store, study, True) if text.model == name and not text.error}
    return [stimulus for stimulus in wanted.values() if stimulus.id not in known], len(wanted)


def describe(
    store: Store,
    study: Study,
    engine: Engine,
    name: str | None = None,
    prompt: Prompt = STAGED,
    all_rated: bool = False,
    *,
    spec: str = "",
    stop: Event | None = None,
) -> Generator[Described, None, None]:
    """Run the engine over the images that it has no text for, storing and reporting each answer as it arrives.

    `all_rated` adds the other `prediction_images`, whose texts are not coded. `spec` is stored, so that the model can
    be asked again. Setting `stop`, or closing the generator, ends the run once the calls under way are stored.
    """
    asking = asking_of(store, study, engine, name, prompt, spec)
    waiting, total = _undescribed(store, study, asking.name, all_rated)
    if any(stimulus.is_clip for stimulus in waiting):
        frames = _CLIP_FRAMES if _sees_frames_together(asking.engine) else USUAL_FRAMES
        asking = replace(asking, setup=replace(asking.setup, frames=frames))
    with store.write() as db:
        model = _engines_model(db, study, asking, has_answered=False)
        texts = coded_texts(db, study, asking.name)
    shown = {stimulus.id for stimulus in sample_images(store, study)}
    progress = Described(asking.name, total - len(waiting), 0, total, "", model.in_pool, _fitted(store, study, engine))
    counting = Lock()

    def keep(stimulus: Stimulus, result: Assessment | Refusal) -> None:
        nonlocal progress
        with counting:
            if isinstance(result, Refusal):
                with store.write() as db:
                    rows.add_text(db, model.id, stimulus.id, "", {}, storable(str(result)))
                progress = replace(progress, failed=progress.failed + 1, failure=progress.failure or result.message)
                return
            (text, scores), fits = text_and_scores(result, asking), progress.in_pool
            if is_coded := bool(text) and stimulus.id in shown:
                # The detector runs before the write, so that participants' saves do not wait for it.
                texts.add(text)
                fits = in_language(study, texts)
            with store.write() as db:
                answering = _engines_model(db, study, asking, has_answered=True)
                rows.add_text(db, answering.id, stimulus.id, text, scores)
                if is_coded:
                    admit(db, answering, fits)
            progress = replace(progress, done=progress.done + 1, in_pool=fits)

    yield progress
    with closing(_answer_each(store, asking.engine, waiting, keep, stop)) as kept:
        for _ in kept:
            yield progress


def _answer_each(
    store: Store,
    engine: Engine,
    stimuli: Sequence[Stimulus],
    keep: Callable[[Stimulus, Assessment | Refusal], None],
    stop: Event | None,
) -> Generator[None, None, None]:
    stills, clips = [one for one in stimuli if not one.is_clip], [one for one in stimuli if one.is_clip]
    yield from assess_and_keep(engine, stills, lambda still: open_image(store, still), keep, stop)
    yield from concurrently(
        lambda clip: keep(clip, _assess_clip(store, engine, clip)), clips, calls_at_once(engine), stop
    )


def _sees_frames_together(engine: Engine) -> bool:
    """Lite, an adapter and a fit know single pictures only. They judge each frame, and describe the worst."""
    return isinstance(engine, Anchored) or (isinstance(engine, GenerativeEngine) and not engine.is_tuned)


def _assess_clip(store: Store, engine: Engine, clip: Stimulus) -> Assessment | Refusal:
    try:
        if not _sees_frames_together(engine):
            return worst_frame(list(assess_frames(engine, open_footage(store, clip)))).result
        if isinstance(engine, Anchored):
            return engine.assess_frames(_frames(store, clip))
        assert isinstance(engine, GenerativeEngine)
        (attempt,) = engine.ask_many([_question(store, engine, clip)])
    except QuotaSpent:
        raise
    except Refusal as refusal:
        return refusal
    return attempt.result


def _frames(store: Store, clip: Stimulus) -> list[Image]:
    frames = [frame.image for frame in open_footage(store, clip).sample(_CLIP_FRAMES)]
    for frame in frames:
        frame.thumbnail(_FRAME_SIZE)
    return frames


def _question(store: Store, engine: GenerativeEngine, stimulus: Stimulus) -> Question:
    if not stimulus.is_clip:
        return Question.of([open_image(store, stimulus)], engine.query)
    frames = _frames(store, stimulus)
    return Question.of(frames, engine.query.ending_with(clip_instruction(len(frames))))


def follow(run: Generator[Described, None, None], report: Reporter) -> Described:
    """Take a run of `describe` to its end as a job, and return how it ended."""
    with closing(run):
        for step in run:
            report.progress(f"{step.model} is describing the images", step.done + step.failed, step.total)
    report.progress(step.summary, step.done + step.failed, step.total)
    return step


def ask_again(store: Store, study: Study, model: Model, engine_for: EngineFor, report: Reporter = SILENT) -> Described:
    """Ask a model with the participants' own instruction, as a second entry that takes its place in the blind pool.

    The first entry keeps its texts and predictions. It stays in the pool if most of the new calls fail.
    """
    if not can_ask_again(model):
        raise Refusal(f"{model.name} cannot be asked again with the participants' instruction.")
    with store.read() as db:
        require_uncoded(db, study, model)
    report.progress(f"Waiting for {model.name}…")
    with engine_for(model.setup.spec) as engine:
        if engine.name != model.setup.engine:
            raise Refusal(f"{model.name} was {model.setup.engine}, and {model.setup.spec} is now {engine.name}.")
        prompt, name = prompt_for(study, "participants"), second_name(model)
        ended = follow(
            describe(store, study, engine, name, prompt, spec=model.setup.spec, stop=report.stopping), report
        )
    if 2 * ended.done > ended.total:
        with store.write() as db:
            require_uncoded(db, study, model)
            rows.set_left_out(db, model.id, "asked again")
    return ended


def try_one(
    store: Store,
    study: Study,
    engine: Engine,
    name: str | None = None,
    prompt: Prompt = STAGED,
    all_rated: bool = False,
) -> TrialRun:
    """Ask about one image as `describe` would, and store nothing."""
    asking = asking_of(store, study, engine, name, prompt)
    engine, (waiting, _) = asking.engine, _undescribed(store, study, asking.name, all_rated)
    stimulus = (waiting or sample_images(store, study))[0]
    is_one_call = _sees_frames_together(engine) or not stimulus.is_clip
    spent = Completion("")
    if isinstance(engine, GenerativeEngine) and engine.decoding not in GUIDED and is_one_call:
        question = _question(store, engine, stimulus)
        spent = engine.complete(question.images, question.prompt)
        assessment = parse(spent.text, engine.name, engine.query, engine.advice)
    else:
        result = (
            _assess_clip(store, engine, stimulus) if stimulus.is_clip else engine.assess(open_image(store, stimulus))
        )
        if isinstance(result, Refusal):
            raise result
        assessment = result
    calls_a_clip = 1 if _sees_frames_together(engine) else USUAL_FRAMES
    calls = sum(calls_a_clip if one.is_clip else 1 for one in waiting)
    text, _ = text_and_scores(assessment, asking)
    tokens = calls * spent.prompt_tokens, calls * spent.answer_tokens
    return TrialRun(stimulus.name, text, calls, *tokens, _fitted(store, study, engine))


def _engines_model(db: Db, study: Study, asking: Asking, has_answered: bool) -> Model:
    """The study's model of that name, if its texts so far were made as this engine makes them now."""
    setup = asking.setup_now(has_answered)
    stored = next((model for model in rows.of_study(db, study.id) if model.name == asking.name), None)
    is_begun = stored and rows.has_texts(db, stored.id)
    if stored and is_begun:
        _require_same(study, stored, setup)
    elif stored and stored.standing != asking.standing:
        rows.remove(db, stored.id)
    model = model_named(db, study, asking.name, "engine", asking.standing, asking.engine.training_hashes)
    if not is_begun:
        rows.set_setup(db, model.id, setup)
    return model


def _require_same(study: Study, stored: Model, setup: Setup) -> None:
    for field in ("engine", "prompt_name", "prompt", "decoding", "version"):
        then, now = getattr(stored.setup, field), getattr(setup, field)
        if then and now and then != now:
            what = field.removesuffix("_name")
            change = "a prompt in other words" if field == "prompt" else f"the {what} {then}, and this is {now}"
            raise Refusal(
                Remedy(
                    f"The texts of “{stored.name}” in {study.name} were made with {change}. A model's texts are never ",
                    "mixed. Remove that model first, or give this run a name of its own: ",
                    Option("as", f"{stored.name}-2".replace(" ", "-")),
                    ".",
                )
            )
