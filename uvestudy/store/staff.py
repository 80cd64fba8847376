"""Rows of staff. Only a hash of each sign-in key is kept."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import insert, select, update

from uvestudy.store.database import Db
from uvestudy.store.schema.core import staff


@dataclass(frozen=True)
class Member:
    """A researcher, coder or expert. With a `study_id`, their link is good for that study alone."""

    id: int
    name: str
    role: str
    study_id: int | None
    created_at: float
    signed_in_at: float | None
    revoked_at: float | None


_MEMBERS = select(*(column for column in staff.c if column.name != "key_hash")).order_by(staff.c.id)


def every(db: Db) -> list[Member]:
    return [Member(**row) for row in db.execute(_MEMBERS).mappings()]


def by_key_hash(db: Db, key_hash: str) -> Member | None:
    row = db.execute(_MEMBERS.where(staff.c.key_hash == key_hash)).mappings().first()
    return Member(**row) if row else None


def add(db: Db, **values: Any) -> None:
    db.execute(insert(staff).values(values))


def change(db: Db, member_id: int, **values: Any) -> None:
    db.execute(update(staff).where(staff.c.id == member_id).values(values))
