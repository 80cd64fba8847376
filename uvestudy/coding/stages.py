"""What the researcher does: open the coding, follow it, freeze the first pass and, if they must, unblind."""

from collections.abc import Sequence
from dataclasses import dataclass

from uvestudy.coding.ledger import UNBLINDED, Ledger, ledger_in
from uvestudy.coding.pool import update_pool
from uvestudy.coding.versions import pinned_codebook
from uvestudy.errors import Refusal
from uvestudy.store import coding as rows
from uvestudy.store import events, staff
from uvestudy.store.database import Db, Store
from uvestudy.store.staff import Member
from uvestudy.study.studies import Study

FROZEN = "first pass frozen"


@dataclass(frozen=True)
class Progress:
    """How far one coder is. `practice_right` counts first tries."""

    coder: str
    coded: int
    texts: int
    unclear: int
    guessed: int
    practice_tried: int
    practice_right: int


def eligible_coders(store: Store, study: Study) -> list[Member]:
    with store.read() as db:
        return [member for member in staff.every(db) if _may_code(member, study) and member.revoked_at is None]


def open_coding(
    store: Store, study: Study, coders: Sequence[Member] | None = None, overlap: float | None = None, by: str = ""
) -> None:
    """Open the desk, or change its coders or its overlap. What is not given stays; at first, all code everything.

    `overlap` is the share of texts that everyone codes; each of the others goes to one coder.
    """
    if strangers := [member.name for member in coders or () if not _may_code(member, study)]:
        raise Refusal(f"{strangers[0]} is not a coder of {study.name}. Invite them as a coder first.")
    if overlap is not None and not 0 < overlap <= 1:
        raise Refusal(f"The overlap is {overlap:.0%}. Give a share above 0% and up to 100%.")
    invited = [member.id for member in eligible_coders(store, study)]
    update_pool(store, study)
    with store.write() as db:
        ledger = ledger_in(db, study)
        ids = (ledger.coder_ids or invited) if coders is None else sorted({member.id for member in coders})
        overlap = overlap or (ledger.plan.overlap if ledger.plan else 1.0)
        if not ids:
            raise Refusal("The desk needs a coder. Invite coders on the Staff tab, and choose at least one.")
        _require_frozen_work_kept(ledger, ids, overlap)
        pinned_codebook(db, study)
        rows.set_plan(db, study.id, ids, overlap)
        events.record(db, "coding opened", study_id=study.id, actor=by, coders=ids, overlap=overlap)


def progress_of(db: Db, ledger: Ledger) -> list[Progress]:
    guessers = [coder for _, coder in rows.guesses(db, ledger.study.id)]
    progress = []
    for coder in ledger.coder_ids:
        share, practice = ledger.share_of(coder), rows.practice_of(db, ledger.study.id, coder)
        coded = [ledger.first_codes(text)[coder] for text in share if ledger.has_coded(coder, text)]
        unclear = sum(decision.verdict == "unclear" for decision in coded)
        counts = (len(coded), len(share), unclear, guessers.count(coder), len(practice), sum(practice.values()))
        progress.append(Progress(ledger.names[coder], *counts))
    return progress


def freeze(store: Store, study: Study, by: str = "", *, unfinished: bool = False) -> int:
    """Fix the first codes for good and open reconciliation. Gives the number of texts frozen.

    With `unfinished`, texts that a coder has not reached are frozen without their codes.
    """
    update_pool(store, study)
    with store.write() as db:
        ledger = ledger_in(db, study)
        texts = [text.id for text in ledger.texts if text.frozen_version is None]
        if ledger.plan is None or not texts:
            raise Refusal(f"{study.name} has no first pass to freeze: its coding is at the stage “{ledger.stage}”.")
        behind = [f"{p.coder}: {p.coded:,} of {p.texts:,} texts" for p in progress_of(db, ledger) if p.coded < p.texts]
        if behind and not unfinished:
            raise Refusal(
                "The first pass was not frozen, because not everyone has finished. Wait for them, or freeze it "
                "unfinished (--unfinished, or the box on the Coding tab).",
                behind,
            )
        rows.freeze(db, texts, ledger.codebook.version)
        events.record(db, FROZEN, study_id=study.id, actor=by, texts=len(texts), unfinished=behind)
    return len(texts)


def unblind(store: Store, study: Study, by: str = "") -> None:
    """Show results by source before the coding is done. The report says who did so, and when."""
    update_pool(store, study)
    with store.write() as db:
        ledger = ledger_in(db, study)
        if not ledger.blind:
            raise Refusal(f"The results of {study.name} are not hidden, so there is nothing to unblind.")
        events.record(db, UNBLINDED, study_id=study.id, actor=by, stage=ledger.stage)


def _may_code(member: Member, study: Study) -> bool:
    return member.role == "coder" and member.study_id in (None, study.id)


def _require_frozen_work_kept(ledger: Ledger, coder_ids: list[int], overlap: float) -> None:
    """Frozen agreement would move if a coder who is part of it were taken out, or one who was dropped put back."""
    frozen = {text.id for text in ledger.all_texts.values() if text.frozen_version is not None}
    authors = {d.coder_id for d in ledger.decisions if d.text_id in frozen and d.stimulus_id is None}
    if moved := sorted(ledger.names[coder] for coder in authors & (set(ledger.coder_ids) ^ set(coder_ids))):
        raise Refusal(f"The first pass is frozen, so whether the codes of {', '.join(moved)} count cannot change.")
    if frozen and ledger.plan and overlap != ledger.plan.overlap:
        raise Refusal(f"The first pass was frozen with an overlap of {ledger.plan.overlap:.0%}, so that cannot change.")
