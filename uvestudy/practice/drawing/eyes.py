"""Eyeballs, and the lids, lashes and brows around them."""

from dataclasses import dataclass

import numpy as np

from uvestudy.practice.drawing.canvas import (
    FINISHES,
    Canvas,
    Field,
    Finish,
    Pair,
    bezier,
    bump,
    dome,
    linear,
    mix,
    ramp,
    vector,
)

SPACING = 3.2


@dataclass(frozen=True)
class Eyes:
    """Sizes are multiples of life size. `droop` lowers one eye, and `squint` turns both outwards."""

    iris: str = "#5b3a21"
    white: str = "#d9cec7"
    size: float = 1
    opening: float = 1
    iris_size: float = 1
    pupil: float = 0.38
    sparkle: float = 1
    lashes: float = 1
    droop: float = 0
    squint: float = 0

    def centre(self, side: int) -> tuple[float, float]:
        return side * (SPACING + 0.45 * (self.size - 1)), self.droop * (side > 0)

    def lids(self, outward: Field) -> tuple[Field, Field]:
        """The upper and lower lid's height along an eye that runs from −1, by the nose, to 1."""
        arch = np.clip(1 - outward**2, 0, None)
        corners = 0.08 - 0.09 * outward
        upper = corners - 0.56 * self.opening * arch**0.8 * (1 - 0.16 * outward)
        lower = corners + 0.36 * self.opening * arch**0.9 * (1 + 0.2 * outward)
        return upper * self.size, lower * self.size


def eyeball(canvas: Canvas, at: Pair, radius: float, z: float, eyes: dict | None = None) -> None:
    """A bare eye, with no lids."""
    look = Eyes(**eyes or {})
    x, y = canvas.x - at[0], canvas.y - at[1]
    mask = canvas.inside(np.hypot(x, y) - radius)
    colour = _eye_colour(canvas, x, y, radius * 0.48 * look.iris_size, look)
    canvas.lay(mask, z + radius * dome(np.hypot(x, y) / radius), colour, FINISHES["glass"])


def shape_lids(canvas: Canvas, depth: Field, eyes: Eyes) -> Field:
    """Sink the sockets into a head, and swell the lids over the eyeballs."""
    for side in (-1, 1):
        x, y, outward = _around(canvas, eyes, side)
        upper, lower = eyes.lids(outward / 1.2)
        along = ramp(np.abs(outward), 1.35, 0.7)
        depth = depth - 1.0 * bump(x + side * 0.35, y + 0.1, 2.15 * eyes.size**0.7, 1.4 * eyes.size**0.7)
        depth = depth + 0.62 * eyes.size * bump(x, y, 1.3 * eyes.size, 0.95 * eyes.size)
        depth = depth - 0.07 * along * bump(x * 0, y - upper + 0.3 * eyes.size, 1, 0.07)
        depth = depth + 0.06 * along * bump(x * 0, y - lower - 0.2, 1, 0.2)
    return depth


def open_eyes(canvas: Canvas, depth: Field, skin: Field, eyes: Eyes) -> None:
    for side in (-1, 1):
        x, y, outward = _around(canvas, eyes, side)
        upper, lower = eyes.lids(outward)
        gap = np.maximum(np.maximum(upper - y, y - lower), np.abs(outward) - 1)
        crease = bump(x * 0, y - eyes.lids(outward / 1.2)[0] + 0.3 * eyes.size, 1, 0.07)
        canvas.paint(0.45 * crease * ramp(np.abs(outward), 1.3, 0.7), skin * vector(0.45, 0.3, 0.27))
        canvas.paint(0.7 * ramp(gap, 0.15, 0.02), skin * vector(0.75, 0.42, 0.4))
        iris, gaze = 0.63 * eyes.size * eyes.iris_size, (x - side * eyes.squint, y + 0.08 * eyes.size)
        colour = mix(_eye_colour(canvas, *gaze, iris, eyes), linear("#c47a72"), ramp(outward, -0.74, -0.9))
        colour = colour * (0.3 + 0.7 * ramp(y - upper, 0, 0.42 * eyes.size))[..., None]
        colour = colour * (1 - 0.45 * ramp(np.abs(outward), 0.4, 1))[..., None]
        opening = canvas.inside(gap)
        canvas.lay(opening, canvas.blur(depth, 0.3) - 0.06, colour, Finish(gloss=0.03))
        glint = ramp(np.hypot(gaze[0] + 0.3 * iris, gaze[1] + 0.28 * iris) / iris, 0.2, 0.1)
        canvas.paint(eyes.sparkle * glint * opening, vector(3, 3, 3))
        _lashes(canvas, eyes, side)


def brows(canvas: Canvas, colour: str, weight: float = 1, lift: float = 0, worry: float = 0) -> None:
    """Short hairs along two arches. `worry` raises the inner ends; below zero it frowns."""
    for side in (-1, 1):
        arch = bezier(np.array([[1.35, -1.45 - worry], [2.9, -1.95 - worry / 2], [4.3, -2.35], [5.45, -1.3]]), 100)
        hairs = []
        for place in canvas.random.integers(0, 94, round(420 * weight)):
            root = arch[place] + (0, canvas.random.normal(0.08, 0.2 * weight**0.6 * (1.15 - place / 110)) - lift)
            lean = arch[place + 5] - arch[place] + (0.12, -0.3 * (1 - place / 100) ** 3)
            hairs.append(np.array([root, root + lean + canvas.random.normal(0, 0.04, 2)]) * (side, 1))
        drawn = canvas.strokes(hairs, 0.015)
        canvas.paint(np.clip(0.75 * drawn + 0.55 * canvas.blur(drawn, 0.12), 0, 1), linear(colour), dull=True)


def _around(canvas: Canvas, eyes: Eyes, side: int) -> tuple[Field, Field, Field]:
    at_x, at_y = eyes.centre(side)
    return canvas.x - at_x, canvas.y - at_y, (canvas.x - at_x) * side / (1.42 * eyes.size)


def _eye_colour(canvas: Canvas, x: Field, y: Field, iris: float, eyes: Eyes) -> Field:
    radius = np.hypot(x, y) / iris
    spokes = np.interp(np.arctan2(y, x), np.linspace(-np.pi, np.pi, 110), canvas.random.uniform(0.6, 1.4, 110))
    shade = spokes * (1 - 0.85 * ramp(radius, 0.72, 1)) * (1.1 + 0.6 * np.clip(y / iris, -1, 1))
    ring = linear(eyes.iris) * (shade * ramp(radius, eyes.pupil - 0.05, eyes.pupil + 0.05))[..., None]
    return mix(linear(eyes.white), ring.astype(np.float32) + 0.002, ramp(radius, 1.05, 0.95))


def _lashes(canvas: Canvas, eyes: Eyes, side: int) -> None:
    outward = np.linspace(-0.85, 1, 46)
    upper, lower = (np.stack([outward * 1.42 * eyes.size, lid], axis=1) for lid in eyes.lids(outward))

    def placed(curves: list[Field]) -> list[Field]:
        return [curve * (side, 1) + eyes.centre(side) for curve in curves]

    def fringe(lid: Field, reach: float) -> Field:
        tips = (
            np.stack([0.1 + 0.25 * outward, np.full(46, reach)], axis=1) * eyes.lashes * (0.7 + 0.3 * outward[:, None])
        )
        tips = lid + tips + canvas.random.normal(0, 0.025, tips.shape)
        return canvas.strokes(placed(list(np.stack([lid, tips], axis=1))), 0.015)

    line = canvas.blur(canvas.strokes(placed([upper]), 0.05 + 0.05 * eyes.lashes), 0.025)
    drawn = np.clip(line + 0.9 * fringe(upper, -0.26) + 0.4 * fringe(lower, 0.13), 0, 1)
    canvas.paint(drawn * min(1, 0.4 + eyes.lashes), linear("#150e0b"), dull=True)
