"""Whether coders could tell each model's texts from people's."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from uvestudy.coding.blindness import (
    CHANCE,
    ENOUGH_POWER,
    TELLING_ACCURACY,
    ScoredGuess,
    guess_accuracy,
    guess_power,
    guesses_by_model,
)
from uvestudy.files.text import listed
from uvestudy.report.document import Block, Caution, Column, Paragraph, Section, Table
from uvestudy.report.formats import estimate
from uvestudy.stats.text_form import MOST_TEXTS, PICKED_OUT, FormCheck

_TELLING = f"{TELLING_ACCURACY:.0%}"


def accuracy_of(guesses: pd.DataFrame) -> dict[str, float]:
    """From a table of `coder`, `text`, `guess` and `truth`, the last two being "human" or "model"."""
    return _accuracy(_scored(guesses))


def accuracy_by_model(guesses: pd.DataFrame) -> dict[str, dict[str, float]]:
    """As `accuracy_of`, for the texts of each `model` against people's."""
    return {model: _accuracy(own) for model, own in guesses_by_model(_scored(guesses)).items()}


def blindness_section(guesses: pd.DataFrame) -> Section:
    """From the table of `accuracy_of`. With a column `model`, each model has a row and a verdict of its own."""
    overall, by_model = accuracy_of(guesses), accuracy_by_model(guesses)
    rows = [
        *({"model": model, "coder": "All", **found} for model, found in by_model.items()),
        *({"model": "All", "coder": coder, **accuracy_of(own)} for coder, own in guesses.groupby("coder")),
        {"model": "All", "coder": "All", **overall},
    ]
    columns = [
        Column("model", "Model", "text"),
        Column("coder", "Coder", "text"),
        Column("n", "Guesses", "count"),
        Column("n_model", "At a model's text", "count"),
        Column("correct", "Right", "count"),
        Column("accuracy", "Balanced accuracy", "unit", "undefined"),
        Column("power", "Power", "unit"),
    ]
    note = (
        "Balanced accuracy is the mean of the shares right among people's and among models' texts, so chance is .5 "
        "however few are a model's. With 95% intervals, in which several guesses at one text count as one. Power: "
        f"the probability of an interval above chance if coders are right {_TELLING} of the time."
    )
    caption = "Coders' guesses at whether a person or a model wrote a text"
    table = Table("blindness", caption, pd.DataFrame(rows), columns, note)
    return Section("Blindness of the coding", [*_verdicts(overall, by_model or {"the models": overall}), table])


def form_section(checks: Mapping[str, FormCheck]) -> Section:
    """From each model's form check."""
    frame = pd.DataFrame(
        {"model": model, "texts": check.texts, "giveaways": "; ".join(map(str, check.giveaways)) or None}
        | {"accuracy": check.accuracy, "accuracy_low": check.low, "accuracy_high": check.high}
        for model, check in checks.items()
    )
    columns = [Column("model", "Model", "text"), Column("texts", "Texts", "count")]
    columns += [Column("accuracy", "Balanced accuracy", "unit"), Column("giveaways", "What gives it away", "text")]
    note = (
        "Logistic regression on length, function words, punctuation and language, with five-fold cross-validation and "
        f"95% intervals. A side with over {MOST_TEXTS:,} texts gives a sample of about that many. Chance is .5. "
        f"A model can be picked out above {PICKED_OUT:.0%}."
    )
    caption = "How well form alone tells each model's texts from people's"
    return Section("The form of the texts", [Table("form", caption, frame, columns, note)])


def _scored(guesses: pd.DataFrame) -> list[ScoredGuess]:
    """A text that several models wrote has a row for each, but is one guess."""
    writers: dict[tuple[str, str, str, str], list[str]] = {}
    rows = guesses.reindex(columns=["coder", "text", "guess", "truth", "model"]).to_numpy()
    for coder, text, guess, truth, model in rows:
        writers.setdefault((coder, text, guess, truth), []).extend([model] if isinstance(model, str) and model else [])
    return [ScoredGuess(*guess, tuple(models)) for guess, models in writers.items()]


def _accuracy(scored: Sequence[ScoredGuess]) -> dict[str, float]:
    found = guess_accuracy(scored)
    return {
        "n": found.n,
        "n_model": sum(guess.truth == "model" for guess in scored),
        "correct": found.correct,
        "accuracy": found.accuracy,
        "accuracy_low": found.low,
        "accuracy_high": found.high,
        "power": guess_power(scored),
    }


def _verdicts(overall: dict[str, float], by_model: dict[str, dict[str, float]]) -> list[Block]:
    if math.isnan(overall["accuracy"]):
        return [
            Paragraph("The guessed texts are all people's or all models', so the guesses say nothing of blindness.")
        ]
    found = f"Coders guessed a text's source with a balanced accuracy of {estimate(overall, 'accuracy')}."
    told = {model: row for model, row in by_model.items() if row["accuracy_low"] > CHANCE}
    weak = [model for model, row in by_model.items() if model not in told and row["power"] < ENOUGH_POWER]
    blocks: list[Block] = []
    if told:
        each = listed([f"{model}, at {estimate(row, 'accuracy')}" for model, row in told.items()])
        blocks.append(Caution(f"{found} They were above chance for {each}: the wording gave some sources away."))
    elif overall["accuracy_low"] > CHANCE:
        blocks.append(Caution(f"{found} That is above chance: the wording gave some sources away."))
    else:
        blocks.append(Paragraph(f"{found} That does not show them to be above chance, which is .5."))
    if weak:
        blocks.append(
            Paragraph(
                f"For {listed(weak)}, the guesses are too few to show that the coding was blind: their power to detect "
                f"coders who are right {_TELLING} of the time is below {ENOUGH_POWER:.0%}."
            )
        )
    return blocks
