"""Path analysis of observed variables by maximum likelihood, as lavaan fits it with `likelihood = "wishart"`."""

import graphlib
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import scipy

from uvestudy.errors import Refusal
from uvestudy.stats.conventions import CONFIDENCE

REALISM_MODEL = (
    "realism ~ inconsistency; familiarity ~ inconsistency + realism; "
    "eeriness ~ realism + familiarity; warmth ~ realism + familiarity; eeriness ~~ warmth"
)

Term = tuple[str, str, str]
_Places = list[tuple[int, str, int]]
_FEWEST_CLUSTERS = 3
_MOST_REFITS = 100


@dataclass(frozen=True)
class PathFit:
    """`estimates` has a row for each path (`~`) and each variance or covariance (`~~`). NNFI is also called TLI."""

    n: int
    chi2: float
    df: int
    p: float
    baseline_chi2: float
    baseline_df: int
    cfi: float
    nnfi: float
    rmsea: float
    rmsea_ci90: tuple[float, float]
    srmr: float
    r2: dict[str, float]
    estimates: pd.DataFrame
    # How many clusters of each kind the cases fall into; `p` is then that of `chi2_scaled`.
    clusters: dict[str, int] = field(default_factory=dict)
    chi2_scaled: float = np.nan


def rmsea(chi2: float, df: int, n: int) -> float:
    """The root mean square error of approximation, √(max(χ² − df, 0) / (df (n − 1))); undefined when saturated."""
    return float(np.sqrt(max(chi2 - df, 0) / (df * (n - 1)))) if df else np.nan


def model_variables(model: str) -> list[str]:
    return list(dict.fromkeys(name for left, _, right in _parse(model) for name in (left, right)))


def fit_path_model(covariance: pd.DataFrame, n: int, model: str = REALISM_MODEL) -> PathFit:
    """Fit statements such as `y ~ a + b; y ~~ z` to a sample covariance matrix (n − 1).

    Variables that nothing predicts covary freely, in the baseline model too; residuals covary only where stated.
    """
    names = model_variables(model)
    sample = _checked(covariance, names, n)
    stated = _parse(model)
    outcomes = list(dict.fromkeys(left for left, kind, _ in stated if kind == "~"))
    causes = [name for name in names if name not in outcomes]
    free = [(name, "~~", name) for name in names] + [(a, "~~", b) for a, b in itertools.combinations(causes, 2)]
    terms = list({(kind, frozenset((a, b))): (a, kind, b) for a, kind, b in stated + free}.values())
    # Fitting the correlations and scaling back gives the same fit, however unlike the variables' units are.
    sd = np.sqrt(np.diag(sample))
    observed = sample / np.outer(sd, sd)
    places = [(names.index(left), kind, names.index(right)) for left, kind, right in terms]
    values, implied, information = _maximise(observed, places)
    errors = np.sqrt(np.diag(np.linalg.inv(information * (n - 1) / 2)))
    estimates = _estimates(terms, places, values, errors, sd, np.sqrt(np.diag(implied)))
    residual = estimates[estimates["left"] == estimates["right"]].set_index("left")["standardised"]

    df = len(names) * (len(names) + 1) // 2 - len(terms)
    chi2 = max(0.0, (n - 1) * _discrepancy(observed, implied))
    is_cause = np.isin(names, causes)
    baseline = np.where(np.outer(is_cause, is_cause), observed, np.eye(len(names)))
    baseline_chi2 = (n - 1) * _discrepancy(observed, baseline)
    baseline_df = (len(names) * (len(names) - 1) - len(causes) * (len(causes) - 1)) // 2
    worst = max(baseline_chi2 - baseline_df, chi2 - df)
    return PathFit(
        n=n,
        chi2=chi2,
        df=df,
        p=float(scipy.stats.chi2.sf(chi2, df)) if df else np.nan,
        baseline_chi2=baseline_chi2,
        baseline_df=baseline_df,
        cfi=1 - max(chi2 - df, 0) / worst if worst > 0 else 1.0,
        nnfi=(baseline_chi2 / baseline_df - chi2 / df) / (baseline_chi2 / baseline_df - 1) if df else np.nan,
        rmsea=rmsea(chi2, df, n),
        rmsea_ci90=(_rmsea_limit(chi2, df, n, 0.95), _rmsea_limit(chi2, df, n, 0.05)),
        srmr=float(np.sqrt(np.mean((observed - implied)[np.triu_indices(len(names))] ** 2))),
        r2={name: float(1 - residual[name]) for name in outcomes},
        estimates=estimates,
    )


def fit_path_cases(cases: pd.DataFrame, model: str = REALISM_MODEL, clusters: Sequence[str] = ()) -> PathFit:
    """Fit the complete cases of a table. `clusters` names columns such as participant and image, which may cross.

    Cases that share a cluster are not independent. So the standard errors come from a jackknife that leaves out a
    cluster at a time, and χ² is divided by the mean that the same jackknife expects of it, per degree of freedom.
    """
    names = model_variables(model)
    complete = cases.dropna(subset=names)
    if len(complete) < 2:
        raise Refusal(f"The path model needs cases with a value for each of {', '.join(names)}.")
    fit = fit_path_model(complete[names].cov(), len(complete), model)
    counts = {name: count for name in clusters if (count := complete[name].nunique(dropna=False)) < len(complete)}
    if not counts:
        return fit
    if min(counts.values()) < _FEWEST_CLUSTERS:
        raise Refusal(f"The path model's tests need {_FEWEST_CLUSTERS} or more of each: {', '.join(counts)}.")
    spreads, misfits = zip(*(_jackknife(complete[names], complete[name], fit) for name in counts), strict=True)
    # Each way of clustering holds the variance of independent cases once, and the sum must hold it only once too.
    overlap, independent = len(counts) - 1, fit.estimates["se"].to_numpy() ** 2
    variance = np.max([sum(spreads) - overlap * independent, *spreads], axis=0)
    estimates = _tested(fit.estimates.assign(se=np.sqrt(variance)), min(*counts.values(), _MOST_REFITS) - 1)
    scaled = fit.chi2 * fit.df / max(sum(misfits) - overlap * fit.df, *misfits) if fit.df else np.nan
    return replace(fit, estimates=estimates, clusters=counts, chi2_scaled=scaled, p=scipy.stats.chi2.sf(scaled, fit.df))


def _jackknife(cases: pd.DataFrame, cluster: pd.Series, fit: PathFit) -> tuple[np.ndarray, float]:
    """Each estimate's variance, and the χ² to be expected of a true model, from leaving out each cluster in turn."""
    names, sd = list(cases.columns), cases.std().to_numpy()
    scores = ((cases - cases.mean()) / sd).to_numpy()
    terms = fit.estimates[["left", "kind", "right"]].to_numpy()
    places = [(names.index(left), kind, names.index(right)) for left, kind, right in terms]
    units = np.array([sd[row] / sd[column] if kind == "~" else sd[row] * sd[column] for row, kind, column in places])
    observed = np.cov(scores.T)
    values, implied, _ = _maximise(observed, places, fit.estimates["estimate"].to_numpy() / units)
    # Very many clusters are left out several at a time, dealt by their means so that their names do not matter.
    member = pd.factorize(cluster, use_na_sentinel=False)[0]
    order = np.lexsort(pd.DataFrame(scores).groupby(member).mean().round(9).to_numpy().T)
    group = np.random.default_rng(0).permutation(len(order))[np.argsort(order)][member] % _MOST_REFITS
    refits, misfit, groups = [], 0.0, group.max() + 1
    for left_out in range(groups):
        rest = np.cov(scores[group != left_out].T)
        refitted, refitted_implied, _ = _maximise(rest, places, values)
        change = np.linalg.solve(implied, (rest - refitted_implied) - (observed - implied))
        refits.append(refitted * units)
        misfit += np.trace(change @ change) / 2
    return (groups - 1) * np.var(refits, axis=0), (fit.n - 1) * misfit * (groups - 1) / groups


def _parse(model: str) -> list[Term]:
    terms: list[Term] = []
    for statement in filter(str.strip, re.split(r"[;\n]", model)):
        match = re.fullmatch(r"([^~+=*]+)(~~?)([^~=*]+)", statement)
        if not match or not all(map(str.strip, [match[1], *match[3].split("+")])):
            raise Refusal(f"Cannot read “{statement.strip()}”. Write `y ~ a + b` for paths, `y ~~ z` for a covariance.")
        terms += [(match[1].strip(), match[2], right.strip()) for right in match[3].split("+")]
    order: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    paths = [(left, right) for left, kind, right in terms if kind == "~"]
    if not paths:
        raise Refusal("The model has no path. Write at least one, such as `eeriness ~ realism`.")
    for left, right in paths:
        order.add(left, right)
    try:
        order.prepare()
    except graphlib.CycleError as error:
        raise Refusal(f"The paths run in a circle: {' → '.join(error.args[1])}. Remove one of them.") from error
    return terms


def _checked(covariance: pd.DataFrame, names: list[str], n: int) -> np.ndarray:
    if missing := [name for name in names if name not in covariance.columns or name not in covariance.index]:
        raise Refusal(f"The model names {', '.join(missing)}, which the data lack. Check the spelling.")
    if n <= len(names):
        raise Refusal(f"{n} complete cases are too few for a model of {len(names)} variables.")
    sample = covariance.loc[names, names].to_numpy(dtype=float)
    if flat := [name for name, variance in zip(names, np.diag(sample), strict=True) if not variance > 1e-24]:
        raise Refusal(f"{', '.join(flat)} does not vary, so no path to or from it can be estimated.")
    scaled = sample / np.sqrt(np.outer(np.diag(sample), np.diag(sample)))
    if not np.allclose(scaled, scaled.T, atol=1e-6):
        raise Refusal("The covariance matrix is not symmetric. Fill in both triangles with the same values.")
    if np.linalg.eigvalsh(scaled)[0] < 1e-10:
        raise Refusal("One variable is an exact combination of the others. Remove it from the model.")
    return sample


def _maximise(
    observed: np.ndarray, places: _Places, start: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fisher scoring: the estimates, the matrix that they imply, and the information of one case, doubled."""
    values = np.array([float(row == column) for row, _, column in places]) if start is None else start
    for _ in range(500):
        implied, slopes = _implied(values, places, len(observed))
        inverse = np.linalg.inv(implied)
        weighted = inverse @ slopes
        information = np.einsum("aij,bji->ab", weighted, weighted)
        step = np.linalg.pinv(information) @ np.einsum("aij,ji->a", weighted, inverse @ (observed - implied))
        if np.abs(step).max() < 1e-7:
            if np.linalg.matrix_rank(information, hermitian=True) < len(places):
                break
            return values, implied, information
        ceiling = _discrepancy(observed, implied) + 1e-12
        while _discrepancy(observed, _implied(values + step, places, len(observed))[0]) > ceiling:
            step /= 2
        values = values + step
    raise Refusal("These data cannot tell the model's parameters apart. Remove a path or a covariance.")


def _implied(values: np.ndarray, places: _Places, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Σ = (I − B)⁻¹ Ψ (I − B)⁻ᵀ, and its derivative by each parameter."""
    paths, residuals = np.zeros((size, size)), np.zeros((size, size))
    for value, (row, kind, column) in zip(values, places, strict=True):
        if kind == "~":
            paths[row, column] = value
        else:
            residuals[row, column] = residuals[column, row] = value
    total = np.linalg.inv(np.eye(size) - paths)
    implied = total @ residuals @ total.T
    slopes = []
    for row, kind, column in places:
        half = np.outer(total[:, row], implied[column] if kind == "~" else total[:, column])
        slopes.append(half if row == column else half + half.T)
    return implied, np.array(slopes)


def _discrepancy(observed: np.ndarray, implied: np.ndarray) -> float:
    if np.linalg.eigvalsh(implied)[0] <= 0:
        return np.inf
    ratio = np.linalg.solve(implied, observed)
    return float(np.trace(ratio) - np.linalg.slogdet(ratio)[1] - len(observed))


def _estimates(
    terms: list[Term],
    places: _Places,
    values: np.ndarray,
    errors: np.ndarray,
    sd: np.ndarray,
    implied_sd: np.ndarray,
) -> pd.DataFrame:
    residual = {row: value for value, (row, _, column) in zip(values, places, strict=True) if row == column}
    rows = []
    for term, (row, kind, column), value, error in zip(terms, places, values, errors, strict=True):
        if kind == "~":
            unit, standard = sd[row] / sd[column], implied_sd[column] / implied_sd[row]
        elif row == column:
            unit, standard = sd[row] ** 2, implied_sd[row] ** -2
        else:
            unit, standard = sd[row] * sd[column], (residual[row] * residual[column]) ** -0.5
        rows.append((*term, value * unit, error * unit, value * standard))
    return _tested(pd.DataFrame(rows, columns=["left", "kind", "right", "estimate", "se", "standardised"]), np.inf)


def _tested(estimates: pd.DataFrame, df: float) -> pd.DataFrame:
    """With each estimate's ratio to its standard error in `z`, and its p and interval by Student's t."""
    estimate, z = estimates["estimate"], estimates["estimate"] / estimates["se"]
    margin = estimates["se"] * scipy.stats.t.ppf((1 + CONFIDENCE) / 2, df)
    tested = estimates.assign(z=z, p=2 * scipy.stats.t.sf(z.abs(), df))
    first = ["left", "kind", "right", "estimate", "se", "z", "p", "standardised"]
    return tested[first].assign(estimate_low=estimate - margin, estimate_high=estimate + margin)


def _rmsea_limit(chi2: float, df: int, n: int, probability: float) -> float:
    """The RMSEA whose noncentral χ² puts that probability below the observed value."""
    if not df:
        return np.nan
    if scipy.stats.chi2.cdf(chi2, df) <= probability:
        return 0.0
    centre = scipy.optimize.brentq(lambda shift: scipy.stats.ncx2.cdf(chi2, df, shift) - probability, 0, 2 * chi2 + 50)
    return rmsea(centre + df, df, n)
