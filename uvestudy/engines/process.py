"""The server's side of a model's child process: starting it, following its loading, and calling it."""

import pickle
import secrets
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from multiprocessing.connection import Client
from threading import Event, Thread
from typing import TYPE_CHECKING, Any, Literal

from PIL.Image import Image

from uvestudy.engines.base import Attempt, Completion, Engine, GenerativeEngine, Question
from uvestudy.engines.machine import cores
from uvestudy.engines.specs import Spec
from uvestudy.engines.worker import Ready
from uvestudy.engines.zerogpu import is_zerogpu
from uvestudy.errors import Refusal
from uvestudy.jobs import HUB_TOKEN, child_environment
from uvestudy.pcot.assessment import Assessment

if TYPE_CHECKING:
    from uvestudy.engines.lite import Features, Highlight, Screening
    from uvestudy.faces.framing import Face

_DIED = (
    "The model's process stopped, most likely for lack of memory. Try again in a minute; if it recurs, choose a "
    "smaller model."
)


@dataclass(frozen=True)
class Status:
    """How far a model is from answering. `fraction` is the share of its download that is done."""

    state: Literal["off", "loading", "downloading", "ready", "failed"]
    message: str
    fraction: float | None = None


LOADING = Status("loading", "Loading the model…")


class ModelProcess:
    """An engine in a child process at the lowest priority."""

    def __init__(self, spec: Spec) -> None:
        self.status = LOADING
        self._key = secrets.token_bytes(32)
        self._engine: Engine | None = None
        self._settled = Event()
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", "from uvestudy.engines.worker import main; main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_environment(spec),
        )
        assert self._child.stdin and self._child.stdout
        self._orders, self._reports = self._child.stdin, self._child.stdout
        pickle.dump((spec, self._key), self._orders)
        self._orders.flush()
        Thread(target=self._follow, daemon=True).start()

    def engine(self) -> Engine:
        """Waits until the model has loaded."""
        self._settled.wait()
        if self._engine is None or self.status.state == "failed":
            raise Refusal(self.status.message)
        return self._engine

    def stop(self) -> None:
        with suppress(OSError):
            self._orders.close()
        try:
            self._child.wait(3)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()

    def _follow(self) -> None:
        with self._reports, suppress(EOFError, pickle.UnpicklingError):
            while not isinstance(news := pickle.load(self._reports), Refusal):
                if isinstance(news, Ready):
                    self._begin(news)
                else:
                    self.status = _downloading(*news)
            self.status = Status("failed", str(news))
        if self.status.state != "failed":
            self.status = Status("failed", _DIED)
        self._settled.set()
        self.stop()

    def _begin(self, ready: Ready) -> None:
        self._engine = (_GenerativeProxy if ready.query else LiteProxy)(ready, self._key)
        self.status = Status("ready", "Ready.")
        self._settled.set()


def _downloading(done: int, total: int) -> Status:
    if done >= total:
        return LOADING
    return Status("downloading", f"Downloading the model: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB.", done / total)


def _environment(spec: Spec) -> dict[str, str]:
    needed = () if spec.kind == "lite" else HUB_TOKEN  # Only another model can be private or gated.
    # Torch's threads spin while they wait for one another, so with a core busy two are far slower than one.
    environment = {"OMP_NUM_THREADS": str(max(1, cores() - 1)), **child_environment(*needed)}
    if is_zerogpu():
        environment |= {"SPACES_ZERO_GPU": "false", "CUDA_VISIBLE_DEVICES": ""}
    return environment


class _Proxy(Engine):
    def __init__(self, ready: Ready, key: bytes) -> None:
        self.name, self.standing, self.training_hashes = ready.name, ready.standing, ready.training_hashes
        self.version, self._ready, self._key = ready.version, ready, key

    def _in_batches(self, method: str, items: Iterable[Any]) -> Iterator[Any]:
        remaining = iter(items)
        while batch := list(islice(remaining, self._ready.batch_size)):
            yield from list(self._call(method, batch))

    def _one(self, method: str, *args: Any) -> Any:
        (result,) = self._call(method, *args)
        return result

    def _call(self, method: str, *args: Any) -> Iterator[Any]:
        try:
            with Client(self._ready.address, authkey=self._key) as connection:
                connection.send((self.name, method, args))
                while (reply := connection.recv())[0] == "item":
                    yield reply[1]
        except (OSError, EOFError):
            raise Refusal(_DIED) from None
        if reply[1]:
            raise reply[1]


class LiteProxy(_Proxy):
    def assess_many(self, images: Iterable[Image]) -> Iterator[Assessment | Refusal]:
        return self._in_batches("assess_many", images)

    def opened(self, spec: Spec) -> "LiteProxy":
        """Another lite engine, as shipped or refitted, in the same process."""
        return LiteProxy(self._one("open_lite", spec), self._key)

    def embed(self, image: Image) -> "Features":
        return self._one("embed", image)

    def cue_phrases(self, image: Image, like: Sequence[str] = ()) -> list[str]:
        return self._one("cue_phrases", image, like)

    def screen(self, image: Image) -> "Screening":
        return self._one("screen", image)

    def faces(self, image: Image) -> list["Face"]:
        return self._one("faces", image)

    def highlight(self, image: Image, cue_key: str) -> "Highlight":
        return self._one("highlight", image, cue_key)

    def locate(self, image: Image, feature: str) -> "Highlight":
        return self._one("locate", image, feature)


class _GenerativeProxy(_Proxy, GenerativeEngine):
    def __init__(self, ready: Ready, key: bytes) -> None:
        super().__init__(ready, key)
        self.query, self.batch_size, self.decoding = ready.query or self.query, ready.batch_size, ready.decoding
        self.concurrency, self.is_tuned = ready.concurrency, ready.is_tuned

    def ask_many(self, questions: Iterable[Question]) -> Iterator[Attempt]:
        return self._in_batches("ask_many", questions)

    def ask_live(self, question: Question) -> Iterator[Assessment]:
        return self._call("ask_live", question)

    def complete(self, images: Sequence[Image], prompt: str) -> Completion:
        return self._one("complete", list(images), prompt)
