"""Rows of answers. An answer is written once and never changed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import bindparam, func, select, text, tuple_, update

from uvestudy.store.database import Db
from uvestudy.store.schema.core import answers, participants

# "stored" covers a repeat of the same response. "answered before" means that another response holds the trial.
Outcome = Literal["stored", "answered before", "erased"]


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
    playback: dict[str, Any] | None = None


# Written out, because SQLAlchemy would compile its own ON CONFLICT anew for every save. Both databases take this text.
_NAMES = answers.c.keys()
_INSERT = text(
    f"INSERT INTO answers ({', '.join(_NAMES)}) VALUES (:{', :'.join(_NAMES)}) ON CONFLICT DO NOTHING"
).bindparams(*(bindparam(column.name, type_=column.type) for column in answers.c))
_SEEN = (
    update(participants)
    .where(participants.c.id.in_(bindparam("ids", expanding=True)))
    .values(last_seen_at=bindparam("at"))
    .returning(participants.c.id, participants.c.last_guest)
)
# SQLite does not use the index for a list of pairs, so the participants are listed as well.
_EARLIER = select(answers).where(
    answers.c.participant_id.in_(bindparam("ids", expanding=True)),
    tuple_(answers.c.participant_id, answers.c.trial).in_(bindparam("trials", expanding=True)),
)


def add(db: Db, rows: Sequence[AnswerRow]) -> set[int]:
    """Store the rows, keeping the first of any that repeat. Gives the participants who still exist."""
    outcomes = save(db, [(row, None) for row in rows])
    return {row.participant_id for row, outcome in zip(rows, outcomes, strict=True) if outcome != "erased"}


def save(db: Db, sent: Sequence[tuple[AnswerRow, str | None]]) -> list[Outcome]:
    """Store each row whose trial is still unanswered. A row comes with the guest token that sent it, if one did."""
    ids = list({row.participant_id for row, _ in sent})
    seen = db.execute(_SEEN, {"ids": ids, "at": max(row.saved_at for row, _ in sent)})
    last_guests = {person.id: person.last_guest for person in seen}
    stored: dict[tuple[int, int], list[AnswerRow]] = {(row.participant_id, row.trial): [] for row, _ in sent}
    for found in db.execute(_EARLIER, {"ids": ids, "trials": list(stored)}):
        stored[found.participant_id, found.trial].append(AnswerRow(*found))
    new, outcomes = [], list[Outcome]()
    for row, guest in sent:
        attempts = stored[row.participant_id, row.trial]
        if row.participant_id not in last_guests:
            outcomes.append("erased")
        elif rival := next((other for other in attempts if _takes_place_of(other, row)), None):
            outcomes.append("stored" if rival.response == row.response else "answered before")
        else:
            outcomes.append("stored")
            attempts.append(row)
            new.append(vars(row))
            if row.settled and guest != last_guests[row.participant_id]:
                last_guests[row.participant_id] = guest
                db.execute(update(participants).where(participants.c.id == row.participant_id).values(last_guest=guest))
    if new:
        db.execute(_INSERT, new)
    return outcomes


def _takes_place_of(stored: AnswerRow, new: AnswerRow) -> bool:
    """A trial has one row for each attempt, and none after the one that settled it."""
    return stored.attempt == new.attempt or (stored.settled and (new.settled or stored.attempt < new.attempt))


def of_participant(db: Db, participant_id: int) -> list[AnswerRow]:
    query = select(answers).where(answers.c.participant_id == participant_id)
    return [AnswerRow(*row) for row in db.execute(query.order_by(answers.c.trial, answers.c.attempt))]


def any_of_kind(db: Db, study_id: int, kind: str) -> bool:
    given = select(answers).join(participants).where(participants.c.study_id == study_id, answers.c.kind == kind)
    return bool(db.scalar(select(given.exists())))


def settled_counts(db: Db, study_id: int, kind: str | None = None) -> Counter[int]:
    """How many trials each participant has completed."""
    query = (
        select(answers.c.participant_id, func.count())
        .join(participants)
        .where(participants.c.study_id == study_id, answers.c.settled)
        .group_by(answers.c.participant_id)
    )
    return Counter({row[0]: row[1] for row in db.execute(query.where(answers.c.kind == kind) if kind else query)})
