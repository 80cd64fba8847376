"""A relief seen from the front: each pixel has a depth, a normal, a colour and a finish.

Lengths are centimetres on a life-sized head. The origin lies between the eyes; y points down and z at the viewer.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw
from scipy.ndimage import gaussian_filter

Field = NDArray[np.floating]
Pair = Sequence[float]

SPAN = 31.0
TOP = -15.0
WALL = -14.0


@dataclass(frozen=True)
class Finish:
    """How a surface takes light, each on 0–1. `soft` lets light under the surface, as skin does."""

    gloss: float = 0.0
    metal: float = 0.0
    soft: float = 0.0
    glow: float = 0.0


FINISHES = {
    "matte": Finish(gloss=0.12),
    "plastic": Finish(gloss=0.6, soft=0.15),
    "glass": Finish(gloss=1.0),
    "steel": Finish(gloss=0.55, metal=0.7),
    "chrome": Finish(gloss=0.9, metal=0.9),
    "lamp": Finish(glow=1.0),
    "skin": Finish(gloss=0.26, soft=1.0),
    "wax": Finish(gloss=0.62, soft=0.55),
    "porcelain": Finish(gloss=0.85, soft=0.3),
}


def vector(*values: float) -> Field:
    return np.array(values, dtype=np.float32)


def linear(colour: str) -> Field:
    """A CSS colour as linear light."""
    return (np.array(ImageColor.getrgb(colour), dtype=np.float32) / 255) ** 2.2


def ramp(value: Field, start: float, end: float) -> Field:
    """0 at `start`, 1 at `end`, and smooth between."""
    share = np.clip((value - start) / (end - start), 0, 1)
    return share * share * (3 - 2 * share)


def mix(under: Field, over: Field, share: Field) -> Field:
    """Two colours, or layers of colour, blended pixel by pixel."""
    return under + (over - under) * share[..., None]


def bump(x: Field, y: Field, width: float | Field, height: float | Field) -> Field:
    return np.exp(-np.minimum((x / width) ** 2 + (y / height) ** 2, 40))


def dome(radius: Field) -> Field:
    """The height of a unit sphere at a distance from its centre."""
    return np.sqrt(np.clip(1 - radius**2, 0, None))


def bezier(points: Field, steps: int = 24) -> Field:
    """The curve that the control points span, by de Casteljau's rule."""
    share = np.linspace(0, 1, steps)[:, None, None]
    level = np.broadcast_to(points, (steps, *points.shape))
    while level.shape[1] > 1:
        level = level[:, :-1] * (1 - share) + level[:, 1:] * share
    return level[:, 0]


class Canvas:
    """Layers are laid from back to front."""

    def __init__(self, size: int, wall: str) -> None:
        self.size = size
        self.pixel = SPAN / size
        steps = (np.arange(size, dtype=np.float32) + 0.5) * self.pixel
        self.x, self.y = np.meshgrid(steps - SPAN / 2, steps + TOP)
        self.random = np.random.default_rng(0)
        self.wall = linear(wall)
        self.cover: Field = np.zeros_like(self.x)
        self.depth: Field = np.full_like(self.x, WALL)
        self.normal = self._normals(self.depth)
        self.colour: Field = np.zeros((size, size, 3), dtype=np.float32)
        self.finish: Field = np.zeros((size, size, 4), dtype=np.float32)

    def lay(self, mask: Field, depth: Field, colour: Field, finish: Finish) -> None:
        self.normal = mix(self.normal, self._normals(depth), mask)
        self.depth = np.where(mask > 0.5, depth, self.depth)
        self.colour = mix(self.colour, colour, mask / np.maximum(self.cover + mask - self.cover * mask, 1e-4))
        self.cover = self.cover + mask - self.cover * mask
        self.finish = mix(self.finish, vector(finish.gloss, finish.metal, finish.soft, finish.glow), mask)

    def paint(self, mask: Field, colour: Field, dull: bool = False) -> None:
        """Colour what is there, without changing its shape."""
        self.colour = mix(self.colour, colour, mask)
        if dull:
            self.finish = self.finish * (1 - mask[..., None])

    def inside(self, distance: Field) -> Field:
        """A smooth-edged mask of where a signed distance is negative."""
        return ramp(distance, self.pixel, -self.pixel)

    def blur(self, field: Field, radius: float) -> Field:
        return gaussian_filter(field, radius / self.pixel, axes=(0, 1), truncate=3)

    def noise(self, grain: float) -> Field:
        """Smooth noise of about unit spread, with features `grain` across, the same at any size of canvas."""
        cells = self.random.standard_normal((round(SPAN / grain),) * 2).astype(np.float32)
        return np.asarray(Image.fromarray(cells).resize((self.size,) * 2, Image.Resampling.BICUBIC))

    def strokes(self, curves: Iterable[Field], width: float, shades: Iterable[float] | None = None) -> Field:
        """Lines on black, later ones on top; white unless each is given a shade on 0–1."""
        fine = 2048
        sheet = Image.new("L", (fine, fine))
        pen = ImageDraw.Draw(sheet)
        levels = iter(() if shades is None else shades)
        for curve in curves:
            points = (curve - (-SPAN / 2, TOP)) * fine / SPAN
            fill = round(255 * next(levels, 1.0))
            pen.line(points.ravel().tolist(), fill, max(1, round(width * fine / SPAN)), joint="curve")
        return np.asarray(sheet.resize((self.size,) * 2, Image.Resampling.BOX), dtype=np.float32) / 255

    def _normals(self, depth: Field) -> Field:
        down, across = np.gradient(depth.astype(np.float32), self.pixel)
        normal = np.stack([-across, -down, np.ones_like(down)], axis=-1)
        return normal / np.sqrt(across**2 + down**2 + 1)[..., None]
