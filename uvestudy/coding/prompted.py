"""The automatic coder that asks a remote language model."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from string import Template
from typing import Any

from uvestudy.codebook.entries import POLARITIES, Code, Codebook
from uvestudy.engines.base import GenerativeEngine
from uvestudy.pcot.markup import without_thinking

# The codebook is most of each prompt, so it is sent once for several texts.
TEXTS_AT_ONCE = 15


class PromptedCoder:
    def __init__(self, engine: GenerativeEngine) -> None:
        self.engine = engine
        self.name = engine.name

    def code(self, texts: Sequence[str], codebook: Codebook) -> Iterator[frozenset[Code] | None]:
        batches = [texts[start : start + TEXTS_AT_ONCE] for start in range(0, len(texts), TEXTS_AT_ONCE)]
        with ThreadPoolExecutor(self.engine.concurrency) as pool:
            answers = pool.map(lambda batch: self.engine.generate([], _prompt(batch, codebook)), batches)
            for batch, answer in zip(batches, answers, strict=True):
                by_number = _object_in(answer)
                yield from (_codes(by_number.get(str(number + 1)), codebook) for number in range(len(batch)))


def _prompt(texts: Sequence[str], codebook: Codebook) -> str:
    return Template(Path(__file__).with_suffix(".txt").read_text(encoding="utf-8")).substitute(
        codebook="\n".join(f"{e.id} ({codebook.title(e.id)}): {e.definition}" for e in codebook.deviations.values()),
        texts=json.dumps(dict(enumerate(texts, 1)), ensure_ascii=False, indent=0),
        example=next(iter(codebook.deviations)),
    )


def _object_in(answer: str) -> dict[str, Any]:
    """The JSON object in an answer, past any reasoning or code fence."""
    answer = without_thinking(answer)
    try:
        return json.loads(answer[answer.index("{") : answer.rindex("}") + 1])
    except ValueError:
        return {}


def _codes(given: Any, codebook: Codebook) -> frozenset[Code] | None:
    """An answer with an invented id is a failure, not a text with fewer cues."""
    if not isinstance(given, list):
        return None
    codes = set()
    for pair in given:
        match pair:
            case [str(deviation), str(polarity)] if deviation in codebook.deviations and polarity in POLARITIES:
                codes.add(Code(deviation, polarity))
            case _:
                return None
    return frozenset(codes)
