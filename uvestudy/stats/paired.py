"""Paired tests, and Holm's correction for a family of them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


@dataclass(frozen=True)
class PairedTest:
    n: int
    difference: float
    t: float
    p: float
    d: float


def paired_t(differences: ArrayLike) -> PairedTest:
    """A two-tailed t test of paired differences, with Cohen's d: their mean over their standard deviation.

    NaN pairs are left out. With fewer than two pairs, or with no variation, t, p and d are NaN.
    """
    values = np.asarray(differences, dtype=float)
    values = values[~np.isnan(values)]
    n = len(values)
    mean = float(values.mean()) if n else math.nan
    if n < 2 or np.ptp(values) < 1e-12:
        return PairedTest(n, mean, math.nan, math.nan, math.nan)
    d = mean / float(values.std(ddof=1))
    t = d * math.sqrt(n)
    return PairedTest(n, mean, t, float(2 * special.stdtr(n - 1, -abs(t))), d)


def holm(p_values: ArrayLike) -> np.ndarray:
    """Holm-adjusted p values. A test that is undefined (NaN) stays so, and is no member of the family."""
    from statsmodels.stats.multitest import multipletests

    adjusted = np.array(p_values, dtype=float)
    defined = ~np.isnan(adjusted)
    if defined.any():
        adjusted[defined] = multipletests(adjusted[defined], method="holm")[1]
    return adjusted
