"""How often advice offers an edit that helps on unseen faces, with a sheet of every pair to look at.

Eight identities of each kind are drawn with a fixed seed, whatever their cues and whether or not a face is found. Each
is advised on by the weights of the fold that left it out. Real people are only those who agreed to be altered, and are
taken for characters. Each offered edit is made again, saved as a JPEG and assessed afresh, so that its gain is not the
very number by which it was chosen.
"""

import argparse
import io
import statistics
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from train.lite import examples
from train.lite.basis import embedded
from train.lite.cache import CACHE_HELP
from train.lite.fitting import all_prompts
from train.lite.folds import HeldOut, cross_validate
from uvestudy.engines.lite.engine import LiteEngine
from uvestudy.faces.edits import edit
from uvestudy.faces.framing import Face, Square, extent
from uvestudy.files.images import load_image
from uvestudy.pcot.assessment import Assessment
from uvestudy.workshop.advice import LEAST_GAIN, Intent, advise

_KINDS = ("cg",), ("cartoon",), ("doll",), ("robot",), ("generated", "person")
_OF_EACH_KIND = 8
_TILE, _CAPTION, _COLUMNS = 260, 32, 3


def drawn(held_out: Sequence[HeldOut], draw: int) -> list[HeldOut]:
    """Forty faces. No two draws share an identity."""
    faces = []
    for kinds in _KINDS:
        among = [each for each in held_out if each.face.kind in kinds]
        among = [each for each in among if each.face.kind != "person" or examples.may_be_altered(each.face)]
        among.sort(key=lambda each: (each.face.source, each.face.path.name))
        shuffled = (among[index] for index in np.random.default_rng(0).permutation(len(among)))
        faces += list({each.face.identity: each for each in shuffled}.values())[draw * _OF_EACH_KIND :][:_OF_EACH_KIND]
    return faces


def report(faces: Sequence[HeldOut], sheet: Path | None) -> None:
    rows, gains, pairs = [], [], []
    for each in faces:
        image, lite, name = load_image(each.face.path), LiteEngine(weights=each.weights), each.face.path.stem
        before = lite.assess(image)
        advice = advise(before, image, lite, Intent(character=True))
        offered = [hint for hint in advice.hints if hint.settings]
        if any(cue.polarity == "negative" for cue in before.cues):
            rows.append(
                {
                    "kind": each.face.kind,
                    "with a negative cue": 1,
                    "offered an edit": int(bool(offered)),
                    "for a named cue": int(any(hint.cue for hint in offered)),
                }
            )
        print(f"{name} ({before.kind}, {_affinity(before):.2f}): {advice.summary}")
        for hint in advice.hints:
            print(f"    {hint.reason}: {'not tried' if hint.gain is None else format(hint.gain, '+.2f')}")
        for hint in offered:
            face = lite.faces(image)[0]
            edited = _as_jpeg(edit(image, face.landmarks, hint.settings or {}))
            gains.append(_affinity(lite.assess(edited)) - _affinity(before))
            pairs.append(_pair(image, edited, face, f"{name} {gains[-1]:+.2f}: {hint.reason}\n{hint.advice}"))
    table = pd.DataFrame(rows).groupby("kind").sum()
    faulted, helped, _ = table.sum()
    print(f"{table}\nOf {len(faces)} faces, {faulted} have a negative cue, and {helped} of those gain {LEAST_GAIN:g}.")
    print(f"Made again, {sum(gain > 0 for gain in gains)} of {len(gains)} edits raise the affinity.")
    print(f"The least gain is {min(gains):+.2f}, and the median {statistics.median(gains):+.2f}.")
    if sheet:
        _sheet(pairs).save(sheet)


def _affinity(assessment: Assessment) -> float:
    return (assessment.affinity and assessment.affinity.score) or 0.0


def _as_jpeg(image: Image.Image) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=92)
    return load_image(file.getvalue())


def _pair(before: Image.Image, after: Image.Image, face: Face, caption: str) -> Image.Image:
    (x, y), radius = extent(face.landmarks.points)
    pair = Image.new("RGB", (2 * _TILE + 8, _TILE + _CAPTION), "white")
    for column, image in enumerate((before, after)):
        pair.paste(Square(x, y, 2.6 * radius).cut(image, _TILE), (column * _TILE, 0))
    ImageDraw.Draw(pair).text((2, _TILE), caption, "black", font_size=12)
    return pair


def _sheet(pairs: list[Image.Image]) -> Image.Image:
    width, height = pairs[0].size
    sheet = Image.new("RGB", (width * _COLUMNS, height * -(-len(pairs) // _COLUMNS)), "white")
    for index, pair in enumerate(pairs):
        sheet.paste(pair, (index % _COLUMNS * width, index // _COLUMNS * height))
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=examples.DATA_HELP)
    parser.add_argument("--cache", type=Path, metavar="DIR", help=CACHE_HELP)
    parser.add_argument("--draw", type=int, default=0, help="which forty; the advice was developed on 0 to 3")
    parser.add_argument("--sheet", type=Path, help="where to save each offered edit beside its original")
    args = parser.parse_args()
    fitted_to = examples.all_examples(args.data, args.cache)
    held_out = list(cross_validate(fitted_to, embedded(all_prompts(), args.cache)))
    report(drawn(held_out, args.draw), args.sheet)


if __name__ == "__main__":
    main()
