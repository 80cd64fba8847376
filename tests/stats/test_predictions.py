import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from uvestudy.stats.bootstrap import Resampling
from uvestudy.stats.paired import holm, paired_t
from uvestudy.stats.predictions import compare_models, prediction_scores, score_models


def test_the_paired_test_matches_scipy():
    differences = np.random.default_rng(0).normal(0.3, 1, 12)
    ours, theirs = paired_t(differences), stats.ttest_1samp(differences, 0)
    assert (ours.t, ours.p) == pytest.approx((theirs.statistic, theirs.pvalue))
    assert (ours.difference_low, ours.difference_high) == pytest.approx(tuple(theirs.confidence_interval(0.95)))


def test_scores_match_scipy_and_scikit_learn():
    generator = np.random.default_rng(0)
    rated = generator.uniform(1, 5, 60)
    predicted = 1.5 + 0.6 * rated + generator.normal(0, 0.6, 60)
    expected = {
        "r": stats.pearsonr(predicted, rated).statistic,
        "r2": metrics.r2_score(rated, predicted),
        "mae": metrics.mean_absolute_error(rated, predicted),
        "rmse": metrics.root_mean_squared_error(rated, predicted),
        "bias": np.mean(predicted - rated),
        "sd_ratio": predicted.std() / rated.std(),
        "large_errors": np.mean(abs(predicted - rated) >= 1),
        "low_overrated": np.mean(predicted[np.argsort(rated)[:12]] > 3),
    }
    scores = prediction_scores(predicted, rated)
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_an_error_of_exactly_one_is_large():
    assert prediction_scores([3.3, 2.0], [2.3, 2.0])["large_errors"] == 0.5


def test_a_constant_prediction_has_no_correlation_and_a_failed_one_is_counted():
    scores = prediction_scores([3.1, 3.1, 3.1, math.nan], [1, 2, 4, 5])
    assert math.isnan(scores["r"])
    assert (scores["sd_ratio"], scores["n"], scores["failed"]) == (0, 3, 1)
    assert math.isnan(prediction_scores([math.nan], [1])["mae"])


@pytest.mark.parametrize(("t", "d"), [(12.34, 0.905), (9.87, 0.724), (8.42, 0.617), (3.56, 0.261), (1.23, 0.090)])
def test_paired_d_follows_from_the_papers_t_values(t, d):
    test = paired_t(stats.zscore(np.arange(186), ddof=1) + t / math.sqrt(186))
    assert test.t == pytest.approx(t)
    assert round(test.d, 3) == d


def test_holm_steps_down_and_skips_undefined_tests():
    assert list(holm([0.04, math.nan, 0.01, 0.03])) == pytest.approx([0.06, math.nan, 0.03, 0.06], nan_ok=True)


def test_models_are_paired_by_image_whatever_the_order_of_rows():
    generator = np.random.default_rng(1)
    rated = generator.uniform(1, 5, 40)
    errors = {model: generator.normal(0, sd, 40) for model, sd in {"full": 0.3, "a": 0.5, "b": 0.9}.items()}
    table = pd.concat(
        pd.DataFrame({"image": range(40), "model": model, "predicted": rated + error, "rated": rated})
        for model, error in errors.items()
    )
    shuffled = table.sample(frac=1, random_state=0)
    tests = compare_models(shuffled, "full").set_index("model")
    expected = stats.ttest_rel(abs(errors["b"]), abs(errors["full"]))
    assert tests.loc["b", ["t", "p", "p_holm"]].tolist() == pytest.approx([*expected, 2 * expected.pvalue])
    assert len(compare_models(table)) == 3
    pd.testing.assert_frame_equal(score_models(shuffled), score_models(table))


def test_intervals_cover_a_known_r_and_mae_at_about_95_percent():
    generator = np.random.default_rng(2)
    truth = {"r": math.sqrt(0.5), "mae": math.sqrt(2 / math.pi)}
    covered = []
    for seed in range(300):
        rated = generator.normal(size=186)
        scores = prediction_scores(rated + generator.normal(size=186), rated, Resampling(400, seed))
        covered.append([scores[f"{name}_low"] <= value <= scores[f"{name}_high"] for name, value in truth.items()])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)
