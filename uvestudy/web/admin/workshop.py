"""Making stimulus sets, and looking at them."""

from itertools import groupby
from typing import Any

from fastapi import APIRouter, Response

from uvestudy.faces.edits import EDITS, typed_levels, usual_levels
from uvestudy.instruments.collections import collections_of
from uvestudy.jobs import Work, in_child, in_thread
from uvestudy.library import list_stimuli, remove_stimuli
from uvestudy.report.folder import zipped
from uvestudy.study.creation import checked_name
from uvestudy.study.forms import filled
from uvestudy.web import workshop_jobs
from uvestudy.web.admin.fields import Field
from uvestudy.web.admin.screens import Done, Screen, Visit, address
from uvestudy.web.api import attachment
from uvestudy.web.site import Site
from uvestudy.workshop import sets
from uvestudy.workshop.cartoons import cartoon_pairs
from uvestudy.workshop.generators import SECRETS, configured_model
from uvestudy.workshop.recipes import USUAL_SIDE, Recipe, read_recipes
from uvestudy.workshop.sources import CONSENT

# For each kind, its label and what it makes.
_KINDS = {
    "graded": ("Graded", "Each face with one feature at several strengths, or two crossed."),
    "morph": ("Morph", "Equal steps from one face to another. Both should look the same way, on plain backgrounds."),
    "blends": ("17 blends", "The eyes and mouth, and the rest, made real by sixths. The first face is the photograph."),
    "framed": ("Framed", "Faces cropped to one size and eye line, so that framing is no confound."),
    "generated": (
        "Generated",
        "For ranking: each photograph, image-to-image at 50%, hyper-realistic, semi-realistic and uncanny.",
    ),
    "cartoon": ("Cartoons", "Each face and a cartoon of it: by an image model, or else by a filter."),
    "again": ("From a recipe", "An exported set again, from the pictures that it was made from."),
}
_PAIRS = ("morph", "blends")
_EDITED = ("graded", "framed", *_PAIRS)
_FEATURES = {name: known.label for name, known in EDITS.items()}
_IMAGE_MODEL = "A Hub id for diffusers, or stability:sd3.5-large, which is billed to the owner's key."
_LANDMARKS = "If a face is not found, place its landmarks on the demo and download them. face.json goes with face.png."
_SET = Field("collection", kind="hidden")

screen = Screen("workshop", "Workshop", "Images", 3, f"Edit, morph and generate faces. {CONSENT}")


def _for(*kinds: str) -> tuple[str, tuple[str, ...]]:
    return "kind", kinds


def _levels(name: str) -> dict[str, dict[str, str]]:
    return {feature: {name: usual_levels(feature)} for feature in EDITS}


@screen.view
def _view(visit: Visit) -> dict[str, Any]:
    store = visit.store
    names = [name for name in collections_of(store) if sets.recipes_of(store, name)]
    asked = visit.request.query_params.get("set")
    chosen = asked if asked in names else names[-1] if names else ""
    images, scored = list_stimuli(store, chosen) if chosen else [], visit.job("score").state.result
    return {
        "kinds": _KINDS,
        "edits": EDITS,
        "set_field": Field("set", "Set", "select", choices={name: name for name in names}),
        "chosen": chosen,
        "recipes": sets.recipes_of(store, chosen) if chosen else [],
        "rows": [list(row) for _, row in groupby(images, lambda image: image.category if image.levels else "")],
        "scores": scored.cells() if scored and scored.collection == chosen else None,
    }


def _making_fields(visit: Visit) -> list[Field]:
    singles = [kind for kind in _KINDS if kind not in _PAIRS]
    crossing = {"": "Nothing", **_FEATURES}
    return [
        Field("kind", "Kind of set", "radio", choices={key: label for key, (label, _) in _KINDS.items()}, group="kind"),
        Field("faces", "Faces, or a ZIP of them", "files", when=_for(*singles), group="files"),
        Field("first", "First face", "file", when=_for(*_PAIRS), group="files"),
        Field("second", "Second face", "file", when=_for(*_PAIRS), group="files"),
        Field("recipes", "The set's recipes.json", "file", when=_for("again"), group="files"),
        Field(
            "landmarks",
            "Landmark files",
            "files",
            hint=_LANDMARKS,
            optional=True,
            when=_for(*_EDITED, "cartoon"),
            group="files",
        ),
        Field(
            "feature", "Feature", "select", "eye-size", choices=_FEATURES, sets=_levels("levels"), when=_for("graded")
        ),
        Field("levels", "Its levels", value=usual_levels("eye-size"), when=_for("graded")),
        Field(
            "crossed", "Crossed with", "select", choices=crossing, sets=_levels("second_levels"), when=_for("graded")
        ),
        Field("second_levels", "Levels of the second feature", when=("crossed", list(_FEATURES))),
        Field("steps", "Steps", "whole", 7, "Both ends count.", when=_for("morph")),
        Field(
            "image_model", "Image model", "text", configured_model(), _IMAGE_MODEL, when=_for("generated", "cartoon")
        ),
        Field("seed", "Seed of the pictures", "whole", 1, when=_for("generated", "cartoon")),
        Field(
            "subject", "Subject", "text", "a person", "As in “a realistic image of a woman”.", when=_for("generated")
        ),
        Field("collection", "Name of the set", hint="The collection in which it is saved."),
        Field("frame", "Crop to one size and eye line", "check", True, when=_for(*_EDITED)),
        Field("oval", "Show the face alone, in an oval", "check", when=_for(*_EDITED)),
        Field("anyway", "Morph even a pair that is too unlike", "check", when=_for("morph")),
        Field("replace", "Replace the set's earlier pictures of these faces", "check"),
    ]


@screen.job(_making_fields)
def _make(visit: Visit, kind: str, collection: str, replace: bool, **typed: Any) -> Work:
    """Start making a set. A field that this kind of set does not show is None."""
    settings, name = visit.site.settings, checked_name(collection, "a set")
    pictures = typed["faces"] or [typed["first"], typed["second"]]
    if kind == "again":
        recipes = read_recipes(typed["recipes"])
        secrets = SECRETS if any(recipe.generates for recipe in recipes) else ()
        return in_child(
            workshop_jobs.make, settings, sets.remake_set, name, recipes, pictures, replace, secrets=secrets
        )
    plain = "steps", "image_model", "seed", "subject", "oval", "anyway"
    values = {key: typed[key] for key in plain if typed[key] is not None}
    if kind in _EDITED:
        values["frame"] = USUAL_SIDE if typed["frame"] else 0
    if kind == "graded":
        features = [(typed["feature"], typed["levels"]), (typed["crossed"], typed["second_levels"])]
        values["vary"] = typed_levels(f"{feature}={levels}" for feature, levels in features if feature)
    recipe = filled(Recipe, {"kind": kind, **values}, "The form")
    arguments = name, recipe, pictures, typed["landmarks"] or [], replace
    return in_child(
        workshop_jobs.make, settings, sets.make_set, *arguments, secrets=SECRETS if recipe.generates else ()
    )


@screen.job(_SET)
def _score(visit: Visit, collection: str) -> Work:
    cartoon_pairs(visit.store, collection)
    return in_thread(workshop_jobs.score_cartoons, visit.store, visit.site.host, collection)


@screen.action(_SET, Field("name", "Name of a study of this set"))
def _create(visit: Visit, collection: str, name: str) -> Done:
    study = sets.study_of_set(visit.store, name, collection)
    return Done(f"Created {study.name} as a draft.", address("home", study))


@screen.action(_SET)
def _remove(visit: Visit, collection: str) -> str:
    visit.confirm(f"Remove the set {collection} for good?", "Yes, remove it")
    remove_stimuli(visit.store, sets.stimuli_of(visit.store, collection))
    return f"Removed the set {collection}."


def routes(site: Site) -> APIRouter:
    router = APIRouter()

    @router.get("/workshop/set")
    def download(collection: str) -> Response:
        return attachment(f"{collection}.zip", zipped(sets.set_files(site.store, collection)))

    return router
