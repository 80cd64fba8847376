"""Asking people about a few variants of a face, and setting their answers beside a model's."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from PIL.Image import Image

from uvestudy.describing.runs import describe
from uvestudy.engines.base import Engine
from uvestudy.errors import Refusal
from uvestudy.files.text import counted, storable
from uvestudy.library import NewStimulus, Stimulus, add_stimuli, list_stimuli, remove_stimuli
from uvestudy.store.database import Store
from uvestudy.store.participants import Participant
from uvestudy.study.answers import answers_of
from uvestudy.study.blocks import Block
from uvestudy.study.creation import checked_name, create_study
from uvestudy.study.descriptions import ModelText, model_texts
from uvestudy.study.ratings import given_ratings
from uvestudy.study.sampling import AXES, Sampling
from uvestudy.study.studies import Study, delete_study, list_studies, sample_of

MOST_VARIANTS = 20


@dataclass(frozen=True)
class Viewed:
    """One picture: what the participants who count said of it, and what each model did.

    `interval` is the 95% t interval of the mean affinity, from three raters on. `cues` are as they were typed.
    """

    stimulus: Stimulus
    raters: int
    affinity: float | None
    interval: tuple[float, float] | None
    human_likeness: float | None
    cues: Sequence[str]
    models: Sequence[ModelText]

    def in_words(self) -> str:
        if self.affinity is None:
            return "no finished, included participant has rated it yet."
        interval = " (95% CI {:.1f}–{:.1f})".format(*self.interval) if self.interval else ""
        likeness = f", human-likeness {self.human_likeness:.1f}" if self.human_likeness else ""
        return f"affinity {self.affinity:.1f}{interval}{likeness}, from {counted(self.raters, 'participant')}."

    def predictions(self) -> list[str]:
        """What each model predicted of the picture, in a sentence or two."""
        said = []
        for text in self.models:
            scores = (
                f"{axis.replace('_', '-')} {text.scores[axis]:.1f}" for axis in reversed(AXES) if axis in text.scores
            )
            answer = (
                f"failed: {text.error}" if text.error else f"predicts {', '.join(scores) or 'no score'}. {text.text}"
            )
            said.append(f"The model {text.model} {answer}")
        return said


def require_askable(store: Store, name: str, pictures: int) -> str:
    """The study's name, tidied, if a study of that name and that many pictures can be made."""
    name = checked_name(name, "a study")
    if not 2 <= pictures <= MOST_VARIANTS:
        raise Refusal(f"Viewers can be asked about 2 to {MOST_VARIANTS} pictures, not {pictures}.")
    if list_stimuli(store, name) or any(study.name == name for study in list_studies(store)):
        raise Refusal(f"There is already a study or a collection called “{name}”. Choose another name.")
    return name


def ask_viewers(store: Store, name: str, pictures: Sequence[tuple[str, Image]], engine: Engine) -> Study:
    """Create a draft in which people rate each picture and describe its cues, with the engine's answers stored.

    The pictures go into a collection of the study's name. If anything fails, nothing is left behind.
    """
    name = require_askable(store, name, len(pictures))
    new: dict[str, NewStimulus] = {}
    for number, (title, image) in enumerate(pictures, 1):
        title = storable(title).strip()[:200] or "picture"
        title = f"{title} ({number})" if title in new else title
        new[title] = NewStimulus(title, image)
    stimuli, study = add_stimuli(store, new.values(), collection=name), None
    try:
        blocks = [Block("rating", {"dimensions": list(AXES)}, attention_checks=1), Block("cues", attention_checks=1)]
        study = create_study(store, name, Sampling("none", collection=name), blocks=blocks)
        for _ in describe(store, study, engine):
            pass
    except BaseException:
        if study:
            delete_study(store, study)
        remove_stimuli(store, stimuli)
        raise
    return study


def viewers_answers(store: Store, study: Study, quoted: Sequence[Participant] | None = None) -> list[Viewed]:
    """The ratings are of all who count. So are the cues, unless `quoted` names whose to give."""
    given, texts = given_ratings(store, study), model_texts(store, study)
    cues: dict[int, list[str]] = defaultdict(list)
    for answer in answers_of(store, study, "cues", quoted):
        cues[answer.trial.stimuli[0]] += answer.response["cues"]
    viewed = []
    for stimulus in (sampled.stimulus for sampled in sample_of(store, study)):
        likeness, affinity = (list(given.get(axis, {}).get(stimulus.id, {}).values()) for axis in AXES)
        models = [text for text in texts if text.stimulus_id == stimulus.id]
        scores = _mean(affinity), _interval(affinity), _mean(likeness)
        viewed.append(Viewed(stimulus, len(affinity), *scores, cues[stimulus.id], models))
    return viewed


def _mean(ratings: Sequence[float]) -> float | None:
    return statistics.fmean(ratings) if ratings else None


def _interval(ratings: Sequence[float]) -> tuple[float, float] | None:
    """The mean's 95% interval. There is none if everyone agrees, since a few equal ratings do not make it certain."""
    from uvestudy.stats.levels import mean_with_interval

    if len(ratings) < 3 or len(set(ratings)) == 1:
        return None
    _, low, high = mean_with_interval(ratings)
    return max(low, 1.0), min(high, 5.0)
