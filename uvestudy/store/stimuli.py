"""Rows of stimuli."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, insert, select, update

from uvestudy.store.database import Db
from uvestudy.store.schema.core import stimuli


@dataclass(frozen=True)
class Stimulus:
    """A stored image.

    `token` is its opaque public name. `ratings` holds the means on 1–5 that it has, by dimension. `collection` is
    empty for the main set of faces, and otherwise names a set made for one task, with `levels` for the numbers
    that the task needs. A `practice` stimulus was drawn by the project, and its ratings are not from people.
    """

    id: int
    token: str
    collection: str
    name: str
    sha256: str
    phash: str
    ratings: dict[str, float]
    levels: dict[str, float]
    category: str | None
    split: str | None
    practice: bool


def every(db: Db) -> list[Stimulus]:
    return [Stimulus(**row) for row in db.execute(select(stimuli).order_by(stimuli.c.id)).mappings()]


def by_token(db: Db, token: str) -> Stimulus | None:
    row = db.execute(select(stimuli).where(stimuli.c.token == token)).mappings().first()
    return Stimulus(**row) if row else None


def add(db: Db, **values: Any) -> None:
    db.execute(insert(stimuli).values(values))


def change(db: Db, stimulus_id: int, **values: Any) -> None:
    db.execute(update(stimuli).where(stimuli.c.id == stimulus_id).values(values))


def remove(db: Db, ids: Collection[int]) -> None:
    db.execute(delete(stimuli).where(stimuli.c.id.in_(ids)))
