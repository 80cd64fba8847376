"""A study's participants: live progress, flags, answers, exclusions, pay and withdrawal."""

import math
import re
from typing import Any, Literal

from fastapi import APIRouter, Response

from uvestudy.dimensions import DIMENSION_LABELS
from uvestudy.errors import Refusal
from uvestudy.files.text import counted, some
from uvestudy.hosting.durability import PENDING, withdraw
from uvestudy.store.participants import Participant
from uvestudy.study.analysis_plan import apply_rules, check_rules
from uvestudy.study.participants import (
    ENDS_PAY,
    PEOPLE,
    find_participants,
    list_participants,
    payments_csv,
    progress,
    prolific_list,
    set_excluded,
)
from uvestudy.study.quality import FLAGS, flagged_first, review, transcript
from uvestudy.study.ratings import image_measures, rating_summary
from uvestudy.study.studies import get_study
from uvestudy.web.admin.fields import Field
from uvestudy.web.admin.screens import Done, Screen, Visit, address
from uvestudy.web.api import attachment
from uvestudy.web.site import Site

_KINDS = {"real": "Real", "pilot": "Pilot", "preview": "Previews", "simulated": "Rehearsals"}
_ROWS = 40
_TICKED = Field("people", kind="picked")
_REASON = Field("reason", "Reason", hint="Needed to exclude someone, and to take that back.")

screen = Screen("participants", "Participants", "Collect", 2)


def _kind_field(visit: Visit) -> Field:
    study = visit.study
    usual = "scripted" if study.practice else "pilot" if study.state == "pilot" else "real"
    return Field("kind", "Show", "radio", usual, choices=_KINDS | ({"scripted": "Scripted"} if study.practice else {}))


def _kind(visit: Visit) -> str:
    return str(visit.query([_kind_field(visit)])["kind"])


@screen.view
def _view(visit: Visit) -> dict[str, Any]:
    store, study, kind = visit.store, visit.study, _kind(visit)
    everyone, labels = list_participants(store, study), visit.request.query_params.getlist("who")
    looked_at = [person for person in everyone if person.label in labels] if labels else []
    listed = flagged_first(store, study, [person for person in everyone if person.kind == kind])
    on_page, paging = visit.paged(listed, _ROWS)
    shown = [*looked_at, *(person for person in on_page if person not in looked_at)]
    return {
        "kind_field": _kind_field(visit),
        "kind": kind,
        "reviews": sorted(review(store, study, shown), key=lambda found: -len(found.flags)),
        **paging,
        "flags": FLAGS,
        "looked_at": looked_at,
        "answers": transcript(store, study, looked_at) if looked_at else [],
        "has_tests": any(person.kind in ("preview", "simulated") for person in everyone),
        "has_ratings": bool(image_measures(study)),
        "ratings": _ratings(visit) if "ratings" in visit.request.query_params else None,
        "on_prolific": study.recruiting.platform == "prolific" and kind in PEOPLE,
    }


@screen.part
def _turnout(visit: Visit) -> str:
    kind = _kind(visit)
    return visit.render("turnout.html", turnout=progress(visit.store, visit.study, kind), kind=kind)


@screen.part
def _pay_lists(visit: Visit) -> str:
    """Live like the counts, so that Copy takes everyone whom they count."""
    store, study, kind = visit.store, visit.study, _kind(visit)
    bonus = visit.query([Field("bonus", "Bonus", "number", optional=True)])["bonus"]
    to_reward = prolific_list(store, study, kind, bonus) if bonus else None
    return visit.render(
        "pay_lists.html", kind=kind, bonus=bonus, to_approve=prolific_list(store, study, kind), to_reward=to_reward
    )


def _ratings(visit: Visit) -> list[tuple[object, ...]]:
    def shown(value: float) -> str:
        return "undefined" if math.isnan(value) else f"{value:.2f}"

    return [
        (
            DIMENSION_LABELS.get(row.dimension, row.dimension),
            row.images,
            f"{row.raters:.1f}",
            shown(row.icc),
            f"{shown(row.icc_low)} to {shown(row.icc_high)}",
            shown(row.r_imported) if row.images_compared else "none imported",
        )
        for row in rating_summary(visit.store, visit.study).itertuples()
    ]


def _ticked(visit: Visit, labels: list[str]) -> list[Participant]:
    if not labels:
        raise Refusal("Tick at least one participant.")
    return find_participants(visit.store, visit.study, labels)


def _showing(visit: Visit, people: list[Participant]) -> Done:
    return Done(go=address("participants", visit.study, kind=people[0].kind, who=[person.label for person in people]))


@screen.action(Field("who", "Find someone", hint="By a label such as P0007, a reference or a recruiter's id."))
def _find(visit: Visit, who: str) -> Done:
    """It is posted, so that no recruiter's id stands in an address."""
    return _showing(visit, find_participants(visit.store, visit.study, re.findall(r"[^\s,;]+", who)))


@screen.action(_TICKED, _REASON)
def _look(visit: Visit, people: list[str], reason: str) -> Done:
    return _showing(visit, _ticked(visit, people))


@screen.action(_TICKED, _REASON, Field("decision", kind="hidden"))
def _decide(visit: Visit, people: list[str], reason: str, decision: str) -> str:
    found, excluding = _ticked(visit, people), decision == "exclude"
    set_excluded(visit.store, found, excluding, reason, visit.actor)
    return f"{'Excluded' if excluding else 'Included'}: {', '.join(person.label for person in found)}."


@screen.action(Field("apply", kind="hidden"))
def _rules(visit: Visit, apply: str) -> str:
    if not apply:
        return "\n".join(check_rules(visit.store, visit.study).lines(applied=False))
    check = apply_rules(visit.store, visit.study, visit.actor)
    return "\n".join(check.lines(applied=True))


@screen.action(_TICKED)
def _erase(visit: Visit, people: list[str]) -> str:
    found = _ticked(visit, people)
    return _erase_and_tell(visit, found, some([person.label for person in found]))


@screen.action()
def _erase_tests(visit: Visit) -> str:
    tests = [one for one in list_participants(visit.store, visit.study) if one.kind in ("preview", "simulated")]
    return _erase_and_tell(visit, tests, counted(len(tests), "test run"))


def _erase_and_tell(visit: Visit, people: list[Participant], who: str) -> str:
    question = f"Erase {who} from “{visit.study.name}”? The answers are gone for good, from the backups too."
    if any(person.kind in PEOPLE and person.finished_at for person in people):
        question += f" {ENDS_PAY}"
    visit.confirm(question, "Yes, erase for good")
    return f"Erased {who}." if withdraw(visit.store, visit.site.keeper, people) else f"Withdrew {who}. {PENDING}"


@screen.action(Field("bonus", "Bonus for each participant", "number"))
def _bonus(visit: Visit, bonus: float) -> Done:
    prolific_list(visit.store, visit.study, _kind(visit), bonus)  # It refuses an amount that Prolific would.
    return Done(go=address("participants", visit.study, kind=_kind(visit), bonus=bonus))


def routes(site: Site) -> APIRouter:
    router = APIRouter()

    @router.get("/studies/{study_id}/payments.csv")
    def whom_to_pay(study_id: int) -> Response:
        study = get_study(site.store, study_id)
        download = attachment(f"{study.name}-payments.csv", payments_csv(site.store, study))
        download.headers["Content-Type"] = "text/csv; charset=utf-8"
        return download

    @router.get("/studies/{study_id}/prolific.txt")
    def for_prolific(study_id: int, kind: Literal["real", "pilot"] = "real", bonus: float | None = None) -> Response:
        study = get_study(site.store, study_id)
        name = f"{study.name}{'-pilot' if kind == 'pilot' else ''}-{'approve' if bonus is None else 'bonus'}.txt"
        return attachment(name, prolific_list(site.store, study, kind, bonus).encode())

    return router
