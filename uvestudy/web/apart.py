"""Heavy analysis in a process of its own, so that it neither slows participants' requests nor swells the server."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from threading import BoundedSemaphore
from typing import Any, TypeVar

from uvestudy.errors import Refusal

R = TypeVar("R")

_AT_ONCE = BoundedSemaphore(2)


def run_apart(work: Callable[..., R], *args: Any) -> R:
    """Call a module-level function in a new process. Its module should not import Gradio, which is slow to load."""
    with _AT_ONCE, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        try:
            return child.submit(work, *args).result()
        except BrokenProcessPool:
            raise Refusal("The work was ended, most likely for want of memory. Try it as a command.") from None
