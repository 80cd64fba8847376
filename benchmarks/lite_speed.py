"""What a lite assessment costs, as a multiple of the bare pass of SigLIP 2's vision tower on ready pixels."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import torch

from uvestudy.engines.lite import LiteEngine
from uvestudy.engines.lite.siglip import vision_tower
from uvestudy.files.images import load_image
from uvestudy.practice.faces import practice_faces


def seconds(work: Callable[[], object]) -> float:
    start = perf_counter()
    with torch.inference_mode():
        work()
    return perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, nargs="*", help="by default, ten of the practice faces")
    paths = parser.parse_args().images or [face.path for face in practice_faces()[:10]]
    engine, tower, images = LiteEngine(), vision_tower(), [load_image(path) for path in paths]
    engine.assess(images[0])
    # In turns, so that a change in the machine's speed falls on both.
    times = [
        (seconds(partial(tower.model, tower.pixels([image]))), seconds(partial(engine.assess, image)))
        for image in images
    ]
    bare, whole = (median(column) for column in zip(*times, strict=True))
    print(f"{len(images)} images, {torch.get_num_threads()} threads; medians")
    print(f"bare vision pass {bare:.3f} s, assessment {whole:.3f} s, ratio {median(b / a for a, b in times):.2f}")


if __name__ == "__main__":
    main()
