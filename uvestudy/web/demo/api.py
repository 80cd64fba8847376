"""The demo's small public routes."""

import asyncio
from dataclasses import asdict
from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter, Body, HTTPException, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from uvestudy.files.spreadsheets import csv_bytes
from uvestudy.pcot.assessment import PARTS, SCORED_PARTS
from uvestudy.pcot.cues import FEATURES
from uvestudy.practice.faces import practice_faces
from uvestudy.study.demo import is_open
from uvestudy.study.landscape import landscape
from uvestudy.web.demo.views import CLOSED, Picture, data_url, require_open
from uvestudy.web.site import Site

_EXAMPLES = (
    "visor",
    "sunny",
    "tin",
    "skull",
    "chrome",
    "companion",
    "doll",
    "cartoon",
    "android",
    "waxwork",
    "curls",
    "bob",
)


def routes(site: Site) -> APIRouter:
    router = APIRouter()
    examples = {face.key: face for key in _EXAMPLES for face in practice_faces() if face.key == key}
    # Visitors wait here, and not in the threads that save participants' answers.
    one_region = asyncio.Semaphore()

    @router.get("/page")
    def page() -> dict[str, Any]:
        if not is_open(site.store):
            return {"closed": CLOSED}
        shown = [{"url": f"/api/demo/examples/{key}", "caption": face.caption} for key, face in examples.items()]
        return {"landscape": asdict(landscape(site.store)), "examples": shown}

    @router.get("/model")
    def model() -> dict[str, Any]:
        status = site.host.status()
        engine = site.host.engine() if status.state == "ready" else None
        return asdict(status) | ({"name": engine.name, "standing": engine.standing} if engine else {})

    @router.get("/examples/{key}")
    def example(key: str) -> Response:
        if key not in examples:
            raise HTTPException(404, "There is no such example.")
        return FileResponse(examples[key].path, headers={"Cache-Control": "max-age=3600"})

    @router.post("/region")
    async def region(picture: Annotated[str, Body()], key: Annotated[str, Body()]) -> dict[str, str]:
        async with one_region:
            return await run_in_threadpool(_region, site, Picture(name="The picture", data=picture), key)

    @router.post("/csv")
    def table(lines: Annotated[list[dict[str, Any]], Body(max_length=1000)]) -> Response:
        return Response(csv_bytes(_flat(lines)), media_type="text/csv")

    return router


def _region(site: Site, picture: Picture, key: str) -> dict[str, str]:
    require_open(site)
    image, lite = picture.load(), site.host.lite()
    if lite.name == site.host.engine().name or key not in FEATURES:
        highlight, whose = lite.highlight(image, key), ""
    else:
        highlight = lite.locate(image, key)
        whose = f"The lite engine looked for the {key} that this names; it is not where the answering model looked. "
    return {"picture": data_url(highlight.overlay(image)), "method": whose + highlight.method}


def _flat(lines: list[dict[str, Any]]) -> pd.DataFrame:
    """The scores' columns are named as `uvestudy stats valley` reads them."""
    columns = {
        "image": "image",
        "model": "model",
        **{f"{part}.score": part for part in SCORED_PARTS},
        **{f"{part}.text": f"{part}_text" for part in PARTS},
        **{name: name for name in ("warning", "note", "error")},
    }
    return pd.json_normalize(lines, max_level=1).reindex(columns=list(columns)).rename(columns=columns)
