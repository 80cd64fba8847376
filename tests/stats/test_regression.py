import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from uvestudy.stats.regression import regress


@pytest.mark.parametrize("weighted", [False, True])
def test_a_cubic_matches_statsmodels(weighted):
    rng = np.random.default_rng(1)
    x = pd.Series(rng.uniform(1, 5, 40))
    powers, outcome = pd.DataFrame({"x": x, "x2": x**2, "x3": x**3}), np.sin(2 * x) + rng.normal(0, 0.5, 40)
    weights = pd.Series(rng.uniform(0.2, 5, 40)) if weighted else None
    ours = regress(outcome, powers, weights)
    theirs = sm.WLS(outcome, sm.add_constant(powers), weights if weighted else 1).fit()
    expected = np.column_stack([theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues])
    np.testing.assert_allclose(ours.terms[["b", "se", "t", "p"]], expected, rtol=1e-7)
    assert (ours.df_model, ours.df_residual) == (theirs.df_model, theirs.df_resid)
    assert (ours.r2, ours.adjusted_r2, ours.f, ours.p) == pytest.approx(
        (theirs.rsquared, theirs.rsquared_adj, theirs.fvalue, theirs.f_pvalue)
    )
