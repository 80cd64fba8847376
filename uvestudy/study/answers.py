"""Checking an answer on its way in, and reading answers back with their trials."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from uvestudy.errors import Refusal
from uvestudy.store import answers as rows
from uvestudy.store import participants as participant_rows
from uvestudy.store.answers import AnswerRow
from uvestudy.store.database import Db, Store
from uvestudy.store.participants import Participant
from uvestudy.study.blocks import TrialPlan
from uvestudy.study.forms import F, complaints
from uvestudy.study.participants import counts
from uvestudy.study.studies import Study
from uvestudy.study.tasks import task_of
from uvestudy.study.tasks.base import Form, Response, Trial

MAX_ATTEMPTS = 50
_LONGEST_TRIAL_MS = 365 * 24 * 3600 * 1000
_PROBLEMS_LISTED = 10


class Playback(Form):
    """How a clip was played. `loading_ms` is the wait before the trial, and `stalled_ms` all waits during a play."""

    plays: int = Field(ge=0, le=100_000)
    watched: bool
    stalls: int = Field(ge=0, le=100_000)
    stalled_ms: float = Field(ge=0, le=_LONGEST_TRIAL_MS)
    loading_ms: float = Field(ge=0, le=_LONGEST_TRIAL_MS)


class Submission(Form):
    """An answer as the runner sends it. `milliseconds` runs from the frame in which the trial was visible."""

    trial: int = Field(ge=0)
    attempt: int = Field(default=0, ge=0, lt=MAX_ATTEMPTS)
    response: Any
    milliseconds: float = Field(ge=0, le=_LONGEST_TRIAL_MS)
    pasted: bool = False
    left_tab: bool = False
    playback: Playback | None = None


@dataclass(frozen=True)
class Answer:
    """`position` is the trial's place in the participant's plan. An answer that is not `settled` was asked again."""

    participant: Participant
    position: int
    attempt: int
    trial: Trial
    response: Response
    settled: bool
    milliseconds: float
    pasted: bool
    left_tab: bool
    saved_at: float
    playback: dict[str, Any] | None = None

    def parsed(self, form: type[F]) -> F:
        """The response as its task's type, such as `CueResponse`. It was checked when it was stored."""
        return form.model_construct(**self.response)


def checked_answer(participant_id: int, plan: TrialPlan, sent: Submission) -> AnswerRow:
    if sent.trial >= len(plan.trials):
        raise Refusal(f"There is no trial {sent.trial}; this participant has {len(plan.trials)}.")
    trial = plan.trials[sent.trial]
    task = task_of(trial.kind)
    try:
        response = task.check(trial, sent.response)
    except ValueError as error:
        problems = complaints(error)[:_PROBLEMS_LISTED]
        raise Refusal(f"The answer to trial {sent.trial} cannot be stored.", problems) from None
    settled = sent.attempt == MAX_ATTEMPTS - 1 or task.settles(trial, response, sent.attempt)
    playback = sent.playback.model_dump() if sent.playback and trial.clip else None
    measures = (sent.milliseconds, sent.pasted, sent.left_tab, time.time(), playback)
    return AnswerRow(participant_id, sent.trial, sent.attempt, trial.kind, response, settled, *measures)


def read_plan(db: Db, participant: Participant) -> TrialPlan:
    return TrialPlan.from_json(participant_rows.plan(db, participant.id))


def read_answers(db: Db, participant: Participant, plan: TrialPlan) -> list[Answer]:
    return [
        Answer(
            participant,
            row.trial,
            row.attempt,
            plan.trials[row.trial],
            row.response,
            row.settled,
            row.milliseconds,
            row.pasted,
            row.left_tab,
            row.saved_at,
            row.playback,
        )
        for row in rows.of_participant(db, participant.id)
    ]


def answers_of(
    store: Store, study: Study, kind: str | None = None, participants: Iterable[Participant] | None = None
) -> Iterator[Answer]:
    """Every attempt, by participant and in the order planned. By default, of the participants who count."""
    with store.read() as db:
        everyone = participant_rows.of_study(db, study.id)
        wanted = {person.id for person in participants or ()}
        if kind and not rows.any_of_kind(db, study.id, kind):
            return
        for person in everyone:
            if counts(person, study) if participants is None else person.id in wanted:
                given = read_answers(db, person, read_plan(db, person))
                yield from (answer for answer in given if kind in (None, answer.trial.kind))
