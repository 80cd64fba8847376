"""Bringing a database up to this version's schema."""

from sqlalchemy import Connection

from uvestudy.store.schema import whole_schema


def migrate(db: Connection) -> None:
    whole_schema().create_all(db)
