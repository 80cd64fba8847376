"""The pictures of each kind of stimulus set. Nothing here is stored."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from PIL import Image, ImageOps

from uvestudy.errors import Option, Refusal, Remedy
from uvestudy.faces.edits import edit
from uvestudy.faces.morphs import Morph, eyes_and_mouth, fitted, framed, in_oval, upright
from uvestudy.instruments.collections import entity_stimuli
from uvestudy.library import NewStimulus
from uvestudy.workshop.generators import Generated, ImageModel
from uvestudy.workshop.recipes import Recipe
from uvestudy.workshop.sources import SourceFace, unlike_poses

# Levels 2 to 5 of Kishnani and Castro. Level 1 is the photograph, and level 2 starts from it.
_PROMPTS = {
    2: "generate a realistic image of {}",
    3: "generate a hyper-realistic image of {}",
    4: "generate a semi-realistic image of {}",
    5: "generate an image of {} that you believe falls in the uncanny valley",
}
_CARTOON_PROMPT = "a portrait of the same character as a cartoon, in the style of a 3D animated film"
_CARTOON_STRENGTH = 0.55
_CARTOON_EDITS = {"stylise": 1, "eye-size": 1.25, "smooth-skin": 0.7}
# In squares of the distance between the eyes. Past these, most middle steps have patches or doubled parts.
_MOST_UNMATCHED_HAIR, _MOST_UNMATCHED_FACE = 2.0, 0.2


def edited_set(recipe: Recipe, faces: Sequence[SourceFace]) -> Iterator[NewStimulus]:
    """The pictures of a set that needs no image model."""
    if recipe.side and recipe.kind != "morph":
        faces = [SourceFace(face.name, *framed(*face.marked, recipe.side)) for face in faces]
    make = {"graded": _graded, "morph": _morph, "blends": _blends, "framed": _framed, "cartoon": _stylised}[recipe.kind]
    for stimulus in make(recipe, faces):
        yield replace(stimulus, image=in_oval(stimulus.image)) if recipe.oval else stimulus


def generated_set(
    recipe: Recipe, face: SourceFace, model: ImageModel
) -> Iterator[tuple[NewStimulus, Generated | None]]:
    """One face's pictures, each with what made it. The first is the face itself."""
    if recipe.kind == "cartoon":
        yield _at_level(face, face.image, {"cartoon": 0}), None
        cartoon = model.generate(_CARTOON_PROMPT, recipe.seed, face.image, _CARTOON_STRENGTH)
        yield _at_level(face, cartoon.image, {"cartoon": 1}), cartoon
        return

    def square(image: Image.Image) -> Image.Image:
        """Crop to the set's size, so that size does not give the photograph away."""
        return ImageOps.fit(image, (recipe.side, recipe.side), Image.Resampling.LANCZOS, centering=(0.5, 0.3))

    photograph = square(face.image)
    yield _at_level(face, photograph, {"level": 1}), None
    for level, prompt in _PROMPTS.items():
        made = model.generate(prompt.format(recipe.subject), recipe.seed, photograph if level == 2 else None, 0.5)
        yield _at_level(face, square(made.image), {"level": level}), made


def morph_between(first: SourceFace, second: SourceFace, side: int = 0) -> Morph:
    """A morph between two faces, both turned upright, and framed to `side` or else at the size of the first."""
    start, end = upright(*first.marked), upright(*second.marked)
    return Morph(start, end, side) if side else Morph(start, fitted(*end, start[0].size))


def flaw_of(morph: Morph, first: SourceFace, second: SourceFace, oval: bool = False) -> str | None:
    """Why a morph's middle steps are not fit to show, if they are not. An `oval` hides the hair and the background."""
    busy = [face.name for face, is_plain in zip((first, second), morph.plain, strict=True) if not is_plain]
    both, outside = f"{first.name} and {second.name}", "A set in an oval leaves that out."
    if doubt := unlike_poses(first, second):
        return doubt
    if morph.unmatched_face() > _MOST_UNMATCHED_FACE:
        return f"Parts of the faces of {both}, such as brows, a fringe or glasses, do not match and show through."
    if busy and not oval:
        return f"{busy[0]} has too little plain background, so its surroundings show through. {outside}"
    if not oval and morph.unmatched_hair() > _MOST_UNMATCHED_HAIR:
        return f"The hair and outlines of {both} differ too much for one to grow into the other. {outside}"
    return None


def categories(recipe: Recipe, faces: Sequence[SourceFace]) -> list[str]:
    """What the stimuli will give as their face: each face's name, or one name for a pair."""
    stems = [face.stem for face in faces]
    return {"morph": ["-".join(stems)], "blends": stems[:1]}.get(recipe.kind, stems)


def _at_level(face: SourceFace, image: Image.Image, levels: dict[str, float]) -> NewStimulus:
    name = "_".join([face.stem, *(f"{factor}={level:g}" for factor, level in levels.items())])
    return NewStimulus(f"{name}.png", image, category=face.stem, levels=levels)


def _graded(recipe: Recipe, faces: Sequence[SourceFace]) -> Iterator[NewStimulus]:
    for face in faces:
        for settings in recipe.levels:
            yield _at_level(face, edit(*face.marked, settings), settings)


def _morph(recipe: Recipe, faces: Sequence[SourceFace]) -> Iterator[NewStimulus]:
    morph, pair = (
        morph_between(faces[0], faces[1], recipe.side),
        replace(faces[0], name=f"{categories(recipe, faces)[0]}.png"),
    )
    if not recipe.anyway and (flaw := flaw_of(morph, faces[0], faces[1], recipe.oval)):
        raise Refusal(Remedy(f"{flaw} Choose a pair that is more alike, or make it anyway (", Option("anyway"), ")."))
    for step, levels in enumerate(recipe.levels):
        yield _at_level(pair, morph.at(step / (recipe.steps - 1)), levels)


def _blends(recipe: Recipe, faces: Sequence[SourceFace]) -> list[NewStimulus]:
    real, landmarks = upright(*faces[0].marked)
    modelled = morph_between(faces[0], faces[1]).mixed(shape=0, colour=1)
    return entity_stimuli(faces[0].stem, real, modelled, eyes_and_mouth(landmarks, real.size), recipe.group)


def _framed(recipe: Recipe, faces: Sequence[SourceFace]) -> Iterator[NewStimulus]:
    return (_at_level(face, face.image, {}) for face in faces)


def _stylised(recipe: Recipe, faces: Sequence[SourceFace]) -> Iterator[NewStimulus]:
    for face in faces:
        yield _at_level(face, face.image, {"cartoon": 0})
        yield _at_level(face, edit(*face.marked, _CARTOON_EDITS), {"cartoon": 1})
