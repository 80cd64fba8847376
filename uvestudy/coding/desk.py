"""All that a coder's browser is given. It is built from the texts' wording alone, never from who wrote them."""

import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, NamedTuple

from uvestudy.codebook.entries import Code
from uvestudy.codebook.exercises import exercises_for
from uvestudy.coding.assistance import is_assisted, next_screens
from uvestudy.coding.blindness import sample_to_guess
from uvestudy.coding.calibration import review_of
from uvestudy.coding.ledger import Ledger
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.rounds import round_ledger
from uvestudy.errors import Refusal
from uvestudy.store import codebooks
from uvestudy.store import coding as rows
from uvestudy.store.coding import CodingPlan, Decision, PoolText
from uvestudy.store.database import Db, Store
from uvestudy.store.staff import Member
from uvestudy.store.stimuli import Stimulus
from uvestudy.study.studies import Study, list_studies

NOT_A_CODER = "You are not one of this study's coders. Ask the researcher to tick your name on the Coding page."


class _Mark(NamedTuple):
    """What a desk has seen. `answered` counts proposals, and `settled` the decisions up to the newest settlement."""

    ledger: str
    calibrating: str
    codebook: str
    answered: str
    settled: str


def studies_of(store: Store, coder: Member) -> list[Study]:
    """The studies whose coding is open to this coder."""
    studies = list_studies(store)
    with store.read() as db:
        return [study for study in studies if _plan_with(db, study, coder)]


def require_coder(db: Db, study: Study, coder: Member) -> CodingPlan:
    """The study's coding plan, if the coder is in it."""
    if plan := _plan_with(db, study, coder):
        return plan
    raise Refusal(NOT_A_CODER)


def desk_of(store: Store, study: Study, coder: Member) -> dict[str, Any]:
    """The desk's whole state, as JSON. Others' codes are in it only for frozen texts and closed rounds."""
    with store.read() as db:
        require_coder(db, study, coder)
    ledger = read_ledger(store, study)
    return {
        **_surroundings(store, ledger, coder),
        "codebook": _codebook(ledger),
        "texts": [] if ledger.is_calibrating else _unaided(ledger, coder, ledger.share_of(coder.id)),
        "cases": _cases(ledger, ledger.texts),
    }


def change_mark(store: Store, study: Study) -> str:
    """A value that changes whenever an open desk should ask for `changes_since`."""
    return ":".join(_mark(store, read_ledger(store, study)))


def changes_since(store: Store, study: Study, coder: Member, mark: str) -> dict[str, Any]:
    """The parts of the desk's state that have changed since `mark`, or else all of it.

    `changed` has the ids of the texts whose entries in `texts` and `cases` are to be replaced by those given.
    """
    ledger = read_ledger(store, study)
    now, parts = _mark(store, ledger), mark.split(":")
    then = _Mark(*parts) if len(parts) == len(now) else None
    known = {**ledger.changed_since, ledger.mark: frozenset()}
    if not (then and then.ledger in known and then.calibrating == now.calibrating and then.settled.isdecimal()):
        return desk_of(store, study, coder)
    settled = {one.text_id for one in ledger.decisions[int(then.settled) :] if one.stimulus_id}
    # In the order of their tokens, since that of their ids would tell which came together.
    texts = sorted((ledger.all_texts[key] for key in known[then.ledger] | settled), key=lambda text: text.token)
    own = [] if ledger.is_calibrating else [text for text in texts if ledger.is_for(coder.id, text)]
    only_settled = then._replace(settled=now.settled) == now
    return {
        **({"stage": ledger.stage} if only_settled else _surroundings(store, ledger, coder)),
        **({} if then.codebook == now.codebook else {"codebook": _codebook(ledger)}),
        "changed": [text.token for text in texts],
        "texts": _unaided(ledger, coder, own),
        "cases": _cases(ledger, texts),
    }


def screens_of(store: Store, study: Study, coder: Member) -> dict[str, Any]:
    """The coder's next screens in assisted coding, as JSON, with their progress and the codebook's version."""
    ledger = read_ledger(store, study)
    screens = [
        {
            "texts": [{"id": text.token, "text": text.text} for text in screen.texts],
            "suggested": screen.suggested,
            "aid": screen.aid,
        }
        for screen in next_screens(store, ledger, coder.id)
    ]
    return {"screens": screens, "version": ledger.codebook.version, **_left_alone(ledger, coder)}


def _left_alone(ledger: Ledger, coder: Member) -> dict[str, int]:
    """How many texts outside the unaided sample wait for the coder, and how many texts are theirs in all."""
    return {"left": ledger.tally["left alone", coder.id], "total": ledger.tally["share", coder.id]}


def _mark(store: Store, ledger: Ledger) -> _Mark:
    with store.read() as db:
        answered = sum(proposal.state != "open" for proposal in codebooks.proposed(db, ledger.study.id))
    parts = ledger.mark, ledger.is_calibrating, ledger.codebook.version, answered, ledger.settled_up_to
    return _Mark(*map(str, parts))


def _surroundings(store: Store, ledger: Ledger, coder: Member) -> dict[str, Any]:
    """The parts of the desk's state that do not grow with the study, apart from the codebook."""
    study = ledger.study
    with store.read() as db:
        tried, guesses = rows.practice_of(db, study.id, coder.id), rows.guesses(db, study.id)
        proposals = [proposal for proposal in codebooks.proposed(db, study.id) if proposal.coder == coder.name]
    return {
        "coder": coder.name,
        "stage": ledger.stage,
        "begun": ledger.tally["author", coder.id] > 0 or any(r.closed_at for r in ledger.rounds),
        "proposals": [{"id": one.id, "path": one.path, "state": one.state} for one in proposals],
        "exercises": [
            {"text": one.text, "codes": sorted(one.codes), "why": one.why, "tried": one.text in tried}
            for one in exercises_for(ledger.codebook)
        ],
        "calibration": _calibration(store, ledger, coder) if ledger.is_calibrating else None,
        "assisted": _left_alone(ledger, coder) if is_assisted(ledger) else None,
        "guesses": [
            {"id": text.token, "text": text.text, "guess": guesses.get((text.id, coder.id))}
            for text in ([] if ledger.is_calibrating else sample_to_guess(ledger, coder.id, guesses))
        ],
    }


def _codebook(ledger: Ledger) -> dict[str, Any]:
    book = ledger.codebook
    return {"version": book.version, "entries": list(map(vars, book.entries)), "handovers": book.handovers}


def _unaided(ledger: Ledger, coder: Member, share: Iterable[PoolText]) -> list[dict[str, Any]]:
    """Those of a coder's texts that are for the first pass. `place` is a text's key in the coder's order."""
    texts = [text for text in share if text.frozen_version is None]
    if is_assisted(ledger):
        # Suggestions are learned from everyone's codes, so whoever has seen one cannot go back over the sample.
        is_fixed = ledger.tally["assisted", coder.id] > 0
        texts = [t for t in texts if ledger.is_shared(t) and not (is_fixed and ledger.has_coded(coder.id, t))]
    return [_text(ledger, text, coder) | {"place": ledger.place_of(text, coder.id)} for text in texts]


def _cases(ledger: Ledger, texts: Iterable[PoolText]) -> list[dict[str, Any]]:
    frozen = (text for text in texts if text.frozen_version is not None)
    return [_case(ledger, text, stimulus) for text in frozen for stimulus in ledger.images_of(text)]


def _calibration(store: Store, ledger: Ledger, coder: Member) -> dict[str, Any]:
    current = ledger.rounds[-1]
    with store.read() as db:
        of_round = round_ledger(db, ledger, current)
    if current.closed_at is None:
        texts = [_text(of_round, text, coder) for text in of_round.in_order_of(coder.id)]
        return {"round": current.number, "texts": texts, "review": None}
    review = asdict(review_of(of_round))
    # JSON has no NaN.
    review["agreement"] = [
        {name: None if isinstance(value, float) and math.isnan(value) else value for name, value in level.items()}
        for level in review["agreement"]
    ]
    return {"round": current.number, "texts": [], "review": review}


def _plan_with(db: Db, study: Study, coder: Member) -> CodingPlan | None:
    plan = rows.plan_of(db, study.id)
    return plan if plan and coder.id in plan.coder_ids else None


def _text(ledger: Ledger, text: PoolText, coder: Member) -> dict[str, Any]:
    own = ledger.first_codes(text).get(coder.id)
    codes = ledger.codes_now(own) if own else None
    work = None if own is None or codes is None else _work(own.verdict, codes, own.note)
    return {"id": text.token, "text": text.text, "work": work, "reopened": own is not None and work is None}


def _case(ledger: Ledger, text: PoolText, stimulus: Stimulus) -> dict[str, Any]:
    consensus, settlement = ledger.consensus(text, stimulus.id), ledger.settlement(text, stimulus.id)
    work = None
    if consensus:
        work = _work("cues" if consensus.codes else "none", consensus.codes, settlement.note if settlement else "")
        work["by"] = settlement and ledger.names[settlement.coder_id]
    return {
        "id": text.token,
        "text": text.text,
        "image": stimulus.token,
        "clip": stimulus.is_clip,
        "first": [_first(ledger, decision) for decision in ledger.first_codes(text).values()],
        "agreed": consensus is not None and ledger.agreed(text) is not None,
        "work": work,
        "revision": len(ledger.history_of(text, stimulus.id)) if settlement else 0,
        "reopened": settlement is not None and consensus is None,
    }


def _first(ledger: Ledger, decision: Decision) -> dict[str, Any]:
    """`before` has the old labels of codes that a split has overtaken."""
    codes = ledger.codes_now(decision)
    before = [ledger.codebook.quadruple(code) for code in decision.codes] if codes is None else None
    return _work(decision.verdict, codes or (), decision.note) | {
        "coder": ledger.names[decision.coder_id],
        "before": before,
    }


def _work(verdict: str, codes: Iterable[Code], note: str) -> dict[str, Any]:
    return {"verdict": verdict, "codes": sorted(codes), "note": note}
