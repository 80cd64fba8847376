"""How reliable a rating study's means are, and how well they match the imported ratings."""

import pandas as pd

from uvestudy.stats.icc import icc
from uvestudy.store.database import Store
from uvestudy.study.ratings import given_ratings
from uvestudy.study.studies import Study, sample_of

COLUMNS = ["dimension", "images", "raters", "icc", "icc_low", "icc_high", "r_imported", "images_compared"]
_FEWEST_FOR_R = 3


def rating_summary(store: Store, study: Study) -> pd.DataFrame:
    """A row for each rated dimension. `icc` is ICC(1,k), which admits raters who saw different images."""
    imported = pd.DataFrame({s.stimulus.id: s.stimulus.ratings for s in sample_of(store, study)}, dtype=float).T
    rows = []
    for dimension, images in given_ratings(store, study).items():
        table = pd.DataFrame.from_dict(images, orient="index", dtype=float)
        pairs = pd.DataFrame({"here": table.mean(axis=1), "there": imported.get(dimension)}, dtype=float).dropna()
        r = pairs.corr(min_periods=_FEWEST_FOR_R).loc["here", "there"]
        rows.append({**icc(table).loc["ICC1k"], "dimension": dimension, "r_imported": r, "images_compared": len(pairs)})
    return pd.DataFrame(rows, columns=COLUMNS).astype({"images": int})
