"""Fits the whole engine: the detectors, the four realism scores, and affinity as a sum of the stages and the cues.

Ratings and labels give a score's level. An edited copy has no score: a fault only says that the copy ranks below its
original, as in a paired comparison, and a harmless change that the two are equal. The copies teach the detectors and
the realism scores. Affinity is fitted to the unedited faces, and then steadied against the harmless changes.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import Ridge

from train.lite.basis import EMBEDDINGS, Basis, Directions
from train.lite.detectors import (
    ANY_FACE,
    KIND_PROMPTS,
    fit_cues,
    fit_faults,
    fit_kinds,
    kind_table,
    labelled_cues,
    made_faults,
)
from train.lite.examples import Example
from train.lite.faults import FAULTS
from train.lite.scales import fit_scales
from uvestudy.engines.lite.cues import CueEntry, cue_entries
from uvestudy.engines.lite.features import VIEWS
from uvestudy.engines.lite.proportions import measure
from uvestudy.engines.lite.weights import (
    KINDS,
    KNOTS,
    REALISM,
    Record,
    Weights,
    felt_conflict,
    knot_shares,
    local_gaps,
    on_scale,
)

# Overall impressions, which go into the unexplained remainder. None is about attractiveness.
_IMPRESSIONS = (
    ("a friendly face", "a creepy face"),
    ("a kind, warm, welcoming character", "a hostile, cold, threatening character"),
    ("a happy, cheerful face", "a miserable, angry face"),
    ("a cute, likeable robot", "a scary, ugly robot"),
    ("a charming, delightful character", "an eerie, unsettling character"),
)
_VIEWS = {
    "human_likeness": (*EMBEDDINGS, "eyes_last", "skin_middle", "skin_last"),
    "geometry": (*EMBEDDINGS, "eyes_last", "eye_difference", "mouth_last"),
    "texture": (*EMBEDDINGS, "skin_middle", "skin_last"),
    "hair": ("head", "hair_middle", "hair_last"),
    "affinity": (*EMBEDDINGS, "eyes_last", "mouth_last", "skin_last"),
}
# In points of the scale: what no picture explains of a label and of a mean rating, and the error of equal scores.
_LABEL_SD, _RATING_SD, _EQUAL_SD = 0.25, 0.2, 0.12
# The first two for affinity. A closer fit to the labels carries over worse to faces of other kinds.
_AFFINITY_SDS = 0.5, 0.25
# What each counts in `_steadying`, beside a labelled face that keeps its score: a copy with another tone of skin,
# another harmless change, a fault or an expression that keeps its effect, and the size of the weights.
_TONE_COUNT, _SETTING_COUNT, _KEPT_COUNT, _RIDGE = 10, 3, 0.25, 0.15
# The logistic scale of a comparison between two faces that are each judged with a label's error.
_COMPARISON = _LABEL_SD * np.sqrt(6) / np.pi
# The likeliest size of a cue's effect and the curve's prior SD: beside the embeddings, and with what they repeat.
_DIRECT, _TOTAL = (0.015, 0.05), (0.08, 0.5)
# Nobody rated the faults, so each has a set effect. Those that an image editor makes are blatant, and a rictus must
# also undo what the embeddings give it as a smile.
_FAULT_EFFECT, _OWN_FAULT_EFFECTS = -0.45, dict.fromkeys(FAULTS, -0.6) | {"overdriven_mouth": -0.85}
# Prior SDs of the weights.
_REALISM_SD, _REMAINDER_SD, _IMPRESSION_SD = 0.6, 0.22, 0.4
_KIND_BIAS_SD, _REALISM_KIND_SD, _REALISM_CUE_SD = 0.05, 0.5, 0.2


@dataclass(frozen=True, eq=False)
class _Evidence:
    """What is known of one score. `lower` and `equal` have rows of a copy's index and its original's."""

    levels: np.ndarray
    precisions: np.ndarray
    lower: np.ndarray
    strengths: np.ndarray
    equal: np.ndarray

    def misfit(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log likelihood of these scores, and its gradient."""
        errors = scores - self.levels
        rises = (scores[self.lower[:, 0]] - scores[self.lower[:, 1]]) / _COMPARISON
        drifts = (scores[self.equal[:, 0]] - scores[self.equal[:, 1]]) / _EQUAL_SD
        gradient = self.precisions * errors
        pulls = (self.lower, self.strengths * expit(rises) / _COMPARISON), (self.equal, drifts / _EQUAL_SD)
        for pairs, pull in pulls:
            gradient += np.bincount(pairs[:, 0], pull, len(scores)) - np.bincount(pairs[:, 1], pull, len(scores))
        squares = self.precisions @ errors**2 + drifts @ drifts
        return squares / 2 + self.strengths @ np.logaddexp(0, rises), gradient


@dataclass(frozen=True, eq=False)
class _Affinity:
    """The fields of `Weights` that make affinity, and each example's score before any fault's own effect."""

    curve: np.ndarray
    conflict: np.ndarray
    effects: np.ndarray
    remainder: np.ndarray
    overlap: np.ndarray
    scores: np.ndarray


def all_prompts() -> list[str]:
    impressions = [phrase for pair in _IMPRESSIONS for phrase in pair]
    return [ANY_FACE, *KIND_PROMPTS.values(), *impressions, *(cue.prompt for cue in cue_entries().values())]


def fit(examples: Sequence[Example], phrases: Mapping[str, np.ndarray]) -> Weights:
    """`phrases` holds the embedding of each of `all_prompts`."""
    usual, index = _usual_proportions(examples), {example: number for number, example in enumerate(examples)}
    vectors = np.stack([example.features.inputs(usual) for example in examples])
    harmless = np.array(
        [(index[each], index[each.original]) for each in examples if each.original and each.is_harmless]
    )
    basis = Basis(vectors, phrases)
    steady = Basis(vectors, phrases, drifts=vectors[harmless[:, 0]] - vectors[harmless[:, 1]])
    scales = fit_scales(examples)
    levels = [scales.scores(example) if example.labels else {} for example in examples]
    # Later fits take the held-out probabilities, since a detector is surer of its own faces than of new ones.
    cues, kinds, entries = fit_cues(examples, basis), fit_kinds(examples, steady), labelled_cues(examples)
    detected = np.hstack([kinds.held_out, cues.held_out])

    fits = [
        _fit_realism(name, basis, entries, detected, _evidence(name, examples, levels, examples)) for name in REALISM
    ]
    realism = np.stack([scores for _, _, scores in fits], axis=1)
    labelled = realism[[bool(example.labels) for example in examples]]
    expected = np.polyfit(labelled[:, 0], labelled[:, 1:], 1)
    conflict = felt_conflict(realism[:, 0], local_gaps(realism, expected))

    # The number of the copies would bend the effects that are fitted to people's ratings.
    evidence = _evidence("affinity", examples, levels, copies=())
    affinity = _fit_affinity(examples, basis, realism[:, 0], conflict, cues.held_out, evidence)
    faults, record = fit_faults(examples, steady), _record(examples)
    at_odds = record.judged(faults.held_out, kinds.held_out)
    scores = affinity.scores - (cues.held_out * (1 - record.unsilenced(at_odds))) @ affinity.effects
    fault_effects = np.array([_OWN_FAULT_EFFECTS.get(key, _FAULT_EFFECT) for key in record.faults])
    steadying = _steadying(examples, basis, scores + at_odds**record.fault_power @ fault_effects)
    return Weights(
        record,
        usual=usual,
        centre=basis.centre.ravel(),
        cues=cues.weights,
        kinds=kinds.weights,
        realism=np.stack([weights for weights, _, _ in fits], axis=1).astype("f4"),
        realism_of_cues=np.stack([weights for _, weights, _ in fits], axis=1),
        remainder=affinity.remainder,
        expected=expected,
        curve=affinity.curve,
        conflict=affinity.conflict,
        effects=affinity.effects,
        faults=faults.weights,
        fault_effects=fault_effects,
        overlap=affinity.overlap,
        steadying=steadying,
    )


def _record(examples: Sequence[Example]) -> Record:
    cues, faults = labelled_cues(examples), made_faults(examples)
    return Record(
        cues=tuple(cue.key for cue in cues),
        faults=tuple(fault.key for fault in faults),
        fault_power=2,
        training_hashes=tuple(example.hash for example in examples if example.labels),
        silences={
            fault.key: tuple(cue.key for cue in cues if cue.pleases and cue.contradicts(fault)) for fault in faults
        },
    )


def _fit_affinity(
    examples: Sequence[Example],
    basis: Basis,
    human_likeness: np.ndarray,
    conflict: np.ndarray,
    cues: np.ndarray,
    evidence: _Evidence,
) -> _Affinity:
    """`cues` are each example's probabilities."""
    signs = np.array([-1, *(1 if cue.polarity == "positive" else -1 for cue in labelled_cues(examples))])
    signed, knots = np.column_stack([conflict, cues]) * signs, knot_shares(human_likeness)
    rest = basis.views(_VIEWS["affinity"]) * _REMAINDER_SD + _impression(basis)
    unnamed = np.hstack([rest.values, _label_bias(examples, basis)])

    direct, of_unnamed = _fit_terms(signed, knots, unnamed, evidence, *_DIRECT)
    terms, of_rest = np.hstack([signed, knots]), of_unnamed[: rest.values.shape[1]]
    # Where a cue and the embeddings say the same, the cue gets the credit. This moves no score.
    own = replace(evidence, levels=terms @ direct + rest.values @ of_rest)
    total, _ = _fit_terms(signed, knots, unnamed[:, :0], own, *_TOTAL)
    signs = np.append(signs, np.ones(len(KNOTS)))
    conflict_weight, effects, curve = np.split(total * signs, [1, -len(KNOTS)])
    return _Affinity(
        curve=curve,
        conflict=conflict_weight,
        effects=effects,
        remainder=np.append(rest.axes @ of_rest, 0).astype("f4"),
        overlap=(total - direct) * signs,
        scores=terms @ direct + unnamed @ of_unnamed,
    )


def _evidence(
    name: str, examples: Sequence[Example], levels: Sequence[Mapping[str, float]], copies: Sequence[Example]
) -> _Evidence:
    """A fault lowers human-likeness and its own stage's score. It leaves the hair's as it was."""
    index = {example: number for number, example in enumerate(examples)}
    lower, equal = [], []
    for copy in copies:
        if copy.original and (name == "hair" or copy.is_harmless):
            equal.append((index[copy], index[copy.original]))
        elif copy.original and copy.fault and name in ("human_likeness", cue_entries()[copy.fault].part):
            lower.append((index[copy], index[copy.original]))
    of_label, of_rating = _AFFINITY_SDS if name == "affinity" else (_LABEL_SD, _RATING_SD)
    deviations = [of_rating if name in each.ratings else of_label if each.labels else np.inf for each in examples]
    return _Evidence(
        levels=np.array([level.get(name, 0) for level in levels]),
        precisions=np.power(deviations, -2),
        lower=np.array(lower, int).reshape(-1, 2),
        strengths=np.array([examples[copy].strength for copy, _ in lower]),
        equal=np.array(equal, int).reshape(-1, 2),
    )


def _impression(basis: Basis) -> Directions:
    """The mean of the impressions. There are too few ratings to weigh each, and the close crop has no background."""
    each = basis.prompts(_IMPRESSIONS, ["close"])
    return Directions(each.axes.mean(axis=1, keepdims=True), each.values.mean(axis=1, keepdims=True)) * _IMPRESSION_SD


def _label_bias(examples: Sequence[Example], basis: Basis) -> np.ndarray:
    """Columns for how a model's labels differ from people's ratings: by kind of face, and in the impression's weight.

    They apply to unrated faces alone and are not shipped, so the labels teach the cues and people have the last word.
    """
    columns = np.hstack([kind_table(examples) * _KIND_BIAS_SD, _impression(basis).values])
    # A copy takes its original's row, so that the bias cancels between them.
    index = {example: number for number, example in enumerate(examples)}
    rows = [index[example.original or example] for example in examples]
    return (columns * [[not example.ratings] for example in examples])[rows]


def _usual_proportions(examples: Sequence[Example]) -> np.ndarray:
    """The median of each measure over the lifelike faces, and a robust SD."""
    lifelike = [each for each in examples if "natural_proportions" in each.cues and each.features.faces and each.labels]
    measures = np.stack([measure(each.features.faces[0].landmarks) for each in lifelike])
    return np.stack([np.median(measures, axis=0), stats.iqr(measures, axis=0, scale="normal")])


def _fit_realism(
    name: str, basis: Basis, entries: Sequence[CueEntry], detected: np.ndarray, evidence: _Evidence
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weights of the inputs with their bias, those of the kinds and cues, and each example's score."""
    seen = basis.views(_VIEWS[name]) * _REALISM_SD
    cues = [_REALISM_CUE_SD * (name in ("human_likeness", cue.part)) for cue in entries]
    spreads = np.array([_REALISM_KIND_SD] * len(KINDS) + cues)
    design = np.column_stack([detected * spreads, seen.values, np.ones(len(detected))])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = on_scale(design @ weights)
        misfit, gradient = evidence.misfit(scores)
        return misfit + weights @ weights / 2, (gradient * (scores - 1) * (5 - scores) / 4) @ design + weights

    weights = _minimum(loss, np.zeros(design.shape[1]))
    of_cues, of_inputs, bias = np.split(weights, [len(spreads), -1])
    return np.append(seen.axes @ of_inputs, bias), of_cues * spreads, on_scale(design @ weights)


def _fit_terms(
    signed: np.ndarray, knots: np.ndarray, unnamed: np.ndarray, evidence: _Evidence, likeliest: float, curve_sd: float
) -> tuple[np.ndarray, np.ndarray]:
    """The size of each signed term followed by the curve's value at each knot, and the unnamed columns' weights.

    A size has a gamma prior, which peaks at `likeliest` and keeps it above zero.
    """
    middle = np.average(evidence.levels, weights=evidence.precisions)
    design, terms = np.hstack([signed * likeliest, knots * curve_sd, unnamed]), signed.shape[1]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        sizes, others = weights[:terms], weights[terms:]
        misfit, gradient = evidence.misfit(middle + design @ weights)
        prior = (sizes - np.log(sizes)).sum() + others @ others / 2
        return misfit + prior, gradient @ design + np.concatenate([1 - 1 / sizes, others])

    start = np.concatenate([np.ones(terms), np.zeros(design.shape[1] - terms)])
    sizes, curve, others = np.split(_minimum(loss, start, positive=terms), [terms, terms + len(KNOTS)])
    return np.concatenate([sizes * likeliest, middle + curve * curve_sd]), others


def _steadying(examples: Sequence[Example], basis: Basis, affinity: np.ndarray) -> np.ndarray:
    """Weights that undo what harmless changes do to `affinity`, and move all else least.

    They may use every view, since the middle layer reads light and tone far better than the views that affinity uses.
    """
    index, seen = {example: number for number, example in enumerate(examples)}, basis.views(VIEWS)
    originals = [index[example.original or example] for example in examples]
    labelled, harmless = np.array([(bool(example.labels), example.is_harmless) for example in examples]).T
    tones = [example.change == "skin tone" for example in examples]
    counts = np.select([labelled, tones, harmless], [1, _TONE_COUNT, _SETTING_COUNT], _KEPT_COUNT)
    counts *= [example.kind != "robot" for example in examples]
    middle = seen.values[labelled].mean(axis=0)
    rows = seen.values - np.where(labelled[:, None], middle, seen.values[originals])
    wanted = harmless * (affinity[originals] - affinity)
    weights = Ridge(_RIDGE, fit_intercept=False).fit(rows.astype("f4"), wanted, counts).coef_
    return np.append(seen.axes @ weights, -middle @ weights).astype("f4")


def _minimum(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]], start: np.ndarray, positive: int = 0
) -> np.ndarray:
    """The first `positive` values stay above zero."""
    bounds = [(0.01 if index < positive else None, None) for index in range(len(start))]
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-9}).x
