"""Average ranks, and how well they agree with the intended levels and with machines (Kishnani and Castro)."""

import numpy as np
import pandas as pd

from uvestudy.errors import Refusal


def average_ranks(ranks: pd.DataFrame) -> pd.DataFrame:
    """From rows of set, image, rank and perhaps level: each image's mean rank and its `place` in its set.

    Rank 1 is the least strange. Images with equal means are `tied`, and keep the order of their first rows.
    """
    grouped = ranks.groupby(["set", "image"], sort=False)
    means = grouped["rank"].agg(average_rank="mean", sd="std", n="count")
    if "level" in ranks:
        levels = grouped["level"].nunique()
        if (levels > 1).any():
            raise Refusal(f"{levels.idxmax()[1]} has more than one level. Give each image one.")  # type: ignore[index]
        means["level"] = grouped["level"].first()
    means = means.reset_index()
    rounded = means.assign(average_rank=means["average_rank"].round(10))
    means["place"] = rounded.groupby("set")["average_rank"].rank(method="first").astype(int)
    means["tied"] = rounded.duplicated(["set", "average_rank"], keep=False)
    first_seen = means.groupby("set", sort=False).ngroup()
    return means.iloc[np.lexsort([means["place"], first_seen])].reset_index(drop=True)


def level_agreement(averages: pd.DataFrame) -> pd.DataFrame:
    """For each level, the share of its images that people put in the place that the level intends.

    Levels need not be 1 to n: the lowest in a set intends the first place. Images of one level in one set may
    take each other's places.
    """
    known = averages[averages.groupby("set")["level"].transform(lambda levels: levels.notna().all()).astype(bool)]
    levels = known.groupby("set")["level"]
    agrees = known["place"].between(levels.rank(method="min"), levels.rank(method="max"))
    return agrees.groupby(known["level"]).agg(images="count", agreeing="sum", agreement="mean").reset_index()


def concordance(ranks: pd.DataFrame) -> pd.DataFrame:
    """Kendall's W among the participants who ranked a whole set, with Friedman's χ² test."""
    from scipy import stats

    rows = []
    for name, given in ranks.groupby("set", sort=False):
        wide = given.pivot(index="participant", columns="image", values="rank").dropna().rank(axis=1)
        people, images = wide.shape
        deviations = wide.to_numpy() - (images + 1) / 2
        spread = people * np.sum(deviations**2)
        w = np.sum(deviations.sum(axis=0) ** 2) / spread if people > 1 and spread else np.nan
        chi2 = people * (images - 1) * w
        p = stats.chi2.sf(chi2, images - 1)
        rows.append({"set": name, "participants": people, "w": w, "chi2": chi2, "df": images - 1, "p": p})
    return pd.DataFrame(rows)


def ranker_agreement(averages: pd.DataFrame, machines: pd.DataFrame) -> pd.DataFrame:
    """For each source and set in rows of source, set, image and rank: how its order compares with people's.

    `matches` is the paper's measure, the share of images in the same place; `chance` is what a shuffle would get.
    A set that a source did not rank whole has NaN.
    """
    from scipy import stats

    rows = []
    for source, given in machines.groupby("source", sort=False):
        for name, people in averages.groupby("set", sort=False):
            theirs = given[given["set"] == name].set_index("image")["rank"].reindex(people["image"]).to_numpy(float)
            row = {"source": source, "set": name, "matches": np.nan, "chance": np.nan, "spearman": np.nan}
            if not np.isnan(theirs).any():
                row |= {"matches": np.mean(stats.rankdata(theirs) == people["place"]), "chance": 1 / len(people)}
                if np.ptp(theirs) and people["average_rank"].nunique() > 1:
                    row["spearman"] = stats.spearmanr(theirs, people["average_rank"]).statistic
            rows.append(row)
    return pd.DataFrame(rows, columns=["source", "set", "matches", "chance", "spearman"])


def ranker_summary(agreement: pd.DataFrame) -> pd.DataFrame:
    """The means over the sets that each source ranked, and how many it failed to."""
    by_source = agreement.groupby("source", sort=False)
    counts = pd.DataFrame({"sets": by_source["matches"].count()})
    counts["failed"] = by_source.size() - counts["sets"]
    return counts.join(by_source[["matches", "chance", "spearman"]].mean()).reset_index()
