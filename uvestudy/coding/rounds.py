"""A calibration round as a coding of its own, and the closing of a round."""

from dataclasses import replace

from uvestudy.coding.ledger import Ledger
from uvestudy.coding.versions import codebook_in
from uvestudy.store import calibration, events
from uvestudy.store import coding as rows
from uvestudy.store.calibration import Round
from uvestudy.store.database import Db


def round_ledger(db: Db, ledger: Ledger, one: Round) -> Ledger:
    """A calibration round as a coding of its own, whose first codes are the round's.

    A closed round keeps the coders, codebook and texts that it had, whatever is changed or excluded later.
    """
    assert ledger.plan is not None
    drawn = sorted((ledger.all_texts[key] for key in one.text_ids if key in ledger.all_texts), key=lambda t: t.token)
    texts, decisions = {text.id: text for text in drawn}, calibration.decisions_of(db, one)
    own = replace(ledger, all_texts=texts, decisions=decisions, rounds=(), plan=replace(ledger.plan, overlap=1))
    if one.closed_at is None:
        return replace(own, pieces=[piece for key in texts for piece in ledger.pieces_of.get(key, ())])
    return replace(
        own,
        plan=replace(ledger.plan, coder_ids=one.coder_ids, overlap=1),
        codebook=codebook_in(db, ledger.study, one.closed_version),
        pieces=rows.pieces(db, ledger.study.id, {decision.text_id for decision in decisions}),
    )


def unfinished_in(of_round: Ledger) -> list[str]:
    """Each coder who has not finished a round, with how far they are."""
    total = len(of_round.texts)
    coded = {coder: sum(of_round.has_coded(coder, text) for text in of_round.texts) for coder in of_round.coder_ids}
    return [f"{of_round.names[coder]}: {count:,} of {total:,}" for coder, count in coded.items() if count < total]


def awaits_closing(db: Db, ledger: Ledger) -> bool:
    """A round may be finished by a coder's last text, and also by a change of coders or an exclusion."""
    is_running = bool(ledger.rounds) and ledger.rounds[-1].closed_at is None
    return is_running and not unfinished_in(round_ledger(db, ledger, ledger.rounds[-1]))


def record_round_closed(db: Db, ledger: Ledger, by: str) -> None:
    calibration.close_round(db, ledger.rounds[-1].id, ledger.codebook.version, ledger.coder_ids)
    events.record(db, "calibration round closed", study_id=ledger.study.id, actor=by, round=ledger.rounds[-1].number)
