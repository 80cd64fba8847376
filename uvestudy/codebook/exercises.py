"""The texts that coders practise on, with their answers."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from uvestudy.codebook.entries import Code, Codebook


@dataclass(frozen=True)
class Exercise:
    text: str
    codes: frozenset[Code]
    why: str


def exercises_for(codebook: Codebook) -> list[Exercise]:
    """The exercises that can still be answered with this codebook, in its terms."""
    exercises = []
    for written in tomllib.loads(Path(__file__).with_name("practice.toml").read_text(encoding="utf-8"))["exercise"]:
        codes = codebook.carry_over((Code(*code) for code in written["codes"]), version=1)
        if codes is not None and all(code.deviation in codebook.deviations for code in codes):
            exercises.append(Exercise(written["text"], codes, written["why"]))
    return exercises
