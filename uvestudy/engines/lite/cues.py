"""The cues that the engine knows, which of them to name, and how to put them as a participant would."""

import random
import re
import tomllib
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

from uvestudy.pcot.assessment import Cue
from uvestudy.stats.text_form import FUNCTION_WORDS

# The probability above which a cue is named, or a kind of face. A false sentence costs more than a missing one.
THRESHOLD = 0.6
_MOST_PHRASES = 3
# A cue is put into a phrase if its effect is at least this share of the weightiest one's.
_WORTH_A_PHRASE = 0.5

# What a sound expression, a sound movement of the lids and a sound turn of one eye may be taken for.
MOOD_CUES = frozenset({
    "smiling_eyes", "stare", "glare", "frown", "worried_brows", "gentle_smile", "broad_smile", "smirk", "forced_grin",
    "snarl", "downturned_mouth", "tight_mouth", "gaping_mouth", "no_expression", "calm", "sadness", "anger", "playful",
})  # fmt: skip
LID_CUES = frozenset({"stuck_lid", "heavy_lids", "uneven_eyes", "hidden_eyes", "small_eyes", "stare", "lively_eyes"})
GAZE_CUES = frozenset({"crossed_eyes", "wandering_eye", "averted_gaze", "dull_eyes"})


@dataclass(frozen=True)
class CueEntry:
    """An entry of cues.toml, which explains the fields."""

    key: str
    feature: str
    part: str
    seen: str
    prompt: str
    pleases: str | None = None
    troubles: str | None = None
    hint: str | None = None
    excludes: Sequence[str] = ()
    design: bool = False

    @property
    def polarity(self) -> Literal["positive", "negative"]:
        return "positive" if self.pleases else "negative"

    @property
    def reason(self) -> str:
        return f"{self.seen}, which {self.pleases or self.troubles}"

    def contradicts(self, other: "CueEntry") -> bool:
        return other.key in self.excludes or self.key in other.excludes


@cache
def cue_entries() -> dict[str, CueEntry]:
    return {key: CueEntry(key, **entry) for key, entry in read_words("cues.toml").items()}


def cues_to_name(probabilities: Mapping[str, float], real_person: bool, first: Container[str] = ()) -> list[CueEntry]:
    """Those that are likely there, less any that a likelier one contradicts. Those in `first` go before all others."""
    named: list[CueEntry] = []
    for key in sorted(probabilities, key=lambda key: (key in first, probabilities[key]), reverse=True):
        cue = cue_entries()[key]
        allowed = not (real_person and cue.design) and not any(cue.contradicts(surer) for surer in named)
        if probabilities[key] > THRESHOLD and allowed:
            named.append(cue)
    return named


def short_phrases(cues: Sequence[Cue], seed: str, like: Sequence[str] = ()) -> list[str]:
    """A phrase for each of the weightiest cues, which come first. The `seed` chooses among a cue's wordings.

    With people's texts in `like`, each phrase is the wording closest in form to one of them, drawn at random.
    """
    sizes, chance = [abs(cue.effect or 0) for cue in cues[:_MOST_PHRASES]], random.Random(seed)
    weighty = [cue for cue, size in zip(cues, sizes, strict=False) if size >= _WORTH_A_PHRASE * sizes[0]]

    def worded(wordings: list[str]) -> str:
        shuffled = chance.sample(wordings, len(wordings))
        return min(shuffled, key=partial(_difference_in_form, chance.choice(like))) if like else shuffled[0]

    return [worded(read_words("phrases.toml")[cue.key]) for cue in weighty]


def _difference_in_form(first: str, second: str) -> int:
    """The difference in length, plus the function words that only one has. Coders see no article at the start."""
    ours, theirs = (re.findall(r"[\w']+", re.sub(r"^(an?|the) ", "", text.lower())) for text in (first, second))
    return abs(len(ours) - len(theirs)) + len((set(ours) ^ set(theirs)) & FUNCTION_WORDS)


@cache
def read_words(name: str) -> dict[str, Any]:
    """One of the engine's TOML files."""
    return tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))
