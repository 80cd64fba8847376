"""Whether coders could tell people's texts from models'."""

import math

import pandas as pd

from uvestudy.coding.blindness import ScoredGuess, guess_accuracy
from uvestudy.report.document import Block, Caution, Column, Paragraph, Section, Table
from uvestudy.report.formats import estimate

_CHANCE = 0.5


def accuracy_of(guesses: pd.DataFrame) -> dict[str, float]:
    """From a table of `coder`, `text`, `guess` and `truth`, the last two being "human" or "model"."""
    scored = [ScoredGuess(*row) for row in guesses[["coder", "text", "guess", "truth"]].to_numpy()]
    found = guess_accuracy(scored)
    bounds = {"accuracy_low": found.low, "accuracy_high": found.high}
    return {"n": found.n, "correct": found.correct, "accuracy": found.accuracy, **bounds}


def blindness_section(guesses: pd.DataFrame) -> Section:
    overall = accuracy_of(guesses)
    rows = [{"coder": coder, **accuracy_of(own)} for coder, own in guesses.groupby("coder")]
    columns = [
        Column("coder", "Coder", "text"),
        Column("n", "Guesses", "count"),
        Column("correct", "Right", "count"),
        Column("accuracy", "Balanced accuracy", "unit", "undefined"),
    ]
    note = (
        "Balanced accuracy is the mean of the shares right among people's and among models' texts, so chance is .5 "
        "however few are a model's. With 95% intervals."
    )
    frame = pd.DataFrame([*rows, {"coder": "All", **overall}])
    table = Table("blindness", "Coders' guesses at whether a person or a model wrote a text", frame, columns, note)
    return Section("Blindness of the coding", [_verdict(overall), table])


def _verdict(overall: dict[str, float]) -> Block:
    if math.isnan(overall["accuracy"]):
        return Paragraph("The guessed texts are all people's or all models', so the guesses say nothing of blindness.")
    found = f"Coders guessed a text's source with a balanced accuracy of {estimate(overall, 'accuracy')}."
    if overall["accuracy_low"] > _CHANCE:
        return Caution(f"{found} That is above chance: the wording gave some sources away.")
    return Paragraph(f"{found} That does not show them to be above chance, which is .5.")
