"""Putting faces into one frame, and morphing between two."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from PIL import Image

from uvestudy.faces import layers
from uvestudy.faces.geometry import FaceShape, Window, blur, eight_bit, mix, pairs, ramp
from uvestudy.faces.landmarks import CHIN, FOREHEAD, Landmarks

# In a framed picture: the distance between the eyes, and their height from the top, as shares of its side.
EYE_DISTANCE, EYE_LINE = 0.22, 0.51
# The least and the most of that side that a face may take from the eyes to the chin. People's faces lie between them.
_EYES_TO_CHIN = (0.25, 0.46)
_WIDEST_FACE = 0.75

_FIELD_SIDE = 256

Marked = tuple[Image.Image, Landmarks]


def framed(image: Image.Image, landmarks: Landmarks, side: int) -> Marked:
    """A square picture with the eyes level and always in the same places.

    A face of far from human proportions keeps the eye line, and is scaled to fit. Where the frame passes the picture's
    edge, the picture fades into its background.
    """
    return _Placing.in_frame(image, landmarks, side).picture()


def in_oval(image: Image.Image) -> Image.Image:
    """A framed picture's face alone, on grey, without the hair, ears and clothes."""
    offset = Window(0, 0, *image.size).grid() / image.width - complex(0.5, EYE_LINE + 0.3 * EYE_DISTANCE)
    radius = np.hypot(offset.real, offset.imag / 1.42) / EYE_DISTANCE
    return Image.fromarray(eight_bit(mix(_colours(image), np.full(3, 0.5), ramp(radius, 0.96, 1))))


def upright(image: Image.Image, landmarks: Landmarks) -> Marked:
    """The picture turned by right angles until its face is nearest to upright."""
    for _ in range(round(np.angle(FaceShape(landmarks).across) / (math.pi / 2)) % 4):
        x, y = landmarks.points.T
        image, landmarks = image.transpose(Image.Transpose.ROTATE_90), Landmarks(np.column_stack([y, image.width - x]))
    return image, landmarks


def fitted(image: Image.Image, landmarks: Landmarks, size: tuple[int, int]) -> Marked:
    """The picture resized to cover `size` and cropped around the face. Of a plain background, only that is cut."""
    if image.size == size:
        return image, landmarks
    factor, pixels = max(size[0] / image.width, size[1] / image.height), _colours(image)
    if layers.is_plain(pixels):
        left, top, width, _ = cv2.boundingRect(layers.foreground(pixels).astype(np.uint8))
        factor = min(factor, size[0] / max(width, 1), size[1] / (image.height - top))
        inner = max(1, round(image.width * factor)), max(1, round(image.height * factor))
        face = FaceShape(landmarks.moved(np.divide(inner, image.size)))
        # It stands on the bottom edge, where the neck is cut.
        corner = complex(round(size[0] / 2 - (left + width / 2) * factor), size[1] - inner[1])
        return _Placing(image.resize(inner, Image.Resampling.LANCZOS), face, size, 1, corner).picture()
    kept = np.minimum(np.divide(size, factor), image.size)
    low = np.clip(landmarks.points.mean(axis=0) - kept / 2, 0, image.size - kept)
    box = (*low, *np.minimum(low + kept, image.size))
    return image.resize(size, Image.Resampling.LANCZOS, box), landmarks.moved(factor, -low * factor)


def eyes_and_mouth(landmarks: Landmarks, size: tuple[int, int]) -> Image.Image:
    """A soft mask of the eyes with their lashes, and of the mouth: Chattopadhyay and MacDorman's feature set 1."""
    face, window = FaceShape(landmarks), Window(0, 0, *size)
    shapes = [*(eye.outline for eye in face.eyes), face.lips]
    return Image.fromarray(
        eight_bit(ramp(np.add.reduce([window.fill(shape, 0.025 * face.unit) for shape in shapes]), 0, 0.6))
    )


class Morph:
    """Two pictures, matched point by point, so that every part changes by the same share at each step.

    A thin-plate spline joins the landmarks, and is then bent to join the hairlines and the outlines of the heads. The
    match is kept as one field on the halfway picture (Liao and others, 2014): the point p there is p − field in the
    first picture and p + field in the second. `layers.blended` keeps opaque whatever is left unmatched.

    The pictures are of one size, or are framed to `side`. Framed necks both end where the shorter one does.
    """

    def __init__(self, first: Marked, second: Marked, side: int = 0) -> None:
        self.plain, self._floor = [layers.is_plain(_colours(image)) for image, _ in (first, second)], None
        if side:
            frames = [_Placing.in_frame(*end, side) for end in (first, second)]
            self._floor = min((frame.floor() for frame in frames), key=lambda floor: floor[0])
            first, second = (frame.picture(fades_below=False) for frame in frames)
        self._faces, self._size = (FaceShape(first[1]), FaceShape(second[1])), first[0].size
        colours, window = [_colours(first[0]), _colours(second[0])], Window(0, 0, *self._size)
        self._backdrops = list(map(layers.backdrop, colours, self._faces))
        regions = list(map(layers.regions, colours, self._backdrops, self._faces))
        if not all(self.plain):
            # With no outline to go by, the whole picture counts as the figure.
            regions = [np.maximum(each, np.array([1, 0], np.float32)) for each in regions]
        self._ends = [np.dstack(end) for end in zip(colours, regions, strict=True)]
        self._halfway = FaceShape(Landmarks((first[1].points + second[1].points) / 2))
        self._grid, self._coarse, grid = window.grid(), window.grid(_FIELD_SIDE), window.grid(_FIELD_SIDE // 2)
        unit, features = self._halfway.unit, layers.depth(window.fill(self._halfway.below_the_brows))
        field = _spline(*self._matches(), grid, 2 * unit)
        field = _outlines_matched(field, grid, regions, ramp(-_sampled(features, grid), 0, 0.2 * unit), unit)
        self._field = _resized(field, self._coarse.shape[::-1]).astype(np.complex64)

    def at(self, share: float) -> Image.Image:
        """The face that has `share` of the second's shape and colour. 0 and 1 give the pictures themselves."""
        if share in (0, 1):
            return self._finished(self._ends[int(share)][..., :3], share, share)
        return self.mixed(share, share)

    def mixed(self, shape: float, colour: float) -> Image.Image:
        """The face with one share of the second's shape, and another of its colour."""
        return self._finished(layers.blended(*self._aligned(shape), shape, colour, self._halfway.unit), shape, colour)

    def unmatched_hair(self) -> float:
        """The area above the chin where the two show different layers, in squares of the distance between the eyes."""
        first, second = (end[: max(1, round(self._halfway.points[CHIN].imag)), :, 3:] for end in self._middle)
        return float(np.abs(first - second).max(axis=2).sum()) / self._halfway.unit**2

    def unmatched_face(self) -> float:
        """The area of the face where only one of the two has a hard edge, such as a drawn brow or a pair of glasses.

        Above the eyes, where no beard or wrinkle can pass for it, a fainter edge counts, and counts twice.
        """
        ends, unit = self._middle, self._halfway.unit
        depth = layers.depth(np.minimum(*ends)[..., 4]) / unit
        face = (depth > 0.06) & (Window(0, 0, *self._size).fill(self._halfway.outline) > 0.5)
        forehead = (depth > 0.03) & (self._halfway.local(self._grid).imag < -0.2)
        # On a log scale, so that dark and light skin count alike.
        slopes = (np.gradient(np.log(blur(end[..., :3].clip(0), 0.025 * unit) + 0.15), axis=(0, 1)) for end in ends)
        edges = [np.hypot(*slope).max(axis=2) * unit for slope in slopes]
        nearby = [cv2.dilate(each, np.ones((max(1, int(0.08 * unit)),) * 2, np.uint8)) for each in edges]
        alone = np.maximum(edges[0] - 2 * nearby[1], edges[1] - 2 * nearby[0])
        return max(np.count_nonzero(alone[face] > 2.4), 2 * np.count_nonzero(alone[forehead] > 1.6)) / unit**2

    @cached_property
    def _middle(self) -> tuple[np.ndarray, np.ndarray]:
        return self._aligned(0.5)

    def _aligned(self, shape: float) -> tuple[np.ndarray, np.ndarray]:
        """Both pictures with their regions, warped to that share of the second's shape."""
        halfway, step = self._coarse, np.divide(self._size, self._coarse.shape[::-1])
        for _ in range(32):
            cells = (halfway.real + 0.5) / step[0] - 0.5 + 1j * ((halfway.imag + 0.5) / step[1] - 0.5)
            field = _complex(_sampled(pairs(self._field), cells, cv2.INTER_LINEAR))
            halfway = halfway + 0.6 * (self._coarse - (2 * shape - 1) * field - halfway)
        field = _resized(field, self._size)
        sources = self._grid - 2 * shape * field, self._grid + 2 * (1 - shape) * field
        return self._warped(0, sources[0]), self._warped(1, sources[1])

    def _warped(self, which: int, sources: np.ndarray) -> np.ndarray:
        end = self._ends[which]
        warped = np.dstack([_sampled(end[..., :3], sources), _sampled(end[..., 3:], sources)])
        if not all(self.plain):
            return warped
        # Beside and above the head, what lies past the picture's edge is backdrop, or hair would run out in streaks.
        past = ramp(np.minimum.reduce(_from_edges(sources, self._size)[:3]), -1, -3)
        past *= sources.imag < self._faces[which].points[CHIN].imag
        at = past > 0
        warped[at] = mix(warped[at], np.pad(self._backdrops[which][at], ((0, 0), (0, 2))), past[at])
        return warped

    def _finished(self, pixels: np.ndarray, shape: float, colour: float) -> Image.Image:
        """The picture, with a framed neck fading into the backdrop."""
        if self._floor:
            (room, down), unit = self._floor, self._halfway.unit
            chin = (1 - shape) * self._faces[0].points[CHIN] + shape * self._faces[1].points[CHIN]
            below = ((self._grid - chin) / down).real - room
            if (width := min(0.3 * unit, room, 3 * below.max())) > 0:
                backdrop = (1 - colour) * self._backdrops[0] + colour * self._backdrops[1]
                pixels = mix(pixels, backdrop, ramp(below, -width, 0))
        return Image.fromarray(eight_bit(pixels))

    def _matches(self) -> tuple[np.ndarray, np.ndarray]:
        """Points of the first picture, and the same points of the second."""
        # The forehead's points are only a guess at the hairline, so they are left out.
        ends = np.array([face.points[: FOREHEAD[0]] for face in self._faces])
        # The bottom edge stays where it is, as do all those of a busy picture, except near a head that crosses one.
        along, (width, height) = np.linspace(0, 1, 5), self._size
        others = [] if all(self.plain) else [along * width, 1j * along * height, width + 1j * along * height]
        edge = np.unique(np.concatenate([along * width + 1j * height, *others]))
        room = np.abs(edge[:, None] - ends.mean(axis=0)) - 1.5 * np.abs(ends[0] - ends[1])
        pins = edge[room.min(axis=1) > 0.2 * self._halfway.unit]
        return np.append(ends[0], pins), np.append(ends[1], pins)


@dataclass(frozen=True)
class _Placing:
    """A picture on a canvas of `size`, with each point p moved to p × turn + shift."""

    image: Image.Image
    face: FaceShape
    size: tuple[int, int]
    turn: complex
    shift: complex

    @classmethod
    def in_frame(cls, image: Image.Image, landmarks: Landmarks, side: int) -> Self:
        face = FaceShape(landmarks)
        apart = side * _eye_distance(face)
        if (factor := apart / face.unit) < 1:
            # Shrunk first, since the turn would skip pixels and leave jagged edges.
            size = max(1, round(image.width * factor)), max(1, round(image.height * factor))
            landmarks = landmarks.moved(np.divide(size, image.size))
            image, face = image.resize(size, Image.Resampling.LANCZOS), FaceShape(landmarks)
        turn = apart / (face.eyes[1].centre - face.eyes[0].centre)
        return cls(image, face, (side, side), turn, complex(side / 2 - 0.5, EYE_LINE * side - 0.5) - turn * face.middle)

    def floor(self) -> tuple[float, complex]:
        """How far the picture's bottom edge lies from the chin on the canvas, and in which direction."""
        room = max(self.image.height - 0.5 - self.face.points[CHIN].imag, 0.04 * self.face.unit)
        return room * abs(self.turn), 1j * self.turn / abs(self.turn)

    def picture(self, fades_below: bool = True) -> Marked:
        """Past the picture's edges, the canvas has its background's colour."""
        pixels, face = _colours(self.image), self.face
        sources = (Window(0, 0, *self.size).grid() - self.shift) / self.turn
        background, shown = layers.background(pixels), np.ones(sources.shape, np.float32)
        edges = [pixels[:, 0], pixels[:, -1], pixels[0], *([pixels[-1]] if fades_below else [])]
        distances = _from_edges(sources, self.image.size), _from_edges(face.outline, self.image.size)
        for edge, distance, of_the_face in zip(edges, *distances, strict=False):
            if (passed := -distance.min()) > 0:
                # A neck or shoulders fade slowly, hair that only touches the edge hardly at all, and the face never.
                cut = np.count_nonzero(np.abs(edge - background).max(axis=1) > layers.ALIKE)
                width = min(0.3 * face.unit, 0.15 * cut**2 / face.unit, 3 * passed, of_the_face.min())
                shown *= ramp(distance, 0, max(width, 0.02 * face.unit))
        if shown.min() < 1 and layers.is_plain(pixels):
            background = _sampled(layers.backdrop(pixels, face), sources)
        placed = mix(_sampled(pixels, sources), background, 1 - shown)
        return Image.fromarray(eight_bit(placed)), Landmarks(pairs(face.points * self.turn + self.shift) + 0.5)


def _eye_distance(face: FaceShape) -> float:
    """The distance between a framed face's eyes, as a share of the frame's side."""
    outline = face.local(face.outline)
    drop, width = max(float(outline[CHIN].imag), 0.1), max(float(np.ptp(outline.real)), 0.1)
    return min(float(np.clip(EYE_DISTANCE * drop, *_EYES_TO_CHIN)) / drop, _WIDEST_FACE / width)


def _from_edges(points: np.ndarray, size: tuple[int, int]) -> list[np.ndarray]:
    """How far the points lie inside each of a picture's four edges."""
    return [points.real + 0.5, size[0] - 0.5 - points.real, points.imag + 0.5, size[1] - 0.5 - points.imag]


def _outlines_matched(
    field: np.ndarray, grid: np.ndarray, regions: Sequence[np.ndarray], free: np.ndarray, unit: float
) -> np.ndarray:
    """The field, bent where it is `free` until the regions' nearby edges meet (Thirion's demons, 1998)."""
    step, bend = abs(grid[0, 1] - grid[0, 0]), np.zeros_like(field)

    def smoothed(vectors: np.ndarray, share: float) -> np.ndarray:
        return _complex(blur(pairs(vectors).astype(np.float32), share * unit / step))

    for reach in (0.3, 0.15, 0.08):
        soft = [blur(each, reach * unit / 2) for each in regions]
        for _ in range(20):
            first = _sampled(soft[0], grid - field - bend, cv2.INTER_LINEAR)
            second = _sampled(soft[1], grid + field + bend, cv2.INTER_LINEAR)
            down, across = np.gradient(first + second, step / unit, axis=(0, 1))
            slope, gap = across + 1j * down, first - second
            pull = unit * (gap * slope).sum(axis=2) / ((np.abs(slope) ** 2 + 100 * gap**2).sum(axis=2) + 0.01)
            bend = free * smoothed(0.85 * bend + smoothed(pull, reach), 0.05)
    return field + bend


def _spline(first: np.ndarray, second: np.ndarray, grid: np.ndarray, unit: float) -> np.ndarray:
    from scipy.interpolate import RBFInterpolator

    # A little smoothing keeps the spline calm where points all but coincide, as on closed lips.
    spline = RBFInterpolator(pairs(first + second) / 2 / unit, (second - first) / 2, smoothing=2e-4)
    return spline(pairs(grid.ravel()) / unit).reshape(grid.shape)


def _colours(image: Image.Image) -> np.ndarray:
    return np.asarray(image.convert("RGB"), np.float32) / 255


def _sampled(pixels: np.ndarray, points: np.ndarray, method: int = cv2.INTER_CUBIC) -> np.ndarray:
    positions = pairs(points).astype(np.float32)
    return cv2.remap(pixels, positions, np.empty(0), method, borderMode=cv2.BORDER_REPLICATE)


def _resized(field: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    return _complex(cv2.resize(pairs(field).astype(np.float32), size))


def _complex(xy: np.ndarray) -> np.ndarray:
    return xy[..., 0] + 1j * xy[..., 1]
