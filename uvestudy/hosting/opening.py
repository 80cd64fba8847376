"""Letting people into a study only where their answers will last."""

from uvestudy.hosting.durability import require_durable
from uvestudy.settings import Settings
from uvestudy.store.database import Store
from uvestudy.study.studies import Study, set_state


def change_state(store: Store, settings: Settings, study: Study, state: str, actor: str = "") -> Study:
    if state in ("pilot", "open") and not study.practice:
        require_durable(settings)
    return set_state(store, study, state, actor)
