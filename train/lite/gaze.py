"""Fit the network that tells whether two eyes look the same way, and write its weights.

It learns from pictures whose irises were painted elsewhere, and from renders of every other rigged character. The
rest of those characters are left for the benchmark.
"""

import argparse
import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from safetensors.torch import save
from torch import Tensor
from torch.nn import functional

from train.lite import renders
from train.lite.cache import CACHE_HELP, cached
from train.lite.examples import DATA_HELP, Example, avatars, labelled_faces, may_be_altered, shows_faults
from train.lite.faults import Canvas
from train.lite.repainted import close_eye, turn_eye
from uvestudy.characters.renderer import Renderer
from uvestudy.cli import terminal
from uvestudy.engines.lite.embedding import embed
from uvestudy.engines.lite.features import digest
from uvestudy.engines.lite.gaze import WEIGHTS_FILE, GazeNetwork, eye_crops
from uvestudy.faces.finder import find_faces
from uvestudy.faces.geometry import eight_bit
from uvestudy.faces.landmarks import LEFT_EYE, RIGHT_EYE, Landmarks
from uvestudy.files.images import load_image
from uvestudy.files.whole import whole_file

Pair = tuple[Tensor, tuple[float, float]]
_PAINTED_COPIES, _RENDERS, _STEPS, _BATCH = 8, 16, 4500, 64
_LOOKS = ("anime", "toon", "lifelike")
_OTHER_EYES = ("rest", "expression", "overdriven_eyes", "missing_eyes", "protruding_eyes", "blank_eyes", "untextured")
# An eyeball's radius, in widths of the eye.
_RADIUS = 0.43
# The face finder lets an eye's corners follow its iris by about this share.
_FOLLOWING = 0.25


def learned_from(characters: Sequence[Path]) -> Sequence[Path]:
    return characters[::2]


def _turns(random: Generator) -> np.ndarray:
    """Across and up in degrees, for each eye: both together, one on its own, or each in its own way."""
    together = np.tile(random.normal(0, (9, 3)), (2, 1))
    own = np.column_stack([random.uniform(-32, 32, 2), random.uniform(-24, 24, 2) * (random.random() < 0.2)])
    return np.clip(
        together + own * [[[0], [0]], [[1], [0]], [[0], [1]], [[1], [1]], [[1], [1]]][random.integers(5)], -36, 36
    )


def _apart(turns: np.ndarray) -> tuple[float, float]:
    """`turns` are of the eyes on the picture's left and right."""
    left, right = _RADIUS * np.sin(np.radians(turns))
    return right[0] - left[0], right[1] - left[1]


def _painted(face: Example, random: Generator) -> Iterator[Pair]:
    image, points = load_image(face.path).convert("RGB"), face.features.faces[0].landmarks
    yield from [(eye_crops(image, points), (0, 0))] * 2
    if not (may_be_altered(face) and shows_faults(face)):
        return
    eyes = points[[*LEFT_EYE, *RIGHT_EYE]]
    corner, size = eyes.min(axis=0) - 0.5 * points.pupil_distance, np.ptp(eyes, axis=0) + points.pupil_distance
    left, top = corner.round().astype(int).tolist()
    image, points = image.crop((left, top, left + size[0], top + size[1])), points.moved(shift=(-left, -top))
    closed = Canvas(image, points, random)
    for eye in closed.face.eyes:
        close_eye(closed, eye, 1)
    yield eye_crops(Image.fromarray(eight_bit(closed.pixels)), points), (0, 0)
    for _ in range(_PAINTED_COPIES):
        canvas, turns, followed = Canvas(image, points, random), _turns(random), points.points.copy()
        for eye, outline, (across, up) in zip(canvas.face.eyes, (LEFT_EYE, RIGHT_EYE), np.radians(turns), strict=True):
            shift = _RADIUS * complex(math.sin(across), -math.sin(up))
            turn_eye(canvas, eye, shift)
            followed[list(outline), 0] += _FOLLOWING * shift.real * eye.width
        yield eye_crops(Image.fromarray(eight_bit(canvas.pixels)), Landmarks(followed)), _apart(turns)


def _rendered(studio: renders.Studio, path: Path, random: Generator, cache: Path | None) -> Iterator[Pair]:
    for number in range(2 * _RENDERS):
        turns = _turns(random)
        # The character's left eye is on the picture's right.
        scene = renders.Scene(gaze=tuple(turns[::-1].ravel().tolist())) + renders.setting(random, 0.3)
        if number >= _RENDERS:
            scene += renders.other_make(_LOOKS[number % len(_LOOKS)], random)
        elif number % 2:
            scene += renders.style(random)
        image = studio.draw(path, renders.VALID, scene)
        if faces := cached(cache, f"{digest(image)}-faces", partial(find_faces, image)):
            yield from [(eye_crops(image, faces[0].landmarks), _apart(turns))] * 8


def _unturned(path: Path, seed: int, studio: renders.Studio, cache: Path | None) -> Iterator[Pair]:
    """The renders in which the eyes are at rest, closed, missing or otherwise changed, and not turned apart."""
    for _, scenes in renders.every_style(seed):
        for name, scene in scenes:
            if ("blink" in scene.shapes or name in _OTHER_EYES) and scene.gaze[0] == scene.gaze[2]:
                image = studio.draw(path, renders.VALID, scene)
                if faces := cached(cache, digest(image), partial(embed, image)).faces:
                    yield from [(eye_crops(image, faces[0].landmarks), (0, 0))] * 2


def _jittered(pairs: Tensor) -> Tensor:
    """Each eye shifted, scaled and tilted a little, and each pair in other colours."""
    eyes = pairs.flatten(0, 1)
    matrices = torch.eye(2, 3) + torch.randn(len(eyes), 2, 3) * torch.tensor([[0.08, 0.06, 0.05], [0.08, 0.13, 0.05]])
    grid = functional.affine_grid(matrices, list(eyes.shape), align_corners=False)
    moved = functional.grid_sample(eyes, grid, padding_mode="border", align_corners=False).view_as(pairs)
    gammas = (0.25 * torch.randn(len(pairs), 1, 1, 1, 1) + 0.08 * torch.randn(len(pairs), 1, 3, 1, 1)).exp()
    # With the channels mixed, the network cannot know a face again by its colours.
    mixing = (3 * torch.eye(3) + 1.5 * torch.randn(len(pairs), 3, 3)).softmax(dim=2)
    mixed = torch.einsum("pij,pejyx->peiyx", mixing, (moved + 1) / 2)
    return 2 * mixed.clamp(min=0.004) ** gammas - 1 + 0.02 * torch.randn_like(moved)


def fit_gaze(pairs: Sequence[Pair]) -> GazeNetwork:
    torch.manual_seed(0)
    crops, targets = torch.stack([crop for crop, _ in pairs]), torch.tensor([apart for _, apart in pairs]).float()
    network = GazeNetwork()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=_STEPS)
    for batch in torch.randint(len(pairs), (_STEPS, _BATCH)):
        optimiser.zero_grad()
        functional.smooth_l1_loss(network(_jittered(crops[batch])), targets[batch], beta=0.03).backward()
        optimiser.step()
        schedule.step()
    return network.eval()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m train.lite.gaze", description=__doc__)
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument("--cache", type=Path, metavar="DIR", help=CACHE_HELP)
    args = parser.parse_args()
    faces = labelled_faces(args.data, args.cache)
    pairs: list[Pair] = []
    rigged = avatars(args.data, faces)
    with Renderer() as renderer:
        studio = renders.Studio(renderer, args.cache)
        for seed, path in enumerate(learned_from(list(rigged))):
            pairs += _rendered(studio, path, np.random.default_rng(seed), args.cache)
            pairs += _unturned(path, list(rigged).index(path), studio, args.cache)
    left_out, random = {face.identity for face in rigged.values()}, np.random.default_rng(0)
    for face in faces:
        if face.source == "pool" and face.features.faces and face.identity not in left_out:
            pairs += _painted(face, random)
    weights = {name: tensor.contiguous() for name, tensor in fit_gaze(pairs).state_dict().items()}
    with whole_file(WEIGHTS_FILE) as draft:
        draft.write_bytes(save(weights))
    print(f"Wrote {WEIGHTS_FILE}.")


if __name__ == "__main__":
    terminal.run(main)
