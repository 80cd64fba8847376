"""What the researcher does: open the coding, follow it, freeze the first pass and, if they must, unblind."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from uvestudy.codebook.workload import MODES, PAPER, default_overlap
from uvestudy.coding.blindness import FORM_CHECKED, form_in_words
from uvestudy.coding.ledger import CALIBRATION, FIRST_PASS, FROZEN, UNBLINDED, Ledger
from uvestudy.coding.pool import choose_cutting, update_pool
from uvestudy.coding.reading import ledger_in, read_ledger
from uvestudy.coding.versions import pinned_codebook
from uvestudy.describing import runs
from uvestudy.describing.entries import can_ask_again
from uvestudy.engines.loading import EngineFor
from uvestudy.errors import Option, Refusal, Remedy
from uvestudy.files.text import counted, listed
from uvestudy.jobs import SILENT, Reporter
from uvestudy.stats.text_form import FormCheck
from uvestudy.store import codebooks, events, staff
from uvestudy.store import coding as rows
from uvestudy.store.database import Db, Store
from uvestudy.store.models import Model
from uvestudy.store.staff import Member
from uvestudy.study.analysis_plan import current_plan
from uvestudy.study.studies import Study


@dataclass(frozen=True)
class CoderProgress:
    """How far one coder is. `practice_right` counts first tries.

    Of the texts that came with a suggestion, `confirmed` were coded as suggested. Of the planted wrong suggestions,
    `caught` were rejected.
    """

    coder: str
    coded: int
    texts: int
    unclear: int
    guessed: int
    practice_tried: int
    practice_right: int
    suggested: int
    confirmed: int
    planted: int
    caught: int


def eligible_coders(store: Store, study: Study) -> list[Member]:
    with store.read() as db:
        return [member for member in staff.every(db) if _may_code(member, study) and member.revoked_at is None]


def open_coding(
    store: Store,
    study: Study,
    coders: Sequence[Member] | None = None,
    overlap: float | None = None,
    by: str = "",
    cutting: str | None = None,
    *,
    mode: str | None = None,
    despite_form: bool = False,
) -> None:
    """Open the desk, or change its coders, overlap, cutting or mode. What is not given stays, or is as planned.

    `overlap` is the share of texts that everyone codes unaided; each of the others goes to one coder, with a suggestion
    if `mode` is "assisted". `cutting` is "pieces", or "whole" for the paper's whole texts. The desk does not open while
    a model can be picked out by the form of its texts, unless `despite_form`, which the report records.
    """
    if strangers := [member.name for member in coders or () if not _may_code(member, study)]:
        raise Refusal(f"{strangers[0]} is not a coder of {study.name}. Invite them as a coder first.")
    if overlap is not None and not 0 < overlap <= 1:
        raise Refusal(f"The overlap is {overlap:.0%}. Give a share above 0% and up to 100%.")
    if mode not in (None, *MODES):
        raise Refusal(f"“{mode}” is no mode of coding. Choose {' or '.join(MODES)}.")
    invited = [member.id for member in eligible_coders(store, study)]
    before = read_ledger(store, study)
    ids = (before.coder_ids or invited) if coders is None else sorted({member.id for member in coders})
    if not ids:
        raise Refusal("The desk needs a coder. Invite coders on the Staff page, and choose at least one.")
    if cutting is not None and before.plan is None:
        set_cutting(store, study, cutting, by)
        before = read_ledger(store, study)
    checks = before.form if before.plan is None else {}
    if not despite_form:
        _require_blind_form(checks)
    usual_mode, usual_overlap = usual_choices(store, before, mode)
    mode, overlap = mode or usual_mode, overlap or usual_overlap
    with store.write() as db:
        _require_work_kept(ledger_in(db, study), ids, overlap, mode)
        if cutting is not None:
            choose_cutting(db, study, cutting, by)
        pinned_codebook(db, study)
        rows.set_plan(db, study.id, ids, overlap, mode)
        _record_form(db, study, checks, by, at_opening=True)
        events.record(db, "coding opened", study_id=study.id, actor=by, coders=ids, overlap=overlap, mode=mode)
    update_pool(store, study)


def set_cutting(store: Store, study: Study, cutting: str, by: str = "") -> None:
    with store.write() as db:
        choose_cutting(db, study, cutting, by)


def to_ask_again(ledger: Ledger) -> list[Model]:
    """The models that can be picked out by form, and that can be given the participants' instruction instead."""
    told = {} if ledger.plan else {name for name, check in ledger.form.items() if check.picked_out}
    return [model for model in ledger.models if model.name in told and can_ask_again(model)]


def ask_again(store: Store, study: Study, engine_for: EngineFor, report: Reporter = SILENT) -> str:
    """Have those models describe the faces again. Their first texts are kept, but leave the pool."""
    models = to_ask_again(read_ledger(store, study))
    return "\n".join(runs.ask_again(store, study, model, engine_for, report).summary for model in models)


def usual_choices(store: Store, ledger: Ledger, mode: str | None = None) -> tuple[str, float]:
    """The mode and the overlap: those of the open desk, else of the locked plan, else the default for the mode."""
    if ledger.plan and mode in (None, ledger.plan.mode):
        return ledger.plan.mode, ledger.plan.overlap
    locked = current_plan(store, ledger.study)
    mode = mode or (locked.plan.coding_mode if locked else PAPER)
    if locked and locked.plan.overlap and locked.plan.coding_mode == mode:
        return mode, locked.plan.overlap / 100
    return mode, default_overlap(mode, ledger.tally["texts"])


def progress_of(db: Db, ledger: Ledger) -> list[CoderProgress]:
    guessers, tally = [coder for _, coder in rows.guesses(db, ledger.study.id)], ledger.tally
    progress = []
    for coder in ledger.coder_ids:
        practice = rows.practice_of(db, ledger.study.id, coder)
        progress.append(
            CoderProgress(
                coder=ledger.names[coder],
                coded=tally["coded", coder],
                texts=tally["share", coder],
                unclear=tally["unclear", coder],
                guessed=guessers.count(coder),
                practice_tried=len(practice),
                practice_right=sum(practice.values()),
                suggested=tally["suggested", coder],
                confirmed=tally["confirmed", coder],
                planted=tally["caught", coder] + tally["missed", coder],
                caught=tally["caught", coder],
            )
        )
    return progress


def freeze(store: Store, study: Study, by: str = "", *, unfinished: bool = False) -> int:
    """Fix the first codes for good and open reconciliation. Gives the number of texts frozen.

    With `unfinished`, texts that a coder has not reached are frozen without their codes, and proposals may
    still be open.
    """
    before = read_ledger(store, study)
    checks = before.form if before.stage == FIRST_PASS else {}
    with store.write() as db:
        ledger = ledger_in(db, study)
        texts = [text.id for text in ledger.texts if text.frozen_version is None]
        if ledger.plan is None or ledger.stage == CALIBRATION or not texts:
            raise Refusal(f"{study.name} has no first pass to freeze: its coding is at the stage “{ledger.stage}”.")
        behind = [f"{p.coder}: {p.coded:,} of {p.texts:,} texts" for p in progress_of(db, ledger) if p.coded < p.texts]
        if behind and not unfinished:
            why = "The first pass was not frozen, because not everyone has finished. Wait for them, or go on without ("
            raise Refusal(Remedy(why, Option("unfinished"), ")."), behind)
        proposed = [" › ".join(one.path) for one in codebooks.proposed(db, study.id) if one.state == "open"]
        if proposed and not unfinished:
            why = (
                f"The first pass was not frozen: {counted(len(proposed), 'proposal is', 'proposals are')} open. "
                "Accept or decline each on the Codebook page, or go on without ("
            )
            raise Refusal(Remedy(why, Option("unfinished"), ")."), proposed)
        writers = _writers(ledger)
        _record_form(db, study, checks, by, at_opening=False)
        rows.freeze(db, texts, ledger.codebook.version)
        events.record(db, FROZEN, study_id=study.id, actor=by, texts=len(texts), unfinished=behind, **writers)
    # If the coders agreed on everything, this records that the coding is done.
    read_ledger(store, study)
    return len(texts)


def unblind(store: Store, study: Study, by: str = "") -> None:
    """Show results by source before the coding is done. The report says who did so, and when."""
    update_pool(store, study)
    with store.write() as db:
        ledger = ledger_in(db, study)
        if not ledger.blind:
            raise Refusal(f"The results of {study.name} are not hidden, so there is nothing to unblind.")
        events.record(db, UNBLINDED, study_id=study.id, actor=by, stage=ledger.stage)


def _writers(ledger: Ledger) -> dict[str, Any]:
    """How many participants, and which models, wrote the texts that are not yet frozen."""
    pieces = [piece for piece in ledger.pieces if ledger.all_texts[piece.text_id].frozen_version is None]
    model_ids = {piece.model_id for piece in pieces}
    return {
        "participants": len({piece.participant_id for piece in pieces} - {None}),
        "models": [model.name for model in ledger.models if model.id in model_ids],
    }


def _may_code(member: Member, study: Study) -> bool:
    return member.role == "coder" and member.study_id in (None, study.id)


def _require_blind_form(checks: dict[str, FormCheck]) -> None:
    if told := {name: check for name, check in checks.items() if check.picked_out}:
        why = (
            f"The desk was not opened, because coders could pick out {listed(list(told))} by the form of the texts. "
            "Describe the faces again with the participants' own instruction, or go on, which the report will record ("
        )
        raise Refusal(Remedy(why, Option("despite-form"), ")."), [form_in_words(*one) for one in told.items()])


def _record_form(db: Db, study: Study, checks: dict[str, FormCheck], by: str, at_opening: bool) -> None:
    if checks:
        stored = {name: asdict(check) for name, check in checks.items()}
        events.record(db, FORM_CHECKED, study_id=study.id, actor=by, checks=stored, at_opening=at_opening)


def _require_work_kept(ledger: Ledger, coder_ids: list[int], overlap: float, mode: str) -> None:
    """Frozen agreement would move if a coder who is part of it were taken out, or one who was dropped put back."""
    frozen = {text.id for text in ledger.all_texts.values() if text.frozen_version is not None}
    authors = {d.coder_id for d in ledger.decisions if d.text_id in frozen and d.stimulus_id is None}
    if moved := sorted(ledger.names[coder] for coder in authors & (set(ledger.coder_ids) ^ set(coder_ids))):
        raise Refusal(f"The first pass is frozen, so whether the codes of {', '.join(moved)} count cannot change.")
    if frozen and ledger.plan and overlap != ledger.plan.overlap:
        raise Refusal(f"The first pass was frozen with an overlap of {ledger.plan.overlap:.0%}, so that cannot change.")
    if frozen and ledger.plan and mode != ledger.plan.mode:
        raise Refusal(f"The first pass was frozen in the mode “{ledger.plan.mode}”, so that cannot change.")
    if (
        ledger.plan
        and (mode, overlap) != (ledger.plan.mode, ledger.plan.overlap)
        and any(d.aid for d in ledger.decisions)
    ):
        raise Refusal(
            "Coders have begun to work with suggestions, so the mode and the unaided sample stay as they are."
        )
