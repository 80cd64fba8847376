"""Whether the coding was blind: the check of the texts' form, and the coders' guesses at each text's source."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain, islice, product
from statistics import fmean

import numpy as np

from uvestudy.coding.ledger import Ledger
from uvestudy.stats.shares import wilson_interval
from uvestudy.stats.text_form import FormCheck, Giveaway, balanced_accuracy
from uvestudy.store import coding as rows
from uvestudy.store import events, models, rationales
from uvestudy.store.coding import PoolText
from uvestudy.store.database import Db
from uvestudy.study.studies import Study

FORM_CHECKED = "form checked"
GUESSES_EACH = 40
CHANCE = 0.5
# Power is stated against coders who are right this often, on both kinds of text.
TELLING_ACCURACY = 0.7
ENOUGH_POWER = 0.8


@dataclass(frozen=True)
class ScoredGuess:
    """`models` are those that wrote the text."""

    coder: str
    text_id: str
    guess: str
    truth: str
    models: tuple[str, ...] = ()


@dataclass(frozen=True)
class GuessAccuracy:
    """`accuracy` is the mean of the shares right among human and among model texts, so that chance is 0.5 however
    few of the texts are a model's. It is NaN until both kinds have been guessed. `low` and `high` bound it at 95%.
    """

    n: int
    correct: int
    accuracy: float
    low: float
    high: float


@dataclass(frozen=True)
class ModelBlindness:
    """How well one model's texts were told from people's. `guessed` counts the guesses at its texts.

    `power` is the probability that these many guesses show coders of `TELLING_ACCURACY` to be above chance.
    """

    model: str
    guessed: int
    guesses: GuessAccuracy
    power: float


def form_in_words(model: str, check: FormCheck) -> str:
    giveaways = f" What gives it away: {'; '.join(map(str, check.giveaways))}." if check.giveaways else ""
    return (
        f"Form alone tells {model} from people with a balanced accuracy of {check.accuracy:.0%} (95% interval "
        f"{check.low:.0%} to {check.high:.0%}; chance is 50%).{giveaways * (check.low > CHANCE)}"
    )


def recorded_form(db: Db, study: Study, at_opening: bool = False) -> dict[str, FormCheck]:
    """Each model's newest form check or, with `at_opening`, the one made when the desk opened."""
    return {
        model: FormCheck(**check | {"giveaways": tuple(Giveaway(**one) for one in check["giveaways"])})
        for event in events.of_study(db, study.id, FORM_CHECKED)
        if event.detail["at_opening"] or not at_opening
        for model, check in event.detail["checks"].items()
    }


def sample_to_guess(ledger: Ledger, coder_id: int, guessed: Collection[tuple[int, int]]) -> list[PoolText]:
    """A coder's own sample. It is not balanced by source, since being in a balanced sample would be a hint."""
    done = [ledger.all_texts[text] for text, coder in guessed if coder == coder_id and text in ledger.all_texts]
    done = [text for text in done if ledger.is_for(coder_id, text)]
    done.sort(key=lambda text: ledger.place_of(text, coder_id, "guess"))
    others = (text for text in ledger.share_of(coder_id, "guess") if (text.id, coder_id) not in guessed)
    return list(islice(chain(done, others), GUESSES_EACH))


def scored_guesses(db: Db, ledger: Ledger) -> list[ScoredGuess]:
    """A text that both a person and a model wrote has no right answer, and is left out."""
    scored = []
    for (text, coder), guess in sorted(rows.guesses(db, ledger.study.id).items()):
        writers = {piece.model_id for piece in ledger.pieces_of.get(text, ())}
        names = tuple(model.name for model in ledger.models if model.id in writers)
        by_a_person = None in writers
        if by_a_person != bool(names) and coder in ledger.coder_ids:
            truth = "human" if by_a_person else "model"
            scored.append(ScoredGuess(ledger.names[coder], ledger.all_texts[text].token, guess, truth, names))
    return scored


def guess_accuracy(guesses: Sequence[ScoredGuess]) -> GuessAccuracy:
    sides = _sides(guesses)
    correct = sum(guess.guess == guess.truth for guess in guesses)
    if not all(sides):
        return GuessAccuracy(len(guesses), correct, math.nan, math.nan, math.nan)
    shares = [(fmean(guess.guess == guess.truth for guess in side), _effective_n(side)) for side in sides]
    return GuessAccuracy(len(guesses), correct, *balanced_accuracy(shares))


def guesses_by_model(guesses: Sequence[ScoredGuess], names: Sequence[str] = ()) -> dict[str, list[ScoredGuess]]:
    """For each model, the guesses at its texts and at people's. `names` adds models of which no text was guessed."""
    guessed = sorted({name for guess in guesses for name in guess.models})
    return {
        model: [guess for guess in guesses if guess.truth == "human" or model in guess.models]
        for model in [*names, *guessed]
    }


def blindness_by_model(guesses: Sequence[ScoredGuess], names: Sequence[str] = ()) -> list[ModelBlindness]:
    return [
        ModelBlindness(model, sum(guess.truth == "model" for guess in own), guess_accuracy(own), guess_power(own))
        for model, own in guesses_by_model(guesses, names).items()
    ]


def guess_power(guesses: Sequence[ScoredGuess], accuracy: float = TELLING_ACCURACY) -> float:
    """The probability that the interval lies above chance if coders have this `accuracy`, summed over all outcomes."""
    sides = _sides(guesses)
    if not all(sides):
        return 0.0
    from scipy.special import bdtr

    outcomes = []
    for n in (round(_effective_n(side)) for side in sides):
        likelihoods = np.diff(bdtr(np.arange(n + 1), n, accuracy), prepend=0)
        outcomes.append([(*_reach(right / n, n), likelihoods[right]) for right in range(n + 1)])
    return float(
        sum(
            likelihood * other_likelihood
            for (share, below, likelihood), (other, other_below, other_likelihood) in product(*outcomes)
            if (share + other - math.hypot(below, other_below)) / 2 > CHANCE
        )
    )


def late_models(db: Db, ledger: Ledger) -> list[str]:
    """Models with texts that came after the first decision, which coders may have met as a batch of their own."""
    began = ledger.decisions[0].at if ledger.decisions else math.inf
    late = {text.model for text in models.texts(db, ledger.study.id) if text.text and text.added_at > began}
    return [model.name for model in ledger.models if model.name in late]


def reviewer_coders(db: Db, ledger: Ledger) -> list[str]:
    """Coders who also voted on UVE-R. A person has a link for each role, so they are matched by name."""
    versions = [version for rationale in rationales.every(db, ledger.study.practice) for version in rationale.versions]
    experts = {vote.expert.casefold() for version in versions for vote in version.votes}
    return [name for coder in ledger.coder_ids if (name := ledger.names[coder]).casefold() in experts]


def _sides(guesses: Sequence[ScoredGuess]) -> list[list[ScoredGuess]]:
    return [[guess for guess in guesses if guess.truth == truth] for truth in ("human", "model")]


def _effective_n(guesses: Sequence[ScoredGuess]) -> float:
    """Kish's effective sample size, taking several coders' guesses at one text to be fully dependent."""
    per_text = Counter(guess.text_id or place for place, guess in enumerate(guesses))
    return len(guesses) ** 2 / sum(count**2 for count in per_text.values())


def _reach(share: float, n: float) -> tuple[float, float]:
    """A share, and how far its interval reaches below it."""
    return share, share - wilson_interval(share * n, n)[0]
