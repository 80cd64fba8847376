"""The libraries of the `measures` extra, which a plain install lacks."""

import importlib
from types import ModuleType

from uvestudy.errors import Refusal


def optional(name: str) -> ModuleType:
    """Import a module of the extra, or say how to install it."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise Refusal(
            f"This measure needs {error.name}, which is not installed. Install uvestudy with its `measures` extra; "
            "in a clone, run: pip install '.[measures]'"
        ) from error
