"""The internal consistency of an index or a questionnaire."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy


@dataclass(frozen=True)
class Reliability:
    """Cronbach's α with Feldt's 95% interval, from `n` complete cases of `items` items."""

    alpha: float
    alpha_low: float
    alpha_high: float
    n: int
    items: int


def cronbach_alpha(answers: pd.DataFrame) -> Reliability:
    """A column for each item, reversed where needed. Incomplete rows are left out; without variation α is NaN."""
    complete = answers.dropna()
    n, k = complete.shape
    total = complete.sum(axis=1).var() if n > 1 else 0
    if k < 2 or total < 1e-12:
        return Reliability(np.nan, np.nan, np.nan, n, k)
    alpha = k / (k - 1) * (1 - complete.var().sum() / total)
    low, high = 1 - (1 - alpha) * scipy.stats.f.ppf([0.975, 0.025], n - 1, (n - 1) * (k - 1))
    return Reliability(float(alpha), float(low), float(high), n, k)
