"""What a revision changed, word by word."""

from difflib import SequenceMatcher
from typing import Literal

from uvestudy.pcot.assessment import PARTS
from uvestudy.store.rationales import Parts

Change = tuple[Literal["same", "removed", "added"], str]
# Any two English texts on one face share some words in order, so "none" would never be met.
_REWRITTEN_BELOW = 1 / 3


def word_diff(old: str, new: str) -> list[Change]:
    before, after = old.split(), new.split()
    changes: list[Change] = []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        was, now = " ".join(before[start:end]), " ".join(after[new_start:new_end])
        changes += [("same", was)] if kind == "equal" else [("removed", was), ("added", now)]
    return [change for change in changes if change[1]]


def is_rewritten(fusion: Parts, revision: Parts) -> bool:
    """Whether less than a third of the fusion's words survive, in their part and in order."""
    diffs = (word_diff(fusion[part]["text"], revision[part]["text"]) for part in PARTS)
    surviving = sum(len(words.split()) for diff in diffs for kind, words in diff if kind == "same")
    return surviving < _REWRITTEN_BELOW * sum(len(fusion[part]["text"].split()) for part in PARTS)
