"""Was the coding blind? Coders guess each text's source, and what could have told them is flagged."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from uvestudy.coding.ledger import Ledger
from uvestudy.coding.pool import lot
from uvestudy.stats.shares import wilson_interval
from uvestudy.store import coding as rows
from uvestudy.store import models, rationales
from uvestudy.store.coding import PoolText
from uvestudy.store.database import Db
from uvestudy.study.studies import Study

GUESSES_EACH = 40


@dataclass(frozen=True)
class ScoredGuess:
    coder: str
    text_id: str
    guess: str
    truth: str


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


def sample_to_guess(
    study: Study, coder_id: int, texts: Sequence[PoolText], guessed: Collection[tuple[int, int]]
) -> list[PoolText]:
    """A coder's own sample. It is not balanced by source, since being in a balanced sample would be a hint."""
    ordered = sorted(texts, key=lambda text: lot(study, "guess", coder_id, text.text))
    return sorted(ordered, key=lambda text: (text.id, coder_id) not in guessed)[:GUESSES_EACH]


def scored_guesses(db: Db, ledger: Ledger) -> list[ScoredGuess]:
    """A text that both a person and a model wrote has no right answer, and is left out."""
    sources = defaultdict(set)
    for piece in ledger.pieces:
        sources[piece.text_id].add("model" if piece.model_id else "human")
    return [
        ScoredGuess(ledger.names[coder], ledger.all_texts[text].token, guess, *sources[text])
        for (text, coder), guess in sorted(rows.guesses(db, ledger.study.id).items())
        if len(sources[text]) == 1 and coder in ledger.coder_ids
    ]


def guess_accuracy(guesses: Sequence[ScoredGuess]) -> GuessAccuracy:
    """The interval combines the two shares' Wilson intervals by recovering their variances (MOVER)."""
    rights = [[guess.guess == truth for guess in guesses if guess.truth == truth] for truth in ("human", "model")]
    correct = sum(map(sum, rights))
    if not all(rights):
        return GuessAccuracy(len(guesses), correct, math.nan, math.nan, math.nan)
    shares, below, above = zip(*(_reach(sum(right), len(right)) for right in rights), strict=True)
    mean = sum(shares) / 2
    return GuessAccuracy(len(guesses), correct, mean, mean - math.hypot(*below) / 2, mean + math.hypot(*above) / 2)


def late_models(db: Db, study: Study) -> list[str]:
    """Models with texts that came after the first decision, which coders may have met as a batch of their own."""
    began = rows.first_decision_at(db, study.id) or math.inf
    return list(dict.fromkeys(text.model for text in models.texts(db, study.id) if text.text and text.added_at > began))


def reviewer_coders(db: Db, ledger: Ledger) -> list[str]:
    """Coders who also voted on UVE-R. A person has a link for each role, so they are matched by name."""
    versions = [version for rationale in rationales.every(db, ledger.study.practice) for version in rationale.versions]
    experts = {vote.expert.casefold() for version in versions for vote in version.votes}
    return [name for coder in ledger.coder_ids if (name := ledger.names[coder]).casefold() in experts]


def _reach(right: int, n: int) -> tuple[float, float, float]:
    """A share, and how far its interval reaches below and above it."""
    low, high = wilson_interval(right, n)
    return right / n, right / n - low, high - right / n
