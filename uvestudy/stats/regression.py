"""Least squares, reported as the paper's Tables 1–2 report it.

The tests hold it to statsmodels' WLS, which is not used here because loading it takes longer than a report's sums.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special


@dataclass(frozen=True)
class Regression:
    """`terms` is indexed by predictor, after "constant", with columns b, se, beta, t and p."""

    terms: pd.DataFrame
    n: int
    r2: float
    adjusted_r2: float
    f: float
    df_model: int
    df_residual: int
    p: float


def regress(outcome: pd.Series, predictors: pd.DataFrame, weights: pd.Series | None = None) -> Regression | None:
    """None when the data cannot tell: too few rows, an outcome that never varies, or collinear predictors."""
    weight = np.ones(len(outcome)) if weights is None else weights.to_numpy()
    design = predictors.astype(float)
    design.insert(0, "constant", 1.0)
    if len(design) <= design.shape[1] or outcome.nunique() < 2 or not _independent(design):
        return None
    root, y = np.sqrt(weight), outcome.to_numpy(float)
    q, r = np.linalg.qr(design.to_numpy() * root[:, None])
    inverse = np.linalg.inv(r)
    b = inverse @ q.T @ (y * root)
    unexplained = weight @ (y - design.to_numpy() @ b) ** 2
    total = weight @ (y - np.average(y, weights=weight)) ** 2
    df_model, df_residual = design.shape[1] - 1, len(design) - design.shape[1]
    variance = unexplained / df_residual
    se = np.sqrt(variance * (inverse**2).sum(axis=1))
    beta = b * [math.nan, *(_sd(predictors[name], weight) for name in predictors)] / _sd(outcome, weight)
    with np.errstate(divide="ignore", invalid="ignore"):
        t, f = b / se, (total - unexplained) / df_model / variance
    terms = {"b": b, "se": se, "beta": beta, "t": t, "p": 2 * special.stdtr(df_residual, -np.abs(t))}
    return Regression(
        pd.DataFrame(terms, design.columns.rename("term")),
        n=len(design),
        r2=float(1 - unexplained / total),
        adjusted_r2=float(1 - variance / (total / (len(design) - 1))),
        f=float(f),
        df_model=df_model,
        df_residual=df_residual,
        p=float(special.fdtrc(df_model, df_residual, max(f, 0))),
    )


def _independent(design: pd.DataFrame) -> bool:
    lengths = np.linalg.norm(design, axis=0)
    return bool(lengths.min() > 1e-12 and np.linalg.matrix_rank(design / lengths, tol=1e-9) == design.shape[1])


def _sd(values: pd.Series, weights: np.ndarray) -> float:
    return math.sqrt(np.cov(values.astype(float), aweights=weights, ddof=0))
