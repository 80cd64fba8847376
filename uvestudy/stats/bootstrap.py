"""A seeded percentile bootstrap for statistics that are functions of sums over images."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from uvestudy.errors import Refusal
from uvestudy.stats.conventions import CONFIDENCE

RESAMPLE_LIMITS = (100, 100_000)
_DRAWS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Resampling:
    """How to resample. The same seed draws the same rows of any table of that length, so comparisons are paired."""

    resamples: int = 2000
    seed: int = 0

    def __post_init__(self) -> None:
        fewest, most = RESAMPLE_LIMITS
        if not fewest <= self.resamples <= most:
            raise Refusal(f"{self.resamples} resamples were asked for. Give a number from {fewest} to {most:,}.")
        if self.seed < 0:
            raise Refusal(f"The seed is {self.seed}. Give a whole number from 0 up.")

    def sums(self, values: ArrayLike) -> np.ndarray:
        """The column sums of `values` (rows × columns) in each resample of its rows: resamples × columns.

        A resample is a count of how often each row was drawn, so all of them are one matrix product.
        """
        table = np.asarray(values, dtype=float)
        rows = len(table)
        if rows < 2:
            return np.full((self.resamples, table.shape[1]), np.nan)
        generator = np.random.default_rng(self.seed)
        step = max(1, _DRAWS_AT_ONCE // rows)
        parts = []
        for start in range(0, self.resamples, step):
            count = min(step, self.resamples - start)
            drawn = generator.integers(rows, size=(count, rows)) + rows * np.arange(count)[:, None]
            parts.append(np.bincount(drawn.ravel(), minlength=count * rows).reshape(count, rows) @ table)
        return np.concatenate(parts)

    def means(self, values: ArrayLike) -> np.ndarray:
        """The column means in each resample, over the values that are not NaN."""
        table = np.asarray(values, dtype=float)
        present = ~np.isnan(table)
        if present.all():
            return self.sums(table) / len(table)
        totals, counts = np.hsplit(self.sums(np.hstack([np.where(present, table, 0), present])), 2)
        return np.where(present.sum(axis=0) > 1, ratio(totals, counts), np.nan)


DEFAULT_RESAMPLING = Resampling()


def percentile_interval(replicates: ArrayLike) -> tuple[float, float]:
    """The central 95% of one statistic's replicates, among those in which it is defined."""
    values = np.asarray(replicates, dtype=float)
    values = values[np.isfinite(values)]
    if not values.size:
        return np.nan, np.nan
    low, high = np.quantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)


def two_sided_p(differences: ArrayLike) -> float:
    """Twice the share of replicates on the rarer side of zero; never 0, since the resamples are finite."""
    values = np.asarray(differences, dtype=float)
    values = values[np.isfinite(values)].round(12)
    if not values.size:
        return np.nan
    rarer = min(np.count_nonzero(values <= 0), np.count_nonzero(values >= 0))
    return min(1.0, 2 * (int(rarer) + 1) / (values.size + 1))


def with_interval(name: str, estimate: float, replicates: ArrayLike) -> dict[str, float]:
    """The three columns by which every table here gives an estimate: `name`, `name_low` and `name_high`."""
    low, high = percentile_interval(replicates)
    return {name: float(estimate), f"{name}_low": low, f"{name}_high": high}


def ratio(numerator: ArrayLike, denominator: ArrayLike, undefined: float = np.nan) -> np.ndarray:
    """Element-wise division, with `undefined` where the denominator is zero."""
    above, below = np.broadcast_arrays(np.asarray(numerator, dtype=float), np.asarray(denominator, dtype=float))
    return np.divide(above, below, out=np.full(above.shape, undefined, dtype=float), where=below != 0)
