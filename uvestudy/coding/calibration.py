"""Calibration rounds: coders try the codebook on a few of the study's own texts, and compare, before the first pass.

The round's codes count in no result. Its texts are coded again in the first pass, but having been discussed they
are left out of that pass's agreement.
"""

import math
from dataclasses import dataclass

from uvestudy.codebook.entries import Quadruple
from uvestudy.coding.ledger import CALIBRATION, Ledger
from uvestudy.coding.pool import lot, update_pool
from uvestudy.coding.reading import ledger_in, read_ledger
from uvestudy.coding.rounds import record_round_closed, round_ledger, unfinished_in
from uvestudy.coding.versions import edits_of
from uvestudy.errors import Option, Refusal, Remedy
from uvestudy.files.text import counted
from uvestudy.store import calibration as rows
from uvestudy.store import codebooks, events
from uvestudy.store.coding import PoolText
from uvestudy.store.database import Db, Store
from uvestudy.study.studies import Study

ROUND_TEXTS = 30


@dataclass(frozen=True)
class LevelAgreement:
    """Krippendorff's α (MASI) with its 95% interval, Fleiss' κ and raw agreement, on `n` texts. NaN is undefined."""

    level: str
    n: int
    alpha: float
    alpha_low: float
    alpha_high: float
    kappa: float
    raw: float

    def in_words(self) -> str:
        alpha, low, high, kappa, raw = map(_figure, (self.alpha, self.alpha_low, self.alpha_high, self.kappa, self.raw))
        interval = "" if math.isnan(self.alpha_low) else f" (95% interval {low} to {high})"
        return f"{self.level.capitalize()} level: α {alpha}{interval}, κ {kappa}, raw agreement {raw}, n = {self.n}."


@dataclass(frozen=True)
class CoderCodes:
    """What one coder made of a text. `unclear` is their note, if they could not code it."""

    coder: str
    quadruples: tuple[Quadruple, ...]
    unclear: str | None

    def in_words(self) -> str:
        codes = "; ".join(" › ".join(quadruple) for quadruple in self.quadruples) or "no cue"
        return f"{self.coder}: {codes if self.unclear is None else f'unclear ({self.unclear})'}"


@dataclass(frozen=True)
class Difference:
    token: str
    text: str
    readings: tuple[CoderCodes, ...]


@dataclass(frozen=True)
class Review:
    """What a closed round shows: the agreement at each level, and the texts that were read differently or unclear."""

    agreement: tuple[LevelAgreement, ...]
    differences: tuple[Difference, ...]


@dataclass(frozen=True)
class CalibrationRound:
    """A round for the record. `changes` are those made to the codebook from its start until the coders went on."""

    number: int
    started_at: float
    closed_at: float | None
    texts: int
    coders: int
    version: int
    during_first_pass: bool
    changes: tuple[str, ...]
    agreement: tuple[LevelAgreement, ...]
    unfinished: tuple[str, ...]

    def in_words(self) -> str:
        title = f"Calibration round {self.number}, of {counted(self.texts, 'text')}"
        if self.closed_at is None:
            return f"{title}, is being coded. Not finished: {'; '.join(self.unfinished) or 'nobody'}."
        alphas = ", ".join(f"{_figure(level.alpha)} at the {level.level} level" for level in self.agreement)
        return f"{title}: α is {alphas}. Changes to the codebook since it began: {len(self.changes)}."


def room_for_round(ledger: Ledger) -> int:
    """The most texts that the next round can have."""
    return min(ledger.tally["fresh"], ledger.tally["texts"] // 2 - len(ledger.calibrated))


def start_round(store: Store, study: Study, texts: int | None = None, by: str = "") -> int:
    """Give every coder the same `texts`, drawn at random from those that nobody has coded. Gives the round's number.

    Rounds may use half of the pool, so that enough is left for the agreement that is reported.
    """
    update_pool(store, study)
    with store.write() as db:
        ledger = ledger_in(db, study)
        _require_round_possible(ledger)
        seen = ledger.calibrated | {decision.text_id for decision in ledger.decisions}
        fresh = [text for text in ledger.texts if text.id not in seen]
        fresh.sort(key=lambda text: lot(study, "calibration", text.text))
        room = room_for_round(ledger)
        if room < 1:
            raise Refusal(f"{study.name} has no texts left for a round: half of them are kept for the first pass.")
        wanted = min(ROUND_TEXTS, room) if texts is None else texts
        if not 1 <= wanted <= room:
            limit = f"A round can have 1 to {room:,} texts here, since half are kept for the first pass ("
            raise Refusal(Remedy(limit, Option("texts", min(ROUND_TEXTS, room)), ")."))
        number, version = len(ledger.rounds) + 1, ledger.codebook.version
        if ledger.stage == CALIBRATION:
            rows.end_round(db, ledger.rounds[-1].id, version)
        rows.add_round(db, study.id, number, version, bool(ledger.decisions), [text.id for text in fresh[:wanted]])
        events.record(db, "calibration round started", study_id=study.id, actor=by, round=number)
    return number


def close_round(store: Store, study: Study, by: str = "", *, unfinished: bool = False) -> None:
    """Fix the newest round's codes and show them to the coders, if the last coder's work has not done so already."""
    with store.write() as db:
        ledger = ledger_in(db, study)
        if not ledger.rounds:
            raise Refusal(f"{study.name} has had no calibration round. Start one first.")
        if ledger.rounds[-1].closed_at is not None:
            return
        behind = unfinished_in(round_ledger(db, ledger, ledger.rounds[-1]))
        if behind and not unfinished:
            why = "The round was not closed, because not everyone has finished. Wait for them, or go on without ("
            raise Refusal(Remedy(why, Option("unfinished"), ")."), behind)
        record_round_closed(db, ledger, by)


def begin_first_pass(store: Store, study: Study, by: str = "") -> None:
    with store.write() as db:
        ledger = ledger_in(db, study)
        if ledger.stage != CALIBRATION:
            raise Refusal(f"{study.name} is not being calibrated: its coding is at the stage “{ledger.stage}”.")
        _require_closed(ledger)
        rows.end_round(db, ledger.rounds[-1].id, ledger.codebook.version)
        events.record(db, "calibration ended", study_id=study.id, actor=by)


def newest_review(store: Store, study: Study) -> Review | None:
    """None until the newest round is closed."""
    ledger = read_ledger(store, study)
    if not ledger.rounds or ledger.rounds[-1].closed_at is None:
        return None
    with store.read() as db:
        return review_of(round_ledger(db, ledger, ledger.rounds[-1]))


def review_of(of_round: Ledger) -> Review:
    readings = {text: _readings(of_round, text) for text in of_round.texts}
    differences = (
        Difference(text.token, text.text, given)
        for text, given in readings.items()
        if len({reading.quadruples for reading in given}) > 1 or any(reading.unclear for reading in given)
    )
    return Review(_agreement(readings), tuple(differences))


def rounds_in(db: Db, ledger: Ledger) -> list[CalibrationRound]:
    versions = codebooks.history(db, ledger.study.id)
    found = []
    for one in ledger.rounds:
        of_round, last = round_ledger(db, ledger, one), one.ended_version or ledger.codebook.version
        found.append(
            CalibrationRound(
                number=one.number,
                started_at=one.started_at,
                closed_at=one.closed_at,
                texts=len(of_round.texts),
                coders=len({decision.coder_id for decision in of_round.decisions} & set(of_round.coder_ids)),
                version=one.version,
                during_first_pass=one.during_first_pass,
                changes=tuple(edit for v in versions if one.version < v.version <= last for edit in edits_of(v)),
                agreement=() if one.closed_at is None else review_of(of_round).agreement,
                unfinished=tuple(unfinished_in(of_round)),
            )
        )
    return found


def _require_round_possible(ledger: Ledger) -> None:
    if len(ledger.coder_ids) < 2:
        raise Refusal("A calibration round compares coders. Open the desk with two or more first.")
    if any(text.frozen_version is not None for text in ledger.all_texts.values()):
        raise Refusal(f"The first pass of {ledger.study.name} is frozen, so it is too late to calibrate.")
    _require_closed(ledger)


def _require_closed(ledger: Ledger) -> None:
    if ledger.rounds and ledger.rounds[-1].closed_at is None:
        raise Refusal(
            f"Calibration round {ledger.rounds[-1].number} is still being coded. Wait for the coders, or close it on "
            "the Coding page or with `uvestudy coding compare --unfinished`."
        )


def _readings(of_round: Ledger, text: PoolText) -> tuple[CoderCodes, ...]:
    return tuple(
        CoderCodes(
            of_round.names[coder],
            tuple(sorted(map(of_round.codebook.quadruple, codes))),
            decision.note if decision.verdict == "unclear" else None,
        )
        for coder, decision in of_round.first_codes(text).items()
        if (codes := of_round.codes_now(decision)) is not None
    )


def _agreement(readings: dict[PoolText, tuple[CoderCodes, ...]]) -> tuple[LevelAgreement, ...]:
    """As for the first pass, where a coder who found a text unclear abstains."""
    # Not at the top, since the server imports this module as it starts.
    import pandas as pd

    from uvestudy.stats.codes import agreement_by_part

    lines = [
        (text.token, reading.coder, *quadruple)
        for text, given in readings.items()
        for reading in given
        if reading.unclear is None
        for quadruple in reading.quadruples or [("", "", "", "")]
    ]
    parts = agreement_by_part(pd.DataFrame(lines, columns=["text", "coder", *Quadruple._fields]))
    alpha = ["krippendorff_alpha", "krippendorff_alpha_low", "krippendorff_alpha_high"]
    levels = parts[parts.scope == "level"][["part", "n", *alpha, "fleiss_kappa", "raw_agreement"]]
    return tuple(LevelAgreement(*row) for row in levels.itertuples(index=False, name=None))


def _figure(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:.2f}"
