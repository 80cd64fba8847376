"""The logistic category boundary and Moore's Bayesian model, as Chattopadhyay and MacDorman revised it."""

from dataclasses import dataclass

import numpy as np
import statsmodels.api as sm
from numpy.typing import ArrayLike
from scipy import interpolate, spatial, special

from uvestudy.errors import Refusal

NOISE_RATIO = 0.1


@dataclass(frozen=True)
class Boundary:
    """p(real | S) = 1 / (1 + exp(−gain · S + bias)), where S is the fraction of real."""

    gain: float
    bias: float

    @property
    def position(self) -> float:
        """The fraction of real that is called real half of the time."""
        return self.bias / self.gain

    def p_real(self, fraction: ArrayLike) -> np.ndarray:
        return special.expit(self.gain * np.asarray(fraction, dtype=float) - self.bias)


def fit_boundary(fraction: ArrayLike, called_real: ArrayLike) -> Boundary:
    """Maximum likelihood on single choices: 1 where the stimulus was called real, 0 where it was not."""
    s, real = np.asarray(fraction, dtype=float), np.asarray(called_real, dtype=bool)
    if real.all() or not real.any():
        raise Refusal("Every choice is the same, so there is no boundary between the categories.")
    if s[~real].max() <= s[real].min() or s[real].max() <= s[~real].min():
        raise Refusal(
            "The two answers never overlap along the fraction of real, so the boundary's steepness has no finite "
            "estimate. It will have one with more participants."
        )
    intercept, gain = sm.GLM(real.astype(float), sm.add_constant(s), sm.families.Binomial()).fit().params
    return Boundary(float(gain), float(-intercept))


@dataclass(frozen=True)
class Categories:
    """Two equally likely normal categories. `noise_ratio` is σS² / σc², which the paper sets to 0.1."""

    boundary: Boundary
    mu_real: float
    noise_ratio: float = NOISE_RATIO

    def __post_init__(self) -> None:
        if self.boundary.gain <= 1e-9 or self.mu_real <= self.boundary.position:
            raise Refusal(
                "The more real stimuli were not called real more often than not, so the model's two categories "
                "cannot be placed. Check that the real and the modelled image were not exchanged."
            )

    @property
    def mu_modelled(self) -> float:
        return 2 * self.boundary.position - self.mu_real

    @property
    def category_variance(self) -> float:
        """σc², from gain = (μ_real − μ_modelled) / (σc² + σS²)."""
        return (self.mu_real - self.mu_modelled) / self.boundary.gain / (1 + self.noise_ratio)

    @property
    def noise_variance(self) -> float:
        return self.noise_ratio * self.category_variance

    def displacement(self, fraction: ArrayLike) -> np.ndarray:
        """D = E[T | S] − S: how far a feature set is drawn towards the category that it probably belongs to."""
        p = self.boundary.p_real(fraction)
        expected_mean = p * self.mu_real + (1 - p) * self.mu_modelled
        return self.noise_ratio / (1 + self.noise_ratio) * (expected_mean - np.asarray(fraction))

    def tension(self, set1: ArrayLike, set2: ArrayLike) -> np.ndarray:
        """V, the variance of the displacement across the two feature sets."""
        return np.var([self.displacement(set1), self.displacement(set2)], axis=0)


def fit_sensitivity(familiarity: ArrayLike, tension: ArrayLike, affinity: ArrayLike) -> float:
    """The k of affinity = familiarity − k · tension, by least squares with a free offset between the two scales."""
    return float(np.polyfit(np.asarray(tension, dtype=float), np.subtract(familiarity, affinity), 1)[0])


@dataclass(frozen=True)
class CurveDistance:
    """`l1` is signed, as the paper prints it: the mean of predicted − perceived. `frechet` is taken without it."""

    l1: float
    l1_absolute: float
    frechet: float


def curve_distance(x: ArrayLike, predicted: ArrayLike, perceived: ArrayLike) -> CurveDistance:
    """The Fréchet distance is between the cubic splines through the points, which is how the paper draws them."""
    differences = np.subtract(predicted, perceived)
    fine = np.linspace(np.min(x), np.max(x), 121)
    a, b = (
        np.column_stack([fine, interpolate.CubicSpline(x, y)(fine)])
        for y in (np.asarray(predicted) - differences.mean(), perceived)
    )
    return CurveDistance(float(differences.mean()), float(np.abs(differences).mean()), frechet_distance(a, b))


def frechet_distance(a: np.ndarray, b: np.ndarray) -> float:
    """The discrete Fréchet distance between two sequences of points (Eiter and Mannila's recurrence)."""
    above = [0.0] + [np.inf] * len(b)
    for distances in spatial.distance.cdist(a, b).tolist():
        row = [np.inf]
        for column, distance in enumerate(distances):
            row.append(max(distance, min(above[column], above[column + 1], row[-1])))
        above = row
    return above[-1]
