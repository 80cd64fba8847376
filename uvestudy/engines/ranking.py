"""Any engine's ranking of a set of images, from the least to the most strange."""

import re
from collections.abc import Sequence
from importlib.resources import files
from random import Random

from PIL.Image import Image

from uvestudy.engines.base import Engine, GenerativeEngine
from uvestudy.errors import Refusal
from uvestudy.pcot.markup import without_thinking

_AGAIN = "\n\nYour last answer could not be read. Write the line “Order:” with each image's number exactly once."
_LABEL = re.compile(r"\border\b[^:\n]*:[\s*]*([^.(\n]*)", re.I)
_ONLY_NUMBERS = re.compile(r"(?:[\W\d]|and|then|image|picture)*", re.I)


def engine_order(engine: Engine, images: Sequence[Image]) -> list[int]:
    """The images' positions, the least strange first.

    A model that answers prompts is asked what people are asked; any other is ranked by its affinity scores.
    """
    # Sets are usually listed by level, and a model that echoes the order given would look perfect.
    shown = Random(sum(sum(image.resize((2, 2)).tobytes()) for image in images)).sample(range(len(images)), len(images))
    shuffled = [images[position] for position in shown]
    order = _asked(engine, shuffled) if isinstance(engine, GenerativeEngine) else _by_affinity(engine, shuffled)
    return [shown[position] for position in order]


def parse_order(answer: str, count: int) -> list[int] | None:
    """The positions from 0, if the answer lists each image's number once: on one line, or one on each line."""
    text = without_thinking(answer)
    # Without the label, “1, 2 and 3” within a sentence is more likely a mention of the images than their order.
    lines = _LABEL.findall(text) or re.findall(r"(?:^|:)([^:\n]*)$", text, re.M)
    runs = [line for line in lines if _ONLY_NUMBERS.fullmatch(line)]
    listed = re.findall(r"^\W*(?:rank *)?\d+\W+(?:image|picture) *#?(\d+)", text, re.I | re.M)
    for numbers in [*(re.findall(r"\d+", run) for run in runs), listed]:
        if sorted(numbers) == sorted(str(number + 1) for number in range(count)):
            return [int(number) - 1 for number in numbers]
    return None


def _asked(engine: GenerativeEngine, images: Sequence[Image]) -> list[int]:
    prompt = files(__package__).joinpath("ranking.txt").read_text("utf-8").strip().format(count=len(images))
    for wording in (prompt, prompt + _AGAIN):
        answer = engine.generate(images, wording)
        if (order := parse_order(answer, len(images))) is not None:
            return order
    raise Refusal(f"{engine.name} was asked twice and gave no order of the {len(images)} images: “{answer[:200]}”")


def _by_affinity(engine: Engine, images: Sequence[Image]) -> list[int]:
    scores = []
    for result in engine.assess_many(images):
        if isinstance(result, Refusal):
            raise result
        if result.affinity is None or result.affinity.score is None:
            raise Refusal(f"{engine.name} gives no affinity score to rank by.")
        scores.append(result.affinity.score)
    return sorted(range(len(images)), key=lambda position: -scores[position])
