import numpy as np
import pandas as pd
import pytest
from statsmodels.regression.linear_model import OLS
from statsmodels.regression.mixed_linear_model import MixedLM

from benchmarks.worlds import crossed_ratings
from uvestudy.errors import Refusal
from uvestudy.stats.mixed import fit_mixed


def fitted(table):
    return fit_mixed(table.rating, table[["edited"]], table.participant, table.image)


@pytest.mark.parametrize(("raters", "images"), [(8, 14), (14, 8)])
def test_the_fit_to_a_table_with_gaps_matches_statsmodels(raters, images):
    table = crossed_ratings(np.random.default_rng(0), raters, images, effect=0.5).sample(frac=0.8, random_state=0)
    crossed = {"image": "0 + C(image)", "rater": "0 + C(participant)"}
    model = MixedLM.from_formula("rating ~ edited", table, vc_formula=crossed, groups=np.ones(len(table)))
    ours, theirs = fitted(table), model.fit(method="nm")
    assert list(ours.terms.b) == pytest.approx(list(theirs.fe_params), abs=1e-3)
    variances = np.square([ours.image_sd, ours.rater_sd, ours.residual_sd])
    assert list(variances) == pytest.approx([*theirs.vcomp, theirs.scale], abs=2e-3)
    assert (ours.terms.se.to_numpy() > 0.97 * theirs.bse_fe.to_numpy()).all()


def test_raters_who_differ_in_their_slopes_leave_the_mean_slope_uncertain():
    table = crossed_ratings(np.random.default_rng(1), 10, 60, effect=0)
    slopes = np.linspace(-2, 2, 10)
    found = fitted(table.assign(rating=table.rating + slopes[table.participant] * table.edited)).terms.loc["edited"]
    assert found.se == pytest.approx(slopes.std(ddof=1) / np.sqrt(10), rel=0.2)


def test_two_raters_or_ratings_that_never_vary_are_refused():
    table = crossed_ratings(np.random.default_rng(2), 5, 10, effect=0)
    for unusable in (table[table.participant < 2], table.assign(rating=3.0)):
        with pytest.raises(Refusal, match="three raters"):
            fitted(unusable)


@pytest.mark.parametrize("bias", [0, 1])
@pytest.mark.parametrize("seed", range(6))
def test_raters_who_agree_but_for_their_bias_give_the_regression_of_the_images(seed, bias):
    random, (rater, image) = np.random.default_rng(seed), np.divmod(np.arange(20 * 30), 30)
    of_images, of_raters = random.uniform(1, 5, 30), random.uniform(0, bias, 20)
    cubic = np.vander(random.uniform(1, 2.5, 30), 4, increasing=True)
    rating = pd.Series(of_images[image] + of_raters[rater])
    found = fit_mixed(rating, pd.DataFrame(cubic[image, 1:]), pd.Series(rater), pd.Series(image))
    plain = OLS(of_images, cubic).fit()
    expected = np.column_stack([plain.params, plain.bse, plain.pvalues])[1:]
    assert found.terms[["b", "se", "p"]].to_numpy()[1:] == pytest.approx(expected, rel=0.03)
    assert found.rater_sd == pytest.approx(of_raters.std(ddof=1), abs=0.01)
