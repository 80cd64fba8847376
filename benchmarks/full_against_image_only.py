"""Tune SmolVLM-256M to write the four stages, and to write the score alone, and score both against people's ratings.

It learns from a starter set, whose teacher is `lite` fitted without `characters`. But the form of `lite` was chosen on
their ratings, so with --blind it learns from a model's labels instead. Everything is kept in --output, so a second call
resumes or only reports.
"""

import random
import statistics
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from train.lite.basis import embedded
from train.lite.cache import CACHE_HELP
from train.lite.examples import DATA_HELP, SCALES, Example, all_examples, label_rows
from train.lite.fitting import all_prompts, fit
from uvestudy.cli import terminal
from uvestudy.dimensions import DIMENSIONS, LOCAL_DIMENSIONS
from uvestudy.engines.lite.answers import texts
from uvestudy.engines.lite.cues import cue_entries, cues_to_name
from uvestudy.engines.lite.engine import LiteEngine
from uvestudy.engines.lite.weights import REALISM, Prediction, local_gaps
from uvestudy.faces.finder import find_faces
from uvestudy.files.images import load_image
from uvestudy.files.options import TableOptions
from uvestudy.files.ratings import read_rated_images
from uvestudy.files.whole import write_json_lines
from uvestudy.pcot.queries import query_for
from uvestudy.report.document import Paragraph, Section
from uvestudy.report.plain import as_text
from uvestudy.settings import Settings
from uvestudy.training.answers import Answer, Entrant, ask
from uvestudy.training.cutouts import cut_out, head_mask
from uvestudy.training.lines import Line, read_lines
from uvestudy.training.recipe import read_recipe
from uvestudy.training.run import Run, train
from uvestudy.training.starter import RECIPE_CHANGES, starter_lines
from uvestudy.training.tables import evaluation_section

COMPARED = ("image-only", "full")
RATED = ("human_likeness", "affinity")
JUDGED = 20
CHANGES = (*RECIPE_CHANGES, "epochs=1", "batch=8", "speed.device_batch=8", "lora.dropout=0")


def untested(examples: Sequence[Example]) -> list[Example]:
    tested = {example.identity for example in examples if example.source == "characters"}
    return [example for example in examples if example.identity not in tested]


def starter_rows(data: Path, folder: Path, cache: Path | None) -> Iterator[dict]:
    examples = untested(all_examples(data, cache))
    teacher = LiteEngine(weights=fit(examples, embedded(all_prompts(), cache)))
    for path in (example.path for example in examples if example.labels):
        yield from starter_lines(load_image(path), path.stem, folder, teacher)


def blind_rows(data: Path, folder: Path, cutouts: int) -> Iterator[dict]:
    """The faces that nobody rated, each with its model-labelled scores, and its cues in the words of `lite`.

    The warmth label is left out, because `lite` took it up for its gain on the ratings of `characters`.
    """
    rows = label_rows(data)
    rated = {row["identity"] for row in rows if row["set"] in SCALES}
    rows = [row for row in rows if row["identity"] not in rated]
    realism = np.array([[row[name] for name in REALISM] for row in rows])
    for row, gaps in zip(rows, local_gaps(realism, np.polyfit(realism[:, 0], realism[:, 1:], 1)), strict=True):
        scores: dict[str, float] = {name: row[name] for name in DIMENSIONS}
        kind = row["kind"].replace("generated", "person")
        cues = cues_to_name({key: 1 for key in row["cues"] if key in cue_entries()}, kind == "person")
        cues.sort(key=lambda cue: cue.pleases != (scores["affinity"] >= 3))
        labelled = Prediction(scores, {kind: 1}, {}, {}, dict(zip(LOCAL_DIMENSIONS, gaps, strict=True)), 0, 0, 0)
        parts: dict[str, dict] = {part: {"text": text} for part, text in texts(labelled, cues).items()}
        for part, score in scores.items():
            parts[part] |= {"score": score, "score_source": "model"}
        for path in (row["path"], *_cut_outs(row["path"], folder, cutouts)):
            yield {"image": str(path.resolve()), "split": "train", "review": "unreviewed", **parts}


def _cut_outs(path: Path, folder: Path, count: int) -> Iterator[Path]:
    image, chance = load_image(path), random.Random(path.stem)
    for face in find_faces(image)[:1] if count else ():
        for copy in (folder / f"{path.stem}-{number}.png" for number in range(count)):
            cut_out(image, face, head_mask(image, face), chance).save(copy)
            yield copy


def rated_rows(data: Path, source: str) -> list[dict]:
    scales = TableOptions.parse(scales=[f"{part}={low}:{high}" for part, (low, high) in SCALES[source].items()])
    faces = read_rated_images(data / source / "faces.csv", data / source / "images", scales).images
    return [
        {"image": str(Path(face.file.path).resolve()), "split": "test"} | {p: {"score": face.means[p]} for p in RATED}
        for face in faces
    ]


def constant(lines: Sequence[Line], tested: Sequence[Line]) -> list[Answer]:
    """The mean score of `lines`, for every tested face."""
    means = {part: statistics.fmean(line.assessment.parts[part].score or 0 for line in lines) for part in RATED}
    return [Answer(line.name, line.phash, means) for line in tested]


def answers_section(answers: Sequence[Answer], tested: Sequence[Line]) -> Section:
    """Answers that were not picked by merit, to be read beside the pictures."""
    texts = {each.image: each.tries[-1].replace("\n", " | ") for each in answers}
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
    parser.add_argument("data", type=Path, metavar="DATA", help=DATA_HELP)
    parser.add_argument("--cache", type=Path, metavar="DIR", help=CACHE_HELP)
    parser.add_argument("--output", type=Path, default=Path("runs/real"), metavar="DIR")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change the recipe")
    parser.add_argument("--variants", nargs="+", choices=COMPARED, default=COMPARED)
    parser.add_argument("--blind", type=int, metavar="N", help="learn from labels, with N cut-outs of each face")
    parser.add_argument("--tested", choices=SCALES, default="characters", help="choose recipes on the other set")
    args = parser.parse_args()

    recipe = read_recipe("smolvlm-256m", [*CHANGES, *args.set])
    write_json_lines(args.output / "test.jsonl", rated_rows(args.data, args.tested))
    tested = read_lines(args.output / "test.jsonl")
    if not (file := args.output / "train.jsonl").exists():
        if args.blind is None:
            write_json_lines(file, list(starter_rows(args.data, args.output, args.cache)))
        else:
            write_json_lines(file, list(blind_rows(args.data, args.output, args.blind)))
    learnt = read_lines(file)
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
