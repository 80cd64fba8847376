"""Rows of measurements. Measuring again under the same name replaces the row."""

from typing import Any

from sqlalchemy import select

from uvestudy.store.database import Db, insert_into
from uvestudy.store.schema.instruments import measurements


def put(db: Db, study_id: int, kind: str, name: str, value: Any) -> None:
    statement = insert_into(db, measurements).values(study_id=study_id, kind=kind, name=name, value=value)
    keys = ["study_id", "kind", "name"]
    db.execute(statement.on_conflict_do_update(index_elements=keys, set_={"value": statement.excluded.value}))


def of_kind(db: Db, study_id: int, kind: str) -> dict[str, Any]:
    query = select(measurements).where(measurements.c.study_id == study_id, measurements.c.kind == kind)
    return {row.name: row.value for row in db.execute(query.order_by(measurements.c.name))}
