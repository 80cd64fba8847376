"""How ratings change with the levels of a stimulus set.

The tables are long: participant, face, dimension, rating, and a column of numbers for each factor. Each effect is
tested over participants and, where there are several faces, over faces too (F1 and F2; Clark, 1973), since the first
test alone says nothing about other faces.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from uvestudy.stats.anova import TooFewSubjects, anova

UNITS = ("participant", "face")


def mean_with_interval(values: ArrayLike) -> tuple[float, float, float]:
    """The mean and its 95% t interval, whose ends are NaN for a single value."""
    sample = np.asarray(values, dtype=float)
    mean = float(sample.mean())
    half = (
        float(scipy.stats.t.ppf(0.975, len(sample) - 1) * sample.std(ddof=1) / np.sqrt(len(sample)))
        if len(sample) > 1
        else np.nan
    )
    return mean, mean - half, mean + half


def level_means(ratings: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    """For each dimension and level, the mean of the participants' own means, with its interval and n."""
    rows = []
    for dimension, rated in ratings.groupby("dimension", sort=False):
        for levels, cell in rated.groupby(list(factors)):
            means = cell.groupby("participant")["rating"].mean()
            estimate = dict(zip(("mean", "mean_low", "mean_high"), mean_with_interval(means), strict=True))
            rows.append(
                {"dimension": dimension, **dict(zip(factors, levels, strict=True)), "n": len(means), **estimate}
            )
    return pd.DataFrame(rows)


def level_effects(ratings: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    """Repeated-measures ANOVAs, with `over` naming the unit. One with fewer than two complete units is absent."""
    found = []
    for dimension, unit, cells in _cell_means(ratings, factors):
        if all(cells[factor].nunique() > 1 for factor in factors):
            with suppress(TooFewSubjects):
                result = anova(cells, "rating", unit, factors)
                about = {"dimension": dimension, "over": f"{unit}s", "n": result.subjects, "left_out": result.left_out}
                found.append(result.effects.assign(**about))
    return pd.concat(found, ignore_index=True) if found else pd.DataFrame()


def level_slopes(ratings: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    """The straight-line change in rating from a factor's lowest level to its highest.

    A line, or a plane for two factors, is fitted for each unit, and the slopes are tested against zero by t. A unit
    that met too few levels for its fit is left out.
    """
    rows, spans = [], (ratings[list(factors)].max() - ratings[list(factors)].min()).to_numpy()
    for dimension, unit, cells in _cell_means(ratings, factors):
        levels, means = cells[list(factors)].to_numpy(float), cells["rating"].to_numpy()
        changes = unit_slopes(levels, means, cells.groupby(unit).indices.values()) * spans
        for factor, sample in zip(factors, changes.T, strict=True) if len(changes) > 1 else ():
            estimate = dict(zip(("change", "change_low", "change_high"), mean_with_interval(sample), strict=True))
            about = {"dimension": dimension, "factor": factor, "over": f"{unit}s", "n": len(sample)}
            rows.append(about | estimate | {"p": p_of_change(sample)})
    return pd.DataFrame(rows)


def unit_slopes(levels: np.ndarray, ratings: np.ndarray, units: Iterable[np.ndarray]) -> np.ndarray:
    """Units × factors: the slopes fitted to each unit's rows, without the units that met too few levels."""
    design = np.column_stack([np.ones(len(levels)), levels])
    fits = (np.linalg.lstsq(design[rows], ratings[rows]) for rows in units)
    slopes = [coefficients[1:] for coefficients, _, rank, _ in fits if rank == design.shape[1]]
    return np.reshape(slopes, (-1, levels.shape[1]))


def p_of_change(changes: np.ndarray) -> float:
    """The t test of the units' changes against zero. If all change alike there is no spread to test against."""
    if len(changes) < 2 or np.ptp(changes) <= 1e-9:
        return np.nan
    t = changes.mean() / changes.std(ddof=1) * np.sqrt(len(changes))
    return float(2 * scipy.special.stdtr(len(changes) - 1, -abs(t)))


def _cell_means(ratings: pd.DataFrame, factors: Sequence[str]) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for dimension, rated in ratings.groupby("dimension", sort=False):
        for unit in UNITS:
            yield str(dimension), unit, rated.groupby([unit, *factors])["rating"].mean().reset_index()
