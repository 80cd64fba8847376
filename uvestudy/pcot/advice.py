"""The verdict on a face, and what its designer might change. `workshop.advice` tries these hints as edits.

The hints follow from the paper's findings, and are untested with people.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import variance

from uvestudy.pcot.assessment import LOCAL_PARTS, PARTS, REAL_PERSON, Assessment, Cue
from uvestudy.stats.conventions import CONFLICT_CUTS, HUMAN_LIKENESS_CUTS

# The paper's Table 2: below this human-likeness, conflict goes with higher affinity, not lower.
CONFLICT_MATTERS_FROM = HUMAN_LIKENESS_CUTS[0]
# The upper edge of the paper's low-conflict group.
_LOW_CONFLICT = CONFLICT_CUTS[0]
# On the lite engine's strict scale, the human-likeness from which a robot has skin and not a casing.
_LIFELIKE_ANDROID = 2.0
_AT_EASE = 3.2
# The lowest affinity that each verdict is given for.
_VERDICTS = (
    (3.6, "Viewers will probably like this face."),
    (_AT_EASE, "Viewers will probably be at ease with this face."),
    (2.8, "Viewers will probably have mixed feelings about this face."),
    (2.3, "Viewers will probably find this face somewhat off-putting."),
    (1.0, "Viewers will probably find this face unsettling."),
)
# Nobody rated the faults, so a score that stays high with one that costs this much is no assurance.
PLAIN_FAULT = -0.25
# The lite engine's cues that follow from a face at rest.
_OF_A_REST_POSE = frozenset({"no_expression", "tight_mouth", "downturned_mouth", "sadness"})
# Those that ask for lifelike skin or hair, which a cartoon or a machine is not meant to have.
_OF_A_SURFACE = frozenset(
    {"smooth_skin", "flat_texture", "plastic_skin", "rubber_skin", "porcelain", "solid_hair", "wig"}
    | {"painted_brows", "painted_lips", "unnatural_colour", "pale_skin", "stone", "mask"}
)
# Those that a style can account for. A fault, such as eyes that do not match, is never one of them.
_OF_A_STYLE = _OF_A_SURFACE | frozenset(
    {"large_eyes", "small_eyes", "wide_set_eyes", "close_set_eyes", "glassy_eyes", "glowing_eyes", "lens_eyes"}
    | {"hidden_eyes", "no_brows", "no_mouth", "bare_scalp", "unkempt_hair", "face_paint", "damage", "gaunt"}
    | {"exaggerated", "monstrous", "boxy_head", "bare_metal", "seams", "machinery"}
)


@dataclass(frozen=True)
class Intent:
    """What the designer says of a picture. `character` says that it shows no real person, however it looks."""

    style_meant: bool = False
    rest_pose: bool = False
    character: bool = False


NOTHING_SAID = Intent()


@dataclass(frozen=True)
class Hint:
    """`reason` quotes a negative cue, or, when `cue` is None, says which local score lags.

    `gain` is how far the predicted affinity moved when the change was made as an edit, or None if it was not made.
    `settings` are that edit's, and are given only if it helped. If the change was to a 3D character's blendshapes,
    their weights are given as `shapes` instead.
    """

    advice: str
    reason: str
    cue: Cue | None = None
    settings: Mapping[str, float] | None = None
    gain: float | None = None
    shapes: Mapping[str, float] | None = None

    @property
    def helped(self) -> bool:
        return bool(self.settings or self.shapes)


def shows_a_face(assessment: Assessment) -> bool:
    """False where a warning says that there is no face, or no front view of one. Such scores are not to be shown."""
    return not assessment.warning or assessment.face is not None


def shows_a_person(assessment: Assessment) -> bool:
    return REAL_PERSON in (assessment.note or "")


def verdict(assessment: Assessment) -> str | None:
    """The predicted affinity in a sentence. It goes by the score as shown, so that a 2.8 is never worded as less."""
    if no_verdict(assessment):
        return None
    shown = round(_score(assessment, "affinity"), 1)
    if shown >= _AT_EASE and any((cue.effect or 0) <= PLAIN_FAULT for cue in assessment.cues):
        return "Viewers will probably be put off by something in this otherwise pleasant face."
    return next(words for lowest, words in _VERDICTS if shown >= lowest)


def no_verdict(assessment: Assessment) -> str | None:
    """Why there is no verdict, if there is none."""
    if not shows_a_face(assessment):
        return "There is no face to judge."
    if shows_a_person(assessment):
        return "No verdict is given on a real person."
    return None if _score(assessment, "affinity") else "This model gives no affinity score."


def weightiest(assessment: Assessment, count: int | None = None) -> list[Cue]:
    """The cues by the size of their effect or, from an engine that gives none, those of the last stage first."""
    stages = list(reversed(PARTS))
    return sorted(assessment.cues, key=lambda cue: (-abs(cue.effect or 0), stages.index(cue.part)))[:count]


def hints(assessment: Assessment, expected: Mapping[str, float], intent: Intent = NOTHING_SAID) -> list[Hint]:
    """A hint for each negative cue that the designer does not intend, the weightiest first.

    `expected` holds the local scores that the face's human-likeness predicts, or nothing. There are no hints without a
    face, nor for a real person.
    """
    if not shows_a_face(assessment) or (shows_a_person(assessment) and not intent.character):
        return []
    meant = intended_cues(assessment, intent)
    lifelike = _score(assessment, "human_likeness") >= CONFLICT_MATTERS_FROM and not intent.style_meant
    found: dict[str, Hint] = {}
    for cue in weightiest(assessment):
        if cue.polarity == "negative" and cue.hint and cue.key not in meant and (lifelike or cue.part != "conflict"):
            found.setdefault(cue.hint, Hint(cue.hint, cue.phrase, cue))
    lagging = lagging_feature(assessment, expected) if lifelike and expected else None
    return [*found.values(), *([_catch_up(assessment, lagging, expected[lagging])] if lagging else [])]


def imitates_skin(assessment: Assessment) -> bool:
    """False for a cartoon, and for a robot that is no lifelike android."""
    machine = assessment.kind == "robot" and _score(assessment, "human_likeness") < _LIFELIKE_ANDROID
    return not machine and assessment.kind != "cartoon"


def intended_cues(assessment: Assessment, intent: Intent) -> frozenset[str]:
    """The keys of the cues that call for no change, given the kind of face and what its designer says."""
    style = _OF_A_STYLE if intent.style_meant else frozenset() if imitates_skin(assessment) else _OF_A_SURFACE
    if assessment.kind == "robot" and not imitates_skin(assessment):
        style |= {"bare_scalp", "untextured"}
    return style | _OF_A_REST_POSE if intent.rest_pose else style


def lagging_feature(assessment: Assessment, expected: Mapping[str, float]) -> str | None:
    """The local score furthest below its prediction, if the face is lifelike and its conflict index is not low."""
    scores = {part: _score(assessment, part) for part in LOCAL_PARTS}
    if not all(scores.values()) or _score(assessment, "human_likeness") < CONFLICT_MATTERS_FROM:
        return None
    gaps = {part: score - expected[part] for part, score in scores.items()}
    lowest = min(gaps, key=gaps.__getitem__)
    return lowest if gaps[lowest] < 0 and variance(gaps.values()) >= _LOW_CONFLICT else None


def _catch_up(assessment: Assessment, part: str, expected: float) -> Hint:
    return Hint(
        f"Bring the {part} up to the realism of the rest of the face, or stylise the rest to match it.",
        f"The {part} scores {_score(assessment, part):.1f}, where this human-likeness predicts {expected:.1f}.",
    )


def _score(assessment: Assessment, name: str) -> float:
    """Zero, which is off the scale, for a score that is absent."""
    part = assessment.parts.get(name)
    return (part and part.score) or 0.0
