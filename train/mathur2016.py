"""Training lines for the 80 robot faces of Mathur and Reichling (2016), from their ratings and our rationales.

The rationales, and the geometry, texture and hair scores in them, are model-labelled. No expert has reviewed them.
"""

import json
import random
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from uvestudy.cli import terminal
from uvestudy.errors import Refusal
from uvestudy.files.options import TableOptions
from uvestudy.files.ratings import read_rated_images
from uvestudy.files.whole import write_json_lines

_RATIONALES = Path(__file__).parent / "data" / "mathur2016-rationales.jsonl"
FOLDS = 5
_SEED = 42
_SCALES = TableOptions.parse(scales=["human_likeness=0:100", "affinity=-100:100"])


def rationales() -> list[dict]:
    return [json.loads(text) for text in _RATIONALES.read_text(encoding="utf-8").splitlines()]


def joined_lines(folder: Path, folds: int = FOLDS) -> list[dict]:
    """Each rationale with its image's path, its two ratings and its `fold`. Each fold spans human-likeness."""
    rated = {face.name: face for face in read_rated_images(folder / "faces.csv", folder / "images", _SCALES).images}
    lines = rationales()
    if missing := [line["image"] for line in lines if line["image"] not in rated]:
        raise Refusal(f"{folder / 'faces.csv'} has no row for {', '.join(missing)}. Give the whole set of 80 faces.")
    for line in lines:
        face = rated[line["image"]]
        line |= {"image": str(Path(face.file.path).resolve()), "review": "unreviewed"}
        for part in ("human_likeness", "affinity"):
            line[part]["score"] = face.means[part]
    ranked, chance = sorted(lines, key=lambda line: line["human_likeness"]["score"]), random.Random(_SEED)
    for start in range(0, len(ranked), folds):
        for line, fold in zip(ranked[start : start + folds], chance.sample(range(folds), folds), strict=False):
            line["fold"] = fold + 1
    return lines


def write_lines(lines: Sequence[dict], test_fold: int | None, path: Path) -> Path:
    write_json_lines(path, [line | {"split": "test" if line["fold"] == test_fold else "train"} for line in lines])
    return path


def arguments() -> ArgumentParser:
    parser = ArgumentParser(prog="python -m train.mathur2016", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="holds faces.csv and images/")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE", help="the training lines to write")
    parser.add_argument("--test-fold", type=int, choices=range(FOLDS + 1), default=1, help="0 holds out no face (1)")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    args = arguments().parse_args(argv)
    print(write_lines(joined_lines(args.folder), args.test_fold, args.output))


if __name__ == "__main__":
    terminal.run(main)
