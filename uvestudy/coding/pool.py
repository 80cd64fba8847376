"""The blind pool: every description, cut and normalised, with equal texts held once."""

import hashlib

from uvestudy.coding.cutting import cut_human, cut_model
from uvestudy.store import coding as rows
from uvestudy.store import models, participants
from uvestudy.store.coding import Piece
from uvestudy.store.database import Db, Store
from uvestudy.study.descriptions import Description, descriptions
from uvestudy.study.studies import Study


def lot(study: Study, *about: object) -> float:
    """A number in [0, 1) that depends on the study's seed and on `about` alone.

    Ids, orders and samples are all drawn from a text's wording in this way, so none of them can follow its source.
    """
    return int(_digest(study, *about)[:12], 16) / 16**12


def update_pool(store: Store, study: Study) -> None:
    """Add the descriptions that are not in the pool yet. What is there stays as it was cut."""
    described = descriptions(store, study)
    with store.read() as db:
        if not _missing(db, study, described):
            return
    with store.write() as db:
        if missing := _missing(db, study, described):
            by_token = {_digest(study, text)[:20]: text for text, _ in missing}
            rows.add_texts(db, study.id, by_token)
            ids = {text.text: text.id for text in rows.texts(db, study.id)}
            rows.add_pieces(db, [Piece(ids[text], *origin) for text, origin in missing])


Origin = tuple[int, int | None, int | None]


def _missing(db: Db, study: Study, described: list[Description]) -> list[tuple[str, Origin]]:
    pooled = {(piece.stimulus_id, piece.participant_id, piece.model_id) for piece in rows.pieces(db, study.id)}
    model_ids = {model.name: model.id for model in models.of_study(db, study.id)}
    # Someone may have withdrawn, or a model have been removed, since the descriptions were read.
    present = {person.id for person in participants.of_study(db, study.id)}
    missing: list[tuple[str, Origin]] = []
    for said in described:
        if said.participant_id in present:
            origin: Origin = (said.stimulus_id, said.participant_id, None)
        elif said.participant_id is None and said.source in model_ids:
            origin = (said.stimulus_id, None, model_ids[said.source])
        else:
            continue
        if origin not in pooled:
            texts = cut_human(said.text) if said.participant_id else cut_model(said.text, said.source)
            missing += [(text, origin) for text in texts]
    return list(dict.fromkeys(missing))


def _digest(study: Study, *about: object) -> str:
    return hashlib.sha256("\n".join(map(str, (study.seed, *about))).encode()).hexdigest()
