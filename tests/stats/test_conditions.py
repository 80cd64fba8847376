"""The contrast between conditions and the planner of power, on simulated people."""

import itertools
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.power import SPREAD, two_arms
from uvestudy.errors import Refusal
from uvestudy.stats.bootstrap import Resampling
from uvestudy.stats.cue_scores import score_level
from uvestudy.stats.levels import level_slopes
from uvestudy.stats.mixed import fit_conditions
from uvestudy.stats.power import ConditionStudy, CueStudy, LevelStudy, participants_needed


def test_a_balanced_design_gives_the_quasi_f_of_the_analysis_of_variance():
    people, images = 20, 8
    score, *design = two_arms(np.random.default_rng(1), people, images, 0.3, image_effect=0.8)
    table = score.reshape(people // 2, 2, images)
    cells, persons, arms = table.mean(axis=0), table.mean(axis=2), table.mean(axis=(0, 2))
    dfs = np.array([people - 2, images - 1, (people - 2) * (images - 1)])
    squares = [
        images * ((persons - arms) ** 2).sum(),
        people / 2 * ((cells - arms[:, None] - cells.mean(axis=0) + table.mean()) ** 2).sum(),
        -((table - cells - persons[..., None] + arms[:, None]) ** 2).sum(),
    ] / dfs
    [contrast] = fit_conditions(score, *design).contrasts
    assert contrast.difference == pytest.approx(arms[1] - arms[0])
    assert contrast.se == pytest.approx(np.sqrt(4 * squares.sum() / len(score)), rel=1e-3)
    assert contrast.df == pytest.approx(squares.sum() ** 2 / (squares**2 / dfs).sum(), rel=1e-2)


def test_the_order_of_rows_does_not_matter_where_images_differ_far_more_than_people():
    rng = np.random.default_rng(0)
    who, image = np.divmod(np.arange(270), 27)
    for participant_sd in [0, 0.3] * 10:
        score = rng.normal(0, 1.5, 27)[image] + rng.normal(0, participant_sd, 10)[who] + rng.normal(0, 0.4, 270)
        rows = rng.permutation(270)
        [first] = fit_conditions(score, who % 2, who, image).contrasts
        [again] = fit_conditions(score[rows], who[rows] % 2, rng.permutation(10)[who[rows]], image[rows]).contrasts
        assert again.difference_low == pytest.approx(first.difference_low, abs=1e-6)


@pytest.mark.parametrize("shared", [True, False])
def test_one_score_each_gives_students_t(shared):
    score, arm, *rest = two_arms(np.random.default_rng(2), 15, 1, 0.5, shared)
    [contrast] = fit_conditions(score, arm, *rest).contrasts
    expected = stats.ttest_ind(score[arm == 1], score[arm == 0])
    assert (contrast.t, contrast.df, contrast.p) == pytest.approx((expected.statistic, 13, expected.pvalue))


def test_scores_that_cannot_be_compared_are_refused():
    score, arm, who, image = two_arms(np.random.default_rng(3), 6, 4)
    causes = {
        "do not vary": (arm, arm, who),
        "Only the condition": (score, 0 * arm, who),
        "participant 0 appears in two": (score, arm, who // 2),
        "“2” has one participant": (score, arm + 2 * (who == 0), who),
    }
    for cause, arguments in causes.items():
        with pytest.raises(Refusal, match=cause):
            fit_conditions(*arguments, image)


@pytest.mark.parametrize("shared", [True, False])
def test_a_difference_of_zero_is_rarely_significant_on_five_point_answers_with_gaps(shared):
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        score, *design = two_arms(rng, 30, 9, shared=shared, image_effect=0.4)
        kept = rng.random(len(score)) < 0.85
        [contrast] = fit_conditions(score.round().clip(1, 5)[kept], *(part[kept] for part in design)).contrasts
        assert (contrast.p < 0.05) != (contrast.difference_low < 0 < contrast.difference_high)
        covered.append(contrast.p >= 0.05)
    assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize(("floor", "scale"), [(0, 2), (0.05, 3), (0.1, 1.5), (0.02, 60)])
def test_the_search_finds_the_size_of_a_known_curve_even_where_it_is_flat(floor, scale):
    def power(size):
        """Of a t test with few degrees of freedom, which is not the curve that the search fits."""
        return stats.nct.sf(stats.t.ppf(0.975, size + 3), size + 3, (floor + scale / size) ** -0.5)

    known = cache(power)
    study = SimpleNamespace(step=2, p=lambda size, rng: float(rng.random() > known(size)))
    for seed in range(5):
        assert power(participants_needed(study, 0.8, seed).participants) == pytest.approx(0.8, abs=0.05)


def test_the_planned_size_for_a_scale_asked_once_is_that_of_students_t():
    each = participants_needed(ConditionStudy(0.5, SPREAD, [[0]]), 0.8).participants // 2
    shift = 0.5 / np.hypot(0.5, 0.75) * np.sqrt(each / 2)
    assert stats.nct.sf(stats.t.ppf(0.975, 2 * each - 2), 2 * each - 2, shift) == pytest.approx(0.8, abs=0.04)


def test_the_planned_size_is_that_of_the_t_test_where_there_is_a_formula():
    def power(n):
        """Of a one-sample t test on changes whose SD is that of five levels of three faces."""
        shift = 0.3 / np.sqrt(0.4**2 + 0.75**2 / (3 * 0.625)) * np.sqrt(n)
        return stats.nct.sf(stats.t.ppf(0.975, n - 1), n - 1, shift)

    levels, faces = np.tile(np.arange(5.0), 3), np.repeat(np.arange(3), 5)
    needed = participants_needed(LevelStudy(0.3, SPREAD, [range(15)], levels, faces), 0.9)
    assert power(needed.participants) == pytest.approx(0.9, abs=0.03)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"participant": np.repeat(range(6), 15), "face": [*faces] * 6, "size": [*levels] * 6})
    table = table.assign(dimension="affinity", rating=rng.normal(size=90))
    slopes = [np.polyfit(own["size"], own.rating, 1)[0] for _, own in table.groupby("participant")]
    assert level_slopes(table, ["size"]).p[0] == pytest.approx(stats.ttest_1samp(slopes, 0).pvalue)


def test_too_few_images_are_not_made_up_for_by_participants():
    needed = participants_needed(ConditionStudy(0.3, SPREAD, [range(2), range(2, 4)]), 0.8)
    assert needed.participants is None and needed.power < 0.3


def test_simulated_models_differ_as_stated_and_are_tested_as_the_report_tests_them():
    study, differences = CueStudy(0.04, [range(20)], 2, 40, 4), []
    for seed in range(12):
        level = study.simulate(15, np.random.default_rng(seed))
        test = score_level(level, 1, Resampling(1000)).comparisons.query("family == 'model'").iloc[0]
        assert study.p(15, np.random.default_rng(seed)) == pytest.approx(test.p, abs=0.01 + 0.25 * test.p)
        differences.append(test.difference)
    assert np.mean(differences) == pytest.approx(0.04, abs=0.015)


@pytest.mark.parametrize("arms", sorted(set(itertools.permutations("aabb"))))
def test_scores_without_a_residual_get_a_contrast(arms):
    for who, what in itertools.product(itertools.permutations(range(4)), ([0, 1], [1, 0])):
        rows = [
            (1 + 3 * (arm == "b") + (number + trial) / 5, arm, who[number], f"{arm}{what[trial]}")
            for number, arm in enumerate(arms)
            for trial in range(2)
        ]
        (contrast,) = fit_conditions(*zip(*rows, strict=True)).contrasts
        means = [np.mean([score for score, arm, *_ in rows if arm == name]) for name in "ab"]
        assert contrast.difference == pytest.approx(means[1] - means[0], abs=1e-3) and 0 < contrast.p < 1


@pytest.mark.parametrize("seed", range(6))
def test_participants_who_agree_but_for_their_bias_are_compared_by_students_test(seed):
    random, (who, what) = np.random.default_rng(seed), np.divmod(np.arange(18 * 30), 30)
    of_people, of_images = random.uniform(1, 5, 18), random.uniform(0, seed % 2, 30)
    (contrast,) = fit_conditions(of_people[who] + of_images[what], who % 2, who, what).contrasts
    test = stats.ttest_ind(of_people[1::2], of_people[::2])
    assert (contrast.t, contrast.df, contrast.p) == pytest.approx((test.statistic, test.df, test.pvalue), rel=0.05)
