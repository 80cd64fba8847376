"""Rows of a study's codebook versions, and of the entries that coders propose."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import func, insert, select, update

from uvestudy.codebook.entries import Codebook
from uvestudy.store.database import Db, insert_into
from uvestudy.store.schema.coding import codebooks, pool_texts, proposals
from uvestudy.store.schema.core import staff


@dataclass(frozen=True)
class Version:
    version: int
    changes: list[str]
    actor: str
    at: float


@dataclass(frozen=True)
class Proposal:
    """An entry that a coder missed, and the text that called for it. `state` is open, accepted or declined."""

    id: int
    path: list[str]
    definition: str
    example: str
    state: str
    coder: str
    text: str | None


def newest_version(db: Db, study_id: int) -> int | None:
    return db.scalar(select(func.max(codebooks.c.version)).where(codebooks.c.study_id == study_id))


def find(db: Db, study_id: int, version: int) -> Codebook | None:
    stored = db.scalar(
        select(codebooks.c.content).where(codebooks.c.study_id == study_id, codebooks.c.version == version)
    )
    return None if stored is None else Codebook.from_json(stored)


def add(db: Db, study_id: int, codebook: Codebook, changes: Sequence[str], actor: str) -> None:
    values = {"version": codebook.version, "content": codebook.to_json(), "changes": list(changes), "actor": actor}
    db.execute(insert(codebooks).values(study_id=study_id, at=time.time(), **values))


def history(db: Db, study_id: int) -> list[Version]:
    query = select(*codebooks.c["version", "changes", "actor", "at"]).where(codebooks.c.study_id == study_id)
    return [Version(*row) for row in db.execute(query.order_by(codebooks.c.version))]


def propose(db: Db, **values: object) -> None:
    db.execute(insert_into(db, proposals).values(**values, state="open").on_conflict_do_nothing())


def proposed(db: Db, study_id: int) -> list[Proposal]:
    columns = [*proposals.c["id", "path", "definition", "example", "state"], staff.c.name, pool_texts.c.text]
    query = (
        select(*columns)
        .select_from(proposals.join(staff).outerjoin(pool_texts))
        .where(proposals.c.study_id == study_id)
        .order_by(proposals.c.id)
    )
    return [Proposal(*row) for row in db.execute(query)]


def close_proposal(db: Db, proposal_id: int, state: str) -> None:
    db.execute(update(proposals).where(proposals.c.id == proposal_id).values(state=state))
