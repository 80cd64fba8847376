"""The few hundred directions in which the fits work: each view's principal components, and the prompts."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from train.lite.cache import cached
from train.lite.prompts import embed_phrases
from uvestudy.engines.lite.features import INPUTS
from uvestudy.faces.checkpoint import WIDTH

EMBEDDINGS = ("head", "close")
_COMPONENTS = dict.fromkeys(INPUTS, 128) | dict.fromkeys(EMBEDDINGS, 192) | {"proportions": 66, "gaze": 30}
# A direction that holds all of the harmless changes' variance has its prior variance divided by one more than this.
_INVARIANCE = 4000


@dataclass(frozen=True, eq=False)
class Directions:
    """`axes` turn the centred inputs into `values`, which has a row for each example."""

    axes: np.ndarray
    values: np.ndarray

    def __add__(self, other: "Directions") -> "Directions":
        return Directions(np.hstack([self.axes, other.axes]), np.hstack([self.values, other.values]))

    def __mul__(self, factor: float) -> "Directions":
        return Directions(self.axes * factor, self.values * factor)


class Basis:
    def __init__(
        self, vectors: np.ndarray, phrases: Mapping[str, np.ndarray], drifts: np.ndarray | None = None
    ) -> None:
        """`vectors` are examples × inputs × width, and `phrases` the embedded prompts.

        `drifts` are what harmless changes added to the vectors. The more they move a direction, the less it counts.
        """
        self.centre = vectors.mean(axis=0)
        self._centred, self._phrases = vectors - self.centre, phrases
        drifts = vectors[:0] if drifts is None else drifts
        self._penalties = {view: _drift_penalty(drifts[:, index]) for index, view in enumerate(INPUTS)}
        self._components = {view: self._principal(view) for view in INPUTS}

    def views(self, names: Sequence[str]) -> Directions:
        """Each view has the same variance, and together they have a variance of one."""
        first, *others = (self._components[name] for name in names)
        return sum(others, first) * len(names) ** -0.5

    def prompts(self, pairs: Sequence[tuple[str, str]], crops: Sequence[str] = EMBEDDINGS) -> Directions:
        """For each pair of phrases, how much more the crops resemble the first than the second, in SDs."""
        towards = np.stack([self._phrases[high] - self._phrases[low] for high, low in pairs], axis=1)
        each = [self._along(view, np.linalg.solve(self._penalties[view], towards)) for view in crops]
        axes, values = np.sum([one.axes for one in each], axis=0), np.sum([one.values for one in each], axis=0)
        return Directions(axes / values.std(axis=0), values / values.std(axis=0))

    def _principal(self, view: str) -> Directions:
        rows = self._centred[:, INPUTS.index(view)]
        variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
        variances, axes = variances[-_COMPONENTS[view] :], axes[:, -_COMPONENTS[view] :]
        shrunk = np.linalg.inv(np.linalg.cholesky(axes.T @ self._penalties[view] @ axes)).T
        return self._along(view, axes @ shrunk / np.sqrt(variances @ np.square(shrunk).sum(axis=1) + 1e-9))

    def _along(self, view: str, axes: np.ndarray) -> Directions:
        index, padded = INPUTS.index(view), np.zeros((len(INPUTS), WIDTH, axes.shape[1]), "f4")
        padded[index] = axes
        return Directions(padded.reshape(-1, axes.shape[1]), self._centred[:, index] @ axes)


def _drift_penalty(drifts: np.ndarray) -> np.ndarray:
    """The precision of a prior on a view's weights."""
    moments = drifts.T @ drifts
    return np.eye(WIDTH, dtype="f4") + _INVARIANCE * moments / (np.trace(moments) + 1e-9)


def embedded(phrases: Sequence[str], cache: Path | None) -> dict[str, np.ndarray]:
    key = hashlib.sha256(repr(phrases).encode()).hexdigest()
    return dict(zip(phrases, cached(cache, key, lambda: embed_phrases(phrases)), strict=True))
