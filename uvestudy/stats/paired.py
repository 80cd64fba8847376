"""Paired tests, and Holm's correction for a family of them."""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from uvestudy.stats.conventions import CONFIDENCE


@dataclass(frozen=True)
class PairedTest:
    n: int
    difference: float
    t: float
    p: float
    d: float
    difference_low: float = math.nan
    difference_high: float = math.nan


def paired_t(differences: ArrayLike) -> PairedTest:
    """A two-tailed t test of paired differences, with Cohen's d: their mean over their standard deviation.

    NaN pairs are left out. With fewer than two pairs, or with no variation, all but the mean are NaN.
    """
    values = np.asarray(differences, dtype=float)
    values = values[~np.isnan(values)]
    n = len(values)
    mean = float(values.mean()) if n else math.nan
    if n < 2 or np.ptp(values) < 1e-12:
        return PairedTest(n, mean, math.nan, math.nan, math.nan)
    error = float(values.std(ddof=1)) / math.sqrt(n)
    t, margin = mean / error, error * float(scipy.special.stdtrit(n - 1, (1 + CONFIDENCE) / 2))
    p = 2 * float(scipy.special.stdtr(n - 1, -abs(t)))
    return PairedTest(n, mean, t, p, t / math.sqrt(n), mean - margin, mean + margin)


def holm(p_values: ArrayLike) -> np.ndarray:
    """Holm-adjusted p values. A test that is undefined (NaN) stays so, and is no member of the family.

    Not statsmodels', which runs the garbage collector at each call: that was a large part of a report's time.
    """
    adjusted = np.array(p_values, dtype=float)
    tests = np.count_nonzero(~np.isnan(adjusted))
    order = np.argsort(adjusted)[:tests]
    adjusted[order] = np.maximum.accumulate(adjusted[order] * np.arange(tests, 0, -1)).clip(max=1)
    return adjusted
