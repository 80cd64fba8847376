"""The blind coding: open the desk, calibrate, follow the coders, freeze the first pass, and take a first look."""

from collections.abc import Callable
from typing import Any

from uvestudy.codebook.workload import ASSISTED, MODES, PAPER
from uvestudy.coding import calibration, stages
from uvestudy.coding.assistance import is_assisted
from uvestudy.coding.automatic import EMBEDDINGS, first_look_job, is_local, suggestions_job
from uvestudy.coding.cutting import PIECES, WHOLE
from uvestudy.coding.ledger import CALIBRATION, FIRST_PASS, NOT_OPEN
from uvestudy.coding.pool import cutting_of
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.summary import coding_summary
from uvestudy.engines.specs import parse_spec
from uvestudy.errors import Option
from uvestudy.files.text import counted, listed
from uvestudy.jobs import HUB_TOKEN, Work, in_child, in_thread
from uvestudy.staff import list_staff
from uvestudy.web.admin.fields import Field
from uvestudy.web.admin.models import SERVED
from uvestudy.web.admin.screens import Edit, Screen, Visit

_MODES = "Assisted coding takes a fraction of the time. Agreement always comes from unaided codes."
_OVERLAP = "Everyone codes this share unaided; other texts get one coder."
_CUTTINGS = {PIECES: "Cue-sized pieces", WHOLE: "Whole, as in the paper"}
_PIECES = "Pieces keep length from giving a model away. Fixed once coding begins."

screen = Screen("coding", "Coding", "Code", 2, offered=lambda visit: visit.study.has_block("cues"))


@screen.view
def _view(visit: Visit) -> dict[str, Any]:
    ledger = read_ledger(visit.store, visit.study)
    summary = coding_summary(visit.store, visit.study, ledger=ledger)
    in_round = any(one.closed_at is None for one in summary.rounds)
    return {
        "summary": summary,
        "is_open": summary.stage != NOT_OPEN,
        "has_coders": bool(summary.coders or stages.eligible_coders(visit.store, visit.study)),
        "is_assisted": is_assisted(ledger),
        "picked_out": listed([model for model, check in summary.form.items() if check.picked_out]),
        "to_ask_again": listed([model.name for model in stages.to_ask_again(ledger)]),
        "in_round": in_round,
        "can_calibrate": summary.stage != NOT_OPEN and summary.frozen_at is None and not in_round,
        "can_begin": summary.stage == CALIBRATION and not in_round,
        "can_freeze": summary.stage == FIRST_PASS,
        "review": calibration.newest_review(visit.store, visit.study) if summary.stage == CALIBRATION else None,
    }


def _desk_fields(visit: Visit) -> list[Field]:
    ledger = read_ledger(visit.store, visit.study)
    with visit.store.read() as db:
        cutting = cutting_of(db, visit.study).name
    eligible = [member.id for member in stages.eligible_coders(visit.store, visit.study)]
    chosen = ledger.coder_ids or eligible
    names = {str(one.id): one.name for one in list_staff(visit.store, "coder") if one.id in (*eligible, *chosen)}
    mode, _ = stages.usual_choices(visit.store, ledger)
    overlaps = {one: round(100 * stages.usual_choices(visit.store, ledger, one)[1], 6) for one in (PAPER, ASSISTED)}
    sets = {one: {"overlap": f"{overlap:g}"} for one, overlap in overlaps.items()}
    fields = [
        Field("coders", "Coders", "checks", list(map(str, chosen)), choices=names),
        Field("mode", "Mode", "radio", mode, _MODES, MODES, sets=sets),
        Field("overlap", "Overlap, %", "number", overlaps[mode], _OVERLAP),
        Field("cutting", "Texts", "radio", cutting, _PIECES, _CUTTINGS),
    ]
    if ledger.plan is None and any(check.picked_out for check in ledger.form.values()):
        label = "Open although a model can be picked out"
        fields.append(Field("despite", label, "check", hint="The report says so.", option=Option("despite-form")))
    return fields


@screen.editor(_desk_fields)
def _open(visit: Visit, edit: Edit) -> str:
    values, store, study = edit.values, visit.store, visit.study
    members = [member for member in list_staff(store, "coder") if str(member.id) in values["coders"]]
    before = read_ledger(store, study)
    choices = {"cutting": values["cutting"], "mode": values["mode"], "despite_form": values.get("despite", False)}
    stages.open_coding(store, study, members, values["overlap"] / 100, visit.actor, **choices)
    if values["mode"] == ASSISTED and not is_assisted(before) and before.texts:
        visit.job("suggest").start(_suggest(visit, EMBEDDINGS))
    return "The desk is open. Each coder reaches it by their own sign-in link."


@screen.job()
def _ask_again(visit: Visit) -> Work:
    return in_thread(stages.ask_again, visit.store, visit.study, visit.site.host.engine_for)


def _round_fields(visit: Visit) -> list[Field]:
    room = calibration.room_for_round(read_ledger(visit.store, visit.study))
    return [Field("texts", "Texts in a round", "whole", max(1, min(calibration.ROUND_TEXTS, room)))]


@screen.action(_round_fields)
def _calibrate(visit: Visit, texts: int) -> str:
    number = calibration.start_round(visit.store, visit.study, texts, visit.actor)
    return f"Round {number} is at the coders' desks. It closes when they have all finished."


@screen.action()
def _close_round(visit: Visit) -> str:
    calibration.close_round(visit.store, visit.study, visit.actor, unfinished=True)
    return "The round is closed. The coders now see their agreement and differences."


@screen.action()
def _begin(visit: Visit) -> str:
    calibration.begin_first_pass(visit.store, visit.study, visit.actor)
    return "The first pass is at the coders' desks."


@screen.action(Field("unfinished", "Freeze although not everyone has finished, or a proposal is open", "check"))
def _freeze(visit: Visit, unfinished: bool) -> str:
    visit.confirm(f"Freeze the first pass of “{visit.study.name}”? Agreement is then fixed for good.", "Yes, freeze it")
    count = stages.freeze(visit.store, visit.study, visit.actor, unfinished=unfinished)
    return f"The first codes of {counted(count, 'text')} are frozen. Coders now see any differences at their desk."


def _readers(visit: Visit, label: str) -> list[Field]:
    served = visit.site.settings.model or ""
    models = {
        EMBEDDINGS: "Sentence embeddings",
        **({served: SERVED} if served and parse_spec(served).is_remote else {}),
    }
    return [Field("spec", label, "select", choices=models | visit.site.host.connections.names())]


def _reading(visit: Visit, job: Callable[..., str], spec: str) -> Work:
    arguments = (visit.site.settings, visit.study.name, spec, visit.actor)
    if is_local(spec):
        return in_child(job, *arguments, None, secrets=HUB_TOKEN)
    return in_thread(job, *arguments, visit.site.host.engine_for)


@screen.job(lambda visit: _readers(visit, "Suggestions from"))
def _suggest(visit: Visit, spec: str) -> Work:
    return _reading(visit, suggestions_job, spec)


@screen.job(lambda visit: _readers(visit, "Automatic coder"))
def _first_look(visit: Visit, spec: str) -> Work:
    return _reading(visit, first_look_job, spec)


@screen.action()
def _unblind(visit: Visit) -> str:
    question = f"Unblind “{visit.study.name}”? This cannot be taken back, and the report will say that you did."
    visit.confirm(question, "Yes, unblind it")
    stages.unblind(visit.store, visit.study, visit.actor)
    return "Results by source are now shown, for the cases that have a consensus so far."
