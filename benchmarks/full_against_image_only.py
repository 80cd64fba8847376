"""Tune SmolVLM-256M to write the four stages, and to write the score alone, and score both against people's ratings.

It learns from model-labelled faces and their cut-outs, and from no rating. It is tested on `characters`, whose
identities it never sees.
Everything is kept in --output, so a second call resumes or only reports.
"""

import random
import statistics
from argparse import ArgumentParser
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import pandas as pd

from uvestudy.cli import terminal
from uvestudy.faces.finder import find_faces
from uvestudy.files.images import load_image, png_bytes
from uvestudy.files.options import TableOptions
from uvestudy.files.ratings import read_rated_images
from uvestudy.files.whole import whole_file, write_json_lines
from uvestudy.pcot.assessment import PARTS, SCORED_PARTS
from uvestudy.pcot.queries import query_for
from uvestudy.report.document import Paragraph, Section
from uvestudy.report.plain import as_text
from uvestudy.settings import Settings
from uvestudy.training.answers import Answer, Entrant, ask
from uvestudy.training.cutouts import cut_out
from uvestudy.training.lines import Line, read_lines
from uvestudy.training.recipe import read_recipe
from uvestudy.training.run import Run, train
from uvestudy.training.starter import RECIPE_CHANGES
from uvestudy.training.tables import evaluation_section

LABELS = Path(__file__).parents[1] / "train" / "data" / "lite_labels.csv"
RATIONALES = LABELS.with_name("rationales.csv")
COMPARED = ("image-only", "full")
RATED = ("human_likeness", "affinity")
JUDGED = 20
CUTOUTS = 2
CHANGES = (*RECIPE_CHANGES, "epochs=1", "batch=8", "speed.device_batch=8", "lora.dropout=0")


def training_rows(data: Path, copies: Path) -> list[dict]:
    """Each labelled face with its rationale, as it is and cut out on other backgrounds."""
    labels = pd.read_csv(LABELS)
    tested = labels.identity[labels["set"] == "characters"]
    labels = labels[~labels.identity.isin(tested)].merge(
        pd.read_csv(RATIONALES), on=["set", "image"], suffixes=("_score", "")
    )
    rows = []
    for label in labels.to_dict("records"):
        parts = {part: {"text": label[part]} for part in PARTS}
        for part in SCORED_PARTS:
            parts[part] |= {"score": label[f"{part}_score"], "score_source": "model"}
        pictures = with_cutouts(data / label["set"] / "images" / label["image"], copies / label["set"])
        rows += [{"image": str(path.resolve()), "split": "train", "review": "unreviewed", **parts} for path in pictures]
    return rows


def with_cutouts(picture: Path, folder: Path) -> list[Path]:
    copies = [folder / f"{picture.stem}-{number}.png" for number in range(CUTOUTS)]
    if not copies[-1].exists():
        image = load_image(picture)
        for face, copy in product(find_faces(image)[:1], copies):
            with whole_file(copy) as draft:
                draft.write_bytes(png_bytes(cut_out(image, face, random.Random(copy.name))))
    return [picture, *filter(Path.exists, copies)]


def rated_rows(data: Path) -> list[dict]:
    scales = TableOptions.parse(scales=[f"{part}=1:7" for part in RATED])
    faces = read_rated_images(data / "characters/faces.csv", data / "characters/images", scales).images
    return [
        {"image": str(Path(face.file.path).resolve()), "split": "test"} | {p: {"score": face.means[p]} for p in RATED}
        for face in faces
    ]


def as_lines(rows: Sequence[dict], file: Path) -> list[Line]:
    write_json_lines(file, rows)
    return read_lines(file)


def constant(lines: Sequence[Line], tested: Sequence[Line]) -> list[Answer]:
    """The mean score of `lines`, for every tested face."""
    means = {part: statistics.fmean(line.assessment.parts[part].score or 0 for line in lines) for part in RATED}
    return [Answer(line.name, line.phash, means) for line in tested]


def answers_section(answers: Sequence[Answer], tested: Sequence[Line]) -> Section:
    """Answers that were not picked by merit, to be read beside the pictures."""
    texts = {answer.image: answer.tries[-1].replace("\n", " | ") for answer in answers}
    ranked = sorted(tested, key=lambda line: line.rating("affinity") or 0)

    def shown(lines: Sequence[Line]) -> list[str]:
        return [f"{line.image.name} (affinity {line.rating('affinity'):.1f}). {texts[line.name]}" for line in lines]

    paragraphs = [
        "The faces rated lowest, median and highest in affinity:",
        *shown([ranked[0], ranked[len(ranked) // 2], ranked[-1]]),
        f"{JUDGED} drawn at random, for counting false sentences:",
        *shown(random.Random(0).sample(list(tested), JUDGED)),
    ]
    return Section("The full variant's answers", [Paragraph(text) for text in paragraphs])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA", help="holds pool, mathur2016 and characters")
    parser.add_argument("--output", type=Path, default=Path("runs/real"), metavar="DIR")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change the recipe")
    parser.add_argument("--variants", nargs="+", choices=COMPARED, default=COMPARED)
    args = parser.parse_args()

    recipe = read_recipe("smolvlm-256m", [*CHANGES, *args.set])
    tested = as_lines(rated_rows(args.data), args.output / "test.jsonl")
    learnt = as_lines(training_rows(args.data, args.output / "cutouts"), args.output / "train.jsonl")
    for variant in args.variants:
        adapter, query = args.output / variant, query_for(variant, tuned=True)
        train(Run(recipe, adapter, variant, cache=args.output / "features"), learnt)
        results = {
            Entrant(variant, decoding, query.parts): ask(
                str(adapter), query, tested, args.output / "answers", Settings(), decoding
            )
            for decoding in ("free", "expected")
        }
        mean = {Entrant(f"Mean of the {len(learnt)} labels", "baseline", RATED): constant(learnt, tested)}
        print(as_text([evaluation_section(results | mean, tested)]), flush=True)
        if variant == "full":
            print(as_text([answers_section(next(iter(results.values())), tested)]))


if __name__ == "__main__":
    terminal.run(main)
