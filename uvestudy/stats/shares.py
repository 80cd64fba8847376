"""The interval of a share. Not statsmodels', whose import is too heavy for the coders' routes."""

import math
from statistics import NormalDist

from uvestudy.stats.conventions import CONFIDENCE

_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


def wilson_interval(count: float, n: float) -> tuple[float, float]:
    """Wilson's 95% interval of `count` in `n`. Unlike a bootstrap, it does not claim to know a share of 0 exactly."""
    centre, margin = count + _Z**2 / 2, _Z * math.sqrt(count * (1 - count / n) + _Z**2 / 4)
    return max(0.0, (centre - margin) / (n + _Z**2)), min(1.0, (centre + margin) / (n + _Z**2))
