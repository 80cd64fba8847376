"""Photograph a relief in a small studio: a key light, a fill, a rim, and soft boxes to reflect."""

import numpy as np
from PIL import Image

from uvestudy.practice.drawing.canvas import Canvas, Field, bump, mix, ramp, vector

KEY = vector(-0.42, -0.48, 0.77)
FILL = vector(0.62, 0.12, 0.77)
RIM = vector(0.93, -0.33, -0.16)


def photograph(canvas: Canvas) -> Image.Image:
    gloss, metal, soft, glow = np.moveaxis(canvas.finish, -1, 0)
    lit, openness = _key_reach(canvas), _openness(canvas)
    matte = canvas.colour * _diffuse(canvas, lit, openness, soft)
    mirrored = _reflection(canvas, gloss, lit)[..., None] * openness[..., None]
    grazing = (1 - np.clip(canvas.normal[..., 2], 0, 1)) ** 3
    shine = mirrored * (gloss * (0.07 + 0.3 * grazing))[..., None]
    surface = mix(matte + shine, canvas.colour * mirrored * 0.8 + shine, metal)
    lamps = canvas.colour * glow[..., None]
    wall = canvas.wall * (0.55 + 0.6 * bump(canvas.x + 3, canvas.y + 3, 18, 18))[..., None]
    wall = wall * (1 - 0.35 * canvas.blur(np.roll(canvas.cover, round(1 / canvas.pixel), axis=1), 1.6))[..., None]
    scene = mix(wall, mix(surface, lamps * 2.2, glow), canvas.cover) + 0.9 * canvas.blur(lamps, 0.55)
    developed = np.tanh(np.clip(scene, 0, None) * 1.12) ** (1 / 2.2)
    return Image.fromarray(np.round(developed * 255).astype(np.uint8))


def _diffuse(canvas: Canvas, lit: Field, openness: Field, soft: Field) -> Field:
    def facing(light: Field) -> Field:
        return np.clip(canvas.normal @ light, 0, None)

    light = (
        (facing(KEY) * lit)[..., None] * vector(0.98, 0.93, 0.86)
        + (facing(FILL) * openness)[..., None] * vector(0.17, 0.18, 0.21)
        + (facing(RIM) * openness)[..., None] * vector(0.5, 0.55, 0.62)
        + openness[..., None] * (0.11 + 0.08 * canvas.wall)
    )
    # Red travels furthest under skin, which warms the edges of shadows.
    scattered = np.stack([canvas.blur(light[..., i], reach) for i, reach in enumerate((0.3, 0.13, 0.1))], axis=-1)
    return mix(light, scattered, soft * 0.62)


def _reflection(canvas: Canvas, gloss: Field, lit: Field) -> Field:
    across, down, out = np.moveaxis(canvas.normal, -1, 0)
    x, y, z = 2 * out * across, 2 * out * down, 2 * out * out - 1
    edge = 0.05 + 0.55 * (1 - gloss) ** 1.5

    def box(at_x: float, at_y: float, width: float, height: float) -> Field:
        distance = (((x - at_x) / width) ** 4 + ((y - at_y) / height) ** 4) ** 0.25
        return ramp((1 - distance) * min(width, height) / edge, -1, 1) * ramp(z, -0.4, 0.2)

    room = 0.1 + 0.75 * ramp(-y / (edge + 0.25), -1, 1) * (0.6 + 0.4 * z)
    return room + 7 * box(-0.45, -0.5, 0.25, 0.25) * lit + 2.2 * box(0.85, -0.1, 0.1, 0.45)


def _key_reach(canvas: Canvas) -> Field:
    """How much of the key light arrives, found by walking towards it over the relief."""
    margin = round(7 / canvas.pixel)
    padded = np.pad(canvas.depth, margin, mode="edge")
    slant = np.hypot(KEY[0], KEY[1])
    steepest = np.zeros_like(canvas.depth)
    for distance in np.geomspace(0.12, 6.5, 30, dtype=np.float32):
        left, top = (margin + round(float(part / slant * distance / canvas.pixel)) for part in KEY[:2])
        rise = padded[top : top + canvas.size, left : left + canvas.size] - canvas.depth
        steepest = np.maximum(steepest, rise / distance)
    return canvas.blur(1 - 0.85 * ramp(steepest * slant / KEY[2], 0.55, 1.6), 0.12)


def _openness(canvas: Canvas) -> Field:
    """Hollows get less of the room's light."""
    sunk = sum(np.clip((canvas.blur(canvas.depth, reach) - canvas.depth) / reach, 0, 1.2) for reach in (0.25, 0.9))
    return np.exp(-0.8 * np.asarray(sunk))
