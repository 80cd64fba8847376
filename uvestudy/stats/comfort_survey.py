"""The ground truth of the comfort score: what its three-question survey says of each character."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from uvestudy.stats.comfort import THRESHOLD
from uvestudy.stats.shares import wilson_interval


def survey_summary(answers: pd.DataFrame, parts: Sequence[str]) -> pd.DataFrame:
    """From rows of image, realism (1–3), discomfort (1 or 0) and a 1 or 0 for each part, in order of realism.

    Comfort is the percentage who felt no discomfort, with Wilson's interval. A part has the share who named it.
    """
    grouped = answers.groupby([key for key in ("collection", "image") if key in answers])
    summary = grouped[["realism", *parts]].mean().assign(n=grouped.size())
    at_ease = summary["n"] - grouped["discomfort"].sum()
    low, high = np.transpose(list(map(wilson_interval, at_ease, summary["n"])))
    summary = summary.assign(comfort=100 * at_ease / summary["n"], comfort_low=100 * low, comfort_high=100 * high)
    bands = pd.cut(summary["realism"], [-np.inf, 1.5, 2.5, np.inf], labels=["unrealistic", "moderately", "very"])
    summary = summary.assign(realism_group=bands.astype(str), comfortable=summary["comfort"] >= THRESHOLD)
    return summary.sort_values("realism", kind="stable").reset_index()
