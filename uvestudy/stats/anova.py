"""Repeated-measures and mixed analysis of variance, with the Greenhouse–Geisser correction."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
import scipy

from uvestudy.errors import Refusal


class TooFewSubjects(Refusal):
    """Fewer than two subjects are complete."""


@dataclass(frozen=True)
class Anova:
    """`effects` has a row for each effect; `left_out` counts the subjects who lack a condition."""

    effects: pd.DataFrame
    subjects: int
    left_out: int


def anova(table: pd.DataFrame, value: str, subject: str, within: Sequence[str], between: Sequence[str] = ()) -> Anova:
    """Type III tests of any number of within- and between-subject factors, from a long table.

    A subject's repeats in one condition are averaged, and a subject who lacks a condition is left out. Epsilon
    and Mauchly's W come from each effect's own orthonormal contrasts, pooled over groups, as in R's `ez`.
    `eta2_generalised` treats every factor as manipulated.
    """
    cells, left_out = condition_means(table, value, subject, within, between)
    within_sizes = [table[factor].nunique() for factor in within]
    between_sizes = [cells.index.get_level_values(factor).nunique() for factor in between]
    group = cells.groupby(list(between)).ngroup().to_numpy() if between else np.zeros(len(cells), dtype=int)
    counts = np.bincount(group)
    _require_design([*within, *between], within_sizes + between_sizes, counts, int(np.prod(between_sizes)))
    # Centring changes no reported effect, and keeps a large mean from swamping small differences.
    scores = cells.to_numpy() - cells.to_numpy().mean()
    means = np.array([scores[group == index].mean(axis=0) for index in range(len(counts))])
    residuals, df_subjects = scores - means[group], len(cells) - len(counts)
    negligible = 1e-20 * np.sum(scores**2)
    rows = []
    for inner, columns in _effects(within, within_sizes):
        error = columns @ residuals.T @ residuals @ columns.T
        for outer, groups in _effects(between, between_sizes):
            if inner or outer:
                contrast = groups @ means @ columns.T
                ss = np.trace(contrast.T @ np.linalg.solve(groups / counts @ groups.T, contrast))
                test = _test(ss, contrast.size, error, df_subjects, np.sum(residuals**2), negligible)
                rows.append({"effect": " × ".join([*outer, *inner]), **test})
    return Anova(pd.DataFrame(rows), len(cells), left_out)


def condition_means(
    table: pd.DataFrame, value: str, subject: str, within: Sequence[str], between: Sequence[str] = ()
) -> tuple[pd.DataFrame, int]:
    """A row for each complete subject and a column for each condition; and how many subjects were incomplete."""
    named = [value, subject, *within, *between]
    if len(set(named)) < len(named):
        raise Refusal(f"A column is named twice among {', '.join(named)}. Give each column one role.")
    for factor in between:
        groups = table.groupby(subject)[factor].nunique()
        if (groups > 1).any():
            raise Refusal(
                f"{subject} {groups.idxmax()} has more than one {factor}, so {factor} is not between subjects. "
                "Name it as a within factor, or give the subjects of each group their own ids."
            )
    means = table.groupby([subject, *between, *within], observed=True)[value].mean()
    conditions = int(np.prod([table[factor].nunique() for factor in within]))
    cells = (means.unstack(list(within)).sort_index(axis=1) if within else means.to_frame()).dropna()  # type: ignore[arg-type]
    if cells.shape[1] < conditions or len(cells) < 2:
        raise TooFewSubjects(
            f"Fewer than two subjects have “{value}” in all {conditions} conditions of {' × '.join(within)}. "
            "A factor of which each subject meets one level is a between factor."
        )
    return cells, table[subject].nunique() - len(cells)


def _require_design(factors: list[str], sizes: list[int], counts: np.ndarray, groups: int) -> None:
    if not factors:
        raise Refusal("No factor is named. Name at least one within or between factor.")
    for factor, size in zip(factors, sizes, strict=True):
        if size < 2:
            raise Refusal(f"{factor} has only one level among the complete subjects. A factor needs two or more.")
    if len(counts) < groups or counts.sum() <= groups:
        raise Refusal(
            f"{counts.sum()} complete subjects fill {len(counts)} of the {groups} groups. "
            "Every group needs a subject, and at least one group needs two."
        )


def _effects(factors: Sequence[str], sizes: list[int]) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
    """Each subset of the factors, with the orthonormal contrasts over the cells that isolate it."""
    for count in range(len(factors) + 1):
        for chosen in itertools.combinations(factors, count):
            parts = [
                scipy.linalg.helmert(size) if factor in chosen else np.full((1, size), size**-0.5)
                for factor, size in zip(factors, sizes, strict=True)
            ]
            yield chosen, reduce(np.kron, parts, np.ones((1, 1)))


def _test(
    ss: float, df: int, error: np.ndarray, df_subjects: int, all_error: float, negligible: float
) -> dict[str, float]:
    ss_error, df_error = np.trace(error), len(error) * df_subjects
    mse = ss_error / df_error
    if ss_error <= negligible:
        # Everyone shows exactly the same differences, so there is nothing to test them against.
        ss_error, error = np.nan, np.full_like(error, np.nan)
    f = (ss / df) / (ss_error / df_error)
    epsilon = ss_error**2 / (len(error) * np.sum(error**2))
    w, p_sphericity = _mauchly(error, df_subjects)
    return {
        "ss": ss,
        "df": df,
        "df_error": df_error,
        "mse": mse,
        "f": f,
        "p": scipy.stats.f.sf(f, df, df_error),
        "epsilon": epsilon,
        "p_gg": scipy.stats.f.sf(f, df * epsilon, df_error * epsilon),
        "mauchly_w": w,
        "mauchly_p": p_sphericity,
        "eta2_partial": ss / (ss + ss_error),
        "eta2_generalised": ss / (ss + all_error) if np.isfinite(f) else np.nan,
    }


def _mauchly(error: np.ndarray, df: int) -> tuple[float, float]:
    """W and its p by Box's second-order approximation; undefined with one contrast or too few subjects."""
    k = len(error)
    if k < 2 or df < k or np.isnan(error).any() or np.linalg.matrix_rank(error) < k:
        return np.nan, np.nan
    w = np.linalg.det(error / (np.trace(error) / k))
    rho = 1 - (2 * k**2 + k + 2) / (6 * k * df)
    second = (k + 2) * (k - 1) * (k - 2) * (2 * k**3 + 6 * k**2 + 3 * k + 2) / (288 * (df * k * rho) ** 2)
    first, further = scipy.stats.chi2.sf(-df * rho * np.log(w), np.array([0, 4]) + k * (k + 1) / 2 - 1)
    return w, min(1.0, first + second * (further - first))
