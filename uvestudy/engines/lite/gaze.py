"""A small network that reads from two eyes' pixels whether they look the same way, are as open, and have eyeballs.

The tower hardly sees this, and the face finder's pupils stay too near the middle of an eye that is turned far.
train/lite/gaze.py fits the network.
"""

import math
from functools import cache
from pathlib import Path

import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torch import Tensor, nn

from uvestudy.engines.lite.features import Gaze
from uvestudy.faces import landmarks as lm
from uvestudy.faces.backbone import as_pixels
from uvestudy.faces.framing import Square

WEIGHTS_FILE = Path(__file__).with_name("gaze.safetensors")
# A crop spans two widths of an eye. The network reads its middle, and training shifts that about.
CROP = 40
_ROWS, _COLUMNS = slice(10, 30), slice(4, 36)


class GazeNetwork(nn.Module):
    """From pairs of eyes to the numbers of a `Gaze`."""

    def __init__(self) -> None:
        super().__init__()
        self.eye = nn.Sequential(
            *(nn.Conv2d(3, 16, 4, 2, 1), nn.BatchNorm2d(16), nn.ReLU()),
            *(nn.Conv2d(16, 16, 3, 1, 1), nn.BatchNorm2d(16), nn.ReLU()),
            *(nn.Conv2d(16, 32, 3, 2, 1), nn.BatchNorm2d(32), nn.ReLU()),
            *(nn.Sequential(nn.Flatten(), nn.Dropout(0.25)), nn.Linear(1280, 48), nn.ReLU()),
        )
        self.pair = nn.Sequential(nn.Linear(96, 48), nn.ReLU(), nn.Linear(48, 4))

    def forward(self, pairs: Tensor) -> Tensor:
        pixels = pairs[..., _ROWS, _COLUMNS].flatten(0, 1)
        pixels = pixels - pixels.mean(dim=(2, 3), keepdim=True)
        evened = pixels / (pixels.std(dim=(1, 2, 3), keepdim=True) + 0.03)
        eyes = self.eye(evened.contiguous(memory_format=torch.channels_last)).unflatten(0, (-1, 2))
        as_given, swapped = self.pair(eyes.flatten(1)), self.pair(eyes.flip(1).flatten(1))
        return (as_given + swapped * torch.tensor([1, -1, -1, 1])) / 10


def eye_crops(image: Image.Image, face: lm.Landmarks) -> Tensor:
    """Both eyes, level, and the right one mirrored so that the nose is on the same side of each."""
    middles = [face[eye].mean(axis=0) for eye in (lm.LEFT_EYE, lm.RIGHT_EYE)]
    (across, down), side = middles[1] - middles[0], math.dist(face[36], face[39]) + math.dist(face[42], face[45])
    left, right = (Square(x, y, max(side, 4), math.atan2(down, across)).cut(image, CROP) for x, y in middles)
    return as_pixels([left, ImageOps.mirror(right)])


def measure_gaze(image: Image.Image, face: lm.Landmarks) -> Gaze:
    return Gaze(*_trained()(eye_crops(image, face)[None])[0].tolist())


@cache
def _trained() -> GazeNetwork:
    network = GazeNetwork()
    network.load_state_dict(load_file(WEIGHTS_FILE))
    return network.eval().requires_grad_(False)
