"""Tune SmolVLM-256M on the mathur2016 rationales in five folds, and score each face while it is unseen.

Then tune it on all 80, for the demo page. Everything is kept in --output, so a second call resumes or only reports.
"""

import multiprocessing
from argparse import ArgumentParser
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from train.ablate import score_variants, train_variants
from train.answers import MEAN, Answer, Entrant, ask
from train.lines import Line, read_lines, split_of
from train.mathur2016 import FOLDS, joined_lines, write_lines
from train.measure import record_results
from train.recipe import RECIPES, read_recipe
from train.tables import Results, ablation_section, evaluation_section, show
from train.training import Run, train
from train.variants import VARIANTS
from uvestudy.cli import terminal
from uvestudy.pcot.assessment import SCORED_PARTS
from uvestudy.pcot.parser import parse
from uvestudy.pcot.queries import FULL
from uvestudy.report.document import Paragraph, Section
from uvestudy.settings import Settings

FULL_VARIANT = Entrant(VARIANTS["full"], "full", FULL.parts)
METHOD = "cross-validated, by adapters of the same recipe that each left some of the faces out"


def run_fold(run: Run, data: Path, variants: list[str]) -> Results:
    lines = read_lines(data)
    train_variants(run, lines, variants)
    return score_variants(run, lines, variants)


def run_all_faces(run: Run, data: Path) -> None:
    train(run, read_lines(data))


def run_untuned(run: Run, data: Path) -> list[Answer]:
    """On one fold only, since an untuned model may ramble for 2,048 tokens at each try."""
    return ask(run.recipe.backbone, FULL, split_of(read_lines(data), "test"), run.output / "answers", Settings())


def answers_section(answers: list[Answer], untuned: list[Answer], lines: list[Line]) -> Section:
    """How often free decoding parses, how varied the texts are, and three answers that were not picked by merit."""
    read = [answer for answer in answers if answer.scores]
    texts = Counter(parse(answer.tries[-1], "").parts["affinity"].text for answer in read)
    taught = {line.assessment.parts["affinity"].text for line in lines}
    paragraphs = [
        f"Free decoding parsed at the first try: {sum(a.parsed_first for a in answers)} of {len(answers)}."
        + (
            f" Untuned, with the long prompt: {sum(a.parsed_first for a in untuned)} of {len(untuned)}."
            if untuned
            else ""
        ),
        f"Affinity texts: {len(texts)} distinct; the commonest was given to {max(texts.values(), default=0)} of "
        f"{len(answers)} faces; {sum(texts[text] for text in taught)} repeat a training text word for word.",
        "The answers for the faces rated lowest, median and highest in affinity:",
    ]
    by_name = {answer.image: answer for answer in answers}
    ranked = sorted((line for line in lines if line.name in by_name), key=lambda line: line.rating("affinity") or 0)
    for line in (ranked[0], ranked[len(ranked) // 2], ranked[-1]):
        ratings = ", ".join(f"{part} {r:.1f}" for part in SCORED_PARTS if (r := line.rating(part)) is not None)
        paragraphs.append(f"{line.image.name} (rated: {ratings}). " + by_name[line.name].tries[-1].replace("\n", " | "))
    return Section("The full variant's answers", [Paragraph(text) for text in paragraphs])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--faces", type=Path, default=Path("../shared/data/mathur2016"), metavar="DIR")
    parser.add_argument("--output", type=Path, default=Path("runs/mathur2016"), metavar="DIR")
    parser.add_argument("--folds", type=int, choices=range(2, 11), default=FOLDS)
    parser.add_argument("--first-fold", action="store_true", help="for a slow machine: run that fold and nothing else")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=["image-only"], help="beside the full one")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change the recipe")
    parser.add_argument("--jobs", type=terminal.count, default=1, help="folds at once; one leaves a GPU mostly idle")
    args = parser.parse_args()

    joined = joined_lines(args.faces, args.folds)
    numbers = [1] if args.first_fold else range(1, args.folds + 1)
    data = {fold: write_lines(joined, fold, args.output / f"fold-{fold}.jsonl") for fold in numbers}
    everything = write_lines(joined, None, args.output / "all.jsonl")
    run = Run(read_recipe(RECIPES / "smolvlm-256m.toml", args.set), args.output, cache=args.output / "features")
    final = replace(run, output=args.output / "smolvlm-256m-mathur2016")
    variants = [variant for variant in VARIANTS if variant in ("full", *args.variants)]

    pooled: dict[Entrant, list[Answer]] = defaultdict(list)
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool:
        folds = [
            pool.submit(run_fold, replace(run, output=args.output / f"fold-{fold}"), path, variants)
            for fold, path in data.items()
        ]
        if not args.first_fold:
            all_faces, asked = pool.submit(run_all_faces, final, everything), pool.submit(run_untuned, run, data[1])
        for fold in folds:
            for entrant, answers in fold.result().items():
                pooled[entrant] += answers

    lines = read_lines(everything)
    if args.first_fold:
        adapter, untuned = args.output / "fold-1" / "full", []
    else:
        all_faces.result()
        adapter, untuned = final.output, asked.result()
        record_results(adapter, pooled[FULL_VARIANT], pooled[MEAN], lines, METHOD)
    main_rows = {entrant: a for entrant, a in pooled.items() if entrant.setting in ("full", "image-only", MEAN.setting)}
    sections = [evaluation_section(main_rows, lines), ablation_section(pooled, lines)]
    show([*sections, answers_section(pooled[FULL_VARIANT], untuned, lines)], args.output)
    print(f"\nTry it: uvestudy serve --model {adapter}")


if __name__ == "__main__":
    terminal.run(main)
