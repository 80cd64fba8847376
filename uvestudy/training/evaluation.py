"""Score models on the test split. An adapter's results go into its record, its model card and the demo."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from uvestudy.engines.specs import parse_spec
from uvestudy.files.text import counted
from uvestudy.pcot.adapter import write_adapter_info
from uvestudy.pcot.assessment import SCORED_PARTS
from uvestudy.pcot.queries import Query, query_for
from uvestudy.pcot.text import HEADINGS
from uvestudy.settings import Settings
from uvestudy.training.answers import MEAN, Answer, Entrant, adapter_info, ask, mean_answers
from uvestudy.training.lines import Line, split_of
from uvestudy.training.record import Measured, Record, estimate, finished_adapter, read_record, write_card, write_record
from uvestudy.training.tables import part_scores

HELD_OUT = "a test split that it was not trained on"


def measure(folder: Path, lines: Sequence[Line]) -> None:
    """Ask the adapter about the test split, and record how it did."""
    tested, info = split_of(lines, "test"), finished_adapter(folder)[1]
    answers = ask(str(folder), info.query, tested, folder / "answers", Settings())
    record_results(folder, answers, mean_answers(split_of(lines, "train"), tested), tested, HELD_OUT)


def record_results(
    folder: Path, answers: Sequence[Answer], means: Sequence[Answer], lines: Sequence[Line], method: str
) -> None:
    """Store the scores, leaving out images that the adapter was trained on. If no rated image is left, store none."""
    record, info = finished_adapter(folder)
    rated = {line.name for line in lines if line.rating("affinity") is not None and not line.practice}
    unseen = [answer for answer in answers if not answer.seen and answer.image in rated]
    if not unseen:
        return
    scored = {part: part_scores(unseen, lines, part) for part in SCORED_PARTS if part in info.query.parts}
    names = {answer.image for answer in unseen}
    floor = part_scores([mean for mean in means if mean.image in names], lines, "affinity")
    measured = Measured(
        method=method,
        images=len(unseen),
        parsed_first=sum(answer.parsed_first for answer in unseen),
        scores={part: _without_nan(scores) for part, scores in scored.items() if scores["n"] + scores["failed"]},
        mean_mae=_without_nan(floor)["mae"],
    )
    record = replace(record, measured=measured)
    write_adapter_info(folder, replace(info, standing=_standing(record, measured)))
    write_card(folder, record)
    write_record(folder, record)


def _without_nan(scores: dict[str, float]) -> dict[str, float | None]:
    return {name: None if math.isnan(value) else value for name, value in scores.items()}


def _standing(record: Record, measured: Measured) -> str:
    results = ", ".join(f"{HEADINGS[part].lower()} r = {estimate(s, 'r')}" for part, s in measured.scores.items())
    error, floor = measured.scores["affinity"]["mae"], measured.mean_mae
    if error is not None and floor is not None:
        results += f"; its affinity is off by {error:.2f} on average, and a constant guess by {floor:.2f}"
    teacher = " that lite labelled" if record.lines.get("from_lite") == record.lines["total"] else ""
    return (
        f"Tuned on {counted(record.lines['total'], 'picture')}{teacher}; not the paper's UVE-PCoT model. "
        f"Against people's ratings of {counted(measured.images, 'face')} ({measured.method}): {results}. "
        "Its words may name things that are not there."
    )


def evaluate(
    specs: Sequence[str], lines: Sequence[Line], output: Path, settings: Settings, untrained: Sequence[str]
) -> dict[Entrant, list[Answer]]:
    """Score each model. An adapter gets its training prompt; an untuned model is asked in each `untrained` setting."""
    tested = split_of(lines, "test")
    means = mean_answers([line for line in lines if line.split == "train"], tested)
    # Listed first, so that a mistyped name is refused before any model has run.
    rows = [(spec, *asked) for spec in dict.fromkeys(specs) for asked in _settings_of(spec, untrained)]
    results = {}
    for spec, setting, query in rows:
        answers = ask(spec, query, tested, output / "answers", settings)
        results[Entrant(spec, setting, query.parts if query else SCORED_PARTS)] = answers
        if read_record(Path(spec)):
            record_results(Path(spec), answers, means, tested, HELD_OUT)
    return results | ({MEAN: means} if means[0].scores else {})


def _settings_of(spec: str, untrained: Sequence[str]) -> Iterator[tuple[str, Query | None]]:
    if parse_spec(spec).kind in ("lite", "calibrated"):
        yield "calibrated", None
    elif info := adapter_info(spec):
        yield f"tuned, {info.variant}", info.query
    else:
        yield from ((setting, query_for(setting)) for setting in untrained)
