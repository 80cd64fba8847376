"""Sights made up from the prompts' own vectors, for the tests that need no model."""

import numpy as np

from uvestudy.engines.lite.phrases import prompts, vectors
from uvestudy.engines.lite.sight import GRID, WIDTH, Sight


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True)).astype("f4")


def sight_of(kind, seed=0, towards=0.0):
    """A picture of that kind, with noise, and moved by the vector `towards`."""
    random = np.random.default_rng(seed)
    whole = unit(vectors(prompts()["kinds"][kind]).mean(axis=0) + random.normal(0, 0.003, WIDTH) + towards)
    return Sight(whole, unit(whole + random.normal(0, 0.003, (GRID * GRID, WIDTH))))


def shares(**given):
    """The given shares of kinds, and the rest a robot's."""
    return dict.fromkeys(prompts()["kinds"], 0.0) | {"robot": 1 - sum(given.values())} | given
