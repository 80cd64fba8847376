"""A human head, whose proportions and material can be bent away from life."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from uvestudy.practice.drawing.canvas import FINISHES, Canvas, Field, Finish, bump, dome, linear, mix, ramp, vector
from uvestudy.practice.drawing.eyes import Eyes, open_eyes, shape_lids


@dataclass(frozen=True)
class Mouth:
    """`width` is from the middle to a corner, `smile` how far the corners rise, and `gape` how far the lips part."""

    colour: str = "#b5655f"
    width: float = 2.45
    fullness: float = 1
    smile: float = 0.1
    gape: float = 0
    teeth: str = "#e9e0cf"


def head(
    canvas: Canvas,
    colour: str,
    finish: str = "skin",
    life: float = 1,
    jaw: float = 1,
    length: float = 1,
    nose: float = 1,
    gaunt: float = 0,
    stubble: float = 0,
    ears: bool = True,
    eyes: dict | None = None,
    mouth: dict | None = None,
) -> None:
    """`life` adds pores, flush and mottling. `length` scales the face below the eyes, and `gaunt` hollows it."""
    look, lips, skin = Eyes(**eyes or {}), Mouth(**mouth or {}), linear(colour)
    x, y = canvas.x, np.where(canvas.y > 0, canvas.y / length, canvas.y)
    y = canvas.blur(y, 0.5) if length != 1 else y
    if ears:
        _ears(canvas, skin, finish)
    radius = _outline(x, y, jaw)
    depth = shape_lids(canvas, 7.2 * dome(radius**1.4) + _bones(x, y, gaunt, lips) * ramp(radius, 1, 0.8), look)
    depth = depth + _nose(x / nose**0.6, y) * nose
    tone = _complexion(canvas, x, y, skin, life, gaunt, stubble)
    nostrils = bump(np.abs(x) / nose**0.6 - 0.78, y - 4.42 + 0.16 * (np.abs(x) - 0.78), 0.36, 0.15)
    tone = mix(tone, skin * vector(0.1, 0.04, 0.035), ramp(nostrils, 0.1, 0.8))
    pores = life * (0.0022 * canvas.noise(0.07) + 0.005 * canvas.noise(0.35))
    canvas.lay(canvas.inside((radius - 1) * 8), depth + pores, tone, FINISHES[finish])
    _mouth(canvas, x, y - 6.6, depth + pores, tone, lips, finish)
    open_eyes(canvas, depth, skin, look)


def bust(canvas: Canvas, colour: str, shirt: str, finish: str = "skin", neck: float = 4.5) -> None:
    """A neck and shoulders in a round-necked shirt."""
    x, y = canvas.x, canvas.y
    width = neck + 1.5 * np.logaddexp(0, 1.6 * (y - 12.4))
    depth = -2 + 4.4 * dome(x / width) + 0.25 * bump(np.abs(x) - 1 - (15 - y) * 0.35, y - 12, 0.8, 3)
    canvas.lay(canvas.inside(np.abs(x) - width) * (y > 3), depth, linear(colour) * 0.9, FINISHES[finish])
    collar = np.hypot(x / (neck + 0.7), (y - 11) / 4.1) - 1
    cloth = canvas.inside(np.abs(x) - width - 0.4) * canvas.inside(-collar * 4) * (y > 10.8)
    folds = 0.25 * bump(collar - 0.08, x * 0, 0.09, 1) + 0.09 * canvas.noise(2) + 0.006 * canvas.noise(0.08)
    canvas.lay(cloth, -1.7 + 4.4 * dome(x / (width + 0.6)) + folds, linear(shirt), Finish(gloss=0.02))


def _outline(x: Field, y: Field, jaw: float) -> Field:
    """The distance from between the eyes, as a share of the way to the head's edge."""
    edge = [(0, -11), (4.2, -9.7), (6.7, -6), (7.2, -1.5), (7.05, 2), (6.3 * jaw**0.5, 5.7), (4.75 * jaw, 8.6)]
    across, down = np.array([*edge, (2.2 * jaw, 10.7), (0, 11.15)]).T
    reach = CubicSpline(np.arctan2(across, -down), np.hypot(across, down), bc_type="clamped")
    return np.hypot(x, y) / reach(np.arctan2(np.abs(x), -y)).astype(np.float32)


def _bones(x: Field, y: Field, gaunt: float, mouth: Mouth) -> Field:
    side, smile = np.abs(x), max(mouth.smile, 0)
    fold = side - (1.9 + (mouth.width - 1.15) * np.sin(np.clip((y - 3.7) / 3.4, 0, 2) * np.pi / 2))
    return (
        0.3 * bump(side - 2.9, y + 1.9, 2.6, 0.95) * ramp(side, -1.5, 2)
        + (0.45 + 0.55 * smile) * bump(side - 4.1, y - 2.9, 2, 1.9)
        - (0.1 + 0.7 * gaunt) * bump(side - 4.7, y - 5.8, 1.5, 1.9)
        + 1.0 * bump(x, y - 6.3, 3, 2.3)
        + 1.35 * bump(x, y - 9.7, 2.4, 1.45)
        + (0.04 + 0.2 * smile + 0.12 * gaunt) * np.tanh(fold / 0.3) * bump(fold, y - 5.4, 1.1, 1.6)
        - 0.09 * bump(x, y - 5.5, 0.33, 0.6)
    )


def _nose(x: Field, y: Field) -> Field:
    rise = ramp(y, -2.2, 0.2) * (0.3 + 0.36 * np.clip(y + 0.3, 0, 3.7)) * ramp(y, 4.95, 3.5)
    bridge = rise * np.exp(-((np.abs(x) / (0.85 + 0.075 * np.clip(y, 0, 4))) ** 2))
    tip = 0.42 * bump(x, y - 3.55, 0.8, 0.7)
    wings = 0.62 * np.exp(-(np.minimum((((np.abs(x) - 1.2) / 0.62) ** 2 + ((y - 3.95) / 0.62) ** 2), 9) ** 1.6))
    return bridge + tip + wings * ramp(np.abs(x), 0.2, 1.3)


def _complexion(canvas: Canvas, x: Field, y: Field, skin: Field, life: float, gaunt: float, stubble: float) -> Field:
    side = np.abs(x)
    flush = 0.55 * bump(side - 4.2, y - 3.3, 2, 1.8) + 0.5 * bump(x, y - 3.6, 1.3, 1.1) + 0.2 * bump(x, y - 9.5, 2, 1)
    tone = mix(skin, skin * vector(1.02, 0.62, 0.62), life * (flush + 0.035 * canvas.noise(0.9)))
    sockets = bump(side - 2.9, y - 0.2, 2, 1.35)
    tone = mix(tone, skin * vector(0.42, 0.32, 0.36), np.clip((0.4 * life + gaunt) * sockets, 0, 1))
    beard = ramp(y - 7.2 + 0.09 * x**2, -1, 1) + bump(x / 2.6, (y - 5.5) / 0.55, 1, 1)
    grain = np.clip(0.7 + 0.4 * canvas.noise(0.06), 0, 1)
    tone = mix(tone, skin * vector(0.12, 0.15, 0.2), stubble * np.clip(beard, 0, 1) * grain)
    return tone * (1 + life * (0.025 * canvas.noise(0.1) + 0.015 * canvas.noise(0.4)))[..., None]


def _mouth(canvas: Canvas, x: Field, y: Field, depth: Field, tone: Field, mouth: Mouth, finish: str) -> None:
    along = x / mouth.width
    arch = np.clip(1 - along**2, 0, None)
    line = -mouth.smile * (np.minimum(along**2, 1.5) - 0.3) + 0.07 * bump(x, x * 0, 0.5, 1)
    top, bottom = line - 0.2 * mouth.gape * arch**0.6, line + 0.8 * mouth.gape * arch**0.7
    upper = mouth.fullness * (0.74 * arch**0.95 - 0.17 * bump(x, x * 0, 0.36, 1)) + 1e-3
    lower = mouth.fullness * 0.98 * arch**0.85 + 1e-3
    outside = np.maximum(np.maximum(top - upper - y, y - bottom - lower), (np.abs(along) - 1) * mouth.width)
    swell = 0.24 * upper * bump(x * 0, y - top + upper * 0.7, 1, 0.42) + 0.36 * lower * bump(
        x * 0, y - bottom - lower * 0.45, 1, 0.5
    )
    dimples = bump(np.abs(x) - mouth.width, y - line, 0.35, 0.35)
    hollow = 0.16 * dimples + 0.16 * bump(x, y - bottom - 1.55 * mouth.fullness, 1.5, 0.5)
    lips = ramp(outside, 0.09, -0.07)
    ridges = lips * 0.006 * np.sin(x * 34 + 2 * canvas.noise(0.5))
    colour = mix(tone, linear(mouth.colour) * np.where(y < line, 0.8, 1.05)[..., None].astype(np.float32), lips)
    colour = colour * (1 - 0.3 * dimples)[..., None]
    patch = ramp(np.hypot(x / (mouth.width + 1.3), (y - 0.5) / 3), 1, 0.85)
    canvas.lay(patch, depth + canvas.blur(swell, 0.06) - hollow + ridges, colour, FINISHES[finish])
    canvas.finish[..., 0] += 0.2 * lips * (1 - canvas.finish[..., 0])
    gap = np.maximum(np.maximum(top - y, y - bottom), (np.abs(along) - 1.02) * mouth.width)
    canvas.paint(0.6 * ramp(gap, 0.2, 0), linear(mouth.colour) * 0.3, dull=True)
    canvas.paint(ramp(gap, 0.07, 0), linear("#240d0c"), dull=True)
    if mouth.gape and mouth.teeth:
        tooth = np.abs(np.sin(np.pi * (np.abs(x) / 0.8) ** 1.25))
        row = canvas.inside(gap + 0.02) * canvas.inside(y - line - 0.62 - 0.1 * tooth**0.4 + 0.15 * along**2)
        shade = (0.5 + 0.5 * ramp(tooth, 0, 0.25)) * arch**0.7 * (0.6 + 0.5 * ramp(y - top, 0, 0.3))
        canvas.lay(row, canvas.blur(depth, 0.4), linear(mouth.teeth) * shade[..., None], FINISHES["matte"])


def _ears(canvas: Canvas, skin: Field, finish: str) -> None:
    y = canvas.y - 1.6
    x = np.abs(canvas.x) - 7.3 + 0.2 * y
    radius = np.hypot(x / 1.15, y / 2.7)
    depth = 0.4 * bump(radius - 0.84, x * 0, 0.2, 1) - 0.5 * bump(x, y - 0.3, 0.5, 1) - 0.3 * x
    canvas.lay(canvas.inside(radius - 1), depth + 0.8, skin * vector(0.95, 0.78, 0.76), FINISHES[finish])
