"""Make a shelf match a store. Each step is worked out afresh from the two, so the next run makes good any crash."""

import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from filelock import FileLock

from uvestudy.store import meta
from uvestudy.store.backups import records, recovery
from uvestudy.store.backups.contents import (
    Contents,
    Snapshot,
    erased_name,
    image_name,
    installation_name,
    record_name,
    worth_keeping,
)
from uvestudy.store.backups.shelves import Shelf, ShelfError
from uvestudy.store.backups.snapshots import Damaged, pack, scratch, unpacked
from uvestudy.store.database import Db, Store
from uvestudy.store.erasures import erased_keys, participant_key

LINK = "backup"
LOCK_FILE = "backup.lock"

_LOCK = 0x757666
_RECORDS_AT_ONCE = 200
# A Space's old process goes on for some minutes after its successor has restored.
_HANDOVER = timedelta(minutes=15)


@dataclass(frozen=True)
class Link:
    """Which backups are this database's. A restored copy keeps `installation`, and is a new `writer` from `since`."""

    installation: str
    writer: str
    since: float
    location: str | None


@dataclass(frozen=True)
class Synced:
    """`problems` are what a person must look into, although all that could be backed up was."""

    snapshot: Snapshot
    participants: int
    images: int
    problems: tuple[str, ...]


def read_link(db: Db) -> Link | None:
    stored = meta.get(db, LINK)
    return Link(**stored) if stored else None


def new_link(db: Db, installation: str | None, location: str | None) -> Link:
    link = Link(installation or secrets.token_hex(8), secrets.token_hex(4), datetime.now(UTC).timestamp(), location)
    meta.put(db, LINK, vars(link))
    return link


def require_own(shelf: Shelf, contents: Contents, link: Link | None) -> None:
    if contents.installations and (link is None or link.installation not in contents.installations):
        raise ShelfError(
            f"{shelf.location} holds the backups of another database, so nothing is written there. "
            "Set UVESTUDY_BACKUP to an empty place, or take those backups with `uvestudy backup restore --replace`."
        )


@contextmanager
def alone(store: Store) -> Iterator[None]:
    """One backup or restore at a time, among all threads and processes that share the database."""
    if store.is_sqlite:
        with FileLock(store.home / LOCK_FILE):
            yield
    else:
        with store.read() as db:
            db.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_LOCK})")
            yield


class Backup:
    def __init__(self, store: Store, shelf: Shelf) -> None:
        self.store = store
        self.shelf = shelf
        self._images: set[str] | None = None

    def save_participants(self, tokens: Collection[str]) -> None:
        """Put their records on the shelf, and before them any image that they need."""
        if self._images is None:
            self._connect()
        waiting = list(tokens)
        for start in range(0, len(waiting), _RECORDS_AT_ONCE):
            files: dict[str, bytes] = {}
            images: set[str] = set()
            with self.store.read() as db:
                for token in waiting[start : start + _RECORDS_AT_ONCE]:
                    if record := records.take_record(db, token):
                        files[record_name(participant_key(token))] = record.to_bytes()
                        images.update(stimulus["sha256"] for stimulus in record.stimuli)
            self._save_images(images)
            self.shelf.put(files)

    def sync(self, only_if_changed: bool = False) -> Synced:
        """With `only_if_changed`, a snapshot that would repeat the newest is not stored."""
        with alone(self.store):
            link, contents = self._connect()
            problems = recovery.recover_participants(self.store, self.shelf, contents)[1]
            with self.store.read() as db:
                erased, finished, images = erased_keys(db), records.finished_tokens(db), records.image_hashes(db)
            # From here on no restore brings an erased person back, whatever still holds their rows.
            self.shelf.put({erased_name(key): b"erased\n" for key in erased - contents.erased})
            self.shelf.delete([record_name(key) for key in erased & contents.records])
            problems += recovery.recover_images(self.store, self.shelf, contents, images)
            self._save_images(images)
            self.save_participants([finished[key] for key in finished.keys() - contents.records])
            snapshots = self._prune(self._add_snapshot(link, contents.snapshots, len(erased), only_if_changed), erased)
            return Synced(max(snapshots), len(finished), len(images), (*problems, *self._rivals(link, snapshots)))

    def _connect(self) -> tuple[Link, Contents]:
        with self.store.read() as db:
            link = read_link(db)
        # A place that was in use and is gone is more likely unmounted than deleted, and is not made again.
        moved = link is None or link.location != self.shelf.location
        if moved:
            self.shelf.create()
        contents = Contents.of(self.shelf.names())
        with self.store.read() as db:
            link = read_link(db)
        require_own(self.shelf, contents, link)
        if moved or link is None:
            with self.store.write() as db:
                link = replace(read_link(db) or new_link(db, None, None), location=self.shelf.location)
                meta.put(db, LINK, vars(link))
        if not contents.installations:
            self.shelf.put({installation_name(link.installation): b"uvestudy backups\n"})
        self._images = set(contents.images)
        return link, contents

    def _save_images(self, hashes: set[str]) -> None:
        saved = self._images if self._images is not None else set()
        paths = {sha256: path for sha256 in hashes - saved if (path := recovery.stored_image(self.store, sha256))}
        self.shelf.put({image_name(sha256): path for sha256, path in paths.items()})
        saved.update(paths)

    def _add_snapshot(
        self, link: Link, snapshots: tuple[Snapshot, ...], erasures: int, only_if_changed: bool
    ) -> list[Snapshot]:
        with scratch(self.store.home) as folder:
            file, digest = pack(self.store, folder)
            if only_if_changed and len(snapshots) > 1 and snapshots[0].digest == digest:
                return list(snapshots)
            # A clock that is set back must not make the newest snapshot look old.
            tick = timedelta(microseconds=1)
            now = max([datetime.now(UTC), *(snapshot.taken + tick for snapshot in snapshots[:1])])
            # The very first is stored twice, so that there is always one to fall back to.
            added = [Snapshot(now + n * tick, link.writer, erasures, digest) for n in range(1 if snapshots else 2)]
            self.shelf.put({snapshot.name: file for snapshot in added})
        return [*snapshots, *added]

    def _prune(self, snapshots: list[Snapshot], erased: set[str]) -> list[Snapshot]:
        kept = worth_keeping(snapshots)
        self.shelf.delete([snapshot.name for snapshot in snapshots if snapshot not in kept])
        cleared = (self._clear(s, erased) if s.erasures < len(erased) and s != max(kept) else s for s in sorted(kept))
        return [snapshot for snapshot in cleared if snapshot]

    def _clear(self, snapshot: Snapshot, erased: set[str]) -> Snapshot | None:
        """Write the snapshot again without the erased. One that cannot be opened may hold them, and goes."""
        try:
            with unpacked(self.shelf, snapshot, self.store.home) as old:
                with old.write() as db:
                    records.apply_erasures(db, erased)
                file, digest = pack(old, old.home)
                cleared = replace(snapshot, erasures=len(erased), digest=digest)
                self.shelf.put({cleared.name: file})
        except Damaged:
            cleared = None
        self.shelf.delete([snapshot.name])
        return cleared

    def _rivals(self, link: Link, snapshots: list[Snapshot]) -> list[str]:
        after = max(datetime.fromtimestamp(link.since, UTC) + _HANDOVER, datetime.now(UTC) - timedelta(days=1))
        if any(snapshot.writer != link.writer and snapshot.taken > after for snapshot in snapshots):
            return [
                f"Another copy of this database has written to {self.shelf.location} in the last day. Finished "
                "participants are merged, but a restore keeps only one copy's other work. Stop one of the two."
            ]
        return []
