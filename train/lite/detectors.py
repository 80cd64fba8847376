"""A logistic regression for each cue and each kind of face, which starts from what its prompt suggests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from sklearn.model_selection import GroupKFold

from train.lite.basis import EMBEDDINGS, Basis
from train.lite.examples import RENDERS, Example
from train.lite.faults import FAULTS
from uvestudy.engines.lite.cues import CueEntry, cue_entries
from uvestudy.engines.lite.weights import KINDS, expit

ANY_FACE = "a face"
KIND_PROMPTS = {
    "person": "a photo of a real person",
    "cg": "a 3d rendered video game character",
    "cartoon": "a cartoon, drawing or painting of a face",
    "doll": "a doll, a mask or a statue",
    "robot": "a robot or an android",
}
_EYES = (*EMBEDDINGS, "eyes_middle", "eyes_last", "eye_difference", "proportions")
_GAZE = ("gaze", "eyes_middle", "eyes_last")
_PARTS = ("close", "eyes_middle", "eyes_last", "mouth_middle", "mouth_last", "skin_middle", "skin_last")
_SKIN = (*EMBEDDINGS, "skin_middle", "skin_last")
# Where the detectors look, by their key, their part or their feature. The other features are of the whole face.
_VIEWS = {
    **dict.fromkeys(("crossed_eyes", "wandering_eye"), _GAZE),
    **dict.fromkeys(("stuck_lid", "missing_eyes"), (*_EYES, "gaze")),
    "torn_mesh": _PARTS,
    "missing_lashes": _EYES,
    "conflict": _PARTS,
    "eyes": _EYES,
    "brows": _EYES,
    "mouth": (*EMBEDDINGS, "mouth_middle", "mouth_last", "proportions"),
    "expression": (*EMBEDDINGS, "eyes_last", "mouth_last"),
    "skin": _SKIN,
    "surface": _SKIN,
    "shape": (*EMBEDDINGS, "proportions"),
    "hair": ("head", "hair_middle", "hair_last"),
}
# Priors in log odds: the SD of the views' weights, and the mean and SD of the prompt's.
_VIEW_SD, _PROMPT_MEAN, _PROMPT_SD = 5.0, 0.7, 0.5
# A copy repeats its original's other cues, so they count for little.
_REPEATED = 0.2
# Each fault of a rig is in one example of a hundred, and is commoner than that among the rigs that people check.
_RIG_FAULT_COUNT = 3
# What a face without a fault counts. To accuse one costs more than to take one fault for another.
_SOUND_COUNT = 2.5
_FOLDS = 4
# The kinds of face that take a transplant, and how much one counts beside a real render.
_HOSTS, _TRANSPLANT_COUNT = ("cg", "cartoon", "person", "generated"), 0.5
_NONE = np.empty((0, 3), int)


@dataclass(frozen=True, eq=False)
class Detectors:
    """`weights` are as in `Weights`. `held_out` are each example's probabilities from a fit without its identity."""

    weights: np.ndarray
    held_out: np.ndarray


def labelled_cues(examples: Sequence[Example]) -> list[CueEntry]:
    """Those that some face is labelled with, but for the lighting, which should move nothing."""
    used = {key for example in examples for key in example.cues}
    return [cue for cue in cue_entries().values() if cue.key in used and cue.feature != "lighting"]


def made_faults(examples: Sequence[Example]) -> list[CueEntry]:
    made = {example.fault for example in examples}
    return [cue for cue in cue_entries().values() if cue.key in made]


def fit_cues(examples: Sequence[Example], basis: Basis) -> Detectors:
    return _fit_each(examples, basis, labelled_cues(examples), _label)


def fit_faults(examples: Sequence[Example], basis: Basis) -> Detectors:
    """Each fault where it was put on a face that did not call for it, against all the faces that were made whole."""
    return _fit_each(examples, basis, made_faults(examples), _fault_label, _transplants(examples))


def _transplants(examples: Sequence[Example]) -> np.ndarray:
    """Rows of a render's index, its original's, and a labelled face's, to which the render's change is added.

    All renders are of one maker's characters, so a detector would otherwise take that maker's style for a sign.
    """
    index, random = {example: number for number, example in enumerate(examples)}, np.random.default_rng(0)
    hosts = [index[each] for each in examples if each.labels and each.kind in _HOSTS and each.features.faces]
    changes = [each for each in examples if each.source == RENDERS and each.original]
    return np.array([(index[each], index[each.original or each], random.choice(hosts)) for each in changes], int)


def _views_of(cue: CueEntry) -> tuple[str, ...]:
    return _VIEWS.get(cue.key) or _VIEWS.get(cue.part) or _VIEWS.get(cue.feature, EMBEDDINGS)


def _fit_each(
    examples: Sequence[Example],
    basis: Basis,
    cues: Sequence[CueEntry],
    label: Callable[[Example, CueEntry], tuple[float, float]],
    transplants: np.ndarray = _NONE,
) -> Detectors:
    weights, held_out = np.empty((basis.centre.size + 1, len(cues)), "f4"), np.empty((len(examples), len(cues)))
    for views in dict.fromkeys(map(_views_of, cues)):
        columns = [index for index, cue in enumerate(cues) if _views_of(cue) == views]
        labels = np.array([[label(example, cues[column]) for column in columns] for example in examples])
        prompts = [cues[column].prompt for column in columns]
        fitted = _fit(examples, basis, views, prompts, labels[..., 0], labels[..., 1], transplants)
        weights[:, columns], held_out[:, columns] = fitted.weights, fitted.held_out
    return Detectors(weights, held_out)


def kind_table(examples: Sequence[Example]) -> np.ndarray:
    """Examples × KINDS. Nothing in a generated photograph tells it from a person's."""
    return np.array([[each.kind.replace("generated", "person") == kind for kind in KINDS] for each in examples])


def fit_kinds(examples: Sequence[Example], basis: Basis) -> Detectors:
    counts = np.array([[1.0 if example.labels else _REPEATED] * len(KINDS) for example in examples])
    return _fit(examples, basis, EMBEDDINGS, [KIND_PROMPTS[kind] for kind in KINDS], kind_table(examples), counts)


def _label(example: Example, cue: CueEntry) -> tuple[float, float]:
    """Whether the cue is there, and how much that counts."""
    if example.fault == cue.key:
        return 1, example.strength
    if example.fault in FAULTS and cue.contradicts(cue_entries()[example.fault]):
        return 0, example.strength
    if example.fault and example.fault not in FAULTS:
        return 0, 0
    if example.source == RENDERS or example.change in ("smile", "expression"):
        # These have no labels, but their eyes and mouth are known to be sound: closed eyes are not blank ones.
        return 0, cue.key in FAULTS and cue.feature != "skin" and cue.key not in example.cues
    return cue.key in example.cues, _REPEATED if example.original and cue.key not in FAULTS else 1


def _fault_label(example: Example, cue: CueEntry) -> tuple[float, float]:
    """Faults of one feature resemble each other, and taking one for another costs little."""
    if example.fault == cue.key:
        return 1, example.strength * (1 if cue.key in FAULTS else _RIG_FAULT_COUNT)
    if cue.key in example.cues and cue.key not in FAULTS:
        return 0, 0
    # A stuck lid looks just like a wink, which is sound.
    if example.fault and example.fault != "stuck_lid":
        return 0, _REPEATED if cue_entries()[example.fault].feature == cue.feature else 1
    return 0, _SOUND_COUNT


def _fit(
    examples: Sequence[Example],
    basis: Basis,
    views: Sequence[str],
    prompts: Sequence[str],
    present: np.ndarray,
    counts: np.ndarray,
    transplants: np.ndarray = _NONE,
) -> Detectors:
    seen, asked = basis.views(views) * _VIEW_SD, basis.prompts([(prompt, ANY_FACE) for prompt in prompts])
    copies, originals, hosts = transplants.reshape(-1, 3).T
    shared, own = (
        np.vstack([rows, rows[copies] - rows[originals] + rows[hosts]]) for rows in (seen.values, asked.values)
    )
    present, counts = np.vstack([present, present[copies]]), np.vstack([counts, _TRANSPLANT_COUNT * counts[copies]])
    identities = np.array([example.identity for example in examples])
    log_odds = np.empty(present.shape)
    for kept, left_out in GroupKFold(_FOLDS).split(present, groups=np.append(identities, identities[copies])):
        on_views, on_prompt, bias = _logistic(shared[kept], own[kept], present[kept], counts[kept])
        log_odds[left_out] = shared[left_out] @ on_views + own[left_out] * on_prompt + bias
    on_views, on_prompt, bias = _logistic(shared, own, present, counts)
    # Platt scaling: the prior shrinks a rare cue's odds, and the held-out odds show by how much.
    _, slope, shift = _logistic(np.empty((len(present), 0), "f4"), log_odds, present, counts, slope_mean=1)
    weights = np.vstack([(seen.axes @ on_views + asked.axes * on_prompt) * slope, bias * slope + shift])
    return Detectors(weights, expit(log_odds[: len(examples)] * slope + shift))


def _logistic(
    shared: np.ndarray, own: np.ndarray, present: np.ndarray, counts: np.ndarray, slope_mean: float = _PROMPT_MEAN
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Many regressions at once. All use the `shared` columns, with unit priors, and each its `own` column."""
    shape, used = (shared.shape[1] + 2, present.shape[1]), counts.any(axis=1)
    shared, own, present, counts = (each[used].astype("f4") for each in (shared, own, present, counts))

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        values = flat.reshape(shape).astype("f4")
        weights, slope, bias = values[:-2], values[-2], values[-1]
        log_odds = shared @ weights + own * slope + bias
        misses, off = counts * (expit(log_odds) - present), (slope - slope_mean) / _PROMPT_SD
        softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
        misfit = (counts * (softplus - present * log_odds)).sum(dtype=float)
        on_slope = (misses * own).sum(axis=0) + off / _PROMPT_SD
        gradient = np.vstack([(misses.T @ shared).T + weights, on_slope, misses.sum(axis=0)], dtype=float)
        return misfit + float(np.square(weights).sum() + np.square(off).sum()) / 2, gradient.ravel()

    fitted = minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options={"ftol": 1e-5}).x
    values = fitted.reshape(shape).astype("f4")
    return values[:-2], values[-2], values[-1]
