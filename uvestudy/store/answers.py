"""Rows of answers. An answer is written once and never changed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select, update

from uvestudy.store.database import Db, insert_into
from uvestudy.store.schema.core import answers, participants


@dataclass(frozen=True)
class AnswerRow:
    participant_id: int
    trial: int
    attempt: int
    kind: str
    response: dict[str, Any]
    settled: bool
    milliseconds: float
    pasted: bool
    left_tab: bool
    saved_at: float


def add(db: Db, rows: Sequence[AnswerRow]) -> set[int]:
    """Store the rows, keeping the first of any that repeat. Gives the participants who still exist."""
    seen = (
        update(participants)
        .where(participants.c.id.in_({row.participant_id for row in rows}))
        .values(last_seen_at=max(row.saved_at for row in rows))
    )
    present = set(db.scalars(seen.returning(participants.c.id)))
    if present:
        values = [vars(row) for row in rows if row.participant_id in present]
        db.execute(insert_into(db, answers).on_conflict_do_nothing(), values)
    return present


def of_participant(db: Db, participant_id: int) -> list[AnswerRow]:
    query = select(answers).where(answers.c.participant_id == participant_id)
    return [AnswerRow(*row) for row in db.execute(query.order_by(answers.c.trial, answers.c.attempt))]


def settled_counts(db: Db, study_id: int, kind: str | None = None) -> Counter[int]:
    """How many trials each participant has completed."""
    query = (
        select(answers.c.participant_id, func.count())
        .join(participants)
        .where(participants.c.study_id == study_id, answers.c.settled)
        .group_by(answers.c.participant_id)
    )
    return Counter({row[0]: row[1] for row in db.execute(query.where(answers.c.kind == kind) if kind else query)})
