"""The demo's advice and What if: a picture's landmarks, its edits, and their scores. Nothing is kept between calls.

Only the lite engine is asked, and never through Gradio's queue, so nothing here spends a visitor's GPU quota.
"""

import asyncio
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Annotated, Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from PIL.Image import Image
from pydantic import BaseModel, Field

from uvestudy.demo.landscape import landscape
from uvestudy.errors import Refusal
from uvestudy.faces.edits import EDITS, checked, edit
from uvestudy.faces.framing import Square, usual_landmarks
from uvestudy.faces.landmarks import COUNT, Landmarks
from uvestudy.files.images import MAX_SIDE, data_url
from uvestudy.jobs import run_apart
from uvestudy.pcot.advice import NOTHING_SAID, Intent
from uvestudy.web.demo.views import (
    Picture,
    View,
    require_model,
    require_not_in_study,
    require_open,
    thumbnail,
    whole_view,
)
from uvestudy.web.site import Site
from uvestudy.web.turns import visitor_of
from uvestudy.workshop.advice import PREDICTED, EasedPose, advise, suggest
from uvestudy.workshop.generators import MAX_PROMPT, SECRETS, demo_generator, instructed
from uvestudy.workshop.sources import CONSENT, edited_at_full_size

# A face may pass the picture's edge, but not without end.
_Coordinate = Annotated[float, Field(ge=-2 * MAX_SIDE, le=3 * MAX_SIDE)]
_Points = Annotated[list[tuple[_Coordinate, _Coordinate]], Field(min_length=COUNT, max_length=COUNT)]
_NAME = "The picture"
# A phone's 12-megapixel photograph fits. Editing a larger one would take more memory than a visitor may use.
_LONGEST_SIDE = 4096

R = TypeVar("R")


class _OfPicture(BaseModel):
    picture: str
    intent: Intent = NOTHING_SAID

    def load(self) -> Image:
        return Picture(name=_NAME, data=self.picture).load()


class _Eased(_OfPicture):
    words: str
    shapes: dict[str, float]


class _ForAdvice(_OfPicture):
    eased: list[_Eased] = Field([], max_length=3)


class _OfFace(_OfPicture):
    points: _Points

    @property
    def landmarks(self) -> Landmarks:
        return Landmarks(np.array(self.points))


class _Edit(_OfFace):
    settings: dict[Annotated[str, Field(max_length=40)], float] = Field(max_length=len(EDITS))


class _Instruction(_OfPicture):
    words: str = Field(max_length=MAX_PROMPT)


class Line:
    """Does one piece of work at a time. A visitor holds one place in the line, however many requests they send."""

    def __init__(self, site: Site) -> None:
        self._site, self._busy = site, asyncio.Lock()
        self._places: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(self, work: Callable[[Site, Request, Any], R], asked: Any, request: Request) -> R:
        place = self._places.setdefault(visitor_of(request), asyncio.Lock())
        async with place, self._busy:
            if await request.is_disconnected():
                raise HTTPException(408, "The visitor has left.")
            return await run_in_threadpool(work, self._site, request, asked)


def offered() -> View:
    edits = [asdict(known) for known in EDITS.values()]
    return {"edits": edits, "consent": CONSENT, "predicted": PREDICTED, "generator": demo_generator()}


def routes(site: Site) -> APIRouter:
    router = APIRouter()
    # Separate lines, so that a slider never waits behind a model.
    assessing, editing, enlarging, generating = (Line(site) for _ in range(4))

    @router.post("/advice")
    async def advice(asked: _ForAdvice, request: Request) -> View:
        return await assessing.run(_advice, asked, request)

    @router.post("/landmarks")
    async def landmarks(asked: _OfPicture, request: Request) -> View:
        return await assessing.run(_landmarks, asked, request)

    @router.post("/edit")
    async def edited(asked: _Edit, request: Request) -> View:
        return await editing.run(_edited, asked, request)

    @router.post("/assess-edit")
    async def assessed_edit(asked: _Edit, request: Request) -> View:
        return await assessing.run(_assessed_edit, asked, request)

    @router.post("/suggest")
    async def suggestions(asked: _OfFace, request: Request) -> View:
        return await assessing.run(_suggestions, asked, request)

    @router.post("/full-size")
    async def full_size(asked: _Edit, request: Request) -> Response:
        return Response(await enlarging.run(_full_size, asked, request), media_type="image/png")

    @router.post("/generate")
    async def generated(asked: _Instruction, request: Request) -> View:
        return await generating.run(_generated, asked, request)

    return router


def _assessable(site: Site, request: Request, asked: _OfPicture) -> Image:
    require_model(site)
    image = asked.load()
    require_not_in_study(site, request, image)
    return image


def _advice(site: Site, request: Request, asked: _ForAdvice) -> View:
    """The page asks only about a picture that it takes for a character's."""
    image, lite = _assessable(site, request, asked), site.host.lite()
    assessment = lite.assess(image)
    likeness = assessment.human_likeness and assessment.human_likeness.score
    expected = landscape(site.store).expected(likeness) if likeness else {}
    eased = [EasedPose(each.words, each.shapes, _assessable(site, request, each)) for each in asked.eased]
    return asdict(
        advise(assessment.as_character(), image, lite, replace(asked.intent, character=True), expected, eased)
    )


def _landmarks(site: Site, request: Request, asked: _OfPicture) -> View:
    """The picture's answer, and its largest face's points and box or else an average face in the middle to drag."""
    image = _assessable(site, request, asked)
    view = _assessed(site, image)
    if faces := site.host.lite().faces(image):
        return {"view": view, "found": True, "points": faces[0].landmarks.points.tolist(), "box": faces[0].box}
    middle = Square(image.width / 2, image.height / 2, max(0.8 * min(image.size), 16))
    return {"view": view, "found": False, "points": usual_landmarks(middle).points.tolist(), "box": (0, 0, *image.size)}


def _edited(site: Site, request: Request, asked: _Edit) -> View:
    require_open(site)
    return {"picture": data_url(edit(asked.load(), asked.landmarks, asked.settings))}


def _assessed_edit(site: Site, request: Request, asked: _Edit) -> View:
    """The edit is assessed before it is compressed, so that its score is the one that the advice found for it."""
    image = edit(_assessable(site, request, asked), asked.landmarks, asked.settings)
    return _assessed(site, image) | {"picture": data_url(image), "size": image.size}


def _assessed(site: Site, image: Image) -> View:
    lite = site.host.lite()
    return whole_view(site, lite, lite.assess(image), _NAME, image)


def _suggestions(site: Site, request: Request, asked: _OfFace) -> View:
    image = _assessable(site, request, asked)
    shown = [
        {
            "settings": dict(each.settings),
            "label": each.label,
            "gain": each.gain,
            "thumbnail": thumbnail(each.image, each.assessment.face),
        }
        for each in suggest(image, asked.landmarks, site.host.lite(), asked.intent)
    ]
    return {"suggestions": shown}


def _full_size(site: Site, request: Request, asked: _Edit) -> bytes:
    require_open(site)
    content = Picture(name=_NAME, data=asked.picture).content()
    return run_apart(edited_at_full_size, content, asked.landmarks, checked(asked.settings), _LONGEST_SIDE)


def _generated(site: Site, request: Request, asked: _Instruction) -> View:
    require_open(site)
    if not (spec := demo_generator()):
        raise Refusal("This site does not generate pictures for visitors.")
    made = run_apart(instructed, spec, asked.load(), asked.words, secrets=SECRETS)
    return {"picture": data_url(made.image), "name": f"Generated by {made.model}, seed {made.seed}: {made.prompt}"}
