"""Advice that has been tried: where an edit can act on a hint, it is made and assessed before it is advised."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from PIL.Image import Image

from uvestudy.engines.lite.cues import MOOD_CUES
from uvestudy.errors import Refusal
from uvestudy.faces.edits import EDITS, edit
from uvestudy.faces.geometry import FaceShape
from uvestudy.faces.landmarks import Landmarks
from uvestudy.faces.skin import has_room_for_a_mouth
from uvestudy.pcot.advice import (
    NOTHING_SAID,
    Hint,
    Intent,
    hints,
    imitates_skin,
    intended_cues,
    no_verdict,
    shows_a_face,
    shows_a_person,
    verdict,
)
from uvestudy.pcot.assessment import Assessment

if TYPE_CHECKING:
    from uvestudy.faces.framing import Face

__all__ = ["LEAST_GAIN", "PREDICTED", "Advice", "EasedPose", "Intent", "Suggestion", "advise", "suggest", "worded"]

PREDICTED = "These are the model's predictions, not ratings. Ask viewers before you rely on one."
# Scores are shown to one decimal, so a smaller gain could show as none.
LEAST_GAIN = 0.1
# An untried hint goes before an edit that helped only if its cue costs this much, as a fault of a rig does.
_GRAVE = 0.25
# Each edit that is tried costs one assessment.
_MOST_TRIED, _MOST_TRIED_AGAIN = 4, 2
# A robot with a lower geometry score has no human lips, brows or lids, so no edit of those suits it.
_HUMAN_FORM = 1.6
# Between the pupils. On a smaller face an edit would not show.
_FEWEST_PIXELS = 16


class Lite(Protocol):
    """The lite engine, in this process or in another."""

    def assess(self, image: Image) -> Assessment: ...

    def faces(self, image: Image) -> list["Face"]: ...


@dataclass(frozen=True)
class _Remedy:
    """An edit for the lite engine's `cues`, with the words that say what it does.

    One that `paints` lifelike skin or eyes would look pasted on to a cartoon or a casing.
    """

    cues: tuple[str, ...]
    words: str
    settings: Mapping[str, float]
    paints: bool = False

    def scaled(self, factor: float) -> "_Remedy":
        """The same edit, weaker or stronger, within its sliders' ranges."""
        settings = {}
        for name, value in self.settings.items():
            known = EDITS[name]
            settings[name] = round(min(max(known.neutral + factor * (value - known.neutral), known.low), known.high), 2)
        return replace(self, settings=settings)


_REMEDIES = (
    _Remedy(("dull_eyes",), "Add a catchlight to each eye.", {"eye-sparkle": 1}),
    _Remedy(("stare",), "Narrow the eyes a little.", {"eye-opening": 0.8}),
    _Remedy(
        ("glare",),
        "Open the eyes a little, and lift the inner ends of the brows.",
        {"eye-opening": 1.2, "brow-tilt": 1},
    ),
    _Remedy(("heavy_lids",), "Open the eyes wider.", {"eye-opening": 1.3}),
    _Remedy(("large_eyes",), "Shrink the eyes.", {"eye-size": 0.75}),
    _Remedy(("small_eyes",), "Enlarge the eyes.", {"eye-size": 1.3}),
    _Remedy(("wide_set_eyes",), "Move the eyes closer together.", {"eye-spacing": 0.87}),
    _Remedy(("close_set_eyes",), "Move the eyes further apart.", {"eye-spacing": 1.15}),
    _Remedy(("uneven_eyes",), "Match the eyes in size and height.", {"eye-symmetry": 1}),
    _Remedy(("black_eyes", "blank_eyes"), "Give each eye a white, an iris and a pupil.", {"new-eyes": 1}, paints=True),
    _Remedy(("glassy_eyes",), "Take the hard shine off the eyes.", {"glassy-eyes": -1}),
    _Remedy(("worried_brows",), "Lower the inner ends of the brows.", {"brow-tilt": -0.6}),
    _Remedy(("frown",), "Lift the inner ends of the brows.", {"brow-tilt": 1}),
    _Remedy(("anger",), "Lift the inner ends of the brows and the corners of the mouth.", {"brow-tilt": 1, "smile": 1}),
    _Remedy(
        ("no_expression", "tight_mouth", "downturned_mouth", "sadness"),
        "Lift the corners of the mouth.",
        {"smile": 1},
    ),
    _Remedy(("gaping_mouth",), "Bring the lips closer, and lift their corners.", {"mouth-opening": 0.4, "smile": 0.7}),
    _Remedy(("no_mouth",), "Give it a mouth: one smiling line.", {"drawn-mouth": 1}),
    _Remedy(("forced_grin",), "Ease the grin.", {"smile": -0.4, "mouth-width": 0.9}),
    _Remedy(("stretched_mouth",), "Narrow the mouth.", {"mouth-width": 0.75}),
    _Remedy(
        ("smooth_skin", "flat_texture", "porcelain"), "Add fine grain to the skin.", {"smooth-skin": -0.7}, paints=True
    ),
    _Remedy(
        ("plastic_skin", "rubber_skin"),
        "Take the shine off the skin, and add fine grain.",
        {"plastic-skin": -1, "smooth-skin": -0.5},
        paints=True,
    ),
    _Remedy(("pale_skin",), "Bring some warmth into the skin.", {"pale-skin": -0.8}, paints=True),
)
_REMEDY_OF = {key: remedy for remedy in _REMEDIES for key in remedy.cues}
# The features that cannot be edited on a face with one of these cues, since they are hidden, lacking or not flesh.
_OUT_OF_REACH = {
    "hidden_eyes": {"eyes", "eyebrows"},
    "lens_eyes": {"eyes"},
    "missing_eyes": {"eyes"},
    "no_brows": {"eyebrows"},
    "no_mouth": {"mouth"},
    "snarl": {"mouth"},
    "monstrous": {"mouth", "eyebrows"},
}
# The remedies of these cues often help even where the cues are not named.
_OFTEN_HELP = ("no_expression", "frown", "pale_skin")
_UNASKED = "No cue calls for this, but it helped when it was tried."


@dataclass(frozen=True)
class EasedPose:
    """A picture of a posed 3D character with its blendshapes at lower weights. `words` say which were lowered."""

    words: str
    shapes: Mapping[str, float]
    picture: Image


@dataclass(frozen=True)
class Advice:
    """`hints` come best first. `first` is None if no change is worth making, and `summary` then says why."""

    verdict: str | None
    hints: Sequence[Hint]
    first: Hint | None
    summary: str

    def to_json(self) -> dict[str, Any]:
        """The keys that a line of `uvestudy assess --json` gains."""
        listed = [
            {
                "advice": hint.advice,
                "reason": hint.reason,
                "feature": hint.cue and hint.cue.feature,
                "settings": hint.settings and dict(hint.settings),
                "gain": hint.gain,
                **({"shapes": dict(hint.shapes)} if hint.shapes else {}),
            }
            for hint in self.hints
        ]
        return {"verdict": self.verdict, "hints": listed}


@dataclass(frozen=True)
class Suggestion:
    """An edit, its result, and by how much the predicted affinity rose."""

    settings: Mapping[str, float]
    label: str
    image: Image
    assessment: Assessment
    gain: float


def advise(
    assessment: Assessment,
    image: Image | None = None,
    lite: Lite | None = None,
    intent: Intent = NOTHING_SAID,
    expected: Mapping[str, float] | None = None,
    eased: Sequence[EasedPose] = (),
) -> Advice:
    """The verdict on an assessment, and what to change, with the change that helps most first.

    Given the picture and the lite engine, the hints are that engine's, whichever model made the assessment, and up to
    eight edits are tried. A posed 3D character's `eased` poses, the least changed first, are tried instead of edits.
    `expected` holds the local scores that the face's human-likeness predicts.
    """
    judged = assessment.as_character() if intent.character else assessment
    if not shows_a_face(judged) or shows_a_person(judged):
        return Advice(None, [], None, no_verdict(judged) or "")
    if image is None or lite is None:
        found = hints(judged, expected or {}, intent)
    else:
        before = lite.assess(image)
        found = hints(before, expected or {}, intent)
        found = _reposed(found, eased, lite, before) if eased else _tried(found, image, lite, before, intent)
    found.sort(key=lambda hint: (hint.helped or _worth(hint) >= _GRAVE, _worth(hint)), reverse=True)
    first = found[0] if found and _worth(found[0]) >= LEAST_GAIN else None
    return Advice(verdict(judged), found, first, first.advice if first else _nothing_helps(found))


def suggest(image: Image, landmarks: Landmarks, lite: Lite, intent: Intent = NOTHING_SAID) -> list[Suggestion]:
    """Try up to four edits that suit the face, and give the three that raise the predicted affinity most, best first.

    The remedies of the face's own cues are tried first, and then edits that often help.
    """
    before = lite.assess(image)
    if not shows_a_face(before):
        raise Refusal(before.warning or "")
    keys = [hint.cue.key for hint in hints(before, {}, replace(intent, character=True)) if hint.cue]
    remedies = _suitable([*keys, *_worth_a_try(before, intent)], (image, landmarks), before, intent)
    tried = [_try(remedy, image, landmarks, lite, before) for remedy in remedies]
    # Suggest is for fine adjustment, so half a shown step counts.
    helpful = [one for one in tried if one.gain >= LEAST_GAIN / 2]
    return sorted(helpful, key=lambda one: -one.gain)[:3]


def worded(settings: Mapping[str, float]) -> str:
    """An edit's settings in words, as in "Eye size 0.75 (smaller)"."""
    changes = ((EDITS[name], value) for name, value in settings.items())
    return ", ".join(f"{e.label} {v:g} ({e.high_label if v > e.neutral else e.low_label})" for e, v in changes)


def _tried(found: Sequence[Hint], image: Image, lite: Lite, before: Assessment, intent: Intent) -> list[Hint]:
    """The hints, with each that an edit can act on reworded as that edit and given its gain.

    An edit that falls short, or leaves its cue, is tried at another strength. If none helps enough, one that often
    helps is tried, and then those that helped a little are tried together.
    """
    faces = lite.faces(image)
    if not faces or faces[0].landmarks.pupil_distance < _FEWEST_PIXELS:
        return list(found)
    face = image, faces[0].landmarks

    def tried(remedy: _Remedy) -> tuple[_Remedy, Suggestion]:
        return remedy, _try(remedy, *face, lite, before)

    def as_hint(remedy: _Remedy, result: Suggestion) -> Hint:
        hint = next((hint for hint in found if hint.cue and hint.cue.key in remedy.cues), Hint("", _UNASKED))
        settings = remedy.settings if result.gain >= LEAST_GAIN else None
        return replace(hint, advice=remedy.words, settings=settings, gain=result.gain)

    def falls_short() -> bool:
        return all(result.gain < LEAST_GAIN for _, result in [*trials, *extras])

    remedies = _suitable([hint.cue.key for hint in found if hint.cue], face, before, intent)
    trials = [tried(remedy) for remedy in remedies]
    extras: list[tuple[_Remedy, Suggestion]] = []
    others = [(index, other) for index, trial in enumerate(trials) if (other := _other_strength(*trial))]
    for index, other in others[:_MOST_TRIED_AGAIN]:
        trials[index] = max(trials[index], tried(other), key=lambda trial: trial[1].gain)
    if any(hint.cue for hint in found) and falls_short():
        usual = [each for each in _suitable(_worth_a_try(before, intent), face, before, intent) if each not in remedies]
        extras += map(tried, usual[:1])
    slight = [remedy for remedy, result in [*trials, *extras] if result.gain >= LEAST_GAIN / 5]
    if falls_short() and (joint := _together(slight)):
        extras.append(tried(joint))
    helpful = [(remedy, result) for remedy, result in extras if result.gain >= LEAST_GAIN]
    joined = {key for remedy, _ in helpful for key in remedy.cues}
    kept = [*helpful, *(trial for trial in trials if joined.isdisjoint(trial[0].cues))]
    covered = {key for remedy, _ in kept for key in remedy.cues}
    return [
        *(as_hint(*trial) for trial in kept),
        *(hint for hint in found if not (hint.cue and hint.cue.key in covered)),
    ]


def _other_strength(remedy: _Remedy, result: Suggestion) -> _Remedy | None:
    """A stronger edit if this one helped but was not enough, and a weaker one if it took the cue away and did harm."""
    remains = any(cue.key in remedy.cues for cue in result.assessment.cues)
    if result.gain >= LEAST_GAIN and not remains:
        return None
    other = remedy.scaled(1.4 if result.gain > 0 else 0.5)
    return other if other != remedy and (result.gain > 0 or not remains) else None


def _reposed(found: Sequence[Hint], eased: Sequence[EasedPose], lite: Lite, before: Assessment) -> list[Hint]:
    """The hints, with the least changed pose that mends a fault, the gravest first. A mood is no fault."""
    faults = [(hint, hint.cue.key) for hint in found if hint.cue and hint.cue.key not in MOOD_CUES]
    results = [(pose, lite.assess(pose.picture)) for pose in eased if faults]
    for (fault, key), (pose, after) in product(faults, results):
        gain, left = _affinity(after) - _affinity(before), {cue.key for cue in after.cues}
        if key not in left and gain >= LEAST_GAIN and shows_a_face(after):
            others = (hint for hint in found if not hint.cue or hint.cue.key in left)
            return [replace(fault, advice=pose.words, gain=gain, shapes=pose.shapes), *others]
    return list(found)


def _worth_a_try(before: Assessment, intent: Intent) -> list[str]:
    """The cues whose remedies often help, less those that are meant. A face that smiles is not made to smile more."""
    smiles = any(
        (cue.feature, cue.polarity) == ("mouth", "positive") or cue.key == "forced_grin" for cue in before.cues
    )
    needless = intended_cues(before, intent) | ({"no_expression"} if smiles else set())
    return [key for key in _OFTEN_HELP if key not in needless]


def _together(remedies: Sequence[_Remedy]) -> _Remedy | None:
    """One remedy made of two or more that move different sliders."""
    parts: list[_Remedy] = []
    for remedy in sorted(remedies, key=lambda remedy: -len(remedy.settings)):
        if not any(remedy.settings.keys() & part.settings.keys() for part in parts):
            parts.append(remedy)
    cues = tuple(key for part in parts for key in part.cues)
    settings = {name: value for part in parts for name, value in part.settings.items()}
    return _Remedy(cues, " ".join(part.words for part in parts), settings) if len(parts) > 1 else None


def _worth(hint: Hint) -> float:
    """The gain of a hint that was tried, or else what its cue takes off the affinity, where the model can say."""
    if hint.gain is not None:
        return hint.gain
    if hint.cue is None:
        return 0.0
    return LEAST_GAIN if hint.cue.effect is None else -hint.cue.effect


def _nothing_helps(found: Sequence[Hint]) -> str:
    if any(hint.gain is not None for hint in found):
        return f"None of the changes that were tried raises the predicted affinity by {LEAST_GAIN:g} or more."
    if found:
        return f"No change stands out: none of the faults named costs as much as {LEAST_GAIN:g}."
    return "The model found nothing here that calls for a change."


def _suitable(keys: Sequence[str], face: tuple[Image, Landmarks], before: Assessment, intent: Intent) -> list[_Remedy]:
    """The first few remedies for those cues that suit this face, each once."""
    named = {cue.key for cue in before.cues}
    barred = {feature for key in named for feature in _OUT_OF_REACH.get(key, ())}
    is_machine = before.kind == "robot" and ((before.geometry and before.geometry.score) or 0) < _HUMAN_FORM
    has_skin = imitates_skin(before) and named.isdisjoint({"stone", "mask", "monstrous"})

    def suits(remedy: _Remedy) -> bool:
        if "drawn-mouth" in remedy.settings:
            return not has_skin and has_room_for_a_mouth(np.asarray(face[0].convert("RGB")), FaceShape(face[1]))
        if is_machine or barred & {EDITS[name].feature for name in remedy.settings}:
            return False
        return (has_skin or not remedy.paints) and not (intent.rest_pose and remedy.settings.get("smile", 0) > 0)

    remedies = {remedy.words: remedy for key in keys if (remedy := _REMEDY_OF.get(key))}
    return list(filter(suits, remedies.values()))[:_MOST_TRIED]


def _try(remedy: _Remedy, image: Image, landmarks: Landmarks, lite: Lite, before: Assessment) -> Suggestion:
    edited = edit(image, landmarks, remedy.settings)
    after = lite.assess(edited)
    gain = _affinity(after) - _affinity(before)
    # An edit that makes the face unrecognisable has not improved it.
    gain = gain if after.warning == before.warning else min(gain, 0)
    return Suggestion(remedy.settings, worded(remedy.settings), edited, after, gain)


def _affinity(assessment: Assessment) -> float:
    return (assessment.affinity and assessment.affinity.score) or 0.0
