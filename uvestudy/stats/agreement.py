"""Agreement among coders. A table has a row for each unit and a column for each coder.

A cell is any hashable value (a frozenset for the MASI metric), or None or NaN where that coder did not code the unit.
Missing is never a category. A coefficient that is undefined, because nothing varies or nothing was coded twice, is NaN.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from uvestudy.stats.conventions import CONFIDENCE
from uvestudy.stats.distances import distances


@dataclass(frozen=True)
class Coefficient:
    """An estimate with its 95% interval (delta method over units), from `n` units."""

    value: float
    low: float
    high: float
    n: int

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def krippendorff_alpha(table: pd.DataFrame, metric: str = "nominal") -> Coefficient:
    """α = 1 − observed / expected disagreement, on the units that two coders or more coded.

    `metric` is nominal, masi (exact thirds), ordinal, interval or ratio.
    """
    return _chance_corrected(table[table.notna().sum(axis=1) >= 2], metric, without_replacement=True)


def fleiss_kappa(table: pd.DataFrame) -> Coefficient:
    """Fleiss' κ, with each distinct value or set as a category, on the units that every coder coded."""
    coders = table.dropna(axis=1, how="all")
    return _chance_corrected(coders.dropna() if coders.shape[1] >= 2 else table[:0], "nominal", False)


def raw_agreement(table: pd.DataFrame) -> Coefficient:
    """The share of a unit's pairs of coders who gave the same value, averaged over the units coded twice or more."""
    table = table[table.notna().sum(axis=1) >= 2]
    if table.empty:
        return Coefficient(math.nan, math.nan, math.nan, 0)
    codes, _ = _encode(table)
    given = (codes >= 0).sum(axis=1)
    same = np.sum([(first == second) & (first >= 0) for first, second in combinations(codes.T, 2)], axis=0)
    shares = same / special.comb(given, 2)
    return _with_interval(shares.mean(), shares / len(shares), lowest=0)


def agreement(table: pd.DataFrame, metric: str = "nominal") -> dict[str, float]:
    """All three coefficients with their intervals, as one row of a table."""
    alpha, kappa = krippendorff_alpha(table, metric), fleiss_kappa(table)
    return {
        "n": alpha.n,
        **alpha.columns("krippendorff_alpha"),
        "n_complete": kappa.n,
        **kappa.columns("fleiss_kappa"),
        **raw_agreement(table).columns("raw_agreement"),
    }


def pairwise_agreement(table: pd.DataFrame, metric: str = "nominal") -> pd.DataFrame:
    """A row for each pair of coders who share a unit."""
    rows = [
        {"coder": first, "other_coder": second, **agreement(shared, metric)}
        for first, second in combinations(sorted(table.columns, key=str), 2)
        if len(shared := table[[first, second]].dropna())
    ]
    return pd.DataFrame(rows, columns=["coder", "other_coder", *agreement(table[:0])])


def _encode(table: pd.DataFrame) -> tuple[np.ndarray, Sequence[Any]]:
    codes, values = pd.factorize(table.to_numpy(dtype=object).ravel())
    return codes.reshape(table.shape), list(values)


def _chance_corrected(table: pd.DataFrame, metric: str, without_replacement: bool) -> Coefficient:
    """α and κ differ only in whether chance may pair a value with itself."""
    codes, values = _encode(table)
    if len(values) < 2:
        return Coefficient(math.nan, math.nan, math.nan, len(table))
    given = codes >= 0
    per_unit = given.sum(axis=1)
    apart = distances(metric, values, np.bincount(codes[given]).astype(float))
    observed = np.zeros(len(codes))
    for first, second in combinations(codes.T, 2):
        both = (first >= 0) & (second >= 0)
        if both.any():
            observed[both] += 2 * apart.between(first[both], second[both]) / (per_unit[both] - 1)
    expected = np.where(given, apart.to_all[codes], 0).sum(axis=1)
    partners = per_unit.sum() - without_replacement
    share = observed.sum() / expected.sum()
    influence = per_unit * share + partners * (observed - 2 * share * expected) / expected.sum()
    return _with_interval(1 - partners * share, influence, lowest=-1)


def _with_interval(value: float, influence: np.ndarray, lowest: float) -> Coefficient:
    """`influence` is how far the estimate moves for one more copy of each unit."""
    n = len(influence)
    # Where every unit is alike, the method would claim to know the value exactly.
    if n < 2 or np.ptp(influence) < 1e-12:
        return Coefficient(float(value), math.nan, math.nan, n)
    margin = special.stdtrit(n - 1, (1 + CONFIDENCE) / 2) * math.sqrt(n * influence.var(ddof=1))
    return Coefficient(float(value), float(max(lowest, value - margin)), float(min(1, value + margin)), n)
