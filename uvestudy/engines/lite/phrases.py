"""The prompts as vectors, from the embeddings that ship with them."""

import json
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from uvestudy.errors import Refusal

EMBEDDINGS_FILE = Path(__file__).with_name("phrases.safetensors")


@cache
def prompts() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("prompts.toml").read_text(encoding="utf-8"))


def vectors(phrases: Sequence[str]) -> np.ndarray:
    """A unit vector for each phrase."""
    embedded = _embedded()
    if missing := [phrase for phrase in phrases if phrase not in embedded]:
        raise Refusal("prompts.toml has new phrases. Run `python -m train.calibration.phrases` to embed them.", missing)
    return np.stack([embedded[phrase] for phrase in phrases])


@cache
def direction(group: str, name: str) -> np.ndarray:
    """From the mean of a scale's or a cue's `low` phrases to the mean of its `high` ones."""
    ends = prompts()[group][name]
    return vectors(ends["high"]).mean(axis=0) - vectors(ends["low"]).mean(axis=0)


@cache
def _embedded() -> dict[str, np.ndarray]:
    with safe_open(EMBEDDINGS_FILE, "numpy") as file:
        return dict(zip(json.loads(file.metadata()["phrases"]), file.get_tensor("vectors").astype("f4"), strict=True))
