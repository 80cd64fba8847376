"""Drafting in the background, so that a run of hours does not depend on a browser staying open."""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing

from uvestudy.engines.base import Engine
from uvestudy.errors import Refusal
from uvestudy.rationales.drafting import draft_rationales, load_models, undrafted
from uvestudy.store.database import Store


class DraftingJob:
    """One run at a time. `report` says how the current or the last run stands."""

    def __init__(self, store: Store, engine_for: Callable[[str], AbstractContextManager[Engine]]) -> None:
        self._store, self._engine_for = store, engine_for
        self._busy, self._stopping = threading.Lock(), threading.Event()
        self.report: str | Refusal = ""

    @property
    def running(self) -> bool:
        return self._busy.locked()

    def start(self, specs: Sequence[str], practice: bool, limit: int | None) -> None:
        if not all(specs):
            raise Refusal("Choose a model for each of the two drafts, and one to fuse them.")
        if not undrafted(self._store, practice):
            raise Refusal("Every rated image has a rationale already.")
        if not self._busy.acquire(blocking=False):
            raise Refusal("Drafting is already under way. Wait for it to end, or stop it.")
        self._stopping.clear()
        self.report = "Loading the models…"
        threading.Thread(target=self._run, args=(specs, practice, limit), name="drafting", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _run(self, specs: Sequence[str], practice: bool, limit: int | None) -> None:
        try:
            with ExitStack() as held:
                models = load_models(specs, lambda spec: held.enter_context(self._engine_for(spec)))
                run = draft_rationales(self._store, models, practice=practice, limit=limit, stop=self._stopping)
                for progress in held.enter_context(closing(run)):
                    self.report = str(progress)
        except Refusal as refusal:
            self.report = refusal
        except Exception:
            self.report = Refusal("Drafting broke off; the server's log says why. Finished calls are kept.")
            raise
        finally:
            self._busy.release()
