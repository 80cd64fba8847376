"""What every engine offers, and what the generative ones add."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from PIL.Image import Image

from uvestudy.errors import Refusal
from uvestudy.pcot.assessment import Assessment


class Engine(ABC):
    """Turns images into Assessments.

    `name` is recorded with every answer. `standing` says, in a sentence or two, what the model is and how well it
    is known to do. `training_hashes` are the perceptual hashes of the images it was fitted to, where known.
    """

    name: str
    standing: str
    training_hashes: tuple[str, ...] = ()

    @abstractmethod
    def assess_many(self, images: Iterable[Image]) -> Iterator[Assessment | Refusal]:
        """One result for each image, in order; a failure is yielded, so that the others go on."""

    def assess(self, image: Image) -> Assessment:
        (result,) = self.assess_many([image])
        if isinstance(result, Refusal):
            raise result
        return result


@dataclass(frozen=True)
class Completion:
    """A model's raw answer, and the tokens that it took."""

    text: str
    prompt_tokens: int = 0
    answer_tokens: int = 0


class GenerativeEngine(Engine):
    """An engine that answers any prompt. `concurrency` is how many calls are worth making at once."""

    concurrency: int = 1

    @abstractmethod
    def complete(self, images: Sequence[Image], prompt: str) -> Completion:
        """Answer greedily; safe to call from several threads."""

    def generate(self, images: Sequence[Image], prompt: str) -> str:
        return self.complete(images, prompt).text
