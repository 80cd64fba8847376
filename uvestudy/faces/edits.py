"""Change one feature of a face at a time. The picture keeps its size and framing."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from PIL import Image

from uvestudy.errors import Refusal
from uvestudy.faces import eyes, skin, warps
from uvestudy.faces.geometry import FaceShape
from uvestudy.faces.landmarks import Landmarks


@dataclass(frozen=True)
class Edit:
    """An edit's range and what its two ends do. At `neutral` it does nothing: 1 for a factor, 0 for an amount."""

    name: str
    label: str
    feature: str
    low: float
    neutral: float
    high: float
    low_label: str
    high_label: str


EDITS = {
    edit.name: edit
    for edit in (
        Edit("eye-size", "Eye size", "eyes", 0.5, 1, 2, "smaller", "larger"),
        Edit("eye-spacing", "Eye spacing", "eyes", 0.7, 1, 1.3, "closer", "wider"),
        Edit("eye-symmetry", "Eye symmetry", "eyes", -1, 0, 1, "uneven", "matched"),
        Edit("eye-opening", "Eye opening", "eyes", 0.6, 1, 1.6, "narrowed", "staring"),
        Edit("eye-sparkle", "Catchlights", "eyes", -1, 0, 1, "dull", "bright"),
        Edit("black-eyes", "Black eyes", "eyes", 0, 0, 1, "unchanged", "black"),
        Edit("blank-eyes", "Blank eyes", "eyes", 0, 0, 1, "unchanged", "blank"),
        Edit("glassy-eyes", "Glassy eyes", "eyes", -1, 0, 1, "matte", "glassy"),
        Edit("new-eyes", "Redrawn eyes", "eyes", 0, 0, 1, "unchanged", "with iris and pupil"),
        Edit("brow-tilt", "Brows", "eyebrows", -1.4, 0, 1.4, "frowning", "soft"),
        Edit("nose-size", "Nose size", "nose", 0.7, 1, 1.4, "smaller", "larger"),
        Edit("mouth-width", "Mouth width", "mouth", 0.6, 1, 1.7, "narrower", "wider"),
        Edit("mouth-opening", "Mouth opening", "mouth", 0.2, 1, 1.6, "closed", "wider"),
        Edit("drawn-mouth", "Drawn mouth", "mouth", 0, 0, 1, "unchanged", "smiling"),
        Edit("smile", "Smile", "mouth", -1.4, 0, 1.4, "downturned", "smiling"),
        Edit("smooth-skin", "Skin smoothness", "skin", -1, 0, 1, "textured", "smooth"),
        Edit("pale-skin", "Pallor", "skin", -1, 0, 1, "warm", "ashen"),
        Edit("plastic-skin", "Skin gloss", "skin", -1, 0, 1, "matte", "plastic"),
        Edit("skin-colour", "Skin colour", "skin", -1, 0, 1, "greener", "redder"),
        Edit("stylise", "Stylisation", "style", 0, 0, 1, "unchanged", "cartoon"),
    )
}

_SKIN = {"smooth-skin": skin.smooth, "plastic-skin": skin.plastic, "pale-skin": skin.pale, "skin-colour": skin.tint}
_EYES = {
    "new-eyes": eyes.drawn,
    "black-eyes": eyes.black,
    "blank-eyes": eyes.blank,
    "glassy-eyes": eyes.glassy,
    "eye-sparkle": eyes.sparkle,
}
_SHAPES = {
    "brow-tilt": warps.brow_tilt,
    "eye-opening": warps.eye_opening,
    "eye-size": warps.eye_size,
    "eye-symmetry": warps.eye_symmetry,
    "eye-spacing": warps.eye_spacing,
    "nose-size": warps.nose_size,
    "mouth-opening": warps.mouth_opening,
    "smile": warps.smile,
    "mouth-width": warps.mouth_width,
}


def checked(settings: Mapping[str, float]) -> dict[str, float]:
    """The settings that change something. An unknown edit or a value out of range is refused."""
    for name, value in settings.items():
        if name not in EDITS:
            raise Refusal(f"There is no edit called {name!r}. The edits are {', '.join(EDITS)}.")
        known = EDITS[name]
        if not known.low <= value <= known.high:
            raise Refusal(
                f"{name} is {value:g}, outside {known.low:g} to {known.high:g}. At {known.neutral:g} nothing changes."
            )
    return {name: float(value) for name, value in settings.items() if value != EDITS[name].neutral}


def usual_levels(name: str) -> str:
    """Five levels of an edit, as they are typed."""
    known = EDITS[name]
    shares = (0, 0.25, 0.5, 0.75, 1) if known.low == known.neutral else (-0.5, -0.25, 0, 0.25, 0.5)
    reaches = (known.high - known.neutral if share > 0 else known.neutral - known.low for share in shares)
    return ", ".join(f"{known.neutral + share * reach:.4g}" for share, reach in zip(shares, reaches, strict=True))


def typed_levels(texts: Iterable[str]) -> dict[str, list[float]]:
    """The levels of each edit, read from texts such as "eye-size=1,1.25,1.5"."""
    found: dict[str, list[float]] = {}
    for text in texts:
        name, _, numbers = text.partition("=")
        name = name.strip().lower().replace("_", "-")
        if name in found:
            raise Refusal(f"{name} is given twice. Give it once.")
        try:
            found[name] = [float(number) for number in re.split(r"[\s,;]+", numbers.replace("−", "-").strip(" ,;"))]
        except ValueError:
            raise Refusal(f"“{text}” is not an edit with numbers, such as eye-size=1.5.") from None
    return found


def edit(image: Image.Image, landmarks: Landmarks, settings: Mapping[str, float]) -> Image.Image:
    """A copy of the picture with the edits made, such as {"eye-size": 1.5}. Their order does not matter."""
    settings = checked(settings)
    pixels = np.array(image.convert("RGB"))
    face = FaceShape(landmarks)
    if changes := [(change, settings[name]) for name, change in _SKIN.items() if name in settings]:
        skin.retouch(pixels, face, changes)
    for name, paint in _EYES.items():
        if name in settings:
            eyes.repaint(pixels, face, paint, settings[name])
    if "drawn-mouth" in settings:
        skin.draw_mouth(pixels, face, settings["drawn-mouth"])
    for name, handles in _SHAPES.items():
        if name in settings:
            face = warps.warp(pixels, face, handles(face, settings[name]))
    if "stylise" in settings:
        skin.stylise(pixels, face, settings["stylise"])
    return Image.fromarray(pixels)
