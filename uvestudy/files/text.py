"""Text on its way into a database, a spreadsheet or a sentence."""

import re
import unicodedata
from collections.abc import Sequence

# Control characters and halves of surrogate pairs, which databases and spreadsheets refuse.
_UNSTORABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def folded(label: str) -> str:
    """What two typings of one label share: no case, Unicode form, odd spacing or closing full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def listed(items: Sequence[str]) -> str:
    """As in "eyes, nose and mouth"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def some(names: Sequence[str], most: int = 8) -> str:
    """A list for a message, cut short where it is long."""
    shown = ", ".join(name if len(name) <= 60 else f"{name[:60]}…" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rows_in_words(numbers: Sequence[int]) -> str:
    return f"row {numbers[0]}" if len(numbers) == 1 else f"rows {some(list(map(str, numbers)))}"
