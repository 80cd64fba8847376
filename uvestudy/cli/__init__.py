"""The `uvestudy` command. Each module here with a `register` function adds its own commands."""

import atexit
import gc
import importlib
import pkgutil
from collections.abc import Sequence

from uvestudy.cli.commands import Commands
from uvestudy.cli.terminal import exit_status


def all_commands() -> Commands:
    commands = Commands()
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        if hasattr(module, "register"):
            module.register(commands)
    return commands


def main(argv: Sequence[str] | None = None, command: str | None = None) -> int:
    def work() -> int | None:
        call = all_commands().parse(argv, command)
        return call.args.run(call)

    # On its way out, Python would search the libraries' objects for garbage several times: a tenth of a short command.
    atexit.register(gc.freeze)
    return exit_status(work)
