"""The features that the engine keeps of a face, and the two crops that they come from."""

import hashlib
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL.Image import Image

from uvestudy.engines.lite.proportions import departures, measure
from uvestudy.faces import landmarks as lm
from uvestudy.faces.checkpoint import BACKBONE, GRID, WIDTH
from uvestudy.faces.framing import Face, Square, extent

# The tower's embeddings of the two crops, then the mean state of a region's patches after a middle layer, which
# holds texture, and after the last, which holds meaning.
VIEWS = (
    "head", "close",
    "eyes_middle", "eyes_last", "eye_difference", "mouth_middle", "mouth_last",
    "skin_middle", "skin_last", "hair_middle", "hair_last",
)  # fmt: skip
INPUTS = (*VIEWS, "proportions", "gaze")
# In widths of an eye: where each step of a difference between the eyes begins, and how wide the steps are.
_GAZE_STEPS, _GAZE_STEP = np.arange(0.04, 0.26, 0.04), 0.04


class Gaze(NamedTuple):
    """How far the irises lie apart, one above the other, and one lid below the other, and how empty the sockets are.

    The first three are in widths of an eye, and about zero for two eyes that do the same, whatever that is. Crossed
    eyes lie less apart. `hollow` is about zero with eyeballs, and an open eye's height without them.
    """

    apart: float = 0
    above: float = 0
    lid: float = 0
    hollow: float = 0


@dataclass(frozen=True, eq=False)
class Features:
    """A unit vector for each of VIEWS, and the faces in the picture. The vectors are of the first face.

    `whole` holds the features of the whole picture, where the body counts too. `turned_away` is true of a head that
    shows its back or its profile.
    """

    vectors: np.ndarray
    faces: tuple[Face, ...]
    size: tuple[int, int]
    whole: "Features | None" = None
    turned_away: bool = False
    gaze: Gaze = field(default_factory=Gaze)

    def view(self, name: str) -> np.ndarray:
        return self.vectors[VIEWS.index(name)]

    def inputs(self, usual: np.ndarray) -> np.ndarray:
        """A row for each of INPUTS. `usual` holds the means and SDs of lifelike faces' proportions."""
        proportions = departures(measure(self.faces[0].landmarks) if self.faces else usual[0], usual)
        apart, above, lid, hollow = self.gaze
        sizes = np.array([[apart], [-apart], [abs(above)], [abs(lid)], [hollow]])
        gaze = np.clip((sizes - _GAZE_STEPS) / _GAZE_STEP, 0, 1).ravel()
        return np.vstack(
            [self.vectors, *(np.pad(row, (0, WIDTH - len(row))) for row in (proportions, gaze))], dtype="f4"
        )


@dataclass(frozen=True, eq=False)
class Framing:
    """The crops of the head and of its features, and the places of the eyes and the mouth in the picture's pixels."""

    head: Square
    close: Square
    eyes: np.ndarray
    mouth: np.ndarray


def framing(face: Face | None, size: tuple[int, int]) -> Framing:
    """Without a face, the whole picture is taken for a head, with its features in the usual places."""
    if face is None:
        x, y, side = size[0] / 2, size[1] / 2, max(size)
        close = Square(x, y, 0.65 * side)
        eyes, mouth = np.array([[-0.4, -0.35], [0.4, -0.35]]), np.array([0, 0.55])
        return Framing(Square(x, y, side), close, close.to_picture(eyes), close.to_picture(mouth))
    points, (left, top, right, bottom) = face.landmarks, face.box
    eyes = np.stack([points[lm.LEFT_EYE].mean(axis=0), points[lm.RIGHT_EYE].mean(axis=0)])
    mouth, across = points[lm.OUTER_LIPS].mean(axis=0), eyes[1] - eyes[0]
    x, y = 0.62 * eyes.mean(axis=0) + 0.38 * mouth
    # Sized by the outline, so that eyes which are too large or too far apart look so in the crop.
    close = Square(x, y, 2.0 * extent(points.points)[1], math.atan2(across[1], across[0]))
    return Framing(Square((left + right) / 2, (top + bottom) / 2, right - left, face.angle), close, eyes, mouth)


def patch_weights(frame: Framing) -> dict[str, np.ndarray]:
    """How far each patch belongs to a region: of the head crop for the hair, and of the close crop for the rest."""
    steps = (np.arange(GRID) + 0.5) * 2 / GRID - 1
    patches = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)

    def bell(middle: np.ndarray, wide: float, tall: float) -> np.ndarray:
        return np.exp(-np.square((patches - middle) / (wide, tall)).sum(axis=1) / 2) + 1e-6

    eyes, mouth = frame.close.from_picture(frame.eyes), frame.close.from_picture(frame.mouth)
    cheeks = eyes + np.array([0, 0.55 * (mouth[1] - eyes[:, 1].mean())])
    weights = {
        "left_eye": bell(eyes[0], 0.2, 0.14),
        "right_eye": bell(eyes[1], 0.2, 0.14),
        "mouth": bell(mouth, 0.3, 0.14),
        "skin": sum(bell(cheek, 0.16, 0.13) for cheek in cheeks) + bell(eyes.mean(axis=0) - (0, 0.4), 0.2, 0.1),
        "hair": bell(np.array([0, -0.6]), 0.38, 0.15),
    }
    return {region: weight / weight.sum() for region, weight in weights.items()}


def digest(image: Image) -> str:
    """A key for what the tower makes of these very pixels."""
    return hashlib.sha256(f"{BACKBONE} {image.size}".encode() + image.convert("RGB").tobytes()).hexdigest()
