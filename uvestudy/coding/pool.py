"""The blind pool: every description, cut and normalised, with equal texts held once."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from uvestudy.coding.cutting import CUTTINGS, PIECES, WHOLE, cut_human, cut_model, without_stock_verdict
from uvestudy.errors import Refusal
from uvestudy.store import calibration, events, models, participants
from uvestudy.store import coding as rows
from uvestudy.store.coding import Piece
from uvestudy.store.database import Db, Store
from uvestudy.study.answers import answers_of
from uvestudy.study.participants import counts
from uvestudy.study.studies import Study
from uvestudy.study.tasks.cues import CueResponse

_CUT = "cutting chosen"
# A statement can name only so many tokens.
_MOST_TOKENS = 5000


@dataclass(frozen=True)
class Cutting:
    """How a study's texts are cut, "pieces" or "whole", and since when.

    `earlier_pieces` were cut by the rules of version 0.1, and were kept because their coding had begun.
    """

    name: str = PIECES
    at: float | None = None
    earlier_pieces: int = 0


def lot(study: Study, *about: object) -> float:
    """A number in [0, 1) that depends on the study's seed and on `about` alone.

    Ids, orders and samples are all drawn from a text's wording in this way, so none of them can follow its source.
    """
    return int(_digest(study, *about)[:12], 16) / 16**12


def cutting_of(db: Db, study: Study) -> Cutting:
    if chosen := events.of_study(db, study.id, _CUT):
        return Cutting(chosen[-1].detail["cutting"], chosen[-1].at, chosen[-1].detail["earlier_pieces"])
    return Cutting()


def choose_cutting(db: Db, study: Study, name: str, by: str = "") -> None:
    """Have the pool cut again at its next update. Once coding has begun it keeps its pieces, and its cutting."""
    if name not in CUTTINGS:
        raise Refusal(f"“{name}” is no way of cutting texts. Choose {PIECES} or {WHOLE}.")
    current = cutting_of(db, study)
    if name == current.name and current.at is not None:
        return
    if not _has_begun(db, study):
        rows.remove_pieces(db, study.id)
    elif name != current.name:
        raise Refusal(f"The coding of {study.name} has begun, so its cutting stays “{current.name}”.")
    kept = len(rows.pieces(db, study.id))
    events.record(db, _CUT, study_id=study.id, actor=by, cutting=name, earlier_pieces=kept)


def update_pool(store: Store, study: Study) -> None:
    """Add the descriptions that are not in the pool yet. A pool that version 0.1 cut is cut again, if still uncoded."""
    with store.read() as db:
        cutting = cutting_of(db, study)
        is_recut = cutting.at is None and not _has_begun(db, study)
        known, described = (set(), set()) if is_recut else rows.pooled_writers(db, study.id)
        people = [one for one in participants.of_study(db, study.id) if one.id not in known and counts(one, study)]
        missing = _of_models(db, study, described, cutting.name)
    missing += [
        (text, (answer.trial.stimuli[0], answer.participant.id, None))
        for answer in (answers_of(store, study, "cues", people) if people else ())
        for cue in answer.parsed(CueResponse).cues
        for text in cut_human(cue, cutting.name)
    ]
    if missing or ((known or described) and cutting.at is None):
        with store.write() as db:
            is_same_cutting = cutting_of(db, study).name == cutting.name
            if is_same_cutting:
                choose_cutting(db, study, cutting.name)
                _add(db, study, missing)
        if not is_same_cutting:
            update_pool(store, study)


Origin = tuple[int, int | None, int | None]


def _has_begun(db: Db, study: Study) -> bool:
    frozen = any(text.frozen_version is not None for text in rows.texts(db, study.id))
    return frozen or rows.first_decision_at(db, study.id) is not None or bool(calibration.rounds(db, study.id))


def _of_models(db: Db, study: Study, known: set[tuple[int, int]], cutting: str) -> list[tuple[str, Origin]]:
    """The pieces of the models' texts that are not in the pool yet."""
    by_name = {model.name: model for model in models.of_study(db, study.id) if model.in_pool}
    written = [said for said in models.texts(db, study.id) if said.text and said.model in by_name]
    # The first lite engine, under whatever name, is the one model that opens every text with a stock verdict.
    not_lite = {said.model for said in written if without_stock_verdict(said.text) == said.text}
    missing: list[tuple[str, Origin]] = []
    for said in written:
        model = by_name[said.model]
        if (said.stimulus_id, model.id) in known:
            continue
        own_words = said.text if said.model in not_lite else without_stock_verdict(said.text)
        # A model that was given the participants' instruction wrote a cue on each line, as they fill a box each.
        parts = _cue_lines(own_words) if model.setup.prompt_name == "participants" else [own_words]
        names = [model.setup.engine, model.setup.version]
        texts = [text for part in parts for text in cut_model(part, model.name, cutting, names)]
        missing += [(text, (said.stimulus_id, None, model.id)) for text in texts]
    return missing


def _cue_lines(text: str) -> list[str]:
    """Lines under a lead-in such as "It lacks:" stay with it, since they may mean the opposite alone."""
    lines = [line if line.endswith(":") else f"- {line.removeprefix('- ')}" for line in text.splitlines()]
    lead_in = next((place for place, line in enumerate(lines) if line.endswith(":")), len(lines))
    return [
        *lines[:lead_in],
        "\n".join(line.removeprefix("- ") if line.endswith(":") else line for line in lines[lead_in:]),
    ]


def _add(db: Db, study: Study, found: Sequence[tuple[str, Origin]]) -> None:
    # Since the texts were read, another process may have added them, or their writer may have gone.
    known, described = rows.pooled_writers(db, study.id)
    people = {person.id for person in participants.of_study(db, study.id)} - known
    writers = {model.id for model in models.of_study(db, study.id)}
    new = [
        (text, (image, person, model))
        for text, (image, person, model) in dict.fromkeys(found)
        if person in people or (model in writers and (image, model) not in described)
    ]
    if new:
        by_token = {_digest(study, text)[:20]: text for text, _ in new}
        rows.add_texts(db, study.id, by_token)
        stored = rows.texts(db, study.id, list(by_token) if len(by_token) <= _MOST_TOKENS else None)
        ids = {text.text: text.id for text in stored}
        rows.add_pieces(db, [Piece(ids[text], *origin) for text, origin in new])


def _digest(study: Study, *about: object) -> str:
    return hashlib.sha256("\n".join(map(str, (study.seed, *about))).encode()).hexdigest()
