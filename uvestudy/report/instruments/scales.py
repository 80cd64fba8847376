"""The researcher's own scales: questionnaire items that share a name and are numbered."""

import pandas as pd

from uvestudy.report.document import Column, Section, Table
from uvestudy.stats.reliability import cronbach_alpha

RELIABILITY_COLUMNS = (
    Column("items", "Items", "count"),
    Column("n", "Cases", "count"),
    Column("alpha", "Cronbach's α [95% CI]", "unit", "undefined"),
)


def scales_section(scores: pd.DataFrame) -> Section:
    """From rows of participant, scale, item and score, with block and image where a scale is asked more than once."""
    case = [key for key in ("participant", "block", "image") if key in scores]
    rows = []
    for scale, given in scores.groupby("scale", sort=False):
        wide = given.pivot(index=case, columns="item", values="score")
        means = wide.dropna().mean(axis=1)
        rows.append({"scale": scale, "mean": means.mean(), "sd": means.std(), **vars(cronbach_alpha(wide))})
    columns = [Column("scale", "Scale", "text"), Column("mean", "Mean"), Column("sd", "SD"), *RELIABILITY_COLUMNS]
    note = "A score is the mean of the items, reversed where marked. Cases with an unanswered item are left out."
    return Section(
        "Questionnaire scales", [Table("scales", "Scores and reliability", pd.DataFrame(rows), columns, note)]
    )
