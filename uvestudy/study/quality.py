"""Signs of careless work. A flag asks the researcher to look; it excludes nobody."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from uvestudy.files.text import folded
from uvestudy.store import participants as rows
from uvestudy.store.database import Db, Store
from uvestudy.store.participants import Participant
from uvestudy.study.answers import read_answers, read_plan
from uvestudy.study.participants import list_participants
from uvestudy.study.runs import active_since
from uvestudy.study.studies import Study
from uvestudy.study.tasks import task_of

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
class Review:
    """One participant's work in counts of trials. `status` is finished, active or dropped out."""

    participant: Participant
    status: str
    done: int
    planned: int
    median_seconds: float | None
    failed_checks: int
    too_fast: int
    pasted: int
    left_tab: int
    repeated: int
    flags: tuple[str, ...]


def review(store: Store, study: Study, participants: Sequence[Participant] | None = None) -> list[Review]:
    """By default everyone in the study, of every kind."""
    people = list_participants(store, study) if participants is None else participants
    with store.read() as db:
        present = {person.id for person in rows.of_study(db, study.id)}
        return [_review(db, person, study) for person in people if person.id in present]


def status_of(participant: Participant, study: Study) -> str:
    if participant.finished_at is not None:
        return "finished"
    return "active" if participant.last_seen_at >= active_since(study) else "dropped out"


def _review(db: Db, person: Participant, study: Study) -> Review:
    plan = read_plan(db, person)
    answers = read_answers(db, person, plan)
    paired = [(answer, task_of(answer.trial.kind)) for answer in answers]
    fast = [answer.milliseconds < task.too_fast_ms for answer, task in paired if task.too_fast_ms]
    texts = [
        frozenset(folded(text).strip(" .!") for text in given)
        for answer, task in paired
        if (given := task.texts(answer.response))
    ]
    failed = sum(task.passed(answer.trial, answer.response) is False for answer, task in paired)
    pasted = sum(answer.pasted for answer in answers)
    left = sum(answer.left_tab for answer in answers)
    repeated = max(Counter(texts).values(), default=0)
    raised = {
        "attention": failed > 0,
        "speed": 3 * sum(fast) > len(fast),
        "pasting": pasted > 0,
        "left tab": left >= _TAB_LEAVES,
        "repeated": len(texts) >= _FEWEST_TEXTS and 2 * repeated > len(texts),
    }
    return Review(
        participant=person,
        status=status_of(person, study),
        done=len({answer.position for answer in answers if answer.settled}),
        planned=len(plan.trials),
        median_seconds=statistics.median(answer.milliseconds for answer in answers) / 1000 if answers else None,
        failed_checks=failed,
        too_fast=sum(fast),
        pasted=pasted,
        left_tab=left,
        repeated=repeated,
        flags=tuple(flag for flag in FLAGS if raised[flag]),
    )
