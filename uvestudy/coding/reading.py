"""Reading a study's ledger from the store.

Reading all of a large study takes seconds. So each process keeps the last ledger of each study, and adds to it the
decisions, participants and staff's actions that have come since. It reads everything again only after a change that
can touch any text, such as a freeze, a merge of entries or an erasure.
"""

import threading
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from uvestudy.coding.ledger import DONE, FROZEN, UNBLINDED, Ledger
from uvestudy.coding.pool import cutting_of, lot, update_pool
from uvestudy.coding.rounds import awaits_closing, record_round_closed
from uvestudy.coding.versions import codebook_in
from uvestudy.store import calibration, codebooks, events, models, participants, staff, studies
from uvestudy.store import coding as rows
from uvestudy.store.coding import Decision, Piece
from uvestudy.store.database import Db, Store
from uvestudy.store.erasures import count_erasures
from uvestudy.store.events import Event
from uvestudy.store.models import Model
from uvestudy.store.stimuli import Stimulus
from uvestudy.study.participants import counts
from uvestudy.study.studies import Study

_FINISHED = "coding done"
# A desk that has slept through more changes than this reads everything again.
_MARKS_KEPT = 100


@dataclass(frozen=True)
class _Reading:
    """A ledger, and what is needed to bring it up to date.

    `basis` changes whenever anything but the decisions does, and `ground` whenever all must be read again.
    `people` says of each participant whether they count, and `pieces` include those of the ones who do not.
    """

    ledger: Ledger
    basis: tuple[Any, ...]
    ground: tuple[Any, ...]
    people: dict[int, bool]
    pieces: list[Piece]
    newest: rows.Newest


@dataclass
class _Kept:
    reading: _Reading | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


_kept: WeakKeyDictionary[Store, dict[int, _Kept]] = WeakKeyDictionary()


def read_ledger(store: Store, study: Study) -> Ledger:
    """The coding as it stands, once any new descriptions have joined the pool.

    It also records what has come to pass without anyone's asking: a round that all have finished, or the coding's end.
    """
    kept = _kept.setdefault(store, {}).setdefault(study.id, _Kept())
    with kept.lock:
        while True:
            kept.reading = reading = _up_to_date(store, study, kept.reading)
            if not (_close_finished_round(store, reading) or _record_done(store, reading.ledger)):
                return reading.ledger


def ledger_in(db: Db, study: Study) -> Ledger:
    """The coding as a transaction sees it, read whole."""
    return _read_whole(db, study, ()).ledger


def _up_to_date(store: Store, study: Study, last: _Reading | None) -> _Reading:
    # The basis is read before the pool is updated, so that a text which comes in between is noticed next time.
    with store.read() as db:
        basis = _basis(db, study)
        if last and last.basis == basis and (reading := _with_new_decisions(db, last)):
            return reading
    update_pool(store, study)
    with store.read() as db:
        return (last and _revised(db, study, basis, last)) or _read_whole(db, study, basis)


def _read_whole(db: Db, study: Study, basis: tuple[Any, ...]) -> _Reading:
    people, pieces, surroundings = _people(db, study), rows.pieces(db, study.id), _surroundings(db, study, basis)
    ledger = Ledger(
        plan=rows.plan_of(db, study.id),
        stimuli={sampled.stimulus.id: sampled.stimulus for sampled in studies.sample(db, study.id)},
        all_texts={text.id: text for text in rows.texts(db, study.id)},
        pieces=_counting(pieces, people, surroundings["models"]),
        decisions=rows.all_decisions(db, study.id),
        **surroundings,
    )
    return _Reading(ledger, basis, _ground(db, ledger), people, pieces, rows.newest(db))


def _revised(db: Db, study: Study, basis: tuple[Any, ...], last: _Reading) -> _Reading | None:
    """The last reading with all that has come since, or None if everything must be read again."""
    ledger, people = last.ledger.with_surroundings(**_surroundings(db, study, basis)), _people(db, study)
    if _ground(db, ledger) != last.ground or not last.people.keys() <= people.keys():
        return None
    new_texts, new_pieces = rows.pool_after(db, study.id, last.newest)
    pieces, changed = [*last.pieces, *new_pieces], {piece.text_id for piece in new_pieces}
    if switched := {person for person, counted in last.people.items() if counted != people[person]}:
        changed |= {piece.text_id for piece in last.pieces if piece.participant_id in switched}
    if changed or new_texts:
        ledger = ledger.with_pieces(_counting(pieces, people, ledger.models), new_texts, changed)
    # That a known text was said once more is left out, since it would tell a coder that a person wrote the text.
    shown = {key for key in changed if _as_shown(ledger, key) != _as_shown(last.ledger, key)}
    earlier = [*last.ledger.changed_since.items(), (last.ledger.mark, frozenset())][-_MARKS_KEPT:]
    ledger = ledger.with_surroundings(changed_since={mark: ids | shown if shown else ids for mark, ids in earlier})
    newest = rows.newest(db)._replace(decision=last.newest.decision)
    return _with_new_decisions(db, _Reading(ledger, basis, last.ground, people, pieces, newest))


def _as_shown(ledger: Ledger, text_id: int) -> list[Stimulus] | None:
    """What a desk shows of a text's pieces: that it has some and, once it is frozen, their images."""
    if text_id not in ledger.pieces_of:
        return None
    text = ledger.all_texts[text_id]
    return [] if text.frozen_version is None else ledger.images_of(text)


def _with_new_decisions(db: Db, last: _Reading) -> _Reading | None:
    """None if they cannot be added, because one is about a text that the ledger lacks, or some were erased."""
    ledger, newest = last.ledger, rows.newest(db).decision
    if newest == last.newest.decision:
        return last
    new = rows.decisions_after(db, ledger.study.id, last.newest.decision)
    if newest < last.newest.decision or any(decision.text_id not in ledger.all_texts for decision in new):
        return None
    ledger = ledger.with_decisions(new) if new else ledger
    return replace(last, ledger=ledger, newest=last.newest._replace(decision=newest))


def _basis(db: Db, study: Study) -> tuple[Any, ...]:
    """All that a ledger depends on but the decisions, in a form that is quick to read at any size of study."""
    return (
        study,
        rows.change_counts(db, study.id),
        codebooks.newest_version(db, study.id),
        [(member.id, member.name) for member in staff.every(db)],
        _setup(db, study),
    )


def _setup(db: Db, study: Study) -> tuple[Any, ...]:
    """The coding's plan, the images, and the models with their texts."""
    pooled = [(model.id, model.in_pool) for model in models.of_study(db, study.id)]
    return rows.plan_of(db, study.id), studies.sample(db, study.id), pooled, rows.model_text_counts(db, study.id)


def _ground(db: Db, ledger: Ledger) -> tuple[Any, ...]:
    study = ledger.study
    freezes = len(events.of_study(db, study.id, FROZEN))
    return study.seed, _setup(db, study), cutting_of(db, study), freezes, ledger.codebook.handovers, count_erasures(db)


def _surroundings(db: Db, study: Study, basis: tuple[Any, ...]) -> dict[str, Any]:
    return {
        "study": study,
        "codebook": codebook_in(db, study),
        "names": {member.id: member.name for member in staff.every(db)},
        "models": [model for model in models.of_study(db, study.id) if model.in_pool],
        "unblinding": next(iter(events.of_study(db, study.id, UNBLINDED)), None),
        "rounds": calibration.rounds(db, study.id),
        "done_at": _done_at(db, study),
        "mark": lot(study, "mark", *basis[1:]).hex(),
    }


def _people(db: Db, study: Study) -> dict[int, bool]:
    return {person.id: counts(person, study) for person in participants.of_study(db, study.id)}


def _counting(pieces: list[Piece], people: dict[int, bool], pooled: list[Model]) -> list[Piece]:
    writers, counted = {model.id for model in pooled}, {person for person, does in people.items() if does}
    return [piece for piece in pieces if piece.participant_id in counted or piece.model_id in writers]


def _close_finished_round(store: Store, reading: _Reading) -> bool:
    ledger = reading.ledger
    if not ledger.is_calibrating:
        return False
    with store.read() as db:
        if not awaits_closing(db, ledger):
            return False
    with store.write() as db:
        if _basis(db, ledger.study) == reading.basis and awaits_closing(db, ledger):
            record_round_closed(db, ledger, "")
    return True


def _done_at(db: Db, study: Study) -> float | None:
    return next((event.detail["since"] for event in events.of_study(db, study.id, _FINISHED)), None)


def _record_done(store: Store, ledger: Ledger) -> bool:
    """Every result is read through a ledger, so none is seen before this is recorded."""
    if ledger.done_at is not None or ledger.stage != DONE:
        return False
    with store.write() as db:
        if _done_at(db, ledger.study) is None:
            steps: list[Event | Decision] = [*events.of_study(db, ledger.study.id, FROZEN), *ledger.decisions]
            events.record(db, _FINISHED, study_id=ledger.study.id, since=max((s.at for s in steps), default=0.0))
    return True
