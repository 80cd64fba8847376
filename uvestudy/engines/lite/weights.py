"""The fitted coefficients, and the arithmetic from a face's features to scores, cues and the terms of affinity."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import BaseModel
from safetensors import safe_open
from safetensors.numpy import save

from uvestudy.dimensions import LOCAL_DIMENSIONS
from uvestudy.engines.lite.features import Features

# The last is the one that answers. Earlier weights are kept for the fits that correct them, so a released file never
# changes: new weights get a new version.
VERSIONS = ("2", "3")
VERSION = VERSIONS[-1]
KINDS = ("person", "cg", "cartoon", "doll", "robot")
_NO_PUPILS = ("robot", "missing_eyes", "blank_eyes", "black_eyes", "overdriven_eyes")
_RULED_OUT_BY = {
    # Cartoons are often drawn with their pupils turned in.
    "crossed_eyes": ("cartoon", *_NO_PUPILS),
    "wandering_eye": _NO_PUPILS,
    # A doll or a robot is often cracked, patched, lashless or of one colour by design.
    **dict.fromkeys(("torn_mesh", "mismatched_texture", "untextured", "missing_lashes"), ("doll", "robot")),
    # A robot's eyes and mouth are built in any way at all.
    **dict.fromkeys(("overdriven_mouth", "missing_teeth", "protruding_teeth"), ("robot",)),
    **dict.fromkeys(("overdriven_eyes", "stuck_lid", "missing_eyes", "protruding_eyes"), ("robot",)),
}
# These are easily taken for each other. Only the likelier counts, or one fault would cost twice.
_LOOKALIKES = {
    "missing_eyes": ("blank_eyes", "black_eyes"),
    **dict.fromkeys(("blank_eyes", "black_eyes"), ("missing_eyes",)),
    "overdriven_eyes": ("protruding_eyes",),
    "protruding_eyes": ("overdriven_eyes",),
}
REALISM = ("human_likeness", *LOCAL_DIMENSIONS)
# The human-likeness at which the curve has a value; it is straight between them.
KNOTS = np.arange(1.0, 6.0)
# Light and tone seldom move affinity by more, so a larger correction means a face unlike those that it was fitted to.
_MOST_STEADYING = 0.2


class Errors(BaseModel):
    """For one kind of face that people rated: half the width of each score's interval, and where the faces lay."""

    margins: dict[str, float]
    human_likeness: tuple[float, float]


class Record(BaseModel):
    """What the weights were fitted to, and how they did in cross-validation.

    `noise` is, for each kind of face, the fall in affinity that few harmless changes of a picture exceed.
    A fault counts by its probability to the `fault_power`, so that a faint suspicion of one moves the score little.
    `silences` gives, for a fault, the pleasing cues that it cancels: a rictus earns nothing as a broad smile.
    """

    cues: tuple[str, ...]
    faults: tuple[str, ...] = ()
    fault_power: float = 1
    training_hashes: tuple[str, ...] = ()
    errors: dict[str, Errors] = {}
    affinity_r: dict[str, float] = {}
    noise: dict[str, float] = {}
    silences: dict[str, tuple[str, ...]] = {}

    def judged(self, faults: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        """The faults' probabilities, lowered as far as the kind of face or another fault rules them out."""
        found = dict(zip((*KINDS, *self.faults), np.concatenate([kinds, faults], axis=-1).T, strict=True))
        judged = faults.copy()
        for column, fault in enumerate(self.faults):
            doubts = [found[other] for other in _RULED_OUT_BY.get(fault, ()) if other in found]
            rivals = [found[other] for other in _LOOKALIKES.get(fault, ()) if other in found]
            doubts += [rival * (rival > found[fault]) for rival in rivals]
            if doubts:
                judged[..., column] *= 1 - np.max(doubts, axis=0)
        return judged

    def unsilenced(self, faults: np.ndarray) -> np.ndarray:
        """For each cue, the probability that no fault which silences it is there."""
        left = np.ones((*faults.shape[:-1], len(self.cues)))
        for fault, cues in self.silences.items():
            left[..., [self.cues.index(cue) for cue in cues]] *= 1 - faults[..., [self.faults.index(fault)]]
        return left


@dataclass(frozen=True)
class Prediction:
    """The numbers behind one answer.

    Affinity is `from_human_likeness`, plus `conflict`, plus the `shares` of all cues, plus `remainder`. `gaps` are the
    local scores less what the human-likeness predicts of them.
    """

    scores: Mapping[str, float]
    kinds: Mapping[str, float]
    probabilities: Mapping[str, float]
    shares: Mapping[str, float]
    gaps: Mapping[str, float]
    from_human_likeness: float
    conflict: float
    remainder: float
    noise: float | None = None

    @property
    def kind(self) -> str:
        return max(self.kinds, key=self.kinds.__getitem__)


@dataclass(frozen=True, eq=False)
class Weights:
    """`cues`, `kinds`, `realism` and `remainder` are linear in the features' inputs less `centre`, with the bias last.

    `realism_of_cues` adds what the kinds' and the cues' probabilities say of realism. `expected` holds the slopes and
    intercepts of the local scores on human-likeness, and `effects` what each cue adds when it is certainly there.

    The embeddings repeat much of what the named terms say. `overlap` takes that part out of the remainder, since the
    curve, `conflict` and `effects` count it.

    `steadying` is linear too, and undoes what light, framing and the tone of the skin do to affinity. It is learned
    from humanoid faces and goes astray on robots, whose pictures differ far more, so they do not get it.

    Blank eyes are expected of a statue, and a shock on a lifelike face. So `faults` detect cues where they are at
    odds with the rest of the face, and `fault_effects` are added to their shares. Some cues are only ever faults.
    """

    record: Record
    usual: np.ndarray
    centre: np.ndarray
    cues: np.ndarray
    kinds: np.ndarray
    realism: np.ndarray
    realism_of_cues: np.ndarray
    remainder: np.ndarray
    expected: np.ndarray
    curve: np.ndarray
    conflict: np.ndarray
    effects: np.ndarray
    faults: np.ndarray
    fault_effects: np.ndarray
    overlap: np.ndarray
    steadying: np.ndarray | None = None

    def predict(self, features: Features) -> Prediction:
        # Earlier weights know only the first inputs.
        row = np.append(features.inputs(self.usual).ravel()[: len(self.centre)] - self.centre, np.float32(1))
        kinds, detected = expit(row @ self.kinds), expit(row @ self.cues)
        realism = on_scale(row @ self.realism + np.concatenate([kinds, detected]) @ self.realism_of_cues)
        gaps = local_gaps(realism, self.expected)
        felt = felt_conflict(realism[0], gaps)
        terms = np.concatenate([[felt], detected, knot_shares(realism[0])])
        remainder = float(row @ self.remainder - terms @ self.overlap)
        if self.steadying is not None:
            steadying = np.clip(row @ self.steadying, -_MOST_STEADYING, _MOST_STEADYING)
            remainder += float(steadying * (1 - kinds[KINDS.index("robot")]))
        probabilities, shares = self._cues(detected, self.record.judged(expit(row @ self.faults), kinds))
        from_human_likeness = float(np.interp(realism[0], KNOTS, self.curve))
        conflict = float(self.conflict[0] * felt)
        explained = from_human_likeness + conflict + sum(shares.values())
        if features.whole:
            remainder += (self.predict(features.whole).scores["affinity"] - explained - remainder) / 2
        return Prediction(
            scores=_named(REALISM, realism) | {"affinity": float(np.clip(explained + remainder, 1, 5))},
            kinds=_named(KINDS, kinds),
            probabilities=probabilities,
            shares=shares,
            gaps=_named(LOCAL_DIMENSIONS, gaps),
            from_human_likeness=from_human_likeness,
            conflict=conflict,
            remainder=remainder,
            noise=self.record.noise.get(KINDS[kinds.argmax()]),
        )

    def _cues(self, detected: np.ndarray, faults: np.ndarray) -> tuple[dict[str, float], dict[str, float]]:
        """Each cue's probability, and its share of affinity."""
        detected = detected * self.record.unsilenced(faults)
        probabilities, shares = _named(self.record.cues, detected), _named(self.record.cues, detected * self.effects)
        for key, probability, effect in zip(self.record.faults, faults.tolist(), self.fault_effects, strict=True):
            probabilities[key] = max(probabilities.get(key, 0), probability)
            shares[key] = shares.get(key, 0) + probability**self.record.fault_power * float(effect)
        return probabilities, shares

    def to_bytes(self) -> bytes:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        stored = {
            name: np.ascontiguousarray(array, "f2" if name in ("cues", "faults") else "f4")
            for name, array in arrays.items()
        }
        return save(stored, {"record": self.record.model_dump_json()})


def weights_file(version: str = VERSION) -> Path:
    return Path(__file__).with_name(f"weights-{version}.safetensors")


@cache
def load_weights(version: str = VERSION) -> Weights:
    with safe_open(weights_file(version), "numpy") as file:
        arrays = {name: file.get_tensor(name).astype("f4") for name in file.keys()}  # noqa: SIM118
        return Weights(Record.model_validate_json(file.metadata()["record"]), **arrays)


def _named(names: tuple[str, ...], values: np.ndarray) -> dict[str, float]:
    return dict(zip(names, values.tolist(), strict=True))


def on_scale(values: np.ndarray) -> np.ndarray:
    """A logistic curve onto 1–5, since ratings bunch up at both ends of the scale."""
    return 1 + 4 * expit(values)


def knot_shares(human_likeness: np.ndarray) -> np.ndarray:
    """How much each knot counts towards the curve's value."""
    return np.stack([np.interp(human_likeness, KNOTS, knot) for knot in np.eye(len(KNOTS))], axis=-1)


def local_gaps(realism: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return realism[..., 1:] - (realism[..., :1] * expected[0] + expected[1])


def felt_conflict(human_likeness: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The paper's conflict index, the variance of the gaps, weighted by human-likeness: a machine is not held to it."""
    return gaps.var(axis=-1, ddof=1) * (human_likeness - 1) / 4


def expit(log_odds: np.ndarray) -> np.ndarray:
    """As scipy's, whose import would add a tenth to the start of a command."""
    return (1 + np.tanh(log_odds / 2)) / 2
