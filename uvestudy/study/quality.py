"""Reviewing participants: flags for signs of careless work, and their answers as a researcher reads them.

A flag asks the researcher to look. It excludes nobody.
"""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from threading import Lock

from cachetools import LRUCache, cached

from uvestudy.files.text import folded
from uvestudy.store import participants as rows
from uvestudy.store import stimuli
from uvestudy.store.database import Db, Store
from uvestudy.store.participants import Participant
from uvestudy.study.answers import Answer, answers_of, read_answers, read_plan
from uvestudy.study.blocks import TrialPlan
from uvestudy.study.participants import list_participants, status_of
from uvestudy.study.studies import Study
from uvestudy.study.tasks import task_of
from uvestudy.study.tasks.base import Reading

FLAGS = {
    "attention": "failed an attention check",
    "speed": "answered over a third of the trials too fast to have looked (3 s for cues, 2 s for ratings)",
    "pasting": "pasted text",
    "left tab": "left the page during three or more trials",
    "repeated": "gave the very same text for over half of five or more images",
}
_TAB_LEAVES = 3
_FEWEST_TEXTS = 5


@dataclass(frozen=True)
class Work:
    """Counts of one participant's trials, as stored when they finish.

    `too_fast` is out of the `timed` trials, and `repeated`, the commonest text, out of the trials with `texts`.
    """

    done: int
    planned: int
    median_seconds: float | None
    failed_checks: int
    timed: int
    too_fast: int
    pasted: int
    left_tab: int
    texts: int
    repeated: int

    @property
    def flags(self) -> tuple[str, ...]:
        raised = {
            "attention": self.failed_checks > 0,
            "speed": 3 * self.too_fast > self.timed,
            "pasting": self.pasted > 0,
            "left tab": self.left_tab >= _TAB_LEAVES,
            "repeated": self.texts >= _FEWEST_TEXTS and 2 * self.repeated > self.texts,
        }
        return tuple(flag for flag in FLAGS if raised[flag])


@dataclass(frozen=True)
class Review(Work):
    """`status` is finished, active or dropped out."""

    participant: Participant
    status: str


def review(store: Store, study: Study, participants: Sequence[Participant] | None = None) -> list[Review]:
    """By default everyone in the study, of every kind."""
    people = list_participants(store, study) if participants is None else participants
    reviews = []
    with store.read() as db:
        stored = rows.work(db, study.id)
        for person in (person for person in people if person.id in stored):
            if (counts := stored[person.id]) is None:
                counts = vars(_finished_work(db, person) if person.finished_at else _work_so_far(db, person))
            reviews.append(Review(**counts, participant=person, status=status_of(person, study)))
    return reviews


def _work_so_far(db: Db, person: Participant) -> Work:
    plan = read_plan(db, person)
    return work_of(plan, read_answers(db, person, plan))


@cached(LRUCache(20_000), key=lambda db, person: person.token, lock=Lock())
def _finished_work(db: Db, person: Participant) -> Work:
    """For those who finished under a version that stored no counts. A finisher's answers never change."""
    return _work_so_far(db, person)


def flagged_first(store: Store, study: Study, people: Sequence[Participant]) -> list[Participant]:
    """The finishers with the most flags first. Those who have not finished are not reviewed for this."""
    finished = review(store, study, [person for person in people if person.finished_at is not None])
    flags = {work.participant.id: len(work.flags) for work in finished}
    return sorted(people, key=lambda person: -flags.get(person.id, 0))


def work_of(plan: TrialPlan, answers: Sequence[Answer]) -> Work:
    paired = [(answer, task_of(answer.trial.kind)) for answer in answers]
    fast = [answer.milliseconds < task.too_fast_ms for answer, task in paired if task.too_fast_ms]
    texts = [
        frozenset(folded(text).strip(" .!") for text in given)
        for answer, task in paired
        if (given := task.texts(answer.response))
    ]
    return Work(
        done=len({answer.position for answer in answers if answer.settled}),
        planned=len(plan.trials),
        median_seconds=statistics.median(answer.milliseconds for answer in answers) / 1000 if answers else None,
        failed_checks=sum(task.passed(answer.trial, answer.response) is False for answer, task in paired),
        timed=len(fast),
        too_fast=sum(fast),
        pasted=sum(answer.pasted for answer in answers),
        left_tab=sum(answer.left_tab for answer in answers),
        texts=len(texts),
        repeated=max(Counter(texts).values(), default=0),
    )


@dataclass(frozen=True)
class TranscriptLine:
    """`seconds` is the time of the whole trial, and stands on its first line only."""

    participant: str
    image: str
    question: str
    answer: str
    verdict: str
    seconds: float | None


def transcript(store: Store, study: Study, people: Sequence[Participant]) -> list[TranscriptLine]:
    with store.read() as db:
        names = {stimulus.id: stimulus.name for stimulus in stimuli.every(db)}
    lines = []
    for answer in answers_of(store, study, participants=people):
        shown = [names.get(stimulus, "a removed image") for stimulus in answer.trial.stimuli]
        if len(shown) > 1:
            shown = [f"{letter}: {name}" for letter, name in zip(ascii_uppercase, shown, strict=False)]
        for index, reading in enumerate(_readings(study, answer)):
            verdict = ", ".join(filter(None, [reading.verdict, *([] if index else _marks(answer))]))
            seconds = None if index else answer.milliseconds / 1000
            said = (reading.question, reading.answer, verdict)
            lines.append(TranscriptLine(answer.participant.label, ", ".join(shown), *said, seconds))
    return lines


def _readings(study: Study, answer: Answer) -> list[Reading]:
    kind = answer.trial.kind
    return task_of(kind).readings(answer.trial, answer.response, lambda key: study.words[f"{kind}.{key}"])


def _marks(answer: Answer) -> list[str]:
    too_fast = answer.milliseconds < task_of(answer.trial.kind).too_fast_ms
    marks = {"too fast": too_fast, "pasted": answer.pasted, "left the tab": answer.left_tab}
    if played := answer.playback:
        marks |= {"clip not watched to its end": not played["watched"], "clip stalled": played["stalls"] > 0}
    return [mark for mark, applies in marks.items() if applies]
