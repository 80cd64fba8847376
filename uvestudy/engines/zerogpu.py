"""Hugging Face's ZeroGPU, which lends a GPU to one marked function at a time, in a forked child."""

import os
from collections.abc import Callable, Iterator
from typing import Any

from uvestudy.errors import Refusal

# A visitor has two minutes a day, and is turned away when less than this is left.
_SECONDS = 60


def is_zerogpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def prepare() -> None:
    """Call before torch touches CUDA. A ZeroGPU Space that marks no function is shut down, so this marks one."""
    if is_zerogpu():
        on_gpu(lambda: iter(()))


def on_gpu(work: Callable[..., Iterator[Any]]) -> Callable[..., Iterator[Any]]:
    """`work`, run with a GPU on ZeroGPU, and unchanged anywhere else."""
    if not is_zerogpu():
        return work
    import spaces

    @spaces.GPU(duration=_SECONDS)
    def in_child(*args: Any) -> Iterator[Any]:
        try:
            yield from work(*args)
        except Refusal as refusal:
            yield refusal  # An exception would cross to the parent as a bare class name.

    def in_parent(*args: Any) -> Iterator[Any]:
        try:
            for item in in_child(*args):
                if isinstance(item, Refusal):
                    raise item
                yield item
        except Refusal:
            raise
        except Exception as error:
            raise Refusal(f"ZeroGPU could not run the model: {getattr(error, 'message', error)}") from error

    return in_parent
