"""A snapshot is the whole database as one compressed SQLite file, whichever database it was taken from."""

import gzip
import hashlib
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Table, delete, func, insert, select, text

from uvestudy.errors import Refusal
from uvestudy.settings import Settings
from uvestudy.store.backups.contents import Snapshot
from uvestudy.store.backups.shelves import Shelf, is_abandoned
from uvestudy.store.database import DATABASE_FILE, Db, Store, Unavailable, open_store
from uvestudy.store.schema import whole_schema

_SCRATCH = ".backup-"
_BATCH = 2000


class Damaged(Refusal):
    """A file on the shelf is not what was put there."""


@contextmanager
def scratch(home: Path) -> Iterator[Path]:
    """A working folder on the database's own disk. What a killed process left there holds answers, and is erased."""
    for leftover in filter(is_abandoned, home.glob(f"{_SCRATCH}*")):
        shutil.rmtree(leftover, ignore_errors=True)
    try:
        with tempfile.TemporaryDirectory(dir=home, prefix=_SCRATCH, ignore_cleanup_errors=True) as folder:
            yield Path(folder)
    except (OSError, sqlite3.OperationalError) as error:
        raise Unavailable(f"The folder {home} cannot be written to ({error}). Check that its disk has room.") from error


def pack(store: Store, folder: Path) -> tuple[Path, str]:
    """Copy the database as it is at one moment, without holding up a writer. Gives the file and its digest."""
    plain = Path(tempfile.mkdtemp(dir=folder)) / "snapshot.db"
    if store.is_sqlite:
        _vacuum(store.home / DATABASE_FILE, plain)
    else:
        with closing(open_store(Settings(home=plain.parent))) as copy:
            copy_rows(store, copy)
        _vacuum(plain.with_name(DATABASE_FILE), plain)
    packed = plain.with_suffix(".gz")
    with plain.open("rb") as source, gzip.open(packed, "wb", compresslevel=3) as target:
        shutil.copyfileobj(source, target)
    return packed, _digest(plain)


@contextmanager
def unpacked(shelf: Shelf, snapshot: Snapshot, home: Path) -> Iterator[Store]:
    """The snapshot as a store of its own, in a folder that is erased afterwards."""
    with scratch(home) as folder:
        shelf.fetch([snapshot.name], folder)
        database = folder / DATABASE_FILE
        try:
            with gzip.open(folder / snapshot.name) as source, database.open("wb") as target:
                shutil.copyfileobj(source, target)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise Damaged(f"{snapshot.name} is damaged.") from None
        if _digest(database) != snapshot.digest or not is_sound(database):
            raise Damaged(f"{snapshot.name} is damaged.")
        with closing(open_store(Settings(home=folder))) as store:
            yield store


def is_sound(database: Path) -> bool:
    try:
        with closing(sqlite3.connect(database)) as connection:
            return connection.execute("PRAGMA quick_check").fetchall() == [("ok",)]
    except sqlite3.DatabaseError:
        return False


def copy_rows(source: Store, target: Store) -> None:
    """Replace all that `target` holds, in one transaction, between any two of the supported databases."""
    # Images are on the shelf as files.
    tables = [table for table in whole_schema().sorted_tables if table.name != "images"]
    with source.read() as old, target.write() as new:
        for table in reversed(tables):
            new.execute(delete(table))
        for table in tables:
            query = select(table).order_by(*table.primary_key).execution_options(yield_per=_BATCH)
            for rows in old.execute(query).mappings().partitions():
                new.execute(insert(table), [dict(row) for row in rows])
            if _is_numbered(table):
                reserve_ids(new, table, _last_id(old, table))


def reserve_ids(db: Db, table: Table, last: int = 0) -> None:
    """Make new rows start above `last` and above every row that was inserted with an id of its own."""
    values = {"name": table.name, "last": max(last, _last_id(db, table), db.scalar(select(func.max(table.c.id))) or 0)}
    if not values["last"]:
        return
    if db.dialect.name == "sqlite":
        db.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
        db.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), values)
    else:
        db.execute(text("SELECT setval(pg_get_serial_sequence(:name, 'id'), :last)"), values)


def _is_numbered(table: Table) -> bool:
    return bool(table.dialect_options["sqlite"]["autoincrement"])


def _last_id(db: Db, table: Table) -> int:
    if db.dialect.name == "sqlite":
        query = "SELECT seq FROM sqlite_sequence WHERE name = :name"
    else:
        query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(:name, 'id'))"
    return db.scalar(text(query), {"name": table.name}) or 0


def _vacuum(database: Path, copy: Path) -> None:
    """Unlike a copy of the file, this carries over no free pages with erased rows in them."""
    with closing(sqlite3.connect(database, timeout=60, isolation_level=None)) as connection:
        connection.execute("VACUUM INTO ?", [str(copy)])


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
