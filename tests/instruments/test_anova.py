import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats
from statsmodels.stats.anova import AnovaRM
from statsmodels.stats.multicomp import pairwise_tukeyhsd

from uvestudy.errors import Refusal
from uvestudy.stats.anova import anova, condition_means
from uvestudy.stats.posthoc import holm_pairs, tukey_pairs
from uvestudy.stats.reliability import cronbach_alpha


def design(sizes=(7, 10, 5), seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {"participant": f"{group}-{person}", "group": f"g{group}", "a": a, "b": b}
        | {"value": rng.normal(0.4 * a * group + 0.2 * b, 1 + a) + person / 5}
        for group, size in enumerate(sizes)
        for person in range(size)
        for a in range(3)
        for b in range(4)
    )


def effects(table, within=("a",), between=()):
    return anova(table, "value", "participant", within, between).effects.set_index("effect")


def test_the_command_matches_fields_example_as_ez_prints_it(shared, expected, command, tmp_path):
    long = pd.read_csv(shared / "data/reference/rm_anova_3x3_field.csv").melt("participant")
    long[["drink", "imagery"]] = long["variable"].str.extract("(beer|wine|water)(pos|neg|neu)")
    long.to_csv(tmp_path / "field.csv", index=False)
    found = command("stats", "anova", tmp_path / "field.csv", "--within", "drink", "--within", "imagery")["effects"]
    reference = expected["rm_anova_3x3_field"]
    for ours, theirs in (("drink", "drink"), ("imagery", "imagery"), ("drink × imagery", "interaction")):
        row, exact = found[ours], reference["recomputed"][theirs]
        assert [row["df"], row["df_error"]] == exact["df"]
        assert [row[key] for key in ("f", "epsilon", "p_gg", "mauchly_w")] == approx(
            [exact[key] for key in ("F", "gg_eps", "p_gg", "mauchly_W")], rel=1e-9, abs=0
        )
        assert row["eta2_generalised"] == approx(reference["published"][theirs]["ges"], abs=1e-7)


def test_a_three_by_four_design_matches_statsmodels():
    theirs = AnovaRM(design(), "value", "participant", ["a", "b"]).fit().anova_table
    assert effects(design(), ["a", "b"])[["f", "p"]].to_numpy() == approx(theirs[["F Value", "Pr > F"]].to_numpy())


def test_a_mixed_design_with_unequal_groups_matches_type_three_regressions():
    table = design().groupby(["participant", "group", "a"], as_index=False)["value"].mean()
    ours = effects(table, between=["group"])
    means = table.groupby(["participant", "group"])["value"].mean()
    assert ours.at["group", "f"] == approx(stats.f_oneway(*(rows for _, rows in means.groupby("group"))).statistic)

    def coded(column):
        dummies = pd.get_dummies(table[column]).to_numpy(float)
        return dummies[:, :-1] - dummies[:, -1:]

    crossed = np.einsum("ij,ik->ijk", coded("a"), coded("group")).reshape(len(table), -1)
    fit = sm.OLS(
        table["value"], np.hstack([coded("a"), crossed, pd.get_dummies(table["participant"]).to_numpy(float)])
    ).fit()
    rows = np.eye(len(fit.params))
    assert ours.at["a", "f"] == approx(float(fit.f_test(rows[:2]).fvalue))
    assert ours.at["group × a", "f"] == approx(float(fit.f_test(rows[2:6]).fvalue))
    assert ours.at["group × a", "df_error"] == fit.df_resid

    wide = table.pivot(index=["group", "participant"], columns="a", values="value")
    centring = np.eye(3) - 1 / 3
    pooled = centring @ (wide - wide.groupby("group").transform("mean")).cov().to_numpy() @ centring
    assert ours.at["group × a", "epsilon"] == approx(np.trace(pooled) ** 2 / (2 * np.sum(pooled**2)))


def test_mauchlys_test_rejects_spherical_data_at_its_stated_rate():
    rng = np.random.default_rng(1)
    cells = pd.DataFrame([(person, a) for person in range(15) for a in range(4)], columns=["participant", "a"])
    p = [effects(cells.assign(value=rng.normal(size=60))).at["a", "mauchly_p"] for _ in range(80)]
    assert stats.kstest(p, "uniform").pvalue > 0.05


def test_row_order_and_a_large_mean_change_nothing():
    moved = design().sample(frac=1, random_state=1).eval("value = value + 1e7")
    assert effects(moved, ["a", "b"], ["group"])["f"].tolist() == approx(
        effects(design(), ["a", "b"], ["group"])["f"].tolist(), rel=1e-6
    )


def test_a_subject_who_lacks_a_condition_is_left_out_and_counted():
    result = anova(design().query("participant != '0-0' or a != 1"), "value", "participant", ["a"])
    assert (result.subjects, result.left_out) == (21, 1)
    assert result.effects["f"][0] == approx(effects(design().query("participant != '0-0'")).at["a", "f"])


def test_an_effect_without_error_variance_is_undefined():
    assert effects(design().eval("value = a / 10 + b / 3"), ["a", "b"])[["f", "p_gg"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("within", "between", "message"),
    [
        (["group"], [], "is a between factor"),
        ([], ["a"], "not between subjects"),
        ([], [], "No factor"),
        (["a", "a"], [], "named twice"),
    ],
)
def test_a_misdeclared_design_is_refused_with_the_cure(within, between, message):
    with pytest.raises(Refusal, match=message):
        effects(design(), within, between)


def test_holm_steps_down_from_the_smallest_p():
    cells, _ = condition_means(design(), "value", "participant", ["a"])
    tests = holm_pairs(cells).sort_values("p")
    assert tests["p"].tolist() == approx(
        [stats.ttest_rel(cells[a], cells[b]).pvalue for a, b in zip(tests.a, tests.b, strict=True)]
    )
    assert tests["p_holm"].tolist() == approx(np.maximum.accumulate(tests["p"] * [3, 2, 1]).clip(upper=1).tolist())


def test_tukey_matches_statsmodels_with_unequal_groups():
    means = design().groupby(["participant", "group"], as_index=False)["value"].mean()
    ours, theirs = tukey_pairs(means["value"], means["group"]), pairwise_tukeyhsd(means["value"], means["group"])
    assert ours["p_tukey"].tolist() == approx(theirs.pvalues, abs=1e-6)
    assert (-ours["difference_high"]).tolist() == approx(theirs.confint[:, 0], abs=1e-6)


def test_cronbachs_alpha_is_shrout_and_fleisss_icc3k(shared, expected):
    found = cronbach_alpha(pd.read_csv(shared / "data/reference/icc_shrout_fleiss1979.csv"))
    assert found.alpha == approx(expected["icc_shrout_fleiss1979"]["recomputed"]["ICC3k"])
    assert [found.alpha_low, found.alpha_high] == approx([0.68, 0.99], abs=0.005)
