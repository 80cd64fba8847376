"""Fit the network that reads the gaze, the lids and the sockets of two eyes, and write its weights.

It learns from pictures whose eyes were repainted, and from renders of every other rigged character. The rest of those
characters are left for the benchmark.
"""

import argparse
import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress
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
from train.lite.repainted import close_eye, turn_eye, with_fault
from uvestudy.characters.renderer import Renderer
from uvestudy.cli import terminal
from uvestudy.engines.lite.embedding import embed
from uvestudy.engines.lite.features import Gaze, digest
from uvestudy.engines.lite.gaze import WEIGHTS_FILE, GazeNetwork, eye_crops
from uvestudy.faces.finder import find_faces
from uvestudy.faces.geometry import eight_bit
from uvestudy.faces.landmarks import LEFT_EYE, RIGHT_EYE, Landmarks
from uvestudy.files.images import load_image
from uvestudy.files.whole import whole_file

Pair = tuple[Tensor, Gaze]
_PAINTED_TURNS, _FAR_TURNS, _RENDERS, _STEPS, _BATCH = 8, 3, 16, 4500, 64
_LOOKS = ("anime", "toon", "lifelike")
_OTHER_EYES = ("rest", "expression", "overdriven_eyes", "missing_eyes", "protruding_eyes", "blank_eyes", "untextured")
# An eyeball's radius and an open eye's height, in widths of the eye.
_RADIUS, _HEIGHT = 0.43, 0.3
_AHEAD, _OPEN = np.zeros((2, 2)), np.zeros(2)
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


def _far_turns(random: Generator) -> np.ndarray:
    """As `_turns`, with one iris or both almost out of sight. The eye on the picture's left turns out to the left."""

    def rolled() -> float:
        return random.uniform(40, 62) if random.random() < 0.5 else -random.uniform(35, 48)

    outwards = [rolled(), rolled() if random.random() < 0.4 else 0]
    return np.column_stack([random.permutation(outwards) * (-1, 1), (0, 0)])


def _truth(turns: np.ndarray = _AHEAD, closed: np.ndarray = _OPEN, hollow: bool = False) -> Gaze:
    """`turns` and `closed` are of the eyes on the picture's left and right."""
    left, right = _RADIUS * np.sin(np.radians(turns))
    apart, above = right - left
    return Gaze(apart, above, _HEIGHT * (closed[1] - closed[0]), _HEIGHT * hollow)


def _shown_by(name: str, scene: renders.Scene) -> Gaze:
    """The character's left eye is on the picture's right."""
    closed = np.resize(scene.shapes.get("blink", 0), 2).clip(0, 1)
    return _truth(np.reshape(scene.gaze, (2, 2))[::-1], closed[::-1], name == "missing_eyes")


def _shade_lids(canvas: Canvas) -> None:
    """Dark eye shadow, with which a closed eye looks much like an empty socket."""
    shadow = canvas.pixels * canvas.between(0.15, 0.6) * canvas.rng.uniform(0.8, 1.2, 3)
    for eye in canvas.face.eyes:
        lid = eye.centre - 0.08 * eye.width * canvas.face.down
        canvas.paint(shadow, canvas.ellipse(lid, 0.62 * eye.width, 0.3 * eye.width, 0.4))


def _painted(face: Example, random: Generator) -> Iterator[Pair]:
    image, points = load_image(face.path).convert("RGB"), face.features.faces[0].landmarks
    if not face.cues & {"uneven_eyes", "black_eyes"}:
        yield from [(eye_crops(image, points), Gaze())] * 3
    if not (may_be_altered(face) and shows_faults(face)):
        return
    eyes = points[[*LEFT_EYE, *RIGHT_EYE]]
    corner, size = eyes.min(axis=0) - 0.5 * points.pupil_distance, np.ptp(eyes, axis=0) + points.pupil_distance
    left, top = corner.round().astype(int).tolist()
    image, points = image.crop((left, top, left + size[0], top + size[1])), points.moved(shift=(-left, -top))
    for closed in (np.ones(2), random.permutation(2)):
        canvas = Canvas(image, points, random)
        for eye in compress(canvas.face.eyes, closed):
            close_eye(canvas, eye, random.uniform(0.6, 1))
        if random.random() < 0.5:
            _shade_lids(canvas)
        yield eye_crops(Image.fromarray(eight_bit(canvas.pixels)), points), _truth(closed=closed)
    yield eye_crops(with_fault(image, points, "missing_eyes", 1, random), points), _truth(hollow=True)
    for turned in [_turns] * _PAINTED_TURNS + [_far_turns] * _FAR_TURNS:
        canvas, turns, followed = Canvas(image, points, random), turned(random), points.points.copy()
        for eye, outline, (across, up) in zip(canvas.face.eyes, (LEFT_EYE, RIGHT_EYE), np.radians(turns), strict=True):
            # A painted iris is not foreshortened, so it must slide further to be hidden as much.
            shift = _RADIUS * complex(math.sinh(across), -math.sin(up))
            turn_eye(canvas, eye, shift)
            followed[list(outline), 0] += _FOLLOWING * shift.real * eye.width
        yield eye_crops(Image.fromarray(eight_bit(canvas.pixels)), Landmarks(followed)), _truth(turns)


def _own_scenes(random: Generator) -> Iterator[tuple[str, renders.Scene]]:
    """Eyes that turn, and then lids and sockets. Half of the latter have no texture, where they are hardest to read."""
    for number in range(2 * _RENDERS):
        scene = renders.Scene(gaze=tuple(_turns(random).ravel().tolist())) + renders.setting(random, 0.3)
        if number >= _RENDERS:
            scene += renders.other_make(_LOOKS[number % len(_LOOKS)], random)
        elif number % 2:
            scene += renders.style(random)
        yield "turned", scene
    for look in (*_LOOKS, "own", "own", *["clay"] * 5):
        base = renders.style(random) if look == "own" else renders.other_make(look, random)
        for name, change in (
            ("expression", renders.Scene({"blink": random.uniform(0, 1)})),
            ("stuck_lid", renders.Scene({"blink": tuple(random.permutation([random.uniform(0.4, 1), 0]).tolist())})),
            ("missing_eyes", renders.changed(eyes={"hidden": True})),
            ("rest", renders.Scene()),
        ):
            yield name, base + change + renders.setting(random, 0.2)
    for look in _LOOKS * 2 * _FAR_TURNS:
        rolled = renders.Scene(gaze=tuple(_far_turns(random)[::-1].ravel().tolist()))
        yield "turned", rolled + renders.other_make(look, random) + renders.setting(random, 0.2)


def _rendered(studio: renders.Studio, path: Path, seed: int, cache: Path | None) -> Iterator[Pair]:
    """Its own renders, and those of the engine's in which the eyes are at rest, closed, missing or changed."""
    for name, scene in _own_scenes(np.random.default_rng(seed)):
        image = studio.draw(path, renders.VALID, scene)
        if faces := cached(cache, f"{digest(image)}-faces", partial(find_faces, image)):
            yield from [(eye_crops(image, faces[0].landmarks), _shown_by(name, scene))] * 8
    for _, scenes in renders.every_style(seed):
        for name, scene in scenes:
            if ("blink" in scene.shapes or name in _OTHER_EYES) and scene.gaze[0] == scene.gaze[2]:
                image = studio.draw(path, renders.VALID, scene)
                if seen := cached(cache, digest(image), partial(embed, image)).faces:
                    yield from [(eye_crops(image, seen[0].landmarks), _shown_by(name, scene))] * 3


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
    crops, targets = torch.stack([crop for crop, _ in pairs]), torch.tensor([truth for _, truth in pairs]).float()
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
        for path in learned_from(list(rigged)):
            pairs += _rendered(studio, path, list(rigged).index(path), args.cache)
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
