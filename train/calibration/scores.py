"""Fits one of the lite engine's scores to ratings, and cross-validates the fit.

A score is the sum of two terms. One is a few prompt scales, whose weights cannot be negative: with 80 faces that is
most of what can be learned. The other is a ridge on the embedding itself, which earns weight as faces are added.
"""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from scipy.optimize import nnls
from sklearn.model_selection import GroupKFold

from uvestudy.engines.lite.calibration import COVERAGE, Accuracy, Line, features
from uvestudy.engines.lite.kinds import anchored, kind_shares
from uvestudy.engines.lite.phrases import direction
from uvestudy.engines.lite.sight import Sight
from uvestudy.stats.predictions import prediction_scores

FOLDS = 5
REPEATS = 10
SCALES = {
    "human_likeness": ("human_likeness",),
    "geometry": ("human_likeness", "geometry"),
    "texture": ("human_likeness", "texture"),
    "hair": ("human_likeness", "hair"),
    "affinity": ("friendly", "pleasant", "attractive", "finished"),
}
# Prior variances, as multiples of the noise's: of each prompt scale, and the candidates for the embedding.
_SCALE_VARIANCE = {"affinity": 0.1}
_DEFAULT_SCALE_VARIANCE = 10.0
_EMBEDDING_VARIANCES = (0.0, 0.3, 1.0, 3.0, 10.0, 30.0)


def fit_line(name: str, rows: np.ndarray, ratings: np.ndarray) -> Line:
    """`rows` are the faces' `features`. The embedding's weight is the one under which the ratings are likeliest."""
    centred, target = rows - rows.mean(axis=0), ratings - ratings.mean()
    scales = np.kron(np.eye(2), np.stack([direction("scales", scale) for scale in SCALES[name]]))
    scales *= math.sqrt(_SCALE_VARIANCE.get(name, _DEFAULT_SCALE_VARIANCE)) / (centred @ scales.T).std(axis=0)[:, None]
    spread = (centred**2).sum(axis=1).mean()
    eigenvalues, axes = np.linalg.eigh(centred @ centred.T / spread)

    def fit(variance: float) -> tuple[float, np.ndarray]:
        # In these axes the embedding's term is independent noise, so the scales are a plain least-squares problem.
        deviation = np.sqrt(1 + variance * eigenvalues.clip(0))
        readings, wanted = axes.T @ (centred @ scales.T) / deviation[:, None], axes.T @ target / deviation
        design = np.vstack([readings, np.eye(len(scales))])
        scale_weights, misfit = nnls(design, np.concatenate([wanted, np.zeros(len(scales))]))
        cost = len(target) * np.log(misfit) + np.log(deviation).sum() + np.linalg.slogdet(design.T @ design)[1] / 2
        rest = axes @ ((wanted - readings @ scale_weights) / deviation)
        return cost, scale_weights @ scales + variance / spread * rest @ centred

    _, weights = min(map(fit, _EMBEDDING_VARIANCES), key=lambda fitted: fitted[0])
    weights = weights.round(5)
    return Line(intercept=round(ratings.mean() - rows.mean(axis=0) @ weights, 5), weights=tuple(weights))


def held_out(
    name: str, sights: Sequence[Sight], ratings: np.ndarray, groups: Sequence[int], anchors: bool = True
) -> np.ndarray:
    """Repeats × faces: each face's score, as the engine would give it, from a fit that saw none of its group."""
    rows = np.stack([features(sight) for sight in sights]).astype(float)
    shares = [kind_shares(sight) for sight in sights]
    scores = np.empty((REPEATS, len(sights)))
    for repeat in range(REPEATS):
        for seen, unseen in GroupKFold(FOLDS, shuffle=True, random_state=repeat).split(rows, groups=groups):
            line = fit_line(name, rows[seen], ratings[seen])
            for face in unseen:
                score = line.score(sights[face])
                scores[repeat, face] = anchored(name, score, shares[face]) if anchors else score
    return scores


def accuracy(scores: np.ndarray, ratings: np.ndarray) -> Accuracy:
    """Averaged over the repeats. Averaging their scores first would make an ensemble, and flatter the engine."""
    repeats = [prediction_scores(repeat, ratings) for repeat in scores]
    means = {key: round(fmean(each[key] for each in repeats), 4) for key in ("r", "r_low", "r_high", "mae")}
    return Accuracy(faces=len(ratings), margin=round(np.quantile(abs(scores - ratings), COVERAGE), 4), **means)
