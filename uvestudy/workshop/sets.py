"""Stimulus sets in the store: making one into a collection, making it again, exporting it, and its study."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from uvestudy import __version__
from uvestudy.errors import Option, Refusal, Remedy
from uvestudy.faces.landmarks import Landmarks
from uvestudy.files.folders import image_files, image_key, image_stem
from uvestudy.files.spreadsheets import csv_bytes
from uvestudy.files.text import counted, some
from uvestudy.instruments.collections import create_study_of
from uvestudy.instruments.stimuli import as_blend, as_ranked
from uvestudy.jobs import SILENT, Reporter
from uvestudy.library import NewStimulus, Stimulus, add_stimuli, list_stimuli, remove_stimuli, studies_using
from uvestudy.store import images, meta
from uvestudy.store.database import Db, Store
from uvestudy.study.blocks import default_blocks
from uvestudy.study.creation import checked_name, create_study
from uvestudy.study.sampling import Sampling
from uvestudy.study.studies import Study
from uvestudy.workshop.generators import Generated, load_image_model
from uvestudy.workshop.making import categories, edited_set, generated_set
from uvestudy.workshop.recipes import METHOD, MOST_PICTURES, Product, Recipe, Source
from uvestudy.workshop.sources import SourceFace, pixel_hash, unlike_poses, with_landmarks

_Made = Iterator[tuple[NewStimulus, Generated | None]]
_Parts = Sequence[tuple[Recipe, Sequence[SourceFace]]]
_PAIRS = ("morph", "blends")
_LEVEL_NAMES = {
    "morph": {"morph"},
    "blends": {"set1", "set2", "inconsistency"},
    "generated": {"level"},
    "cartoon": {"cartoon"},
}


@dataclass(frozen=True)
class MadeSet:
    """The stimuli that were saved, and whatever the researcher should know about them."""

    collection: str
    stimuli: Sequence[Stimulus]
    notes: Sequence[str]

    def __str__(self) -> str:
        saved = f"Saved {counted(len(self.stimuli), 'picture')} in the collection {self.collection}."
        return "\n".join([saved, *self.notes])


def make_set(
    store: Store,
    collection: str,
    recipe: Recipe,
    pictures: Sequence[Path],
    landmarks: Sequence[Path] = (),
    replace: bool = False,
    report: Reporter = SILENT,
) -> MadeSet:
    """Make a set from pictures, folders or ZIP archives, and save it with its recipe.

    It is saved whole or not at all. Generated pictures are saved face by face, and running it again goes on from there.
    """
    collection, files = checked_name(collection, "a collection"), image_files(*pictures)
    recipe.count(len(files))
    _require_like(store, collection, recipe)
    faces = [SourceFace(f.name.replace("\\", "_"), f.load()) for f in report.each("Reading the pictures", files)]
    stems = Counter(image_key(face.stem) for face in faces)
    if (twice := [stem for stem, count in stems.items() if count > 1]) and recipe.kind not in _PAIRS:
        raise Refusal(f"Several pictures are called {some(twice)}. Give each a name of its own.")
    if recipe.generates:
        seeds = enumerate(faces, recipe.seed)
        parts = [(recipe.model_copy(update={"seed": seed}), [face]) for seed, face in seeds]
    else:
        report.progress("Finding the faces…")
        faces = with_landmarks(faces, landmarks)
        parts = [(recipe, faces)]
    notes = [face.note for face in faces if face.note]
    if recipe.kind == "blends" and (doubt := unlike_poses(*faces)):
        notes.append(doubt)
    stimuli = [stimulus for saved, _ in _make(store, collection, parts, replace, report) for stimulus in saved]
    return MadeSet(collection, stimuli, notes)


def remake_set(
    store: Store,
    collection: str,
    recipes: Sequence[Recipe],
    pictures: Sequence[Path],
    replace: bool = False,
    report: Reporter = SILENT,
) -> MadeSet:
    """Make a set again from its recipes and its source pictures, which are known by their pixels, not their names."""
    collection, wanted = checked_name(collection, "a collection"), [s for recipe in recipes for s in recipe.sources]
    loaded = (file.load() for file in report.each("Reading the pictures", image_files(*pictures)))
    found = {sha256: image for image in loaded if (sha256 := pixel_hash(image)) in {s.sha256 for s in wanted}}
    if missing := [source.name for source in wanted if source.sha256 not in found]:
        raise Refusal(f"The recipe needs {some(missing)}. Give the very pictures that the set was made from.")
    parts = []
    for recipe in recipes:
        recipe.count(len(recipe.sources))
        _require_like(store, collection, recipe)
        # A morph that was made once is made again, whatever its flaws.
        recipe = recipe.model_copy(update={"anyway": recipe.anyway or recipe.kind == "morph"})
        marks = [Landmarks(np.array(source.landmarks)) if source.landmarks else None for source in recipe.sources]
        parts.append(
            (recipe, [SourceFace(s.name, found[s.sha256], at) for s, at in zip(recipe.sources, marks, strict=True)])
        )
    made = list(_make(store, collection, parts, replace, report))
    before = {product.name: product.sha256 for recipe in recipes for product in recipe.products}
    changed = [new.name for _, recipe in made for new in recipe.products if before.get(new.name) != new.sha256]
    note = "Every picture has the same pixels as before."
    if changed:
        note = f"These differ from the recipe's own, as they may on another machine or version: {some(changed)}."
    outdated = dict.fromkeys(recipe.outdated for recipe in recipes if recipe.outdated)
    return MadeSet(collection, [stimulus for saved, _ in made for stimulus in saved], [*outdated, note])


def save_set(store: Store, collection: str, pictures: Sequence[NewStimulus]) -> MadeSet:
    """Save pictures that were made elsewhere, such as renders of a character, as a new collection."""
    collection = checked_name(collection, "a collection")
    if not 0 < len(pictures) <= MOST_PICTURES:
        raise Refusal(f"That would be {len(pictures):,} pictures, and a set may have 1 to {MOST_PICTURES}.")
    if list_stimuli(store, collection):
        raise Refusal(f"There is already a collection called “{collection}”. Choose another name.")
    return MadeSet(collection, add_stimuli(store, pictures, collection=collection), [])


def recipes_of(store: Store, collection: str) -> list[Recipe]:
    """The recipes of the pictures that the collection still holds unchanged. Faces made alike share one recipe."""
    stored = {stimulus.name: stimulus for stimulus in list_stimuli(store, collection)}
    with store.read() as db:
        entries = meta.get(db, _key(collection), [])
    recipes: list[Recipe] = []
    for entry in entries:
        held = [stored[name] for name, sha in entry["files"].items() if name in stored and stored[name].sha256 == sha]
        if not held:
            continue
        recipe = _narrowed(Recipe.model_validate(entry["recipe"]), held)
        if recipes and _is_by_face(recipe) and _design(recipe) == _design(last := recipes[-1]):
            both = {"sources": last.sources + recipe.sources, "products": last.products + recipe.products}
            if (len(last.sources) + len(recipe.sources)) * recipe.count(1) <= MOST_PICTURES:
                recipes[-1] = last.model_copy(update=both)
                continue
        recipes.append(recipe)
    return recipes


def set_files(store: Store, collection: str) -> dict[str, bytes]:
    """A set's pictures, levels.csv and recipes.json, by name."""
    import pandas as pd

    stimuli, recipes = stimuli_of(store, collection), recipes_of(store, collection)
    origins = {p.name: p.model_dump(exclude={"name", "sha256"}, exclude_none=True) for r in recipes for p in r.products}
    stimuli = [stimulus for stimulus in stimuli if stimulus.name in origins]
    rows = [{"image": s.name, "face": s.category, **s.levels, **origins[s.name]} for s in stimuli]
    written = [recipe.model_dump(mode="json", exclude_none=True) for recipe in recipes]
    pictures = {stimulus.name: images.image_path(store, stimulus.sha256).read_bytes() for stimulus in stimuli}
    table = csv_bytes(pd.DataFrame(rows).convert_dtypes())
    return pictures | {"levels.csv": table, "recipes.json": json.dumps(written).encode()}


def study_of_set(store: Store, name: str, collection: str) -> Study:
    """A draft with the task that suits the set: its paper's for blends and generated levels, and otherwise ratings."""
    first = stimuli_of(store, collection)[0]
    if as_blend(first) or as_ranked(first).level is not None:
        return create_study_of(store, name, collection)
    return create_study(store, name, Sampling("none", collection=collection), blocks=default_blocks("rating"))


def stimuli_of(store: Store, collection: str) -> list[Stimulus]:
    if not (collection and recipes_of(store, collection)):
        raise Refusal(f"The workshop has made no set called “{collection}”.")
    return list_stimuli(store, collection)


def _key(collection: str) -> str:
    return f"recipes of {collection}"


def _require_like(store: Store, collection: str, recipe: Recipe) -> None:
    """Refuse a recipe whose factors differ from the collection's, since a report analyses a collection by them."""
    names = _LEVEL_NAMES.get(recipe.kind, set(recipe.vary))
    if any(stimulus.levels.keys() != names for stimulus in list_stimuli(store, collection)):
        raise Refusal(f"The collection {collection} holds a set of another kind, or of other features. Use a new name.")


def _is_by_face(recipe: Recipe) -> bool:
    """Whether each face's pictures are made alike, and without the other faces."""
    return recipe.kind not in _PAIRS and not recipe.generates


def _design(recipe: Recipe) -> dict[str, Any]:
    return recipe.model_dump(exclude={"sources", "products"})


def _narrowed(recipe: Recipe, stimuli: Sequence[Stimulus]) -> Recipe:
    """The recipe of those of its pictures alone."""
    names, faces = {stimulus.name for stimulus in stimuli}, {stimulus.category for stimulus in stimuli}
    sources = [source for source in recipe.sources if image_stem(source.name) in faces] if _is_by_face(recipe) else []
    products = [product for product in recipe.products if product.name in names]
    return recipe.model_copy(update={"sources": sources or recipe.sources, "products": products})


def _superseded(store: Store, collection: str, parts: _Parts, replace: bool) -> list[Stimulus]:
    """The collection's pictures at levels that the new set lacks. They must go, or its study would show both sets."""
    levels = [each for recipe, _ in parts for each in recipe.levels]
    old = [stimulus for stimulus in list_stimuli(store, collection) if levels and stimulus.levels not in levels]
    remade = {name for recipe, faces in parts for name in categories(recipe, faces)}
    clash = f"The collection {collection} holds a set with other levels"
    if others := sorted({stimulus.category or stimulus.name for stimulus in old} - remade):
        raise Refusal(f"{clash}. Use a new name, or make it again with all its faces: {some(others)}.")
    if old and not replace:
        raise Refusal(Remedy(f"{clash}. Use a new name, or replace it (", Option("replace"), ")."))
    users = studies_using(store) if old else {}
    if studies := sorted({users[stimulus.id] for stimulus in old if stimulus.id in users}):
        raise Refusal(f"{clash}, which the study {some(studies)} shows. Use a new name, or delete that study first.")
    return old


def _make(
    store: Store, collection: str, parts: _Parts, replace: bool, report: Reporter
) -> Iterator[tuple[list[Stimulus], Recipe]]:
    """A recipe that lists its products makes only those, so a picture that was left out of a set stays out."""
    superseded, models = _superseded(store, collection, parts, replace), {}
    for recipe, faces in parts:
        wanted = {product.name for product in recipe.products}
        fresh = {"sources": list(map(_source, faces)), "products": [], "version": __version__, "method": METHOD}
        recipe = recipe.model_copy(update=fresh)
        if not recipe.generates:
            made: _Made = ((stimulus, None) for stimulus in edited_set(recipe, faces))
        elif not replace and (done := _already_made(store, collection, recipe, faces[0])):
            yield done
            continue
        else:
            if recipe.image_model not in models:
                report.progress("Loading the image model…")
                models[recipe.image_model] = load_image_model(recipe.image_model)
            made = generated_set(recipe, faces[0], models[recipe.image_model])
        products: list[Product] = []
        made = (one for one in made if not wanted or one[0].name in wanted)
        saved = add_stimuli(store, _noted(made, products, recipe, report), collection=collection, replace=replace)
        recipe = recipe.model_copy(update={"products": products})
        with store.write() as db:
            record_recipe(db, collection, recipe, saved)
        yield saved, recipe
    if superseded:
        remove_stimuli(store, superseded)


def record_recipe(db: Db, collection: str, recipe: Recipe, saved: Sequence[Stimulus]) -> None:
    """Each face has an entry of its own, so that its name and landmarks can leave the store with its pictures."""
    faces: dict[str | None, list[Stimulus]] = {}
    for stimulus in saved:
        faces.setdefault(stimulus.category, []).append(stimulus)
    new = [
        {"recipe": _narrowed(recipe, own).model_dump(mode="json"), "files": {s.name: s.sha256 for s in own}}
        for own in faces.values()
    ]
    names = {stimulus.name for stimulus in saved}
    entries = meta.get(db, _key(collection), [])
    for entry in entries:
        entry["files"] = {name: sha256 for name, sha256 in entry["files"].items() if name not in names}
    meta.put(db, _key(collection), [*(entry for entry in entries if entry["files"]), *new])


def _source(face: SourceFace) -> Source:
    return Source(
        name=face.name,
        sha256=pixel_hash(face.image),
        landmarks=face.landmarks.points.tolist() if face.landmarks else None,
    )


def _noted(made: _Made, products: list[Product], recipe: Recipe, report: Reporter) -> Iterator[NewStimulus]:
    """The stimuli one by one, so that a large set fits in memory, each noted in `products` as it passes."""
    total = recipe.count(len(recipe.sources))
    for stimulus, origin in made:
        how = {name: value for name, value in vars(origin).items() if name != "image"} if origin else {}
        products.append(Product(name=stimulus.name, sha256=pixel_hash(stimulus.image), **how))
        report.progress(f"Making the pictures of {stimulus.category}", len(products), total)
        yield stimulus


def _already_made(
    store: Store, collection: str, recipe: Recipe, face: SourceFace
) -> tuple[list[Stimulus], Recipe] | None:
    """A face's stored pictures, if this recipe made them. Generating costs time or money, so this is asked first."""
    stored = [stimulus for stimulus in list_stimuli(store, collection) if stimulus.category == face.stem]
    for earlier in recipes_of(store, collection):
        same = {"products": [], "version": recipe.version, "method": recipe.method}
        if earlier.model_copy(update=same).model_dump(mode="json") == recipe.model_dump(mode="json"):
            return stored, earlier
    if stored:
        message = f"The collection {collection} has other pictures of {face.stem}. Use a new name, or replace them ("
        raise Refusal(Remedy(message, Option("replace"), ")."))
    return None
