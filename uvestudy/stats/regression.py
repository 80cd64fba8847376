"""Least squares, reported as the paper's Tables 1–2 report it."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd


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
    from statsmodels.regression.linear_model import WLS

    weight = np.ones(len(outcome)) if weights is None else weights.to_numpy()
    design = predictors.astype(float)
    design.insert(0, "constant", 1.0)
    if len(design) <= design.shape[1] or outcome.nunique() < 2 or not _independent(design):
        return None
    fit = WLS(outcome.astype(float), design, weights=weight).fit(method="qr")
    beta = fit.params * [math.nan, *(_sd(predictors[name], weight) for name in predictors)] / _sd(outcome, weight)
    with np.errstate(divide="ignore", invalid="ignore"):
        terms = pd.DataFrame({"b": fit.params, "se": fit.bse, "beta": beta, "t": fit.tvalues, "p": fit.pvalues})
        return Regression(
            terms.rename_axis("term"),
            n=len(design),
            r2=float(fit.rsquared),
            adjusted_r2=float(fit.rsquared_adj),
            f=float(fit.fvalue),
            df_model=int(fit.df_model),
            df_residual=int(fit.df_resid),
            p=float(fit.f_pvalue),
        )


def _independent(design: pd.DataFrame) -> bool:
    lengths = np.linalg.norm(design, axis=0)
    return bool(lengths.min() > 1e-12 and np.linalg.matrix_rank(design / lengths, tol=1e-9) == design.shape[1])


def _sd(values: pd.Series, weights: np.ndarray) -> float:
    return math.sqrt(np.cov(values.astype(float), aweights=weights, ddof=0))
