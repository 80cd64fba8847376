"""The `uvestudy` command. Each module here with a `register` function adds its own commands."""

import importlib
import os
import pkgutil
import sys
from collections.abc import Sequence

from uvestudy.cli.commands import Commands
from uvestudy.errors import Refusal


def all_commands() -> Commands:
    commands = Commands()
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        if hasattr(module, "register"):
            module.register(commands)
    return commands


def main(argv: Sequence[str] | None = None) -> int:
    try:
        call = all_commands().parse(argv)
        return call.args.run(call) or 0
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return 1
    except BrokenPipeError:
        # The reader has gone, as `head` does; without this, Python complains again while flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        print(f"{error.filename}: {error.strerror}." if error.filename else error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
