"""What happened in a study's coding, and when. The report writes its methods from this."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from uvestudy.coding.automatic import CODED_AUTOMATICALLY
from uvestudy.coding.blindness import recorded_form
from uvestudy.coding.calibration import CalibrationRound, rounds_in
from uvestudy.coding.ledger import FROZEN, Ledger
from uvestudy.coding.pool import Cutting, cutting_of
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.versions import current_codebook, edits_of
from uvestudy.store import codebooks, events
from uvestudy.store.codebooks import Version
from uvestudy.store.coding import Decision, PoolText
from uvestudy.store.database import Store
from uvestudy.store.events import Event
from uvestudy.study.studies import Study


@dataclass(frozen=True)
class FirstLook:
    """A run of the automatic coder. One made `while_blind` showed scores by model name before the coding was done."""

    at: float
    coder: str
    while_blind: bool


@dataclass(frozen=True)
class Batch:
    """Texts that were frozen together, and who wrote them. Version 0.1 did not record the writers."""

    frozen_at: float
    texts: int
    unfinished: bool
    after_scores: bool
    participants: int
    models: tuple[str, ...]


@dataclass(frozen=True)
class TextCounts:
    """`texts` are the different texts that count now, `frozen` some of those, and `coded_twice` some of the frozen.

    `excluded_later` were coded twice and frozen before their writers were excluded, and stay in the agreement.
    `calibrated` and `unclear` are left out of it: in_agreement = coded_twice + excluded_later − calibrated − unclear.
    """

    pieces: int
    texts: int
    frozen: int
    coded_twice: int
    excluded_later: int
    calibrated: int
    unclear: int
    in_agreement: int


@dataclass(frozen=True)
class CodingHistory:
    """`batches` after the first are late ones, coded apart.

    `scores_visible_at` is the earliest of a first look, an early unblinding, and the coding's first being done.
    `coders` gave the frozen first codes, under the codebook's `first_versions`; the settlements that stand were made
    under `settled_versions`. The edits of the codebook are counted by kind, such as "Merged", from the first code to
    the first freeze, and after it. `despite_form` are the models that could be picked out when the desk was opened.
    """

    cutting: Cutting
    rounds: tuple[CalibrationRound, ...]
    first_looks: tuple[FirstLook, ...]
    began_at: float | None
    batches: tuple[Batch, ...]
    unblinded_at: float | None
    done_at: float | None
    scores_visible_at: float | None
    counts: TextCounts
    coders: int
    first_versions: tuple[int, ...]
    settled_versions: tuple[int, ...]
    edits_in_first_pass: Counter[str]
    edits_after_freeze: Counter[str]
    despite_form: tuple[str, ...]


def coding_history(store: Store, study: Study, *, ledger: Ledger | None = None) -> CodingHistory:
    ledger = ledger or read_ledger(store, study)
    with store.read() as db:
        cutting, rounds = cutting_of(db, study), rounds_in(db, ledger)
        looks, freezes = (events.of_study(db, study.id, kind) for kind in (CODED_AUTOMATICALLY, FROZEN))
        versions, form = codebooks.history(db, study.id), recorded_form(db, study, at_opening=True)
    began_at = min((decision.at for decision in ledger.decisions), default=None)
    frozen_at = freezes[0].at if freezes else math.inf
    first = [one for text in ledger.texts if text.frozen_version for one in ledger.first_codes(text).values()]
    held = (ledger.consensus(text, stimulus.id) for text, stimulus in ledger.cases)
    unblinded_at = ledger.unblinding.at if ledger.unblinding else None
    shown = [at for at in (unblinded_at, ledger.done_at) if at is not None]
    blind_until = min(shown, default=math.inf)
    visible_at = min([*shown, *(look.at for look in looks)], default=None)
    return CodingHistory(
        cutting=cutting,
        rounds=tuple(rounds),
        first_looks=tuple(FirstLook(look.at, look.detail["coder"], look.at < blind_until) for look in looks),
        began_at=began_at,
        batches=tuple(_batch(freeze, visible_at) for freeze in freezes),
        unblinded_at=unblinded_at,
        done_at=ledger.done_at,
        scores_visible_at=visible_at,
        counts=_counts(store, ledger),
        coders=len({decision.coder_id for decision in first}),
        first_versions=tuple(sorted({decision.version for decision in first})),
        settled_versions=tuple(sorted({one.settlement.version for one in held if one and one.settlement})),
        edits_in_first_pass=_by_kind(one for one in versions if (began_at or math.inf) < one.at <= frozen_at),
        edits_after_freeze=_by_kind(one for one in versions if one.at > frozen_at),
        despite_form=tuple(model for model, check in form.items() if check.picked_out),
    )


def _by_kind(versions: Iterable[Version]) -> Counter[str]:
    return Counter(edit.partition(" ")[0] for version in versions for edit in edits_of(version))


def _batch(freeze: Event, visible_at: float | None) -> Batch:
    return Batch(
        frozen_at=freeze.at,
        texts=freeze.detail["texts"],
        unfinished=bool(freeze.detail["unfinished"]),
        after_scores=visible_at is not None and visible_at < freeze.at,
        participants=freeze.detail.get("participants", 0),
        models=tuple(freeze.detail.get("models", ())),
    )


def _counts(store: Store, ledger: Ledger) -> TextCounts:
    counting = {text.id for text in ledger.texts}
    frozen = [text for text in ledger.all_texts.values() if text.frozen_version is not None]
    unaided = {text: [one for one in ledger.first_codes(text).values() if not one.saw_suggestion] for text in frozen}
    twice = {text.id for text in frozen if len(unaided[text]) > 1}
    versions = {
        version: current_codebook(store, ledger.study, version) for version in {t.frozen_version for t in frozen}
    }

    def is_usable(decision: Decision, text: PoolText) -> bool:
        carried = versions[text.frozen_version].carry_over(decision.codes, decision.version)
        return decision.verdict != "unclear" and carried is not None

    in_agreement = sum(
        sum(is_usable(one, text) for one in unaided[text]) > 1 for text in frozen if text.id not in ledger.calibrated
    )
    return TextCounts(
        pieces=len(ledger.pieces),
        texts=len(counting),
        frozen=sum(text.id in counting for text in frozen),
        coded_twice=len(twice & counting),
        excluded_later=len(twice - counting),
        calibrated=len(twice & ledger.calibrated),
        unclear=len(twice - ledger.calibrated) - in_agreement,
        in_agreement=in_agreement,
    )
