"""The routes that turn the demo's pictures into a study or a collection, and people's answers beside the model's."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field, FiniteFloat

from uvestudy.files.text import storable
from uvestudy.library import NewStimulus
from uvestudy.study.participants import counts, list_participants
from uvestudy.web.admin.screens import Screen, Visit, address
from uvestudy.web.demo.views import Picture
from uvestudy.web.site import Site
from uvestudy.workshop.recipes import MOST_PICTURES
from uvestudy.workshop.sets import save_set
from uvestudy.workshop.viewers import ask_viewers, require_askable, viewers_answers

# How many participants' cues a page shows.
_QUOTED = 30

screen = Screen(
    "viewers",
    "Viewers",
    "Results",
    3,
    "What people said of each picture, beside what the model predicted.",
    offered=lambda visit: any(visit.study.collections) and all(map(visit.study.has_block, ("rating", "cues"))),
)


class _Variants(BaseModel):
    name: str = Field(max_length=255)
    pictures: list[Picture]


class _Render(Picture):
    category: str | None = Field(None, max_length=255)
    levels: dict[str, FiniteFloat] = Field({}, max_length=4)


class _Renders(BaseModel):
    name: str = Field(max_length=255)
    pictures: list[_Render] = Field(max_length=MOST_PICTURES)


@screen.view
def _view(visit: Visit) -> dict[str, Any]:
    counted = [person for person in list_participants(visit.store, visit.study) if counts(person, visit.study)]
    quoted, paging = visit.paged(counted, _QUOTED)
    return {"pictures": viewers_answers(visit.store, visit.study, quoted), **paging}


def routes(site: Site) -> APIRouter:
    router = APIRouter()

    @router.post("/viewers")
    def ask(variants: _Variants) -> dict[str, str]:
        name = require_askable(site.store, variants.name, len(variants.pictures))
        pictures = [(picture.name, picture.load()) for picture in variants.pictures]
        study = ask_viewers(site.store, name, pictures, site.host.engine(bulk=True))
        return {"study": study.name, "home": address("home", study)}

    @router.post("/stimulus-set")
    def save(renders: _Renders) -> dict[str, str]:
        new = [NewStimulus(storable(r.name), r.load(), category=r.category, levels=r.levels) for r in renders.pictures]
        return {"collection": save_set(site.store, renders.name, new).collection, "home": address("images")}

    return router
