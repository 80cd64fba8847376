"""Hair, as thousands of strands combed between guide curves."""

import numpy as np

from uvestudy.practice.drawing.canvas import Canvas, Field, Finish, Pair, bezier, bump, dome, linear, ramp

STRANDS_IN_A_LOCK = 26


def hair(
    canvas: Canvas, colour: str, sheets: list[list[list[Pair]]], behind: bool = False, tousle: float = 0.12
) -> None:
    """Each sheet is a list of guides, and each guide the control points of one curve from root to tip."""
    strands, shades = [], []
    for guides in sheets:
        curves = np.array([bezier(np.array(guide, dtype=float), 28) for guide in guides])
        for place in canvas.random.uniform(0, len(curves) - 1, 75 * (len(curves) - 1)):
            first, share = int(place), place % 1
            strands += _lock(canvas, curves[first] * (1 - share) + curves[first + 1] * share, tousle)
            shades += list(canvas.random.uniform(0.5, 0.9) * canvas.random.uniform(0.45, 1.1, STRANDS_IN_A_LOCK))
    mask = canvas.strokes(strands, 0.03)
    streaks = canvas.strokes(strands, 0.03, shades) / np.maximum(mask, 0.05)
    skull = 9 * dome(np.hypot(canvas.x / 10.5, np.minimum(canvas.y + 1, 0) / 13.5)) - 1
    depth = skull - 11 if behind else canvas.blur(np.maximum(skull - 0.2 * np.clip(canvas.y, 0, 12), canvas.depth), 0.4)
    sheen = bump(np.hypot(canvas.x * 0.7, canvas.y + 13) - 5.6 + 4 * (streaks - 0.55), canvas.x + 2, 1.1, 7)
    tone = linear(colour) * (0.1 + 2.6 * streaks**2)[..., None]
    tone = tone + (linear(colour) * 1.6 + 0.07) * (sheen * ramp(streaks, 0.35, 0.9))[..., None]
    canvas.paint(0.45 * canvas.blur(mask, 0.25) * canvas.cover, linear(colour) * 0.4)
    canvas.lay(mask, depth + 0.15 + 0.1 * canvas.blur(streaks * mask, 0.1), tone, Finish(gloss=0.05))


def curls(canvas: Canvas, colour: str, reach: float) -> None:
    """Tight curls that stand `reach` off the scalp."""
    roots = canvas.random.uniform((-12, -15), (12, 1.5), (60_000, 2))
    x, y = roots.T
    within = np.hypot(x / (7.4 + reach), (y + 4.5) / np.where(y < -4.5, 6.8 + reach, 6.5)) < 1 + canvas.random.normal(
        0, 0.015, len(x)
    )
    face = (np.abs(x / 6.7) ** 3 + np.abs(np.minimum(y, 0) / 7.2) ** 3) < 1 + canvas.random.normal(0, 0.05, len(x))
    turns = canvas.random.uniform(0, 7, (len(x), 1)) + np.linspace(0, 4, 6)
    coils = (roots[:, None] + 0.15 * np.stack([np.cos(turns), np.sin(turns)], axis=-1))[within & ~face]
    mask = np.clip(canvas.strokes(coils, 0.03) + 1.3 * canvas.blur(canvas.strokes(coils, 0.03), 0.15), 0, 1)
    streaks = canvas.strokes(coils, 0.03, canvas.random.uniform(0.2, 1, len(coils)))
    ball = 8.5 * dome(np.hypot(canvas.x / (7.8 + reach), (canvas.y + 3) / (8.6 + reach))) - 1.5
    tone = linear(colour) * (0.3 + 2.5 * streaks**2)[..., None]
    canvas.lay(mask, ball + 0.07 * canvas.noise(0.5), tone, Finish(gloss=0.05))


def _lock(canvas: Canvas, spine: Field, tousle: float) -> list[Field]:
    """Strands that start apart, gather towards the tip and end unevenly."""
    along = np.linspace(0, 1, len(spine))[:, None]
    spine = spine + bezier(canvas.random.normal(0, tousle, (5, 2)), len(spine)) * 3 * along**0.5
    return [
        (spine + canvas.random.normal(0, 0.17, 2) * (1 - 0.55 * along))[: len(spine) - canvas.random.integers(0, 3)]
        for _ in range(STRANDS_IN_A_LOCK)
    ]
