"""The 17 stimuli of Chattopadhyay and MacDorman: blends of a photograph and its computer model."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from uvestudy.errors import Refusal

STEPS = 6

# Sixths of real in (feature set 1, feature set 2). The nth points of all paths are equally real on average.
PATHS: dict[str, tuple[tuple[int, int], ...]] = {
    "diagonal": tuple((step, step) for step in range(STEPS + 1)),
    "lower_right": ((0, 0), (0, 2), (0, 4), (0, 6), (2, 6), (4, 6), (6, 6)),
    "upper_left": ((0, 0), (2, 0), (4, 0), (6, 0), (6, 2), (6, 4), (6, 6)),
}
POINTS = tuple(dict.fromkeys(point for path in PATHS.values() for point in path))


@dataclass(frozen=True)
class Blend:
    """One stimulus. `set1` and `set2` are the sixths of real in each feature set."""

    set1: int
    set2: int
    image: Image.Image

    def file_name(self, entity: str) -> str:
        return f"{entity}_{self.set1}-{self.set2}.png"


def realism_stimuli(real: Image.Image, modelled: Image.Image, mask: Image.Image) -> list[Blend]:
    """Blend an aligned pair along the diagonal and both inconsistent paths.

    The mask is white on feature set 1 (eyes, lashes and mouth in the paper) and black on feature set 2. Grey
    belongs partly to each, so a feathered mask leaves no seam.
    """
    require_same_size(real, modelled, "the modelled image")
    require_same_size(real, mask, "the mask")
    share = np.asarray(mask.convert("L"), dtype=np.float32)[..., None] / 255
    if share.max() < 0.9 or share.min() > 0.1:
        raise Refusal(
            "The mask needs both white and black areas. Paint feature set 1 (such as the eyes and mouth) white "
            "and the rest black, with no transparency."
        )
    end, start = (np.asarray(image.convert("RGB"), dtype=np.float32) for image in (real, modelled))
    if np.array_equal(start, end):
        raise Refusal("The real and the modelled image are the same picture. Give a photograph and its model.")
    blends = []
    for set1, set2 in POINTS:
        weight = (set2 + share * (set1 - set2)) / STEPS
        pixels = np.rint(start + weight * (end - start)).astype(np.uint8)
        blends.append(Blend(set1, set2, Image.fromarray(pixels)))
    return blends


def require_same_size(real: Image.Image, other: Image.Image, what: str) -> None:
    if other.size != real.size:
        raise Refusal(
            f"The real image is {real.width}×{real.height} pixels and {what} is {other.width}×{other.height}. "
            "They are compared pixel by pixel, so align them and save them at one size."
        )
