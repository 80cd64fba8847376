"""Edits of a face's shape.

Each moves an ellipse of the picture rigidly and lets the pixels around it follow. The motion is made in small
steps, like a flow, so the picture stretches but never folds or tears.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from uvestudy.faces.geometry import Eye, FaceShape, Window, pairs, ramp
from uvestudy.faces.landmarks import Landmarks

_STEPS = 10
_GRID_SIDE = 96


@dataclass(frozen=True)
class Handle:
    """An ellipse on the face's axes and what happens to it. Pixels up to `reach` outside it follow, ever less."""

    centre: complex
    radii: tuple[float, float]
    reach: float
    shift: complex = 0
    scale: tuple[float, float] = (1, 1)
    turn: float = 0
    # How far the ellipse's two ends rise while its middle stays.
    bend: float = 0

    def velocity(self, points: np.ndarray, time: float, across: complex) -> np.ndarray:
        """How fast the points move at a time between 0 and 1."""
        wide, tall = (float(radius * factor**time) for radius, factor in zip(self.radii, self.scale, strict=True))
        offset = (points - complex(self.centre + self.shift * time)) / across
        radius = np.hypot(offset.real / wide, offset.imag / tall)
        # A pixel outside the ellipse follows the point of the rim that lies on its way to the centre.
        rim = offset / np.maximum(radius, 1)
        growth = rim.real * float(np.log(self.scale[0])) + 1j * rim.imag * float(np.log(self.scale[1]))
        rise = self.bend * (rim.real / wide) ** 2
        motion = complex(self.shift) + (growth + 1j * (self.turn * rim - rise)) * across
        return motion * ramp(np.abs(offset - rim), self.reach, 0)

    @property
    def bounds(self) -> np.ndarray:
        extent = max(self.radii) * max(*self.scale, 1) + self.reach + abs(self.shift)
        return self.centre + extent * np.array([-1 - 1j, 1 + 1j])


def warp(pixels: np.ndarray, face: FaceShape, handles: Sequence[Handle]) -> FaceShape:
    """Move the handles, in place, and return the face with its landmarks carried along."""
    window = Window.around(np.concatenate([handle.bounds for handle in handles]), 0, pixels.shape)
    times = (np.arange(_STEPS) + 0.5) / _STEPS
    targets = sources = window.grid(_GRID_SIDE)
    points = face.points
    for time in times.tolist():
        points = points + sum(handle.velocity(points, time, face.across) for handle in handles) / _STEPS
        sources = sources - sum(handle.velocity(sources, 1 - time, face.across) for handle in handles) / _STEPS
    offsets = cv2.resize(pairs(sources - targets).astype(np.float32), (window.width, window.height))
    positions = pairs(window.grid()) + offsets
    pixels[window.slices] = cv2.remap(pixels, positions, np.empty(0), cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return FaceShape(Landmarks(pairs(points) + 0.5))


def _eye(face: FaceShape, eye: Eye) -> Handle:
    return Handle(eye.centre, (0.52 * eye.width, max(0.7 * eye.height, 0.26 * eye.width)), 0.33 * face.unit)


def eye_size(face: FaceShape, factor: float) -> list[Handle]:
    reach = (0.33 + 0.16 * (factor - 1)) * face.unit
    return [replace(_eye(face, eye), scale=(factor, factor), reach=reach) for eye in face.eyes]


def eye_opening(face: FaceShape, factor: float) -> list[Handle]:
    return [replace(_eye(face, eye), scale=(1, factor), reach=0.2 * face.unit) for eye in face.eyes]


def _eyes_with_brows(face: FaceShape) -> list[Handle]:
    """Handles that move each eye with its brow, which would be smeared if it stayed behind."""
    handles = []
    for eye, brow in zip(face.eyes, (face.points[17:22], face.points[22:27]), strict=True):
        lift, alone = (brow.mean() - eye.centre) * 0.4, _eye(face, eye)
        handles.append(Handle(eye.centre + lift, (alone.radii[0], alone.radii[1] + abs(lift)), 0.36 * face.unit))
    return handles


def eye_spacing(face: FaceShape, factor: float) -> list[Handle]:
    moved = zip(_eyes_with_brows(face), face.eyes, strict=True)
    return [replace(handle, shift=(eye.centre - face.middle) * (factor - 1)) for handle, eye in moved]


def eye_symmetry(face: FaceShape, amount: float) -> list[Handle]:
    """Above zero, bring both eyes to one size and height. Below it, lower and shrink the viewer's right one."""
    if amount < 0:
        shift, scale = -amount * 0.18 * face.unit * face.down, 1 + 0.25 * amount
        return [replace(_eyes_with_brows(face)[1], shift=shift, scale=(scale, scale), turn=-0.12 * amount)]
    width, height = np.mean([(eye.width, eye.height) for eye in face.eyes], axis=0)
    return [
        replace(
            _eye(face, eye),
            shift=-amount * ((eye.centre - face.middle) / face.across).imag * face.down,
            scale=((width / eye.width) ** amount, (height / eye.height) ** amount),
        )
        for eye in face.eyes
    ]


def brow_tilt(face: FaceShape, amount: float) -> list[Handle]:
    """Above zero the inner ends rise, which softens a frown; below it they sink."""
    return [
        Handle(end, (0.06 * face.unit, 0.03 * face.unit), 0.27 * face.unit, -amount * 0.07 * face.unit * face.down)
        for end in face.points[[21, 22]] - 0.04 * face.unit * face.down
    ]


def nose_size(face: FaceShape, factor: float) -> list[Handle]:
    radius = max(0.6 * abs(face.points[35] - face.points[31]), 0.1 * face.unit)
    return [Handle(face.points[[30, 31, 35]].mean(), (radius, 0.6 * radius), 0.28 * face.unit, scale=(factor, factor))]


def _mouth(face: FaceShape) -> Handle:
    left, right, top, bottom = face.points[[48, 54, 51, 57]]
    half = max(abs(right - left) / 2, 0.05 * face.unit)
    return Handle((left + right + top + bottom) / 4, (half, max(abs(bottom - top) / 2, 0.3 * half)), 0.36 * face.unit)


def mouth_width(face: FaceShape, factor: float) -> list[Handle]:
    return [replace(_mouth(face), scale=(factor, 1))]


def mouth_opening(face: FaceShape, factor: float) -> list[Handle]:
    """The gap between the lips is scaled, and the lips follow it."""
    left, right, top, bottom = face.points[[60, 64, 62, 66]]
    radii = max(abs(right - left) / 2, 0.05 * face.unit), max(abs(bottom - top) / 2, 0.01 * face.unit)
    return [Handle((top + bottom) / 2, radii, 0.5 * face.unit, scale=(1, factor))]


def smile(face: FaceShape, amount: float) -> list[Handle]:
    """The corners of the mouth rise and spread, and lift the cheeks. Below zero they droop."""
    mouth = _mouth(face)
    half = mouth.radii[0]
    spread = 1 + 0.14 * max(amount, 0)
    dip = amount * 0.05 * half * face.down
    return [replace(mouth, shift=dip, scale=(spread, 1), bend=amount * 0.3 * half, reach=0.45 * face.unit)]
