"""The parts that machines are built from."""

import numpy as np
from scipy.ndimage import distance_transform_edt

from uvestudy.practice.drawing.canvas import FINISHES, Canvas, Field, Pair, bezier, bump, dome, linear, ramp


def shell(
    canvas: Canvas,
    at: Pair,
    size: Pair,
    colour: str,
    finish: str = "plastic",
    square: float = 2,
    height: float = 0.15,
    bevel: float = 1,
    z: float | None = None,
    taper: float = 0,
    turn: float = 0,
    row: tuple[int, float, float] = (1, 0, 0),
    clip: bool = False,
) -> None:
    """A pebble, squarer as `square` grows, that lies on what is there unless `z` gives it a depth of its own.

    `bevel` is the share of its radius over which it rises. `row` repeats it: a count, and the step in x and y.
    `clip` keeps it off the wall.
    """
    count, step_x, step_y = row
    for place in np.arange(count, dtype=np.float32) - (count - 1) / 2:
        x, y = canvas.x - at[0] - place * step_x, canvas.y - at[1] - place * step_y
        angle = np.float32(np.radians(turn))
        x, y = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        width = size[0] * (1 - taper * np.clip(y / size[1], -1, 1))
        radius = (np.abs(x / width) ** square + np.abs(y / size[1]) ** square) ** (1 / square)
        relief = height * dome(np.clip(1 - (1 - radius) / bevel, 0, None))
        depth = (canvas.depth if z is None else z) + relief
        mask = canvas.inside((radius - 1) * min(size)) * (canvas.cover if clip else 1)
        canvas.lay(mask, depth, linear(colour), FINISHES[finish])


def tube(
    canvas: Canvas, path: list[Pair], radius: float, colour: str, finish: str = "plastic", z: float | None = None
) -> None:
    """A cable, a strut or a drawn line along a Bézier curve."""
    spine = canvas.strokes([bezier(np.array(path), 60)], canvas.pixel * 1.5) > 0.4
    distance = canvas.blur(distance_transform_edt(~spine).astype(np.float32) * canvas.pixel, min(radius / 4, 0.12))
    depth = (canvas.depth if z is None else z) + radius * dome(distance / radius)
    canvas.lay(canvas.inside(distance - radius), depth, linear(colour), FINISHES[finish])


def lens(canvas: Canvas, at: Pair, radius: float, colour: str, z: float, lit: bool = False) -> None:
    """A camera's barrel, rings and glass."""
    rings = [
        (1.0, "#aab0b6", "steel"),
        (0.88, "#17181b", "matte"),
        (0.76, "#4b4f55", "steel"),
        (0.68, "#08090b", "matte"),
    ]
    for share, shade, finish in rings:
        shell(canvas, at, (radius * share,) * 2, shade, finish, height=0.25, bevel=0.14, z=z + share / 2)
    distance = np.hypot(canvas.x - at[0], canvas.y - at[1]) / (radius * 0.6)
    coating = linear(colour) * (0.08 + 0.9 * bump(distance - 0.55, distance * 0, 0.22, 1))[..., None]
    glass = canvas.inside((distance - 1) * radius * 0.6)
    canvas.lay(glass, z + 0.4 + 0.5 * radius * dome(distance * 0.85), coating, FINISHES["glass"])
    if lit:
        shell(canvas, at, (radius * 0.17,) * 2, colour, "lamp", height=0)


def blush(canvas: Canvas, at: Pair, size: Pair, colour: str, strength: float = 0.7) -> None:
    """A soft patch of colour."""
    canvas.paint(strength * bump(canvas.x - at[0], canvas.y - at[1], *size), linear(colour))


def wear(canvas: Canvas, colour: str, strength: float) -> None:
    """Stains over everything drawn so far."""
    stains = ramp(canvas.noise(2.2) + 0.6 * canvas.noise(0.6) + 0.4 * canvas.noise(0.15), 0, 2.6)
    canvas.paint(strength * stains, linear(colour), dull=True)


def crack(canvas: Canvas, path: list[Pair]) -> None:
    """A jagged line with a few branches."""

    def jagged(curve: Field) -> Field:
        return curve + canvas.random.normal(0, 0.11, curve.shape)

    trunk = jagged(bezier(np.array(path), 20))
    twigs = [jagged(np.linspace(fork, fork + canvas.random.normal(0, 1.0, 2), 5)) for fork in trunk[3::4]]
    lines = np.maximum(canvas.strokes([trunk], 0.1), 0.8 * canvas.strokes(twigs, 0.045))
    canvas.paint(lines, linear("#1c1410"), dull=True)
