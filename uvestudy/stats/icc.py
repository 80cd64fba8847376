"""Intraclass correlations, in Shrout and Fleiss' six forms."""

import numpy as np
import pandas as pd
from scipy import special

from uvestudy.stats.conventions import CONFIDENCE

_UPPER = (1 + CONFIDENCE) / 2
_Estimate = tuple[float, float, float]


def icc(ratings: pd.DataFrame) -> pd.DataFrame:
    """ICCs of a table with a row for each image and a column for each rater, NaN where not rated.

    The result is indexed by form, with `icc`, `icc_low`, `icc_high` (95%), `images` and `raters` (for each image).
    ICC1 and ICC1k take any pattern of gaps, with the one-way ANOVA's effective number of raters; ICC1k is the
    reliability of the images' means. ICC2, ICC3, ICC2k and ICC3k need a full table and are NaN otherwise.
    """
    table = ratings.dropna(how="all").dropna(axis=1, how="all").to_numpy(dtype=float)
    counts = (~np.isnan(table)).sum(axis=1)
    single = dict.fromkeys(["ICC1", "ICC2", "ICC3"], (np.nan, np.nan, np.nan))
    raters = float(counts.mean()) if len(table) else 0.0
    with np.errstate(divide="ignore", invalid="ignore"):
        if len(table) > 1 and counts.max() > 1 and np.nanmax(table) > np.nanmin(table):
            raters = (counts.sum() - (counts**2).sum() / counts.sum()) / (len(table) - 1)
            single["ICC1"] = _one_way(table, counts, raters)
            if not np.isnan(table).any():
                single["ICC2"], single["ICC3"] = _two_way(table)
        forms = pd.DataFrame.from_dict(single, orient="index", columns=["icc", "icc_low", "icc_high"])
        # Spearman–Brown has a pole at the least possible correlation; nothing is defined from there down.
        step = 1 + (raters - 1) * forms
        averaged = (raters * forms / step.where(step > 1e-12)).rename(index="{}k".format)
    return pd.concat([forms, averaged]).rename_axis("form").assign(images=len(table), raters=raters)


def _one_way(table: np.ndarray, counts: np.ndarray, raters: float) -> _Estimate:
    means = np.nanmean(table, axis=1)
    df_between, df_within = len(table) - 1, counts.sum() - len(table)
    between = (counts * (means - np.nanmean(table)) ** 2).sum() / df_between
    within = np.nansum((table - means[:, None]) ** 2) / df_within
    return _from_f(between / within, df_between, df_within, raters)


def _two_way(table: np.ndarray) -> tuple[_Estimate, _Estimate]:
    n, k = table.shape
    images = k * table.mean(axis=1).var(ddof=1)
    raters = n * table.mean(axis=0).var(ddof=1)
    residuals = table - table.mean(axis=1, keepdims=True) - table.mean(axis=0) + table.mean()
    df_error = (n - 1) * (k - 1)
    error = (residuals**2).sum() / df_error
    absolute = (images - error) / (images + (k - 1) * error + k * (raters - error) / n)
    # Satterthwaite's degrees of freedom for the mix of rater and error variance.
    of_raters, of_error = k * absolute * raters, (n * (1 + (k - 1) * absolute) - k * absolute) * error
    df = (of_raters + of_error) ** 2 / (of_raters**2 / (k - 1) + of_error**2 / df_error)
    f_low, f_high = special.fdtri(n - 1, df, _UPPER), special.fdtri(df, n - 1, _UPPER)
    noise = k * raters + (k * n - k - n) * error
    low = n * (images - f_low * error) / (f_low * noise + n * images)
    high = n * (f_high * images - error) / (noise + n * f_high * images)
    return (absolute, low, high), _from_f(images / error, n - 1, df_error, k)


def _from_f(f: float, df_images: float, df_error: float, raters: float) -> _Estimate:
    bounds = f, f / special.fdtri(df_images, df_error, _UPPER), f * special.fdtri(df_error, df_images, _UPPER)
    value, low, high = (1 - raters / (bound + raters - 1) for bound in bounds)
    return value, low, high
