"""Erasing people from the store and from its backups."""

from collections.abc import Collection

from uvestudy.store.backups.keeper import Keeper
from uvestudy.store.database import Store
from uvestudy.store.participants import Participant
from uvestudy.study.participants import erase


def withdraw(store: Store, keeper: Keeper, people: Collection[Participant]) -> None:
    """The store forgets them now. It notes the erasure, so the backups follow even if they are out of reach today."""
    erase(store, people)
    keeper.wake()
