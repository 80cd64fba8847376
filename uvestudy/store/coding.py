"""Rows of the blind pool and of the coders' work."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

from sqlalchemy import ColumnElement, Table, bindparam, delete, exists, func, insert, null, select, update

from uvestudy.codebook.entries import Code
from uvestudy.store.database import Db, insert_into
from uvestudy.store.schema.coding import (
    automatic_codes,
    codings,
    decisions,
    pool_pieces,
    pool_texts,
    practice_answers,
    source_guesses,
    suggestion_inputs,
)
from uvestudy.store.schema.core import events, exclusions, model_texts, models, participants

# How a suggestion was used: shown for a group of texts, shown for the text alone, made but not shown, or wrong on
# purpose.
GROUP, ALONE, WITHHELD, PLANTED = "group", "alone", "withheld", "planted"


@dataclass(frozen=True)
class CodingPlan:
    """Who codes a study, the share of its texts that all of them code, and whether the rest get suggestions."""

    coder_ids: list[int]
    overlap: float
    opened_at: float
    mode: str


@dataclass(frozen=True)
class PoolText:
    """A normalised text. Its token is computed from the text and the study's seed, and so says nothing else."""

    id: int
    token: str
    text: str
    frozen_version: int | None


@dataclass(frozen=True)
class Piece:
    """One use of a text: by a participant or by a model, about an image."""

    text_id: int
    stimulus_id: int
    participant_id: int | None
    model_id: int | None


@dataclass(frozen=True)
class Decision:
    """A coder's first codes for a text or, with a `stimulus_id`, the settled codes for that text and image.

    `verdict` is "cues", "none" (no cue here), "unclear", or "undone" where the coder took a decision back.
    `aid` and `suggested` are set where a suggestion was made. A planted one that the coder took is stored as "undone".
    """

    text_id: int
    stimulus_id: int | None
    coder_id: int
    key: str
    verdict: str
    codes: tuple[Code, ...]
    note: str
    version: int
    at: float
    aid: str | None = None
    suggested: tuple[Code, ...] | None = None

    @property
    def saw_suggestion(self) -> bool:
        return self.aid not in (None, WITHHELD)


@dataclass(frozen=True)
class SuggestionInput:
    """A text's embedding by the encoder `maker`, as signed bytes, or its codes by the model `maker`."""

    text_id: int
    maker: str
    vector: bytes | None
    codes: tuple[Code, ...] | None
    version: int


@dataclass(frozen=True)
class AutomaticCodes:
    text_id: int
    coder: str
    codes: tuple[Code, ...]
    version: int


class Newest(NamedTuple):
    """The highest ids, of all studies. Writers take turns, so every row that is stored later has a higher one."""

    text: int
    piece: int
    decision: int


_NEWEST = select(*(select(func.max(table.c.id)).scalar_subquery() for table in (pool_texts, pool_pieces, decisions)))


def plan_of(db: Db, study_id: int) -> CodingPlan | None:
    row = db.execute(
        select(*codings.c["coder_ids", "overlap", "opened_at", "mode"]).where(codings.c.study_id == study_id)
    ).first()
    return CodingPlan(*row) if row else None


def set_plan(db: Db, study_id: int, coder_ids: Sequence[int], overlap: float, mode: str) -> None:
    values = {"coder_ids": list(coder_ids), "overlap": overlap, "mode": mode}
    statement = insert_into(db, codings).values(study_id=study_id, opened_at=time.time(), **values)
    db.execute(statement.on_conflict_do_update(index_elements=["study_id"], set_=values))


def change_counts(db: Db, study_id: int) -> tuple[object, ...]:
    """Counts that move whenever a study's participants or its staff's actions do, read in one statement."""
    people = participants.c.study_id == study_id
    counts = [
        select(func.count()).where(events.c.study_id == study_id),
        select(func.count(participants.c.finished_at)).where(people),
        select(func.max(participants.c.finished_at)).where(people),
        select(func.max(exclusions.c.id)).select_from(exclusions.join(participants)).where(people),
    ]
    return tuple(db.execute(select(*(count.scalar_subquery() for count in counts))).one())


def model_text_counts(db: Db, study_id: int) -> tuple[object, ...]:
    """How many texts the study's models have, and when the last was stored."""
    counts = select(func.count(), func.max(model_texts.c.added_at)).select_from(model_texts.join(models))
    return tuple(db.execute(counts.where(models.c.study_id == study_id)).one())


def newest(db: Db) -> Newest:
    return Newest(*(highest or 0 for highest in db.execute(_NEWEST).one()))


def pool_after(db: Db, study_id: int, after: Newest) -> tuple[list[PoolText], list[Piece]]:
    """The texts and the pieces that were stored since."""
    own = _of_study_among_few(study_id)
    return _texts(db, pool_texts.c.id > after.text, own), _pieces(db, pool_pieces.c.id > after.piece, own)


def _of_study_among_few(study_id: int) -> ColumnElement[bool]:
    # Adding zero keeps SQLite from starting at the study's texts, which are far more than the rows that are wanted.
    return pool_texts.c.study_id + 0 == study_id


def pooled_writers(db: Db, study_id: int) -> tuple[set[int], set[tuple[int, int]]]:
    """The participants who have pieces, and each pair of an image and a model that has some."""
    has_pieces = exists().where(pool_pieces.c.participant_id == participants.c.id)
    people = select(participants.c.id).where(participants.c.study_id == study_id, has_pieces)
    pairs = select(*pool_pieces.c["stimulus_id", "model_id"]).join(models)
    pairs = pairs.where(pool_pieces.c.participant_id.is_(None), models.c.study_id == study_id)
    return set(db.scalars(people)), {(image, model) for image, model in db.execute(pairs.distinct())}


def texts(db: Db, study_id: int, tokens: Collection[str] | None = None) -> list[PoolText]:
    wanted = [] if tokens is None else [pool_texts.c.token.in_(tokens)]
    return _texts(db, pool_texts.c.study_id == study_id, *wanted)


def _texts(db: Db, *conditions: ColumnElement[bool]) -> list[PoolText]:
    query = select(*pool_texts.c["id", "token", "text", "frozen_version"]).where(*conditions)
    return [PoolText(*row) for row in db.execute(query.order_by(pool_texts.c.token))]


def add_texts(db: Db, study_id: int, by_token: Mapping[str, str]) -> None:
    # In the order of their tokens, so that not even a row's number follows its source.
    rows = [{"study_id": study_id, "token": token, "text": text} for token, text in sorted(by_token.items())]
    db.execute(insert_into(db, pool_texts).on_conflict_do_nothing(), rows)


def freeze(db: Db, text_ids: Iterable[int], version: int) -> None:
    statement = update(pool_texts).where(pool_texts.c.id == bindparam("text_id")).values(frozen_version=version)
    db.execute(statement, [{"text_id": text_id} for text_id in text_ids])


def pieces(db: Db, study_id: int, text_ids: Collection[int] | None = None) -> list[Piece]:
    wanted = [] if text_ids is None else [pool_pieces.c.text_id.in_(text_ids)]
    return _pieces(db, pool_texts.c.study_id == study_id, *wanted)


def _pieces(db: Db, *conditions: ColumnElement[bool]) -> list[Piece]:
    columns = pool_pieces.c["text_id", "stimulus_id", "participant_id", "model_id"]
    query = select(*columns).join(pool_texts).where(*conditions).order_by(pool_pieces.c.id)
    return [Piece(*row) for row in db.execute(query)]


def add_pieces(db: Db, new: Sequence[Piece]) -> None:
    db.execute(insert(pool_pieces), [vars(piece) for piece in new])


def remove_pieces(db: Db, study_id: int) -> None:
    """Empty the pool. Its texts stay, unused, so that any automatic codes hold if the same texts come again."""
    own = select(pool_texts.c.id).where(pool_texts.c.study_id == study_id)
    db.execute(delete(pool_pieces).where(pool_pieces.c.text_id.in_(own)))


def is_said_of(db: Db, text_id: int, stimulus_id: int) -> bool:
    return bool(
        db.scalar(select(exists().where(pool_pieces.c.text_id == text_id, pool_pieces.c.stimulus_id == stimulus_id)))
    )


def erase_orphans(db: Db) -> None:
    """Erase the texts that only a withdrawn participant wrote, and all that coders noted about them."""
    db.execute(delete(pool_texts).where(~exists().where(pool_pieces.c.text_id == pool_texts.c.id)))


def add_decision(db: Db, decision: Decision) -> None:
    db.execute(insert_into(db, decisions).values(vars(decision)).on_conflict_do_nothing())


def has_decision(db: Db, coder_id: int, key: str) -> bool:
    return bool(db.scalar(select(exists().where(decisions.c.coder_id == coder_id, decisions.c.key == key))))


def has_had_aid(db: Db, study_id: int, coder_id: int) -> bool:
    aided = select(decisions.c.id).join(pool_texts).where(pool_texts.c.study_id == study_id)
    return bool(db.scalar(select(aided.where(decisions.c.coder_id == coder_id, decisions.c.aid.is_not(None)).exists())))


def all_decisions(db: Db, study_id: int) -> list[Decision]:
    """Every decision, oldest first, with those that were later changed."""
    return decisions_where(db, decisions, pool_texts.c.study_id == study_id)


def decisions_after(db: Db, study_id: int, after: int) -> list[Decision]:
    """Those stored since the newest decision's id was `after`."""
    return decisions_where(db, decisions, decisions.c.id > after, _of_study_among_few(study_id))


def decisions_on(db: Db, text_id: int, stimulus_id: int | None) -> list[Decision]:
    """One text's first codes or, with an image, its settlements. Oldest first."""
    return decisions_where(db, decisions, decisions.c.text_id == text_id, decisions.c.stimulus_id == stimulus_id)


def decisions_where(db: Db, table: Table, *conditions: ColumnElement[bool]) -> list[Decision]:
    # A calibration round's table has no columns for an image or a suggestion.
    columns = (table.c.get(field.name, null()) for field in fields(Decision))
    query = select(*columns).select_from(table.join(pool_texts)).where(*conditions).order_by(table.c.id)
    return [
        Decision(
            text, image, coder, key, verdict, _codes(codes), note, version, at, aid, _codes(offered) if aid else None
        )
        for text, image, coder, key, verdict, codes, note, version, at, aid, offered in db.execute(query)
    ]


def first_decision_at(db: Db, study_id: int) -> float | None:
    return db.scalar(select(func.min(decisions.c.at)).join(pool_texts).where(pool_texts.c.study_id == study_id))


def add_practice_answer(db: Db, study_id: int, coder_id: int, exercise: str, correct: bool) -> None:
    """Only the first try is kept: the second follows the feedback."""
    values = {"study_id": study_id, "coder_id": coder_id, "exercise": exercise, "correct": correct}
    db.execute(insert_into(db, practice_answers).values(values).on_conflict_do_nothing())


def practice_of(db: Db, study_id: int, coder_id: int) -> dict[str, bool]:
    query = select(*practice_answers.c["exercise", "correct"]).filter_by(study_id=study_id, coder_id=coder_id)
    return {row.exercise: row.correct for row in db.execute(query)}


def add_guess(db: Db, text_id: int, coder_id: int, guess: str) -> None:
    statement = insert_into(db, source_guesses).values(text_id=text_id, coder_id=coder_id, guess=guess)
    db.execute(statement.on_conflict_do_update(index_elements=["text_id", "coder_id"], set_={"guess": guess}))


def guesses(db: Db, study_id: int) -> dict[tuple[int, int], str]:
    """Each guess, by its text and its coder."""
    query = select(source_guesses).join(pool_texts).where(_of_study_among_few(study_id))
    return {(text_id, coder_id): guess for text_id, coder_id, guess in db.execute(query)}


def put_automatic(db: Db, rows: Sequence[AutomaticCodes]) -> None:
    _replace_for_texts(db, automatic_codes, rows)


def put_suggestion_inputs(db: Db, rows: Sequence[SuggestionInput]) -> None:
    _replace_for_texts(db, suggestion_inputs, rows)


def _replace_for_texts(db: Db, table: Table, rows: Sequence[AutomaticCodes | SuggestionInput]) -> None:
    """Store the rows in place of earlier ones, passing over texts that were erased in the meantime."""
    ids = [row.text_id for row in rows]
    db.execute(delete(table).where(table.c.text_id.in_(ids)))
    if present := set(db.scalars(select(pool_texts.c.id).where(pool_texts.c.id.in_(ids)))):
        db.execute(insert(table), [vars(row) for row in rows if row.text_id in present])


def automatic(db: Db, study_id: int) -> list[AutomaticCodes]:
    query = select(automatic_codes).join(pool_texts).where(pool_texts.c.study_id == study_id)
    return [AutomaticCodes(**{**row, "codes": _codes(row["codes"])}) for row in db.execute(query).mappings()]


def automatic_counts(db: Db, study_id: int) -> dict[str, int]:
    """How many texts each automatic coder has coded."""
    query = select(automatic_codes.c.coder, func.count()).join(pool_texts).where(_of_study_among_few(study_id))
    return {row[0]: row[1] for row in db.execute(query.group_by(automatic_codes.c.coder))}


def suggestion_inputs_of(db: Db, text_ids: Collection[int]) -> dict[int, SuggestionInput]:
    found = db.execute(select(suggestion_inputs).where(suggestion_inputs.c.text_id.in_(text_ids)))
    return {
        text: SuggestionInput(text, maker, vector, None if codes is None else _codes(codes), version)
        for text, maker, vector, codes, version in found
    }


def prepared_texts(db: Db, study_id: int, maker: str) -> set[int]:
    """The ids of the texts that have a suggestion input from `maker`."""
    query = select(suggestion_inputs.c.text_id).join(pool_texts).where(pool_texts.c.study_id == study_id)
    return set(db.scalars(query.where(suggestion_inputs.c.maker == maker)))


def _codes(stored: list[list[str]]) -> tuple[Code, ...]:
    return tuple(map(Code._make, stored))
