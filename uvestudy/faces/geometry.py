"""Where a face's parts lie, as the edits need it. A point is a complex number, x + iy, in pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from uvestudy.errors import Refusal
from uvestudy.faces.landmarks import OUTLINE, Landmarks

# Pairs of the 68 points that mirror each other, leaving out the eyes: jaw, brows, nostrils and mouth corners.
_MIRRORED = np.array([(0, 16), (2, 14), (4, 12), (17, 26), (19, 24), (31, 35), (48, 54)])
_SMALLEST_EYE_DISTANCE = 6


@dataclass(frozen=True, eq=False)
class Eye:
    """One eye. `points` go clockwise from the corner on the viewer's left."""

    points: np.ndarray
    pupil: complex
    iris_radius: float

    @property
    def centre(self) -> complex:
        return complex(self.points.mean())

    @property
    def width(self) -> float:
        return max(abs(self.points[3] - self.points[0]), 2.0)

    @property
    def height(self) -> float:
        return max(abs(self.points[1:3].mean() - self.points[4:].mean()), 1.0)

    @property
    def outline(self) -> np.ndarray:
        return np.concatenate([curve(self.points[:4]), curve(self.points[[3, 4, 5, 0]])])


class FaceShape:
    """A face's landmarks with its own axes. `unit` is the distance between the eyes."""

    def __init__(self, landmarks: Landmarks) -> None:
        # OpenCV puts the middle of the first pixel at 0, and landmarks put it at 0.5.
        self.points = (landmarks.points - 0.5) @ np.array([1, 1j])
        left, right = (max(radius, 1.0) for radius in landmarks.iris_radii)
        self.eyes = (Eye(self.points[36:42], self.points[68], left), Eye(self.points[42:48], self.points[69], right))
        between = self.eyes[1].centre - self.eyes[0].centre
        self.unit = abs(between)
        if not self.unit >= _SMALLEST_EYE_DISTANCE:
            raise Refusal(
                f"The eyes are under {_SMALLEST_EYE_DISTANCE} pixels apart, too close to edit. "
                "Use a larger picture of the face, or move the landmarks onto the eyes."
            )
        self.middle = (self.eyes[0].centre + self.eyes[1].centre) / 2
        # The eyes count for little here, so that an eye which sits too low does not pass for a tilted head.
        level = between + (self.points[_MIRRORED[:, 1]] - self.points[_MIRRORED[:, 0]]).sum()
        self.across = complex(np.exp(1j * np.angle(level)))
        self.down = self.across * 1j

    def local(self, points: np.ndarray) -> np.ndarray:
        """Points on the face's axes, from the middle of the eyes, in units."""
        return (points - self.middle) / (self.across * self.unit)

    @property
    def turn(self) -> float:
        """How far the nose points to the viewer's right, in units: 0 from the front, about 0.3 at 30 degrees."""
        return float(self.local(self.points[30]).real)

    @property
    def outline(self) -> np.ndarray:
        return self.points[list(OUTLINE)]

    @property
    def core(self) -> np.ndarray:
        """The outline of what hair seldom covers: from just above the brows to just inside the jaw."""
        centre = self.outline.mean()
        rim = np.concatenate([self.points[1:16], self.points[26:16:-1] - 0.1 * self.unit * self.down])
        return centre + (rim - centre) * 0.88

    @property
    def below_the_brows(self) -> np.ndarray:
        """The outline of the features and the chin, without the temples."""
        return self.points[[*range(4, 13), 45, 24, 19, 36]]

    @property
    def lips(self) -> np.ndarray:
        return np.concatenate([curve(self.points[48:55]), curve(self.points[[54, 55, 56, 57, 58, 59, 48]])])


@dataclass(frozen=True)
class Window:
    """The rectangle of a picture that an edit works in."""

    left: int
    top: int
    width: int
    height: int

    @classmethod
    def around(cls, points: np.ndarray, margin: float, shape: tuple[int, ...]) -> "Window":
        """The points' bounds and a margin, cut to a picture of that shape and never empty."""
        left = int(np.clip(points.real.min() - margin, 0, shape[1] - 1))
        top = int(np.clip(points.imag.min() - margin, 0, shape[0] - 1))
        right = int(np.clip(points.real.max() + margin + 2, left + 1, shape[1]))
        bottom = int(np.clip(points.imag.max() + margin + 2, top + 1, shape[0]))
        return cls(left, top, right - left, bottom - top)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def grid(self, longest: int | None = None) -> np.ndarray:
        """The position of each pixel, or of fewer that `cv2.resize` stretches back over the window."""
        factor = min(1.0, (longest or np.inf) / max(self.width, self.height))
        columns, rows = (max(1, round(side * factor)) for side in (self.width, self.height))
        x = self.left + (np.arange(columns) + 0.5) * self.width / columns - 0.5
        y = self.top + (np.arange(rows) + 0.5) * self.height / rows - 0.5
        return (x + 1j * y[:, None]).astype(np.complex64)

    def fill(self, polygon: np.ndarray, feather: float = 0.0) -> np.ndarray:
        """1 inside the polygon and 0 outside, with an edge blurred by `feather` pixels."""
        # OpenCV fills every pixel that an edge touches, which fattens a small shape unless it is drawn larger.
        zoom = int(np.clip(400 // max(self.width, self.height), 1, 4))
        mask = np.zeros((self.height * zoom, self.width * zoom), np.uint8)
        corners = (pairs(polygon - complex(self.left, self.top)) + 0.5) * zoom - 0.5
        cv2.fillPoly(mask, [np.rint(corners * 16).astype(np.int32)], (255,), shift=4)
        small = cv2.resize(mask, (self.width, self.height), interpolation=cv2.INTER_AREA)
        return blur(small.astype(np.float32) / 255, feather)


def pairs(points: np.ndarray) -> np.ndarray:
    """Complex points as (x, y)."""
    return np.stack([points.real, points.imag], axis=-1)


def curve(points: np.ndarray) -> np.ndarray:
    """A smooth line through the points."""
    from scipy.interpolate import CubicSpline

    return CubicSpline(np.arange(len(points)), points)(np.linspace(0, len(points) - 1, 6 * len(points)))


def ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """Smoothstep: 0 at `start` and 1 at `end`, either of which may be the greater."""
    share = np.clip((values - float(start)) / float(end - start), 0, 1)
    return share * share * (3 - 2 * share)


def blur(values: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur. A wide one is done on a smaller copy, so that its time does not grow with its width."""
    if sigma <= 0:
        return values
    if sigma < 4:
        return cv2.GaussianBlur(values, (0, 0), sigma)
    height, width = values.shape[:2]
    size = (max(1, round(width * 2 / sigma)), max(1, round(height * 2 / sigma)))
    small = cv2.GaussianBlur(cv2.resize(values, size, interpolation=cv2.INTER_AREA), (0, 0), 2)
    return cv2.resize(small, (width, height))


def mix(pixels: np.ndarray, paint: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Lay paint, a colour or a picture, over the pixels with that opacity."""
    return pixels + (paint - pixels) * weight[..., None]


def eight_bit(pixels: np.ndarray) -> np.ndarray:
    """Colours on 0..1 as bytes."""
    return np.clip(pixels * 255 + 0.5, 0, 255).astype(np.uint8)
