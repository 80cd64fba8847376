"""Tune SmolVLM-256M to write the four stages, and to write the score alone, and score both against people's ratings.

It learns from a starter set, whose teacher is `lite` fitted without `characters`. It is tested on those, so neither it
nor its teacher has seen their identities. Everything is kept in --output, so a second call resumes or only reports.
"""

import random
import statistics
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from PIL.Image import Image

from train.lite.basis import embedded
from train.lite.cache import CACHE_HELP
from train.lite.examples import DATA_HELP, Example, all_examples, features
from train.lite.fitting import all_prompts, fit
from uvestudy.cli import terminal
from uvestudy.engines.base import Engine
from uvestudy.engines.lite.answers import answer
from uvestudy.files.images import load_image
from uvestudy.files.options import TableOptions
from uvestudy.files.ratings import read_rated_images
from uvestudy.files.whole import write_json_lines
from uvestudy.pcot.assessment import Assessment
from uvestudy.pcot.queries import query_for
from uvestudy.report.document import Paragraph, Section
from uvestudy.report.plain import as_text
from uvestudy.settings import Settings
from uvestudy.training.answers import Answer, Entrant, ask
from uvestudy.training.lines import Line, read_lines
from uvestudy.training.recipe import read_recipe
from uvestudy.training.run import Run, train
from uvestudy.training.starter import RECIPE_CHANGES, starter_lines
from uvestudy.training.tables import evaluation_section

COMPARED = ("image-only", "full")
RATED = ("human_likeness", "affinity")
JUDGED = 20
CHANGES = (*RECIPE_CHANGES, "epochs=1", "batch=8", "speed.device_batch=8", "lora.dropout=0")


class Teacher(Engine):
    """`lite`, fitted anew to the `examples`."""

    name, standing = "lite", ""

    def __init__(self, examples: Sequence[Example], cache: Path | None) -> None:
        self._weights, self._cache = fit(examples, embedded(all_prompts(), cache)), cache

    def assess_many(self, images: Iterable[Image]) -> Iterator[Assessment]:
        for image in images:
            seen = features(image, self._cache)
            yield answer(seen, self._weights.predict(seen), {})


def untested(examples: Sequence[Example]) -> list[Example]:
    tested = {example.identity for example in examples if example.source == "characters"}
    return [example for example in examples if example.identity not in tested]


def training_rows(data: Path, folder: Path, cache: Path | None) -> list[dict]:
    examples = untested(all_examples(data, cache))
    teacher, faces = Teacher(examples, cache), [example.path for example in examples if example.labels]
    return [row for path in faces for row in starter_lines(load_image(path), path.stem, folder, teacher)]


def rated_rows(data: Path) -> list[dict]:
    scales = TableOptions.parse(scales=[f"{part}=1:7" for part in RATED])
    faces = read_rated_images(data / "characters/faces.csv", data / "characters/images", scales).images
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
    args = parser.parse_args()

    recipe = read_recipe("smolvlm-256m", [*CHANGES, *args.set])
    write_json_lines(args.output / "test.jsonl", rated_rows(args.data))
    tested = read_lines(args.output / "test.jsonl")
    if not (file := args.output / "train.jsonl").exists():
        write_json_lines(file, training_rows(args.data, args.output, args.cache))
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
