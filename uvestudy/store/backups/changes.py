"""Notice cheaply that some thread or process has written to the database."""

import sqlite3

from uvestudy.store.database import DATABASE_FILE, Store


class Changes:
    """`mark()` gives the same value for as long as nothing has been committed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._watcher: sqlite3.Connection | None = None

    def mark(self) -> object:
        if not self._store.is_sqlite:
            with self._store.read() as db:
                return db.exec_driver_sql("SELECT pg_current_snapshot()::text").scalar()
        # SQLite counts other connections' commits for each connection, so this one is kept and never writes.
        self._watcher = self._watcher or sqlite3.connect(self._store.home / DATABASE_FILE, isolation_level=None)
        return self._watcher.execute("PRAGMA data_version").fetchall()

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
