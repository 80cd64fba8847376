"""Saving answers as fast as they come.

A commit waits for the disk, so all answers that arrive during one commit share the next. None is acknowledged
before its commit has ended.
"""

import asyncio
from collections.abc import Sequence

from cachetools import LRUCache

from uvestudy.store import answers as rows
from uvestudy.store.answers import AnswerRow
from uvestudy.store.database import Store
from uvestudy.study.answers import Submission, checked_answer, read_plan
from uvestudy.study.blocks import Plan
from uvestudy.study.runs import Run, UnknownParticipant, require_participant

_PLANS_KEPT = 1000


class Intake:
    """For use from one event loop."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._plans: LRUCache[str, tuple[int, Plan]] = LRUCache(_PLANS_KEPT)
        self._waiting: list[tuple[AnswerRow, asyncio.Future[bool]]] = []
        self._writer: asyncio.Task[None] | None = None

    def expect(self, run: Run) -> None:
        """Keep the plan of someone who has just arrived, so that their first answer need not wait for it."""
        self._plans[run.participant.token] = run.participant.id, run.plan

    async def save(self, token: str, sent: Submission) -> None:
        """Store an answer, unless that attempt at that trial is stored already."""
        row = checked_answer(*await self._plan(token), sent)
        stored = asyncio.get_running_loop().create_future()
        self._waiting.append((row, stored))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())
        if not await stored:
            self._plans.pop(token, None)
            raise UnknownParticipant

    async def _plan(self, token: str) -> tuple[int, Plan]:
        # A plan never changes, so a copy cannot go stale; an erasure is noticed at the write.
        found = self._plans.get(token)
        if found is None:
            found = self._plans[token] = await asyncio.to_thread(self._read_plan, token)
        return found

    def _read_plan(self, token: str) -> tuple[int, Plan]:
        with self._store.read() as db:
            participant = require_participant(db, token)
            return participant.id, read_plan(db, participant)

    async def _write_all(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            try:
                present = await asyncio.to_thread(self._write, [row for row, _ in batch])
            except Exception as error:
                for _, stored in batch:
                    if not stored.cancelled():
                        stored.set_exception(error)
            else:
                for row, stored in batch:
                    if not stored.cancelled():
                        stored.set_result(row.participant_id in present)

    def _write(self, batch: Sequence[AnswerRow]) -> set[int]:
        with self._store.write() as db:
            return rows.add(db, batch)
