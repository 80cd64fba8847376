"""The base classes of engines: any engine assesses a face, and a generative one also answers prompts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from threading import Event
from typing import TypeVar

from PIL.Image import Image

from uvestudy.engines.calls import concurrently
from uvestudy.engines.zerogpu import QuotaSpent
from uvestudy.errors import Refusal
from uvestudy.pcot.assessment import Assessment
from uvestudy.pcot.parser import LOCAL_ADVICE, Unparsable, parse, parse_partial
from uvestudy.pcot.queries import FULL, Query

_Item = TypeVar("_Item")
_Kept = TypeVar("_Kept")

MAX_NEW_TOKENS = 2048
TRIES = 3
# The decodings that feed the headings: with the greedy digits, or with each score's expectation.
GUIDED = ("guided", "expected")
LARGER_MODEL = "Try again, or choose a larger model."


class Engine(ABC):
    """Turns images into Assessments.

    `name` is recorded with every answer. `standing` says, in a sentence or two, what the model is and how well it
    is known to do. `training_hashes` are the perceptual hashes of the images it was fitted to, where known.
    `version` tells apart engines that share a name but answer differently; it is empty where there is only one.
    """

    name: str
    standing: str
    training_hashes: tuple[str, ...] = ()
    version: str = ""
    is_remote: bool = False

    @property
    def plain(self) -> "Engine":
        """The engine that this one wraps, to correct or replace its scores, or else itself."""
        return self

    @abstractmethod
    def assess_many(self, images: Iterable[Image]) -> Iterator[Assessment | Refusal]:
        """One result for each image, in order; a failure is yielded, so that the others go on.

        ZeroGPU's spent quota is raised instead, since no later image would fare better.
        """

    def assess(self, image: Image) -> Assessment:
        (result,) = self.assess_many([image])
        if isinstance(result, Refusal):
            raise result
        return result

    def stream(self, image: Image) -> Iterator[Assessment]:
        """The assessment as it grows; the last one is whole."""
        yield self.assess(image)


@dataclass(frozen=True)
class Completion:
    """A model's raw answer, and the tokens that it took."""

    text: str
    prompt_tokens: int = 0
    answer_tokens: int = 0


@dataclass(frozen=True)
class Question:
    """`query` says how an assessment is read from the answer. `prompt` may be a clarification of the query's own."""

    images: tuple[Image, ...]
    prompt: str
    query: Query = FULL

    @classmethod
    def of(cls, images: Sequence[Image], query: Query) -> "Question":
        return cls(tuple(images), query.prompt, query)


@dataclass(frozen=True)
class Attempt:
    """The result of one question, with the raw answer of every try."""

    result: Assessment | Refusal
    answers: tuple[str, ...]


class GenerativeEngine(Engine):
    """An engine that answers any prompt, and assesses by asking `query`.

    `concurrency` is how many calls are worth making at once, and `batch_size` how many images are asked about together.
    `decoding` is "free" (greedy), "sampled" or one of GUIDED. `advice` says what to try when an answer is unreadable.
    `is_tuned` marks a model that was trained to answer `query`.
    """

    query: Query = FULL
    concurrency: int = 1
    batch_size: int = 1
    decoding: str = "free"
    advice: str = LOCAL_ADVICE
    is_tuned: bool = False

    @abstractmethod
    def complete(self, images: Sequence[Image], prompt: str) -> Completion:
        """Answer greedily; safe to call from several threads."""

    def generate(self, images: Sequence[Image], prompt: str) -> str:
        return self.complete(images, prompt).text

    def assess_many(self, images: Iterable[Image]) -> Iterator[Assessment | Refusal]:
        return (attempt.result for attempt in self.attempts(images))

    def attempts(self, images: Iterable[Image]) -> Iterator[Attempt]:
        return self.ask_many(Question.of([image], self.query) for image in images)

    def stream(self, image: Image) -> Iterator[Assessment]:
        return self.ask_live(Question.of([image], self.query))

    def ask_many(self, questions: Iterable[Question]) -> Iterator[Attempt]:
        """Ask each question, and again with a clarification while its answer cannot be read.

        The questions' prompts may differ, but their queries must ask for the same parts.
        """
        if self.is_remote:
            # Few calls run ahead of the caller, so that one who stops has paid for little that it did not get.
            yield from concurrently(self._attempt, questions, self.concurrency, in_order=True)
            return
        remaining = iter(questions)
        while batch := list(islice(remaining, self.batch_size)):
            yield from self._read_or_ask_again(batch, self._answer(batch))

    def ask_live(self, question: Question) -> Iterator[Assessment]:
        """The answer as it grows; the last one is whole."""
        text = ""
        for text in self._answer_live(question):
            yield parse_partial(text, self.name, question.query)
        (attempt,) = self._read_or_ask_again([question], [text])
        if isinstance(attempt.result, Refusal):
            raise attempt.result
        yield attempt.result

    def _attempt(self, question: Question) -> Attempt:
        return self._read_or_ask_again([question], [self._answer_one(question)])[0]

    def _answer(self, questions: Sequence[Question]) -> Sequence[str | Refusal]:
        if self.concurrency == 1 or len(questions) == 1:
            return [self._answer_one(question) for question in questions]
        with ThreadPoolExecutor(self.concurrency) as pool:
            return list(pool.map(self._answer_one, questions))

    def _answer_one(self, question: Question) -> str | Refusal:
        try:
            return self.generate(question.images, question.prompt)
        except QuotaSpent:
            raise
        except Refusal as refusal:
            return refusal

    def _answer_live(self, question: Question) -> Iterator[str]:
        """Yield the whole text so far, each time that it has grown."""
        yield self.generate(question.images, question.prompt)

    def _read_or_ask_again(self, questions: Sequence[Question], answers: Sequence[str | Refusal]) -> list[Attempt]:
        attempts = [self._read(one.query, answer, ()) for one, answer in zip(questions, answers, strict=True)]
        asked: set[tuple[int, str]] = set()
        for _ in range(TRIES - 1):
            prompts = [
                (index, questions[index].query.clarified(attempt.result.missing))
                for index, attempt in enumerate(attempts)
                if isinstance(attempt.result, Unparsable)
            ]
            # Decoding is greedy, so a question that was already asked would get the same answer.
            prompts = [pair for pair in prompts if pair not in asked]
            if not prompts:
                break
            asked.update(prompts)
            again = self._answer([replace(questions[index], prompt=prompt) for index, prompt in prompts])
            for (index, _prompt), answer in zip(prompts, again, strict=True):
                attempts[index] = self._read(questions[index].query, answer, attempts[index].answers)
        return attempts

    def _read(self, query: Query, answer: str | Refusal, earlier: tuple[str, ...]) -> Attempt:
        if isinstance(answer, Refusal):
            return Attempt(answer, earlier)
        try:
            return Attempt(parse(answer, self.name, query, self.advice), (*earlier, answer))
        except Unparsable as unparsable:
            return Attempt(unparsable, (*earlier, answer))


class Reprompted(GenerativeEngine):
    """A loaded engine, asked another query. It decodes freely, unless told to `keep_decoding`."""

    advice = LARGER_MODEL

    def __init__(self, engine: GenerativeEngine, query: Query, keep_decoding: bool = False) -> None:
        self._engine, self.query, self._keep_decoding = engine, query, keep_decoding
        self.name, self.standing, self.training_hashes = engine.name, engine.standing, engine.training_hashes
        self.concurrency = self.batch_size = engine.concurrency
        self.is_remote, self.is_tuned = engine.is_remote, engine.is_tuned

    @property
    def version(self) -> str:  # type: ignore[override]
        return self._engine.version

    @property
    def decoding(self) -> str:  # type: ignore[override]
        return "free" if self._engine.decoding in GUIDED and not self._keep_decoding else self._engine.decoding

    def complete(self, images: Sequence[Image], prompt: str) -> Completion:
        return self._engine.complete(images, prompt)

    def ask_many(self, questions: Iterable[Question]) -> Iterator[Attempt]:
        return self._engine.ask_many(questions) if self._keep_decoding else super().ask_many(questions)


def calls_at_once(engine: Engine) -> int:
    """How many threads should ask this engine. A local one is better given a stream of pictures, which it batches."""
    return asked.concurrency if isinstance(asked := engine.plain, GenerativeEngine) and asked.is_remote else 1


def assess_and_keep(
    engine: Engine,
    items: Sequence[_Item],
    load: Callable[[_Item], Image],
    keep: Callable[[_Item, Assessment | Refusal], _Kept],
    stop: Event | None = None,
) -> Generator[_Kept, None, None]:
    """Assess each item's picture, hand the result to `keep` as it arrives, and yield what that returns.

    With a remote model, `keep` is called from several threads and in any order. Setting `stop`, or closing the
    generator, sends no more calls; the answers to those under way are still kept.
    """
    stop = stop or Event()
    if not (isinstance(asked := engine.plain, GenerativeEngine) and asked.is_remote):
        images = (load(item) for item in takewhile(lambda _: not stop.is_set(), items))
        yield from (keep(item, result) for result, item in zip(engine.assess_many(images), items, strict=False))
        return

    def ask(item: _Item) -> _Kept:
        image = load(item)
        try:
            answer = engine.assess(image)
        except Refusal as refusal:
            return keep(item, refusal)
        return keep(item, answer)

    yield from concurrently(ask, items, asked.concurrency, stop)
