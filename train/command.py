"""What the scripts of this folder share as commands."""

import sys
from argparse import ArgumentTypeError
from collections.abc import Callable

from uvestudy.errors import Refusal


def run(main: Callable[[], None]) -> None:
    """Run a script. A refusal goes to standard error, without a traceback."""
    try:
        main()
    except Refusal as refusal:
        sys.exit(str(refusal))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except KeyboardInterrupt:
        sys.exit(130)


def count(text: str) -> int:
    """An argument that is a whole number above zero."""
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)
