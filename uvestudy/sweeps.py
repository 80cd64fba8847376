"""Ranks the poses of a character's sweep by their faults. A blink or a frown is meant to look so, and is no fault."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from PIL.Image import Image

from uvestudy.comparing import distinguishing_cues
from uvestudy.engines.lite.cues import GAZE_CUES, LID_CUES, MOOD_CUES
from uvestudy.pcot.advice import shows_a_face, weightiest
from uvestudy.pcot.assessment import Assessment, Cue

# Any sound expression may bring these cues, and a cue about one of these features is never a shape's fault.
_MOODS = MOOD_CUES | {"averted_gaze", "heavy_lids"}
_MOOD_FEATURES = ("expression", "lighting")
# Shapes with such names are meant to move a lid or to turn an eye, however odd one eye looks alone.
_MOVES_LIDS = re.compile(r"blink|wink|squint|lid|eye|gaze|cheek_?rais|joy|happy|fun\b|relaxed|surprise", re.IGNORECASE)
# A lid that is down hides the eye, so that it may be called blank or missing. Only these cues are faults even then.
_CLOSES_LIDS = re.compile(r"blink|wink|squint|eyes?_?close|joy|happy", re.IGNORECASE)
_BROKEN_LIDS = ("overdriven_eyes", "protruding_eyes")
# A left and a right shape together, or a blink that names no side, must move both lids.
_BOTH_SIDES = re.compile(r" \+ |^(fcl_)?(eyes?_?)?(blink|closed?)$", re.IGNORECASE)
_TURNS_AN_EYE = re.compile(r"look|eyes?_?(turn|up|down|(left|right)_(left|right|up|down))", re.IGNORECASE)
_LOST_FACE = Cue("lost_face", "The face can no longer be made out", "geometry", "negative")
# What a fault costs where the model gives no effect.
_UNWEIGHED = 1.0


@dataclass(frozen=True)
class Shape:
    """One pose of a sweep. `faults` are its negative cues that the rest pose lacks and that it is not meant to have.

    It has none if together they cost less than a change of light or framing can.
    """

    name: str
    assessment: Assessment
    faults: tuple[Cue, ...]
    picture: Image | None = None

    @property
    def affinity(self) -> float | None:
        return self.assessment.affinity.score if self.assessment.affinity else None

    def to_json(self) -> dict[str, Any]:
        """`cues` begins with the faults."""
        others = [cue for cue in weightiest(self.assessment) if cue not in self.faults]
        return {
            "shape": self.name,
            "affinity": self.affinity,
            "cues": [cue.to_json() for cue in (*self.faults, *others)],
            "faults": [cue.to_json() for cue in self.faults],
        }


def shape_of(name: str, assessment: Assessment, rest: Assessment, picture: Image | None = None) -> Shape:
    if shows_a_face(rest) and not shows_a_face(assessment):
        return Shape(name, assessment, () if _is_a_view(name) else (_LOST_FACE,), picture)
    new = [cue for cue in distinguishing_cues(assessment, [rest]) if cue.polarity == "negative"]
    faults = tuple(cue for cue in new if not _is_meant(cue, name))
    return Shape(name, assessment, faults if _cost(faults) > (assessment.noise or 0) else (), picture)


def worst_first(shapes: Iterable[Shape]) -> list[Shape]:
    """By what their faults cost. Sound shapes follow by affinity, and last come those that show a mood."""

    def rank(shape: Shape) -> tuple[float, bool, float]:
        moody = any(cue.polarity == "negative" and _is_meant(cue, shape.name) for cue in shape.assessment.cues)
        return -_cost(shape.faults), moody or bool(_MOVES_LIDS.search(shape.name)), shape.affinity or 0

    return sorted(shapes, key=rank)


def _cost(faults: Iterable[Cue]) -> float:
    return sum(_UNWEIGHED if cue.effect is None else -cue.effect for cue in faults)


def _is_meant(cue: Cue, name: str) -> bool:
    if cue.key in _MOODS or cue.feature in _MOOD_FEATURES:
        return True
    if cue.key == "stuck_lid" and _BOTH_SIDES.search(name):
        return False
    if cue.feature == "eyes" and _CLOSES_LIDS.search(name):
        return cue.key not in _BROKEN_LIDS
    # A model that writes prose has one cue for the eyes, whatever it says of them.
    if cue.key in LID_CUES or cue.key == "eyes":
        return bool(_MOVES_LIDS.search(name))
    return cue.key in GAZE_CUES and bool(_TURNS_AN_EYE.search(name))


def _is_a_view(name: str) -> bool:
    return name.startswith(("turned ", "from "))
