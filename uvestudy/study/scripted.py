"""Participants played by a script, stored directly and marked as such."""

import secrets
from collections.abc import Callable

from uvestudy.store import answers as answer_rows
from uvestudy.store.database import Store
from uvestudy.store.participants import Participant
from uvestudy.study.answers import Submission, checked_answer
from uvestudy.study.runs import enrol, finish, participant_of, run_of
from uvestudy.study.studies import Study
from uvestudy.study.tasks.base import Response, Trial


def play(
    store: Store, study: Study, respond: Callable[[Trial], Response], kind: str = "scripted", milliseconds: float = 9000
) -> Participant:
    """Take one participant through the whole study, by the same checks as a person's answers."""
    token = secrets.token_hex(16)
    with store.write() as db:
        run = run_of(db, enrol(db, study, kind, token))
    rows = []
    for position, trial in enumerate(run.plan.trials):
        attempt, settled = 0, False
        while not settled:
            sent = Submission(trial=position, attempt=attempt, response=respond(trial), milliseconds=milliseconds)
            rows.append(checked_answer(run.participant.id, run.plan, sent))
            attempt, settled = attempt + 1, rows[-1].settled
    with store.write() as db:
        answer_rows.add(db, rows)
    finish(store, token)
    return participant_of(store, token)
