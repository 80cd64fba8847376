"""Cue scores with their intervals, yardsticks and paired comparisons: the paper's Tables 8–10, made testable."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from uvestudy.stats.bootstrap import Resampling, ratio, two_sided_p, with_interval
from uvestudy.stats.cues import MEASURES, Counts, Level, image_means
from uvestudy.stats.paired import holm

_F1 = MEASURES.index("f1")


@dataclass(frozen=True, eq=False)
class LevelScores:
    """`scores` has a row for each `kind` (model, people, chance) and `model`; `comparisons` is of F1."""

    scores: pd.DataFrame
    comparisons: pd.DataFrame


def score_level(level: Level, min_support: int, resampling: Resampling) -> LevelScores:
    """Every score and difference comes from the same resamples of the images that have a reference."""
    scored = level.reference(min_support).sum(axis=1) > 0
    by_image = {
        **{("model", model): level.counts(model, min_support).scores()[scored] for model in level.by_model},
        ("people", ""): level.people(min_support)[scored],
        **{("chance", model): level.chance(model, min_support)[scored] for model in level.by_model},
    }
    replicates = np.hsplit(resampling.means(np.hstack(list(by_image.values()))).clip(0, 1), len(by_image))
    rows = []
    for ((kind, model), scores), resampled in zip(by_image.items(), replicates, strict=True):
        row = {"level": level.name, "kind": kind, "model": model, "images": np.isfinite(scores[:, _F1]).sum()}
        for measure, mean, means in zip(MEASURES, image_means(scores), resampled.T, strict=True):
            row |= with_interval(measure, mean, means)
        rows.append(row)
    f1 = {key: scores[:, _F1] for key, scores in by_image.items()}
    return LevelScores(pd.DataFrame(rows), _compare(level, f1, resampling))


def pooled_counts(level: Level, min_support: int) -> pd.DataFrame:
    """Each model's counts summed over the images that have a reference, and the scores of those sums."""
    rows = []
    for model in level.by_model:
        counts = level.counts(model, min_support)
        total = Counts(*(count[counts.reference > 0].sum() for count in counts))
        errors = {"tp": total.matched, "fp": total.named - total.matched, "fn": total.reference - total.matched}
        rows.append({"level": level.name, "model": model, **errors, **dict(zip(MEASURES, total.scores(), strict=True))})
    return pd.DataFrame(rows, columns=["level", "model", "tp", "fp", "fn", *MEASURES])


def polarity_agreement(triples: Level, quadruples: Level, min_support: int, resampling: Resampling) -> pd.DataFrame:
    """Of the triples that a model and people both name, the share to which they also give a polarity in common."""
    triple_of = quadruples.units.groupby(list(triples.units.columns)).ngroup().to_numpy()
    scored = triples.reference(min_support).sum(axis=1) > 0
    rows = []
    for model, named in quadruples.by_model.items():
        images, units = named.multiply(quadruples.reference(min_support)).nonzero()
        agreed_in = np.unique(np.column_stack([images, triple_of[units]]), axis=0)[:, 0]
        agreed = np.bincount(agreed_in, minlength=len(scored))[scored]
        matched = triples.counts(model, min_support).matched[scored]
        replicates = ratio(*resampling.sums(np.column_stack([agreed, matched])).T)
        share = with_interval("agreement", float(ratio(agreed.sum(), matched.sum())), replicates)
        rows.append({"model": model, "matched": matched.sum(), "same_polarity": agreed.sum(), **share})
    return pd.DataFrame(rows)


def _compare(level: Level, f1: dict[tuple[str, str], np.ndarray], resampling: Resampling) -> pd.DataFrame:
    """Holm's correction runs within each family: between models, against people, against chance."""
    models = list(level.by_model)
    pairs = [
        *((model, ("model", other)) for model, other in combinations(models, 2)),
        *((model, ("people", "")) for model in models),
        *((model, ("chance", model)) for model in models),
    ]
    if not pairs:
        return pd.DataFrame()
    differences = np.column_stack([f1["model", model] - f1[other] for model, other in pairs])
    table = pd.DataFrame(
        {
            "level": level.name,
            "model": model,
            "family": family,
            "against": other if family == "model" else family,
            "images": np.isfinite(difference).sum(),
            **with_interval("difference", float(image_means(difference)), replicates),
            "p": two_sided_p(replicates),
        }
        for (model, (family, other)), difference, replicates in zip(
            pairs, differences.T, resampling.means(differences).T, strict=True
        )
    )
    return table.assign(p_holm=table.groupby("family").p.transform(holm))
