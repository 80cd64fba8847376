"""What an engine says about one face: four stages in six parts."""

from dataclasses import dataclass
from typing import Any, Literal

LOCAL_PARTS = ("geometry", "texture", "hair")
SCORED_PARTS = ("human_likeness", *LOCAL_PARTS, "affinity")
PARTS = ("human_likeness", *LOCAL_PARTS, "conflict", "affinity")


@dataclass(frozen=True)
class Part:
    """A text and, except for the conflict, a score on 1–5."""

    text: str
    score: float | None = None
    interval: tuple[float, float] | None = None
    caveat: str | None = None


@dataclass(frozen=True)
class Cue:
    """Something visible that an engine names as a reason, in the words of the part that holds it."""

    key: str
    phrase: str
    part: str
    polarity: Literal["positive", "neutral", "negative"]
    hint: str | None = None


@dataclass(frozen=True)
class Assessment:
    """One engine's answer. Ablations and free-form answers leave parts empty.

    `warning` marks a doubtful picture, such as one with no face; `note` is advice that casts no doubt on the scores.
    """

    model: str
    human_likeness: Part | None = None
    geometry: Part | None = None
    texture: Part | None = None
    hair: Part | None = None
    conflict: Part | None = None
    affinity: Part | None = None
    cues: tuple[Cue, ...] = ()
    warning: str | None = None
    note: str | None = None

    @property
    def parts(self) -> dict[str, Part]:
        """The parts that are present, in the order of the stages."""
        return {name: part for name in PARTS if (part := getattr(self, name)) is not None}

    def to_json(self) -> dict[str, Any]:
        """The shape of a line of `uvestudy assess --json`, less the image."""
        line: dict[str, Any] = {"model": self.model}
        for name, part in self.parts.items():
            line[name] = {"text": part.text} if name == "conflict" else {"score": part.score, "text": part.text}
        return line | {name: text for name, text in (("warning", self.warning), ("note", self.note)) if text}
