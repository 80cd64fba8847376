"""Rows of answers. An answer is written once and never changed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, func, select, text, update

from uvestudy.store.database import Db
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


# Written out, because SQLAlchemy would compile its own ON CONFLICT anew for every save. Both databases take this text.
_NAMES = answers.c.keys()
_INSERT = text(
    f"INSERT INTO answers ({', '.join(_NAMES)}) VALUES (:{', :'.join(_NAMES)}) ON CONFLICT DO NOTHING"
).bindparams(*(bindparam(column.name, type_=column.type) for column in answers.c))
_SEEN = (
    update(participants)
    .where(participants.c.id.in_(bindparam("ids", expanding=True)))
    .values(last_seen_at=bindparam("at"))
    .returning(participants.c.id)
)


def add(db: Db, rows: Sequence[AnswerRow]) -> set[int]:
    """Store the rows, keeping the first of any that repeat. Gives the participants who still exist."""
    seen = {"ids": list({row.participant_id for row in rows}), "at": max(row.saved_at for row in rows)}
    present = set(db.scalars(_SEEN, seen))
    if present:
        db.execute(_INSERT, [vars(row) for row in rows if row.participant_id in present])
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
