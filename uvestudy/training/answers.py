"""Engines' answers about test images, kept as they arrive, so that an evaluation resumes and never pays twice."""

import hashlib
import json
import os
import re
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import takewhile
from pathlib import Path
from threading import Lock
from typing import TextIO

from tqdm import tqdm

from uvestudy import __version__
from uvestudy.engines.base import Attempt, Engine, GenerativeEngine, calls_at_once
from uvestudy.engines.calls import concurrently
from uvestudy.engines.connections import variable_prefix
from uvestudy.engines.download import fetch
from uvestudy.engines.loading import load_engine
from uvestudy.engines.specs import parse_spec
from uvestudy.errors import Refusal
from uvestudy.files.copies import copied_in
from uvestudy.files.images import load_image
from uvestudy.files.text import numbered_lines
from uvestudy.pcot.adapter import AdapterInfo, read_adapter_info
from uvestudy.pcot.assessment import SCORED_PARTS
from uvestudy.pcot.parser import Unparsable
from uvestudy.pcot.queries import Query
from uvestudy.settings import Settings
from uvestudy.training.lines import Line
from uvestudy.training.record import read_record


@dataclass(frozen=True)
class Entrant:
    """A row of the tables: a model, the setting that it is asked in, and the parts that it scores there."""

    model: str
    setting: str
    parts: tuple[str, ...]


@dataclass(frozen=True)
class Answer:
    """`tries` are the raw texts, in order. No `scores` means failure. `seen`: the engine was fitted to this image."""

    image: str
    phash: str
    scores: dict[str, float]
    tries: Sequence[str] = ()
    seen: bool = False

    @property
    def asked_again(self) -> bool:
        return len(self.tries) > 1

    @property
    def parsed_first(self) -> bool:
        return bool(self.scores) and not self.asked_again


MEAN = Entrant("Training mean", "baseline", SCORED_PARTS)


def mean_answers(learnt: Sequence[Line], tested: Sequence[Line]) -> list[Answer]:
    """The floor for every model: the training images' mean rating, whatever the image."""
    ratings = {part: [r for line in learnt if (r := line.rating(part)) is not None] for part in SCORED_PARTS}
    means = {part: statistics.fmean(values) for part, values in ratings.items() if values}
    return [Answer(line.name, line.phash, means) for line in tested]


def ask(
    spec: str, query: Query | None, lines: Sequence[Line], folder: Path, settings: Settings, decoding: str | None = None
) -> list[Answer]:
    """An answer for each line. The model is loaded only if `folder` lacks some.

    It decodes as in the paper, unless `decoding` or the adapter itself asks for something else.
    """
    decoding = decoding or ((info := adapter_info(spec)) and info.decoding) or "free"
    path = folder / (("" if decoding == "free" else f"{decoding}-") + _file_name(spec, query, settings))
    answers = _kept(path)
    if waiting := [line for line in lines if (line.name, line.phash) not in answers]:
        engine = load_engine(
            spec, settings, decoding=None if parse_spec(spec).kind == "calibrated" else decoding, query=query
        )
        folder.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            for answer in tqdm(_ask_and_keep(engine, waiting, file), engine.name, total=len(waiting), unit="image"):
                answers[answer.image, answer.phash] = answer
    return [answers[line.name, line.phash] for line in lines]


def adapter_info(spec: str) -> AdapterInfo | None:
    parsed = parse_spec(spec)
    return (
        None
        if parsed.is_remote or parsed.kind in ("lite", "calibrated")
        else read_adapter_info(fetch(spec, weights=False))
    )


def _ask_and_keep(engine: Engine, lines: Sequence[Line], file: TextIO) -> Iterator[Answer]:
    """After an outage no new image is begun, but those under way are finished, second tries and all."""
    outages, writing = list[Refusal](), Lock()

    def keep(line: Line, attempt: Attempt) -> Answer | None:
        if isinstance(result := attempt.result, Refusal) and not isinstance(result, Unparsable):
            # A server that is down says nothing about the model, and must not be scored as its failure.
            remedy = "Run this again to go on from there."
            outages.append(Refusal(f"{engine.name} gave no answer for {line.name}. {result} {remedy}"))
            return None
        answer = _answer(engine, line, attempt)
        with writing:
            # The break comes first, to close a line that an earlier run was killed in.
            print("\n" + json.dumps(asdict(answer)), end="", file=file, flush=True)
        return answer

    begun = takewhile(lambda _: not outages, lines)
    if (at_once := calls_at_once(engine)) > 1:
        yield from filter(None, concurrently(lambda line: keep(line, *_attempts(engine, [line])), begun, at_once))
    else:
        yield from filter(None, map(keep, begun, _attempts(engine, lines)))
    if outages:
        raise outages[0]


def _attempts(engine: Engine, lines: Sequence[Line]) -> Iterator[Attempt]:
    images = (load_image(line.image) for line in lines)
    if isinstance(engine, GenerativeEngine):
        return engine.attempts(images)
    return (Attempt(result, ()) for result in engine.assess_many(images))


def _answer(engine: Engine, line: Line, attempt: Attempt) -> Answer:
    result = attempt.result
    parts = {} if isinstance(result, Refusal) else result.parts
    scores = {name: part.score for name, part in parts.items() if part.score is not None}
    seen = copied_in(line.phash, engine.training_hashes)
    return Answer(line.name, line.phash, scores, attempt.answers, seen)


def _kept(path: Path) -> dict[tuple[str, str], Answer]:
    answers = {}
    for _, text in numbered_lines(path) if path.is_file() else ():
        with suppress(ValueError, TypeError):
            answer = Answer(**json.loads(text))
            # An empty text is what a model gave that ran out of tokens, and a higher limit may cure it.
            if answer.scores or "" not in answer.tries:
                answers[answer.image, answer.phash] = answer
    return answers


def _file_name(spec: str, query: Query | None, settings: Settings) -> str:
    """Changes with the question and with the model behind `spec`, so that a retrained one is asked afresh."""
    identity: object
    parsed = parse_spec(spec)
    if parsed.is_remote:
        prefix = variable_prefix(parsed.name)
        identity = (spec, settings.base_url, os.environ.get(f"{prefix}_URL"), os.environ.get(f"{prefix}_MODEL"))
    elif parsed.kind in ("lite", "calibrated"):
        identity = (__version__, parsed.fit_file and parsed.fit_file.is_file() and parsed.fit_file.read_bytes())
    elif record := read_record(folder := fetch(spec, weights=False)):
        identity = (record.fingerprint, record.losses)
    else:
        identity = (folder.resolve(), (folder / "config.json").is_file() and (folder / "config.json").stat().st_mtime)
    name = re.sub(r"[^\w.-]+", "-", Path(spec).name)
    return f"{name}-{hashlib.sha256(repr((identity, query)).encode()).hexdigest()[:12]}.jsonl"
