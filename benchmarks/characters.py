"""Draws every character in a folder as one sheet.

    python -m benchmarks.characters ../shared/data/avatars --sheet sheet.png

Each GLB and VRM is also drawn from a copy that is scaled by 100, turned and stripped of its bones' names.
"""

import argparse
import math
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from tests.characters.glb import Glb
from uvestudy.characters.files import is_character
from uvestudy.characters.renderer import Renderer

_TILE, _COLUMNS = 200, 8


def draw_sheet(paths: Sequence[Path], sheet: Path) -> None:
    pictures = []
    with Renderer() as renderer, tempfile.TemporaryDirectory() as folder:
        for path in paths:
            pictures.append(original := renderer.open(path).draw())
            if path.suffix != ".fbx":
                changed = Glb.read(path).without_names().moved(100, (-70, 130, 20)).write(Path(folder) / path.name)
                pictures.append((copy := renderer.open(changed)).draw())
                apart = np.abs(np.asarray(pictures[-1], float) - np.asarray(original)).mean()
                print(
                    f"{path.name}: the copy was found by {copy.found_by}, {apart:.2f} of 255 levels apart", flush=True
                )
    whole = Image.new("RGB", (_COLUMNS * _TILE, math.ceil(len(pictures) / _COLUMNS) * _TILE), "white")
    for index, picture in enumerate(pictures):
        whole.paste(picture.resize((_TILE, _TILE)), (index % _COLUMNS * _TILE, index // _COLUMNS * _TILE))
    whole.save(sheet)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sheet", type=Path, required=True, help="write the sheet here")
    args = parser.parse_args()
    draw_sheet(sorted(filter(is_character, args.folder.iterdir())), args.sheet)


if __name__ == "__main__":
    main()
