"""Puts every set's scores on the scale of the people who rated `characters`.

Each set's raters use a scale their own way. The model's labels cover all the sets, so they serve as the bridge.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from train.lite.examples import Example
from uvestudy.engines.lite.weights import REALISM

SHIPPED_SCALE = "characters"
_OTHER_SCALE = "mathur2016"
# These raters keep the top of the scale for photographs, so human-likeness needs a curve and not a line.
_KNOTS = np.array([1.0, 3.0, 4.0, 5.0])
_FLATTEST = 0.2


@dataclass(frozen=True)
class Scales:
    """`realism` holds the value of each knot. The lines, as for `np.polyval`, are from labels or from `mathur2016`."""

    realism: np.ndarray
    labelled_affinity: np.ndarray
    other_affinity: np.ndarray
    other_likeness_as_label: np.ndarray

    def scores(self, face: Example) -> dict[str, float]:
        """People's ratings where there are any, and otherwise the labels."""
        labelled = {name: self._realism(face.labels[name]) for name in REALISM}
        return labelled | {"affinity": _on(self.labelled_affinity, _half_warmth(face))} | self.rated(face)

    def rated(self, face: Example) -> dict[str, float]:
        if face.source != _OTHER_SCALE:
            return dict(face.ratings)
        return {
            "human_likeness": self._realism(_on(self.other_likeness_as_label, face.ratings["human_likeness"])),
            "affinity": _on(self.other_affinity, face.ratings["affinity"]),
        }

    def _realism(self, label: float) -> float:
        return float(np.interp(label, _KNOTS, self.realism))


def fit_scales(faces: Sequence[Example]) -> Scales:
    """Without any face of `characters`, the scale is that of the labels."""

    def columns(source: str, name: str) -> tuple[np.ndarray, np.ndarray]:
        rated = [face for face in faces if face.source == source and face.ratings]
        return np.array([face.labels[name] for face in rated]), np.array([face.ratings[name] for face in rated])

    def as_label(name: str) -> np.ndarray:
        return _equating(*reversed(columns(_OTHER_SCALE, name)))

    labels, ratings = columns(SHIPPED_SCALE, "affinity")
    if not len(ratings):
        return Scales(_KNOTS, np.array([1, 0]), as_label("affinity"), as_label("human_likeness"))
    with_warmth = np.array([_half_warmth(face) for face in faces if face.source == SHIPPED_SCALE and face.ratings])
    return Scales(
        realism=_rising_curve(*columns(SHIPPED_SCALE, "human_likeness")),
        labelled_affinity=_equating(with_warmth, ratings),
        other_affinity=np.poly1d(_equating(labels, ratings))(np.poly1d(as_label("affinity"))).coefficients,
        other_likeness_as_label=as_label("human_likeness"),
    )


def _half_warmth(face: Example) -> float:
    """The affinity whose scale ships is the mean of warmth and reversed uncanniness, so a label follows suit."""
    return (face.labels["affinity"] + face.labels["warmth"]) / 2


def _on(line: np.ndarray, score: float) -> float:
    return float(np.polyval(line, score))


def _equating(given: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Linear equating: the line that gives one set of scores the other's mean and standard deviation."""
    slope = wanted.std() / given.std()
    return np.array([slope, wanted.mean() - slope * given.mean()])


def _rising_curve(labels: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """The least-squares curve through the knots that starts at 1 and only rises."""
    widths = np.diff(_KNOTS)
    spans = np.clip(labels[:, None] - _KNOTS[:-1], 0, widths)
    slopes = lsq_linear(spans, ratings - 1, bounds=(_FLATTEST, np.inf)).x
    return 1 + np.concatenate([[0], np.cumsum(slopes * widths)])
