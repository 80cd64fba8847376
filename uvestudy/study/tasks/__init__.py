"""The kinds of block that a study can hold."""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache

from uvestudy.errors import Refusal
from uvestudy.study.tasks.base import Task


@cache
def all_tasks() -> Mapping[str, Task]:
    modules = [importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]
    return {module.TASK.kind: module.TASK for module in modules if hasattr(module, "TASK")}


def task_of(kind: str) -> Task:
    if kind not in all_tasks():
        raise Refusal(f"There is no kind of block called “{kind}”. The kinds are {', '.join(all_tasks())}.")
    return all_tasks()[kind]
