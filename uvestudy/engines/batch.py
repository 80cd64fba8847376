"""Assesses many pictures in order. One that cannot be read or assessed gives a Refusal, and the others go on."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from PIL.Image import Image

from uvestudy.engines.base import Engine
from uvestudy.errors import Refusal
from uvestudy.pcot.assessment import Assessment


def assess_each(engine: Engine, loaders: Iterable[Callable[[], Image]]) -> Iterator[Assessment | Refusal]:
    """Pictures are read only as the engine asks for them, so a folder of any size fits in memory."""
    turns: deque[Refusal | None] = deque()

    def readable() -> Iterator[Image]:
        for load in loaders:
            try:
                image = load()
            except Refusal as refusal:
                turns.append(refusal)
            else:
                turns.append(None)
                yield image

    for result in engine.assess_many(readable()):
        while refusal := turns.popleft():
            yield refusal
        yield result
    yield from filter(None, turns)
