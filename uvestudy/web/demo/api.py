"""The demo's small public routes."""

import asyncio
from dataclasses import asdict
from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter, Body, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from uvestudy.demo.landscape import landscape
from uvestudy.demo.policy import is_open
from uvestudy.dimensions import DIMENSION_LABELS, DIMENSIONS, LOCAL_DIMENSIONS
from uvestudy.files.images import data_url
from uvestudy.files.spreadsheets import csv_bytes
from uvestudy.pcot.assessment import PARTS
from uvestudy.pcot.cues import FEATURES
from uvestudy.practice.faces import practice_faces
from uvestudy.web.demo import judging, whatif
from uvestudy.web.demo.views import (
    CLOSED,
    LONGEST_NAME,
    Picture,
    require_model,
    require_not_in_study,
    require_open,
)
from uvestudy.web.site import Site
from uvestudy.workshop.viewers import MOST_VARIANTS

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
# Each column of the batch's CSV, and where it is in a line. The scores are named as `stats valley` reads them.
_COLUMNS: dict[str, tuple[str, ...]] = {
    **{name: (name,) for name in ("image", "model")},
    **{part: (part, "score") for part in DIMENSIONS},
    **{f"{part}_text": (part, "text") for part in PARTS},
    **{name: (name,) for name in ("warning", "note", "error")},
    **{name: (name,) for name in ("affinity_low", "affinity_high", "baseline", "difference", "reason", "standing")},
}
_LABELS = {part: DIMENSION_LABELS.get(part, part.capitalize()) for part in PARTS}
_OFFERED = {
    "parts": {"labels": _LABELS, "local": LOCAL_DIMENSIONS, "scored": DIMENSIONS},
    "mostVariants": MOST_VARIANTS,
}


def routes(site: Site) -> APIRouter:
    router = whatif.routes(site)
    router.include_router(judging.routes(site))
    examples = {face.key: face for key in _EXAMPLES for face in practice_faces() if face.key == key}
    # Visitors wait here, and not in the threads that save participants' answers.
    one_region = asyncio.Semaphore()

    @router.get("/page")
    def page() -> dict[str, Any]:
        if not is_open(site.store):
            return {"closed": CLOSED}
        shown = [{"url": f"/api/demo/examples/{key}", "caption": face.caption} for key, face in examples.items()]
        return {"landscape": asdict(landscape(site.store)), "examples": shown, "whatif": whatif.offered(), **_OFFERED}

    @router.get("/model")
    def model() -> dict[str, Any]:
        status = site.host.status()
        if status.state != "ready":
            return asdict(status)
        engine, remote = site.host.engine(), site.host.is_remote()
        return asdict(status) | {
            "name": engine.name,
            "standing": engine.standing,
            "remote": remote and engine.plain.name,
        }

    @router.get("/examples/{key}")
    def example(key: str) -> Response:
        if key not in examples:
            raise HTTPException(404, "There is no such example.")
        return FileResponse(examples[key].path, headers={"Cache-Control": "max-age=3600"})

    @router.post("/region")
    async def region(
        request: Request, picture: Annotated[str, Body()], key: Annotated[str, Body(max_length=LONGEST_NAME)]
    ) -> dict[str, str]:
        async with one_region:
            return await run_in_threadpool(_region, site, request, Picture(name="The picture", data=picture), key)

    @router.post("/csv")
    def table(lines: Annotated[list[dict[str, Any]], Body(max_length=1000)]) -> Response:
        require_open(site)
        return Response(csv_bytes(_flat(lines)), media_type="text/csv")

    return router


def _region(site: Site, request: Request, picture: Picture, key: str) -> dict[str, str]:
    require_model(site)
    image, lite = picture.load(), site.host.lite()
    require_not_in_study(site, request, image)
    if lite.name == site.host.engine().name or key not in FEATURES:
        highlight, whose = lite.highlight(image, key), ""
    else:
        highlight = lite.locate(image, key)
        whose = f"The lite engine looked for the {key} that this names; it is not where the answering model looked. "
    return {"picture": data_url(highlight.overlay(image)), "method": whose + highlight.method}


def _flat(lines: list[dict[str, Any]]) -> pd.DataFrame:
    """Only the known columns are read, so that a line's other keys cost no memory."""
    rows = [[_cell(line, path) for path in _COLUMNS.values()] for line in lines]
    return pd.DataFrame(rows, columns=list(_COLUMNS), dtype=object)


def _cell(value: Any, path: tuple[str, ...]) -> str | float | None:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, str):
        # JSON admits half a surrogate pair, which UTF-8 does not.
        return value.encode(errors="replace").decode()
    return float(value) if isinstance(value, int | float) and abs(value) < 1e15 else None
