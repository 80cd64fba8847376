"""Importing models' texts from a table."""

from dataclasses import dataclass
from pathlib import Path

from uvestudy.describing.entries import MAX_TEXT, OFF_LANGUAGE, check_language, model_named, sample_images
from uvestudy.errors import Refusal
from uvestudy.files.folders import ImageIndex
from uvestudy.files.options import NO_OPTIONS, TableOptions
from uvestudy.files.tables import Table, read_table
from uvestudy.files.text import counted, plain_name, storable
from uvestudy.pcot.declining import declines
from uvestudy.store import models as rows
from uvestudy.store.database import Store
from uvestudy.study.descriptions import library_of, prediction_images
from uvestudy.study.studies import Study

_IMPORTED = "Its texts were imported from a table; it was not run here."


@dataclass(frozen=True)
class ImportedTexts:
    """The number of texts for each model, and notes on the rows that were not used and the images left silent."""

    texts: dict[str, int]
    notes: list[str]


def import_texts(
    store: Store, study: Study, path: Path, name: str | None = None, options: TableOptions = NO_OPTIONS
) -> ImportedTexts:
    """Import all or nothing from columns `image`, `text` and, unless `name` is given, `model`."""
    table = read_table(path, ["image", "text"] if name else ["image", "text", "model"], ["affinity"], options)
    sample = {stimulus.name: stimulus for stimulus in sample_images(store, study)}
    images = {stimulus.name: stimulus for stimulus in prediction_images(store, study)} | sample
    found = _read_texts(table, ImageIndex(stimulus.name for stimulus in library_of(store, study)), name)
    wanted = {key: row for key, row in found.items() if key[1] in sample or (key[1] in images and row[2])}
    if not any(image in sample for _, image in wanted):
        raise Refusal(f"None of the images in {table.name} is in the study {study.name}.")
    declined = {key for key, (_, text, _) in wanted.items() if declines(text)}
    with store.write() as db:
        stored = {
            (text.model, text.stimulus_id): text.text for text in rows.texts(db, study.id, True) if not text.error
        }
        clashes = [
            f"{table.where(row)}: {model} already has another text for {image}."
            for (model, image), (row, text, _) in wanted.items()
            if stored.get((model, images[image].id), text) != text
        ]
        if clashes:
            raise Refusal("Nothing was imported. Give the model another name, or remove it first.", clashes)
        models = {model: model_named(db, study, model, "imported", _IMPORTED, ()) for model in dict(wanted.keys())}
        for (model, image), (_, text, scores) in wanted.items():
            if (model, image) in declined:
                rows.add_text(db, models[model].id, images[image].id, "", {}, f"The model declined: “{text}”")
            else:
                rows.add_text(db, models[model].id, images[image].id, text, scores)
        foreign = [name for name, model in models.items() if not check_language(db, study, model)]
        has = [(text.model, bool(text.text)) for text in rows.texts(db, study.id)]
    texts = {model: has.count((model, True)) for model in models}
    notes = [
        *table.notes,
        *(
            f"{m} has no text for {counted(len(sample) - n, 'image')}, which counts as its silence."
            for m, n in texts.items()
            if n < len(sample)
        ),
    ]
    notes += [f"{model}: {OFF_LANGUAGE}" for model in foreign]
    if outside := len(found) - len(wanted):
        notes.append(f"Left out {counted(outside, 'row')} about images that the study does not show.")
    if declined:
        notes.append(f"{counted(len(declined), 'text refuses', 'texts refuse')} to describe the face: not coded.")
    return ImportedTexts(texts, [*notes, table.used()])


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
            key = (plain_name(model or ""), index.find(image))
            if not key[0]:
                raise Refusal("it names no model.")
            if key in found:
                raise Refusal(f"{model} already has a text for {key[1]}, in row {found[key][0]}. Keep one.")
            if len(text) > MAX_TEXT:
                raise Refusal(f"the text is past the limit of {MAX_TEXT:,} characters.")
            if affinity is not None and not 1 <= affinity <= 5:
                raise Refusal(f"the predicted affinity is {affinity:g}, outside 1–5.")
            found[key] = (row, storable(text), {} if affinity is None else {"affinity": affinity})
        except Refusal as refusal:
            problems.append(f"{table.where(row)}: {refusal}")
    if problems:
        raise Refusal("Nothing was imported.", problems)
    return found
