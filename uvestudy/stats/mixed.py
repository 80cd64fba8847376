"""Linear mixed models of single ratings, with raters and images as crossed random effects.

statsmodels can fit them only as one group with a dense covariance of all ratings, which takes minutes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from uvestudy.errors import Refusal
from uvestudy.stats.conventions import CONFIDENCE
from uvestudy.stats.crossed import group_sums

_FEWEST = 3
# As a share of the outcome's variance.
_LEAST_RESIDUAL = 1e-7


@dataclass(frozen=True)
class MixedFit:
    """`terms` is indexed by predictor, after "constant", with b, b_low, b_high, se, df, t and p."""

    terms: pd.DataFrame
    ratings: int
    raters: int
    images: int
    rater_sd: float
    image_sd: float
    residual_sd: float


class Contrast(NamedTuple):
    """The mean of `condition` less that of `against`, with its 95% interval and two-sided p."""

    condition: str
    against: str
    difference: float
    difference_low: float
    difference_high: float
    se: float
    df: float
    t: float
    p: float


@dataclass(frozen=True)
class ConditionFit:
    """`sds` has those of "residual" and of each random effect fitted: "participant", "image", "image by condition"."""

    contrasts: list[Contrast]
    sds: dict[str, float]


def fit_mixed(rating: pd.Series, predictors: pd.DataFrame, rater: pd.Series, image: pd.Series) -> MixedFit:
    """rating ~ predictors + (1 | rater) + (1 | image) by REML, for predictors that describe the images.

    Raters may also differ in their slopes, which random intercepts ignore. So each slope's variance gains what a
    sandwich estimate over raters finds beyond that of independent ratings. Degrees of freedom are Satterthwaite's.
    """
    y, x = rating.to_numpy(float), np.column_stack([np.ones(len(rating)), predictors.to_numpy(float)])
    who, what = pd.factorize(rater, sort=True)[0], pd.factorize(image, sort=True)[0]
    raters, images, terms = len(set(who)), len(set(what)), x.shape[1]
    if raters < _FEWEST or images < terms + _FEWEST or len(y) <= raters + images or np.ptp(y) == 0:
        raise Refusal("A mixed model needs ratings that vary, from three raters or more, of several images each.")
    if np.linalg.matrix_rank(x) < terms:
        raise Refusal("The images differ too little for the mixed model to tell its predictors apart.")
    # The powers of a cubic are so alike that rounding would mislead the search. Their orthonormal basis does not.
    basis, triangle = np.linalg.qr(x)
    design, to_terms = _Design([who, what], np.column_stack([basis, y])), np.linalg.inv(triangle)
    precision = {"xatol": 1e-6, "fatol": 1e-8}
    best = scipy.optimize.minimize(
        lambda sds: design.deviance(sds**2), [0.5, 0.5], method="Nelder-Mead", options=precision
    )
    whitened = design.solve(best.x**2)
    of_basis, covariance, scale = design.estimates(best.x**2)
    b, residuals = to_terms @ of_basis, whitened[:, -1] - whitened[:, :-1] @ of_basis

    influence = whitened[:, :-1] @ covariance @ to_terms.T / scale * residuals[:, None]
    of_slopes = ((group_sums(influence, who, raters) ** 2).sum(axis=0) - (influence**2).sum(axis=0)).clip(0)
    of_slopes *= raters / (raters - 1)
    of_model = np.diag(to_terms @ covariance @ to_terms.T)
    se = np.sqrt(of_model + of_slopes)
    df = se**4 / (of_model**2 / (images - terms) + of_slopes**2 / (raters - 1))
    df[0] = min(df[0], raters - 1)
    margin = se * scipy.stats.t.ppf((1 + CONFIDENCE) / 2, df)
    table = {"b": b, "b_low": b - margin, "b_high": b + margin, "se": se, "df": df, "t": b / se}
    frame = pd.DataFrame(table, pd.Index(["constant", *predictors.columns], name="term"))
    rater_sd, image_sd, residual_sd = (np.sqrt(scale) * np.abs([*best.x, 1])).tolist()
    tested = frame.assign(p=2 * scipy.stats.t.sf(np.abs(b / se), df))
    return MixedFit(tested, len(y), raters, images, rater_sd, image_sd, residual_sd)


def fit_conditions(score: ArrayLike, condition: ArrayLike, participant: ArrayLike, image: ArrayLike) -> ConditionFit:
    """Compare every pair of conditions, where each participant is in one.

    The model is score ~ condition + (1 | participant) + (1 | image) + (1 | image:condition), fitted by REML, with
    Satterthwaite's degrees of freedom. A random effect that the design cannot identify is left out: with one score
    for each participant and one image for each condition, this is Student's t test.
    """
    y = np.asarray(score, dtype=float)
    names, arm = np.unique(np.asarray(condition), return_inverse=True)
    who, what = (np.unique(np.asarray(labels), return_inverse=True)[1] for labels in (participant, image))
    cell = np.unique(what * len(names) + arm, return_inverse=True)[1]
    people = np.bincount(np.unique(who * len(names) + arm) % len(names))
    if people.sum() > who.max() + 1:
        split = np.asarray(participant)[pd.Series(arm).groupby(who).transform("nunique") > 1][0]
        raise Refusal(f"The participant {split} appears in two conditions. Each must be in one.")
    if len(names) < 2:
        raise Refusal(f"Only the condition “{names[0]}” has scores.")
    if people.min() < 2:
        raise Refusal(f"The condition “{names[people.argmin()]}” has one participant, and needs two or more.")
    if all(np.ptp(y[arm == one]) == 0 for one in range(len(names))):
        raise Refusal("The scores do not vary within any condition.")
    factors = {"participant": who, "image": what, "image by condition": cell}
    images, cells = what.max() + 1, cell.max() + 1
    identified = {
        "participant": people.sum() < len(y),
        "image": 1 < images < len(y) and (images < cells or images > len(names)),
        "image by condition": max(images, len(names)) < cells < len(y),
    }
    effects = [name for name in factors if identified[name]]
    design = _Design([factors[name] for name in effects], np.column_stack([np.eye(len(names))[arm], y - y.mean()]))
    ratios = np.full(len(effects), 0.3)
    if effects:
        # The search stops early unless it is over the roots of small ratios and the logarithms of large ones.
        search = {"jac": "3-point", "bounds": [(-10, 10)], "options": {"ftol": 1e-14, "gtol": 1e-4}}
        found = scipy.optimize.minimize(
            lambda at: design.deviance(np.sinh(at) ** 2), np.sqrt(ratios), method="L-BFGS-B", **search
        )
        ratios = np.sinh(found.x) ** 2
    means, covariance, residual = design.estimates(ratios)
    pairs = list(combinations(range(len(names)), 2))
    weights = np.array([np.eye(len(names))[second] - np.eye(len(names))[first] for first, second in pairs])
    differences, ses = weights @ means, np.sqrt(((weights @ covariance) * weights).sum(axis=1))
    contrasts = []
    for (first, second), b, se, df in zip(pairs, differences, ses, design.satterthwaite(ratios, weights), strict=True):
        margin, p = se * scipy.special.stdtrit(df, (1 + CONFIDENCE) / 2), 2 * scipy.special.stdtr(df, -abs(b / se))
        numbers = map(float, (b, b - margin, b + margin, se, df, b / se, p))
        contrasts.append(Contrast(str(names[second]), str(names[first]), *numbers))
    sds = np.sqrt(residual * np.append(ratios, 1)).tolist()
    return ConditionFit(contrasts, dict(zip([*effects, "residual"], sds, strict=True)))


class _Design:
    """Henderson's equations. The factor with the most levels is absorbed, so that only the others are inverted.

    `columns` are the predictors and then the outcome. `ratios` are the factors' variances over the residual's, and V
    is the outcome's covariance on that scale.
    """

    def __init__(self, factors: Sequence[np.ndarray], columns: np.ndarray) -> None:
        rows, self._columns = np.arange(len(columns)), columns
        levels = [int(factor.max()) + 1 for factor in factors]
        # Z has a column for each level of each factor, and `factor_of` says which factor that is.
        factor_of = np.repeat(np.arange(len(levels)), levels)
        blocks = [scipy.sparse.csc_array((np.ones(len(rows)), (rows, factor))) for factor in factors]
        z = scipy.sparse.hstack([scipy.sparse.csc_array((len(rows), 0)), *blocks], format="csc")
        absorbed = factor_of == np.argmax(levels or [0])
        self._factor_of = factor_of[~absorbed], factor_of[absorbed]
        self._kept, self._absorbed = z[:, ~absorbed], z[:, absorbed]
        self._counts = self._absorbed.sum(axis=0)
        self._among_kept = (self._kept.T @ self._kept).toarray()
        self._together = (self._kept.T @ self._absorbed).toarray()
        self._sums = self._kept.T @ columns, self._absorbed.T @ columns
        self._products = columns.T @ columns
        # Raters who agree fully leave no residual, and the ratios would grow until rounding broke the equations.
        self._products[-1, -1] += _LEAST_RESIDUAL * len(columns) * columns[:, -1].var()
        self._residual_df = len(columns) - columns.shape[1] + 1

    def deviance(self, ratios: np.ndarray) -> float:
        """−2 × the restricted log-likelihood, up to a constant, with the residual variance profiled out."""
        products, log_determinant = self._whitened_products(ratios)
        of_x, of_all = np.linalg.slogdet(products[:-1, :-1])[1], np.linalg.slogdet(products)[1]
        return log_determinant + of_x + self._residual_df * (of_all - of_x)

    def solve(self, ratios: np.ndarray) -> np.ndarray:
        """V⁻¹ times the columns."""
        kept, absorbed, _ = self._effects(ratios)
        return self._columns - self._kept @ kept - self._absorbed @ absorbed

    def estimates(self, ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """The coefficients, their covariance, and the residual variance."""
        products, _ = self._whitened_products(ratios)
        inverse = np.linalg.inv(products[:-1, :-1])
        b = inverse @ products[:-1, -1]
        residual = (products[-1, -1] - b @ products[:-1, -1]) / self._residual_df
        return b, residual * inverse, residual

    def satterthwaite(self, ratios: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each contrast's degrees of freedom: 2 over the variance of its log variance, by the delta method."""

        def log_variances(at: np.ndarray) -> np.ndarray:
            return np.log(((weights @ self.estimates(at)[1]) * weights).sum(axis=1))

        variance = np.full(len(weights), 2 / self._residual_df)
        # A variance estimated as zero is taken as known, as lmerTest takes it.
        if len(steps := np.diag(0.01 * ratios + 1e-5)[ratios > 2.1e-5]):
            slopes = np.array([log_variances(ratios + step) - log_variances(ratios - step) for step in steps]) / 2
            information = _curvature(self.deviance, ratios, steps) / 2
            variance += (slopes * (np.linalg.pinv(information) @ slopes)).sum(axis=0).clip(0)
        return (2 / variance).clip(1)

    def _whitened_products(self, ratios: np.ndarray) -> tuple[np.ndarray, float]:
        """The columns' cross-products under V⁻¹, and log |V|."""
        kept, absorbed, log_determinant = self._effects(ratios)
        return self._products - self._sums[0].T @ kept - self._sums[1].T @ absorbed, log_determinant

    def _effects(self, ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """The predicted effects of the kept and the absorbed levels on each column, and log |V|."""
        sds, variance = np.sqrt(ratios[self._factor_of[0]])[:, None], ratios[self._factor_of[1]]
        shrinkage = variance / (1 + variance * self._counts)
        weighted = self._together * shrinkage
        reduced = np.eye(len(sds)) + sds * (self._among_kept - weighted @ self._together.T) * sds.T
        lower = np.linalg.cholesky(reduced)
        right = sds * (self._sums[0] - weighted @ self._sums[1])
        kept = sds * scipy.linalg.cho_solve((lower, True), right, check_finite=False) if len(sds) else right
        absorbed = shrinkage[:, None] * (self._sums[1] - self._together.T @ kept)
        return kept, absorbed, 2 * np.log(lower.diagonal()).sum() + np.log1p(variance * self._counts).sum()


def _curvature(function: Callable[[np.ndarray], float], at: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The Hessian by central differences, in units of the steps."""
    hessian = np.empty((len(steps), len(steps)))
    for i, j in combinations_with_replacement(range(len(steps)), 2):
        along, across = steps[i] + steps[j], steps[i] - steps[j]
        ends = function(at + along) + function(at - along) - function(at + across) - function(at - across)
        hessian[i, j] = hessian[j, i] = ends / 4
    return hessian
