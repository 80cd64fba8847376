"""Long jobs: work that runs in the background, reports its progress, keeps a log and can be stopped.

A job's function takes a `Reporter` as the keyword `report`, and returns what to tell the user:

    def measure(paths: list[Path], report: Reporter = SILENT) -> str:
        for path in report.each("Measuring the images", paths):
            ...
        return "Measured them all."

    Job().start(in_child(measure, paths))
"""

import gc
import logging
import os
import pickle
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from threading import BoundedSemaphore, Event, Lock, Thread
from typing import IO, Any, Literal, TypeVar

from uvestudy.errors import Refusal

_Item = TypeVar("_Item")

HUB_TOKEN = ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN")
_SECRET = re.compile(r"(KEY|(?<!IMPLICIT_)TOKEN|SECRET|PASSWORD|CREDENTIALS|DATABASE_URL)$", re.IGNORECASE)
_INTERRUPTED = "This was interrupted by a restart of the server. What it had stored is kept. Start it again to go on."
_LOG_LINES = 200
_POLL_SECONDS = 0.2
# After this long, a child that was asked to stop is killed. Its open transaction is then rolled back.
_GRACE_SECONDS = 5.0
# Each child may hold a model, so only two run at once and the others wait.
_BACKGROUND_CHILDREN = BoundedSemaphore(2)
_AWAITED_CHILDREN = BoundedSemaphore(2)
_logger = logging.getLogger(__name__)


class JobStopped(BaseException):
    """Raised in a job that was asked to stop. Like KeyboardInterrupt, it passes through `except Exception`."""


@dataclass(frozen=True)
class _Progress:
    text: str
    done: int | None
    total: int | None


@dataclass(frozen=True)
class _Outcome:
    result: Any = None
    error: Refusal | JobStopped | None = None


class Reporter:
    """How a job's function tells of its progress, and learns that it should stop."""

    def __init__(self, send: Callable[[Any], None] = lambda news: None) -> None:
        self._send = send
        self.stopping = Event()

    def progress(self, text: str, done: int | None = None, total: int | None = None) -> None:
        """Say what is happening. Raises JobStopped once a stop was asked for, so call it between saved steps."""
        self._send(_Progress(text, done, total))
        if self.stopping.is_set():
            raise JobStopped

    def each(self, text: str, items: Collection[_Item]) -> Iterator[_Item]:
        """The items, with the progress reported before each."""
        for done, item in enumerate(items):
            self.progress(text, done, len(items))
            yield item

    def log(self, line: str) -> None:
        self._send(line)


SILENT = Reporter()


@dataclass(frozen=True)
class Work:
    """A function with its arguments, and where it runs. Work that `stores` nothing is not missed after a restart."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    in_child: bool
    secrets: Collection[str] = ()
    stores: bool = True


def in_child(function: Callable[..., Any], *args: Any, secrets: Collection[str] = ()) -> Work:
    """Work that computes. It needs a module-level function, best in a module that does not import Gradio.

    `secrets` names the environment's keys and tokens that the work needs. It is given no others.
    """
    return Work(function, args, in_child=True, secrets=secrets)


def child_environment(*secrets: str) -> dict[str, str]:
    """The environment for any child process: ours, without its keys, tokens and passwords, except those named."""
    kept = {name: value for name, value in os.environ.items() if name in secrets or not _SECRET.search(name)}
    # On a Space the package is copied, not installed, so the child must look for modules where we do.
    return kept | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


@contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """For work that loads large libraries and frees little, where searching for garbage takes a fifth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # This files all objects as old ones, so that the next collection does not search them after all.
        gc.freeze()
        gc.unfreeze()
        if was_enabled:
            gc.enable()


def in_thread(function: Callable[..., Any], *args: Any) -> Work:
    """Work that only waits for a model, which has a process or a server of its own."""
    return Work(function, args, in_child=False)


@dataclass(frozen=True)
class JobState:
    """`message` is the latest progress, the result in words, or the Refusal with which the job failed."""

    phase: Literal["idle", "running", "stopping", "done", "stopped", "failed"] = "idle"
    message: str | Refusal = ""
    done: int | None = None
    total: int | None = None
    log: tuple[str, ...] = ()
    result: Any = None

    @property
    def running(self) -> bool:
        return self.phase in ("running", "stopping")


class Job:
    """One run at a time. `state` describes the current run, or the last. `note` is told when a run begins and ends."""

    def __init__(self, note: Callable[[bool], None] = lambda running: None, interrupted: bool = False) -> None:
        self.state = JobState("failed", Refusal(_INTERRUPTED)) if interrupted else JobState()
        self._note = note
        self._lock = Lock()
        self._reporter = Reporter(self._receive)
        self._thread: Thread | None = None

    def start(self, work: Work) -> None:
        with self._lock:
            if self.state.running:
                raise Refusal("This is already under way. Wait for it to end, or stop it.")
            self.state, self._reporter = JobState("running", "Starting…"), Reporter(self._receive)
            self._thread = Thread(target=self._run, args=(work,), name="job", daemon=True)
            self._thread.start()

    def stop(self) -> None:
        with self._lock:
            if self.state.running:
                self.state = replace(self.state, phase="stopping")
                self._reporter.stopping.set()

    def wait(self, seconds: float | None = None) -> JobState:
        if self._thread:
            self._thread.join(seconds)
        return self.state

    def _receive(self, news: _Progress | str) -> None:
        with self._lock:
            if isinstance(news, _Progress):
                self.state = replace(self.state, message=news.text, done=news.done, total=news.total)
            else:
                self.state = replace(self.state, log=(*self.state.log, news)[-_LOG_LINES:])

    def _run(self, work: Work) -> None:
        run = _queue_for_child if work.in_child else _call
        if work.stores:
            self._note(True)
        outcome = _attempt(lambda: run(work, self._reporter))
        if work.stores:
            self._note(False)
        with self._lock:
            if isinstance(outcome.error, JobStopped):
                self.state = replace(self.state, phase="stopped")
            elif outcome.error:
                self.state = JobState("failed", outcome.error, log=self.state.log)
            else:
                words = outcome.result if isinstance(outcome.result, str) else str(outcome.result)
                self.state = JobState("done", words, log=self.state.log, result=outcome.result)


class Jobs:
    """A server's jobs by key. They belong to no browser, so a reload, or a second researcher, finds them running.

    `note(name, running)` keeps a list of the running jobs, which the next server is given as `interrupted`.
    """

    def __init__(
        self, interrupted: Collection[str] = (), note: Callable[[str, bool], None] = lambda name, running: None
    ) -> None:
        self._jobs: dict[Hashable, Job] = {}
        self._interrupted, self._note = interrupted, note
        self._closing = False

    def __getitem__(self, key: Hashable) -> Job:
        name = repr(key)
        return self._jobs.setdefault(key, Job(partial(self._note_unless_closing, name), name in self._interrupted))

    def _note_unless_closing(self, name: str, running: bool) -> None:
        if not self._closing:
            self._note(name, running)

    def stop(self) -> None:
        """Stop them all as the server ends, and give them a moment to store what they have."""
        self._closing = True
        jobs, deadline = list(self._jobs.values()), time.monotonic() + _GRACE_SECONDS
        for job in jobs:
            job.stop()
        for job in jobs:
            job.wait(max(0.0, deadline - time.monotonic()))


def run_in_child(work: Work, report: Reporter | None = None) -> Any:
    """Do the work in a new process, and wait for its result. The function gets a `report` only if one is given."""
    command = [sys.executable, "-P", "-c", "from uvestudy.jobs import _child_main; _child_main()"]
    # The database's address arrives among the arguments, but PostgreSQL's client may read its password from here.
    environment = child_environment("PGPASSWORD", *work.secrets)
    outcome = None
    with (
        suppress(EOFError, BrokenPipeError, pickle.UnpicklingError),
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as child,
    ):
        try:
            outcome = _follow(child, work, report)
        finally:
            child.kill()
    if outcome is None:
        if report and report.stopping.is_set():
            raise JobStopped
        raise Refusal("The work was ended, most likely for lack of memory. Try it as a command.")
    if outcome.error:
        raise outcome.error
    return outcome.result


def run_apart(function: Callable[..., _Item], *args: Any, secrets: Collection[str] = ()) -> _Item:
    """Compute in a child what a request waits for, so that it does not slow participants' requests."""
    with _AWAITED_CHILDREN:
        return run_in_child(in_child(function, *args, secrets=secrets))


def _call(work: Work, report: Reporter | None) -> Any:
    return work.function(*work.args, **({"report": report} if report else {}))


def _attempt(call: Callable[[], Any]) -> _Outcome:
    try:
        return _Outcome(call())
    except (Refusal, JobStopped) as error:
        return _Outcome(error=error)
    except Exception as error:
        _logger.exception("A job failed")
        return _Outcome(error=Refusal(f"The work failed ({type(error).__name__}). The server's log has the details."))


def _queue_for_child(work: Work, report: Reporter) -> Any:
    while not _BACKGROUND_CHILDREN.acquire(timeout=_POLL_SECONDS):
        report.progress("Waiting for another job to end…")
    try:
        report.progress("Starting…")
        return run_in_child(work, report)
    finally:
        _BACKGROUND_CHILDREN.release()


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _follow(child: "subprocess.Popen[bytes]", work: Work, report: Reporter | None) -> _Outcome:
    """Give the child its work, and pass on its progress until its outcome arrives."""
    assert child.stdin and child.stdout
    _send(child.stdin, (work, report is not None))
    if report:
        Thread(target=_pass_on_stop, args=(child, report.stopping), daemon=True).start()
    while not isinstance(news := pickle.load(child.stdout), _Outcome):
        (report or SILENT)._send(news)
    return news


def _pass_on_stop(child: "subprocess.Popen[bytes]", stopping: Event) -> None:
    assert child.stdin
    while not stopping.wait(_POLL_SECONDS):
        if child.returncode is not None:
            return
    with suppress(OSError, ValueError, subprocess.TimeoutExpired):
        _send(child.stdin, "stop")
        child.wait(_GRACE_SECONDS)
    child.kill()


def _child_main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then stops its jobs.
    # The pipe is for news alone, so whatever the work prints goes to the log.
    parent, sending = os.fdopen(os.dup(1), "wb"), Lock()
    os.dup2(2, 1)
    orders = os.fdopen(os.dup(0), "rb")
    work, reports = pickle.load(orders)

    def send(news: object) -> None:
        with sending:
            _send(parent, news)

    def obey() -> None:
        """Stop when told to, and never outlive the server."""
        with suppress(EOFError):
            while pickle.load(orders):
                report.stopping.set()
        os._exit(1)

    report = Reporter(send)
    Thread(target=obey, daemon=True).start()
    send(_attempt(lambda: _call(work, report if reports else None)))
    os._exit(0)
