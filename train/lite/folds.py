"""Cross-validation of the whole fit, and the intervals that follow from its errors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from sklearn.model_selection import StratifiedGroupKFold

from train.lite.examples import Example
from train.lite.fitting import fit
from train.lite.scales import fit_scales
from uvestudy.engines.fitting import COVERAGE
from uvestudy.engines.lite.weights import KINDS, Errors, Prediction, Weights

FOLDS = 5
# A kind has as few as 18 rated faces, so its variance is drawn towards that of all kinds, as by this many more.
_POOLED_FACES = 5


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A face with the weights of the fold that left it out, their prediction, and its ratings on that fold's scale."""

    face: Example
    weights: Weights
    prediction: Prediction
    ratings: Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Drift:
    """A harmless copy, the kind that its original was taken for, and how far its affinity lies from the original's."""

    copy: Example
    weights: Weights
    kind: str
    change: float


def cross_validate(examples: Sequence[Example], phrases: Mapping[str, np.ndarray], seed: int = 0) -> Iterator[HeldOut]:
    """An identity is on one side only, with its edited copies. The scales are equated within each fold too."""
    faces = [example for example in examples if example.labels]
    strata = [f"{face.source} {face.kind}" if face.ratings else "unrated" for face in faces]
    folds = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed)
    for _, left_out in folds.split(faces, strata, [face.identity for face in faces]):
        unseen = {faces[index].identity for index in left_out}
        seen = [example for example in examples if example.identity not in unseen]
        weights, scales = fit(seen, phrases), fit_scales(seen)
        for face in (faces[index] for index in left_out):
            yield HeldOut(face, weights, weights.predict(face.features), scales.rated(face))


def errors_by_kind(held_out: Sequence[HeldOut]) -> dict[str, Errors]:
    """Student's prediction intervals, from the held-out errors of the rated faces that were taken for each kind."""
    rated = [each for each in held_out if each.ratings]
    squares = {
        name: np.square([each.prediction.scores[name] - each.ratings[name] for each in rated])
        for name in rated[0].ratings
    }
    likeness = np.array([each.prediction.scores["human_likeness"] for each in rated])
    errors = {}
    for kind in sorted({each.face.kind for each in rated}):
        members = np.array([each.prediction.kind == kind for each in rated])
        count = members.sum() + _POOLED_FACES
        variances = {
            name: (each[members].sum() + _POOLED_FACES * each.mean()) / count for name, each in squares.items()
        }
        quantile = stats.t.ppf((1 + COVERAGE) / 2, count)
        errors[kind] = Errors(
            margins={name: quantile * np.sqrt(variance) for name, variance in variances.items()},
            human_likeness=(likeness[members].min(), likeness[members].max()),
        )
    return errors


def harmless_changes(examples: Sequence[Example], held_out: Sequence[HeldOut]) -> list[Drift]:
    """What each harmless change does to affinity, by the weights that never saw its identity."""
    unseen_by, drifts = {each.face.identity: each.weights for each in held_out}, []
    for copy in examples:
        if copy.original and copy.is_harmless:
            weights = unseen_by[copy.identity]
            before, after = weights.predict(copy.original.features), weights.predict(copy.features)
            drifts.append(Drift(copy, weights, before.kind, after.scores["affinity"] - before.scores["affinity"]))
    return drifts


def noise_by_kind(drifts: Sequence[Drift]) -> dict[str, float]:
    """The size that 95% of the harmless changes stay within, so about one in forty lowers affinity by more."""
    sizes = {kind: [abs(drift.change) for drift in drifts if drift.kind == kind] for kind in KINDS}
    return {kind: float(np.quantile(found, 0.95)) for kind, found in sizes.items()}


def correlation(held_out: Sequence[HeldOut], name: str) -> float:
    """Pearson's r with people's own mean ratings."""
    return float(
        np.corrcoef([(each.prediction.scores[name], each.face.ratings[name]) for each in held_out], rowvar=False)[0, 1]
    )
