"""Getting models' texts for a study's images: from an engine, or from a table."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from uvestudy.engines.base import Engine
from uvestudy.errors import Refusal
from uvestudy.files.folders import ImageIndex
from uvestudy.files.options import NO_OPTIONS, TableOptions
from uvestudy.files.tables import Table, read_table
from uvestudy.files.text import folded, storable
from uvestudy.stats.conventions import HUMAN
from uvestudy.store import coding, events
from uvestudy.store import models as rows
from uvestudy.store.database import Db, Store
from uvestudy.store.models import Model
from uvestudy.study.descriptions import model_texts
from uvestudy.study.stimuli import Stimulus, list_stimuli, open_image
from uvestudy.study.studies import Study, sample_of

_IMPORTED = "Its texts were imported from a table; it was not run here."
_MAX_NAME = 200
_MAX_TEXT = 20_000


@dataclass(frozen=True)
class Described:
    """How far a run is. `done` includes the images that were described before it."""

    model: str
    done: int
    failed: int
    total: int


@dataclass(frozen=True)
class ImportedTexts:
    """The number of texts for each model, and notes on the rows that were not used and the images left silent."""

    texts: dict[str, int]
    notes: list[str]


def describe(store: Store, study: Study, engine: Engine, name: str | None = None) -> Iterator[Described]:
    """Run the engine over the images that it has no text for, saving and reporting after each."""
    sample = _images(store, study)
    with store.write() as db:
        model = _model(db, study, name or engine.name, "engine", engine.standing, engine.training_hashes)
    known = {text.stimulus_id for text in model_texts(store, study) if text.model == model.name and not text.error}
    waiting = [stimulus for stimulus in sample if stimulus.id not in known]
    done, failed = len(sample) - len(waiting), 0
    yield Described(model.name, done, failed, len(sample))
    for stimulus, result in zip(waiting, engine.assess_many(open_image(store, s) for s in waiting), strict=True):
        with store.write() as db:
            if isinstance(result, Refusal):
                rows.add_text(db, model.id, stimulus.id, "", {}, storable(str(result)))
                failed += 1
            else:
                scores = {key: part.score for key, part in result.parts.items() if part.score is not None}
                rows.add_text(
                    db, model.id, stimulus.id, storable(result.affinity.text if result.affinity else ""), scores
                )
                done += 1
        yield Described(model.name, done, failed, len(sample))


def import_texts(
    store: Store, study: Study, path: Path, name: str | None = None, options: TableOptions = NO_OPTIONS
) -> ImportedTexts:
    """Import all or nothing from columns `image`, `text` and, unless `name` is given, `model`."""
    table = read_table(path, ["image", "text"] if name else ["image", "text", "model"], ["affinity"], options)
    sample = {stimulus.name: stimulus for stimulus in _images(store, study)}
    index = ImageIndex(stimulus.name for stimulus in list_stimuli(store, practice=study.practice))
    found = _read_texts(table, index, name)
    wanted = {key: value for key, value in found.items() if key[1] in sample}
    if not wanted:
        raise Refusal(f"None of the images in {table.name} is in the study {study.name}.")
    with store.write() as db:
        stored = {(text.model, text.stimulus_id): text.text for text in rows.texts(db, study.id)}
        clashes = [
            f"{table.where(row)}: {model} already has another text for {image}."
            for (model, image), (row, text, _) in wanted.items()
            if stored.get((model, sample[image].id), text) != text
        ]
        if clashes:
            raise Refusal("Nothing was imported. Give the model another name, or remove it first.", clashes)
        models = {model: _model(db, study, model, "imported", _IMPORTED, ()) for model in dict(wanted.keys())}
        for (model, image), (_, text, scores) in wanted.items():
            rows.add_text(db, models[model].id, sample[image].id, text, scores)
        has = [(text.model, bool(text.text)) for text in rows.texts(db, study.id)]
    texts = {model: has.count((model, True)) for model in models}
    notes = [
        *table.notes,
        *(
            f"{m} has no text for {len(sample) - n} images, which count as its silence."
            for m, n in texts.items()
            if n < len(sample)
        ),
    ]
    if outside := len(found) - len(wanted):
        notes.append(f"{outside} rows are about images that the study does not show, and were left out.")
    return ImportedTexts(texts, notes)


def remove_model(store: Store, study: Study, name: str, actor: str = "") -> None:
    with store.write() as db:
        model = next((model for model in rows.of_study(db, study.id) if model.name == name), None)
        if model is None:
            raise Refusal(f"{study.name} has no texts from a model called “{name}”.")
        if coding.first_decision_at(db, study.id) and any(p.model_id == model.id for p in coding.pieces(db, study.id)):
            raise Refusal(f"Coding of the texts of {name} has begun, so they stay: agreement rests on them.")
        rows.remove(db, model.id)
        events.record(db, "model removed", study_id=study.id, actor=actor, model=name)


def _images(store: Store, study: Study) -> list[Stimulus]:
    if images := [sampled.stimulus for sampled in sample_of(store, study)]:
        return images
    raise Refusal(f"{study.name} has no images of its own to describe.")


def _model(db: Db, study: Study, name: str, origin: str, standing: str, hashes: tuple[str, ...]) -> Model:
    if folded(name) == HUMAN or not 0 < len(name.strip()) <= _MAX_NAME:
        raise Refusal(f"A model cannot be called “{name[:_MAX_NAME]}”. Give it a short name other than “{HUMAN}”.")
    model = rows.ensure(db, study.id, storable(name).strip(), origin, standing, hashes)
    if (model.origin, model.standing) != (origin, standing):
        raise Refusal(f"{study.name} has texts from another model called “{name}”. Give this one a name of its own.")
    return model


def _read_texts(
    table: Table, index: ImageIndex, name: str | None
) -> dict[tuple[str, str], tuple[int, str, dict[str, float]]]:
    """The row, text and scores for each model and image."""
    models = [name] * len(table.rows) if name else table.labels("model")
    affinities = table.numbers("affinity") if "affinity" in table else [None] * len(table.rows)
    found: dict[tuple[str, str], tuple[int, str, dict[str, float]]] = {}
    problems = []
    cells = zip(table.rows, models, table.texts("image"), table.texts("text"), affinities, strict=True)
    for row, model, image, text, affinity in cells:
        try:
            key = (model or "", index.find(image))
            if not model:
                raise Refusal("it names no model.")
            if key in found:
                raise Refusal(f"{model} already has a text for {key[1]}, in row {found[key][0]}. Keep one.")
            if len(text) > _MAX_TEXT:
                raise Refusal(f"the text is past the limit of {_MAX_TEXT:,} characters.")
            if affinity is not None and not 1 <= affinity <= 5:
                raise Refusal(f"the predicted affinity is {affinity:g}, outside 1–5.")
            found[key] = (row, storable(text), {} if affinity is None else {"affinity": affinity})
        except Refusal as refusal:
            problems.append(f"{table.where(row)}: {refusal}")
    if problems:
        raise Refusal("Nothing was imported.", problems)
    return found
