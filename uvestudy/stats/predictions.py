"""How well predicted affinity matches rated affinity: the paper's Tables 5–7."""

from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from uvestudy.errors import Refusal
from uvestudy.stats.bootstrap import DEFAULT_RESAMPLING, Resampling, ratio, with_interval
from uvestudy.stats.conventions import NEUTRAL
from uvestudy.stats.paired import holm, paired_t
from uvestudy.stats.shares import wilson_interval

SCORES = ("r", "r2", "mae", "rmse", "bias", "sd_ratio")
LOWEST_SHARE = 0.2
# 3.3 − 2.3 falls short of 1 in binary, and the variance of a constant is not quite 0.
_ROUNDING = 1e-9


def prediction_scores(
    predicted: ArrayLike, rated: ArrayLike, resampling: Resampling = DEFAULT_RESAMPLING
) -> dict[str, float]:
    """Pearson r, R² = 1 − SSE/SST, MAE, RMSE, bias and SD ratio, each with `_low` and `_high` (95%, over images).

    Also `large_errors`, the share with |error| ≥ 1, and `low_overrated`, the share of the lowest-rated fifth (ties at
    its edge included) predicted above 3. A NaN prediction is counted in `failed` and never filled in.
    """
    guess, truth = np.asarray(predicted, dtype=float), np.asarray(rated, dtype=float)
    guess, truth = guess[~np.isnan(truth)], truth[~np.isnan(truth)]
    answered = ~np.isnan(guess)
    guess, truth = guess[answered], truth[answered]
    terms = _terms(guess, truth)
    estimates, replicates = _from_sums(terms.sum(axis=0)), _from_sums(resampling.sums(terms))
    scores: dict[str, float] = {"n": len(truth), "failed": int((~answered).sum())}
    for name, estimate in estimates.items():
        scores |= with_interval(name, float(estimate), replicates[name])
    lowest = truth <= np.quantile(truth, LOWEST_SHARE) if len(truth) else []
    large = np.abs(guess - truth) >= 1 - _ROUNDING
    return scores | _share("large_errors", large) | _share("low_overrated", guess[lowest] > NEUTRAL)


def score_models(table: pd.DataFrame, resampling: Resampling = DEFAULT_RESAMPLING) -> pd.DataFrame:
    """A row for each model, from a table of `image`, `model`, `predicted` and `rated`."""
    return pd.DataFrame(
        {"model": model, **prediction_scores(rows.predicted, rows.rated, resampling)}
        for model, rows in table.sort_values("image").groupby("model")
    )


def compare_models(
    table: pd.DataFrame, reference: str | None = None, resampling: Resampling = DEFAULT_RESAMPLING
) -> pd.DataFrame:
    """Paired t tests on absolute errors, with Holm's correction: each model against `reference`, or every pair.

    A pair is compared on the images that both answered. A positive difference means that `model` errs more.
    """
    errors = table.assign(error=(table.predicted - table.rated).abs()).pivot(
        index="image", columns="model", values="error"
    )
    models = list(errors.columns)
    if reference is not None and reference not in models:
        raise Refusal(f"No model is called {reference!r}. Choose the reference from: {', '.join(models)}.")
    pairs = combinations(models, 2) if reference is None else [(m, reference) for m in models if m != reference]
    rows = []
    for model, other in pairs:
        differences = (errors[model] - errors[other]).dropna().to_numpy()
        test = paired_t(differences)
        difference = with_interval("difference", test.difference, resampling.means(differences[:, None]))
        rows.append(
            {"model": model, "against": other, "n": test.n, **difference, "t": test.t, "p": test.p, "d": test.d}
        )
    result = pd.DataFrame(rows)
    return result.assign(p_holm=holm(result.p)) if rows else result


def _share(name: str, hits: np.ndarray) -> dict[str, float]:
    n, count = len(hits), int(hits.sum())
    if not n:
        return dict.fromkeys([name, f"{name}_low", f"{name}_high"], np.nan)
    low, high = wilson_interval(count, n)
    return {name: count / n, f"{name}_low": low, f"{name}_high": high}


def _terms(guess: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """What each image adds to the sums from which the scores follow."""
    x, y = (values - ratio(values.sum(), len(values)) for values in (guess, truth))
    error = guess - truth
    return np.column_stack([np.ones_like(x), x, y, x * x, y * y, x * y, error, np.abs(error), error**2])


def _from_sums(sums: np.ndarray) -> dict[str, np.ndarray]:
    _, x, y, xx, yy, xy, error, absolute, squared = ratio(sums.T, sums.T[0])
    of_guess, of_truth = (
        np.where(spread > _ROUNDING * raw, spread, 0) for spread, raw in [(xx - x * x, xx), (yy - y * y, yy)]
    )
    return {
        "r": ratio(xy - x * y, np.sqrt(of_guess * of_truth)).clip(-1, 1),
        "r2": 1 - ratio(squared, of_truth),
        "mae": absolute,
        "rmse": np.sqrt(squared),
        "bias": error,
        "sd_ratio": np.sqrt(ratio(of_guess, of_truth)),
    }
