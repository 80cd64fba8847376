"""The comparisons that follow an analysis of variance: Holm within subjects, Tukey between them."""

import itertools
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd
import scipy

from uvestudy.errors import Refusal
from uvestudy.stats.paired import holm, paired_t


def holm_pairs(cells: pd.DataFrame, pairs: Iterable[tuple[Hashable, Hashable]] | None = None) -> pd.DataFrame:
    """Paired t tests between the columns of a subjects × conditions table; all pairs unless some are named.

    `difference` is a − b, with its unadjusted interval, and `d` that difference over its standard deviation. A pair
    whose differences do not vary has no test, and is not counted in Holm's correction.
    """
    tests = pd.DataFrame(
        {"a": a, "b": b, **vars(paired_t(cells[a] - cells[b]))}
        for a, b in (itertools.combinations(cells.columns, 2) if pairs is None else pairs)
    )
    return tests.assign(df=tests["n"] - 1, p_holm=holm(tests["p"]))


def tukey_pairs(scores: pd.Series, groups: pd.Series | pd.Index) -> pd.DataFrame:
    """Tukey's HSD (Tukey–Kramer for unequal groups) on one score for each subject, with 95% intervals of a − b."""
    samples = {name: sample.to_numpy() for name, sample in scores.groupby(np.asarray(groups))}
    if len(samples) < 2 or min(map(len, samples.values())) < 2:
        raise Refusal("Tukey's test needs two or more groups, with two or more subjects in each.")
    with np.errstate(divide="ignore", invalid="ignore"):
        result = scipy.stats.tukey_hsd(*samples.values())
    interval = result.confidence_interval()
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "difference": result.statistic[i, j],
            "difference_low": interval.low[i, j],
            "difference_high": interval.high[i, j],
            "p_tukey": result.pvalue[i, j],
        }
        for (i, a), (j, b) in itertools.combinations(enumerate(samples), 2)
    )


def main_effect_pairs(cells: pd.DataFrame, within: Sequence[str], between: Sequence[str]) -> dict[str, pd.DataFrame]:
    """For each factor of `condition_means`' table, its levels compared, averaged over the other within factors."""
    pairs = {factor: holm_pairs(cells.T.groupby(level=factor).mean().T) for factor in within}
    return pairs | {factor: tukey_pairs(cells.mean(axis=1), cells.index.get_level_values(factor)) for factor in between}
