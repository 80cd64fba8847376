"""Precision, recall and F1 of a model's cues against people's: the paper's equations 11–12.

A cue table has the columns `image`, `source`, `participant` and the four FIELDS. `source` is "human" or a model's
name. A row whose four fields are empty says that its source saw the image and named no cue.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from uvestudy.errors import Refusal
from uvestudy.stats.bootstrap import ratio
from uvestudy.stats.conventions import HUMAN

FIELDS = ["entity", "attribute", "deviation", "polarity"]
LEVELS = {"attribute": FIELDS[:2], "deviation": FIELDS[:3], "polarity": FIELDS}
MEASURES = ("precision", "recall", "f1")


class Counts(NamedTuple):
    """Units in both sets, in the set being scored, and in the reference; arrays of one shape."""

    matched: np.ndarray
    named: np.ndarray
    reference: np.ndarray

    def scores(self) -> np.ndarray:
        """Precision, recall and F1 on a new last axis. Silence scores zero; an empty reference gives NaN."""
        recall = ratio(self.matched, self.reference)
        precision = ratio(self.matched, self.named, undefined=0)
        f1 = ratio(2 * self.matched, self.named + self.reference)
        return np.where(np.isnan(recall)[..., None], np.nan, np.stack([precision, recall, f1], axis=-1))


@dataclass(frozen=True, eq=False)
class Level:
    """The cues at one level, as matrices of images × units. Images and units are sorted, whatever the rows' order."""

    name: str
    images: pd.Index
    units: pd.DataFrame
    by_model: dict[str, sparse.csr_array]
    # A row for each pair of a participant and an image that they described, and the image of each such row.
    by_person: sparse.csr_array
    person_image: np.ndarray

    @cached_property
    def support(self) -> sparse.csr_array:
        """How many different participants named each unit."""
        rows, units = self.by_person.nonzero()
        shape = len(self.images), self.by_person.shape[1]
        return sparse.csr_array((np.ones(len(rows), dtype=int), (self.person_image[rows], units)), shape=shape)

    def reference(self, min_support: int) -> sparse.csr_array:
        """H: the units that at least `min_support` participants named."""
        return (self.support >= checked_support(min_support)).astype(int)

    def counts(self, model: str, min_support: int) -> Counts:
        named, reference = self.by_model[model], self.reference(min_support)
        return Counts(named.multiply(reference).sum(axis=1), named.sum(axis=1), reference.sum(axis=1))

    def people(self, min_support: int) -> np.ndarray:
        """For each image, the mean scores of its participants, each against the others' cues."""
        support = self.support[self.person_image].multiply(self.by_person)
        reference = self.reference(min_support).sum(axis=1)[self.person_image] - (support == min_support).sum(axis=1)
        scores = Counts((support > min_support).sum(axis=1), self.by_person.sum(axis=1), reference).scores()
        return pd.DataFrame(scores).groupby(self.person_image).mean().reindex(range(len(self.images))).to_numpy()

    def chance(self, model: str, min_support: int) -> np.ndarray:
        """For each image, its part in the model's mean scores over all pairs of two different images.

        An image enters those pairs twice, by its people's cues and by the model's. Row mean + column mean − grand
        mean has the right average, and varies between resamples as the average over pairs does.
        """
        reference = self.reference(min_support)
        scored = np.flatnonzero(reference.sum(axis=1))
        result = np.full((len(self.images), len(MEASURES)), np.nan)
        if len(scored) > 1:
            reference, named = reference[scored], self.by_model[model][scored]
            shared = sparse.triu(pairs := reference @ named.T, 1) + sparse.tril(pairs, -1)
            rows, columns = shared.nonzero()
            scores = Counts(shared.data, named.sum(axis=1)[columns], reference.sum(axis=1)[rows]).scores()
            both = [np.bincount(rows, s, len(scored)) + np.bincount(columns, s, len(scored)) for s in scores.T]
            twice = np.column_stack(both) / (len(scored) - 1)
            result[scored] = twice - twice.mean(axis=0) / 2
        return result


def checked_support(min_support: int) -> int:
    if min_support < 1:
        raise Refusal(f"The minimum support is {min_support}. Give a number of participants from 1 up.")
    return min_support


def index_cues(cues: pd.DataFrame) -> dict[str, Level]:
    """Arrange a cue table for scoring. Repeated rows count once."""
    table = cues.reindex(columns=["image", "source", "participant", *FIELDS]).astype(object).fillna("").astype(str)
    if not (table.source == HUMAN).any():
        raise Refusal(f"No cue comes from people, so there is nothing to score against. Their source is {HUMAN!r}.")
    image, images = pd.factorize(table.image, sort=True)
    human = (table.source == HUMAN).to_numpy()
    has_cue = (table.entity != "").to_numpy()
    person = table.groupby(["image", "participant"]).ngroup().to_numpy(copy=True)
    person[human] = np.unique(person[human], return_inverse=True)[1]
    person_image = np.zeros(person[human].max() + 1, dtype=int)
    person_image[person[human]] = image[human]
    of_model = {model: (table.source == model).to_numpy() & has_cue for model in sorted(set(table.source[~human]))}
    levels = {}
    for name, fields in LEVELS.items():
        groups = table.groupby(fields)
        unit, units = groups.ngroup().to_numpy(), groups.size().index.to_frame(index=False)
        by_model = {m: _marks(image[rows], unit[rows], len(images), len(units)) for m, rows in of_model.items()}
        by_person = _marks(person[human & has_cue], unit[human & has_cue], len(person_image), len(units))
        levels[name] = Level(name, images, units, by_model, by_person, person_image)
    return levels


def score_cues(cues: pd.DataFrame, min_support: int = 1) -> dict[str, dict[str, dict[str, float]]]:
    """{model: {level: {precision, recall, f1}}}, each averaged over the images that have a reference."""
    scores: dict[str, dict[str, dict[str, float]]] = {}
    for name, level in index_cues(cues).items():
        for model in level.by_model:
            means = image_means(level.counts(model, min_support).scores())
            scores.setdefault(model, {})[name] = dict(zip(MEASURES, means.tolist(), strict=True))
    return scores


def image_means(scores: np.ndarray) -> np.ndarray:
    """The mean over the images (rows) that have a score; NaN if none has."""
    return ratio(np.nansum(scores, axis=0), np.isfinite(scores).sum(axis=0))


def _marks(rows: np.ndarray, columns: np.ndarray, height: int, width: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape=(height, width)).astype(int)
