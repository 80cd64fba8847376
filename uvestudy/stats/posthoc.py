"""The comparisons that follow an analysis of variance: Holm within subjects, Tukey between them."""

import itertools
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.multitest import multipletests

from uvestudy.errors import Refusal


def holm_pairs(cells: pd.DataFrame, pairs: Iterable[tuple[Hashable, Hashable]] | None = None) -> pd.DataFrame:
    """Paired t tests between the columns of a subjects × conditions table; all pairs unless some are named.

    `difference` is a − b, and `d` that difference over its standard deviation. A pair whose differences do not
    vary has no test, and is not counted in Holm's correction.
    """
    rows = []
    for a, b in itertools.combinations(cells.columns, 2) if pairs is None else pairs:
        differences = (cells[a] - cells[b]).dropna()
        n, sd = len(differences), differences.std()
        d = differences.mean() / sd if sd > 1e-12 else np.nan
        t = d * np.sqrt(n)
        p = 2 * stats.t.sf(abs(t), n - 1)
        rows.append({"a": a, "b": b, "n": n, "difference": differences.mean(), "t": t, "df": n - 1, "d": d, "p": p})
    tests = pd.DataFrame(rows).assign(p_holm=np.nan)
    tested = tests["p"].notna()
    if tested.any():
        tests.loc[tested, "p_holm"] = multipletests(tests.loc[tested, "p"], method="holm")[1]
    return tests


def tukey_pairs(scores: pd.Series, groups: pd.Series | pd.Index) -> pd.DataFrame:
    """Tukey's HSD (Tukey–Kramer for unequal groups) on one score for each subject, with 95% intervals of a − b."""
    samples = {name: sample.to_numpy() for name, sample in scores.groupby(np.asarray(groups))}
    if len(samples) < 2 or min(map(len, samples.values())) < 2:
        raise Refusal("Tukey's test needs two or more groups, with two or more subjects in each.")
    with np.errstate(divide="ignore", invalid="ignore"):
        result = stats.tukey_hsd(*samples.values())
    interval = result.confidence_interval()
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "difference": result.statistic[i, j],
            "low": interval.low[i, j],
            "high": interval.high[i, j],
            "p_tukey": result.pvalue[i, j],
        }
        for (i, a), (j, b) in itertools.combinations(enumerate(samples), 2)
    )
