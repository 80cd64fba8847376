"""The routes that anyone may call, apart from the participant's and the demo's."""

import asyncio
from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Any, TypeVar

from cachetools import TTLCache
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool
from starlette.routing import Route

from uvestudy.errors import Refusal
from uvestudy.library import clip_path, stimulus_png
from uvestudy.store import meta
from uvestudy.store.database import Store
from uvestudy.web.pictures import ClipResponse, SmallerPictures
from uvestudy.web.site import Site

_CACHE_BYTES = 40_000_000
# A token always stands for the same file.
_KEEP = {"Cache-Control": "private, max-age=604800, immutable"}
_File = TypeVar("_File", bytes, Path)


def public_routes(site: Site) -> APIRouter:
    # Everyone in a study asks for the same few images. One that is removed is gone from here a minute later.
    pngs: TTLCache[str, bytes] = TTLCache(maxsize=_CACHE_BYTES, ttl=60, getsizeof=len)
    clip_paths: TTLCache[str, Path] = TTLCache(maxsize=1000, ttl=60)
    smaller, clip_turn = SmallerPictures(), asyncio.Lock()

    async def look_up(
        kind: str, token: str, recent: MutableMapping[str, _File], find: Callable[[Store, str], _File | None]
    ) -> _File | Response:
        """The file that a token stands for, or the answer that says why there is none."""
        if (found := recent.get(token)) is None:
            try:
                found = await run_in_threadpool(find, site.store, token)
            except Refusal:
                return JSONResponse({"error": f"This {kind} cannot be read just now."}, 503)
            if found is None:
                return JSONResponse({"error": f"There is no such {kind}."}, 404)
            recent[token] = found
        return found

    async def stimulus(request: Request) -> Response:
        token = request.path_params["token"]
        if isinstance(png := await look_up("image", token, pngs, stimulus_png), Response):
            return png
        if request.query_params.get("webp") == "1" and (content := await smaller.webp(token, png)):
            return Response(content, media_type="image/webp", headers=_KEEP)
        return Response(png, media_type="image/png", headers=_KEEP)

    async def clip(request: Request) -> Response:
        token = request.path_params["token"]
        if (known := clip_paths.get(token)) and not known.exists():
            clip_paths.pop(token, None)
        path = await look_up("clip", token, clip_paths, clip_path)
        return path if isinstance(path, Response) else ClipResponse(path, clip_turn, _KEEP)

    def health(_: Request) -> Response:
        try:
            site.store.require_in_place()
            with site.store.read() as db:
                meta.get(db, "health")
        except Refusal:
            return JSONResponse({"status": "the database cannot be read"}, 503)
        return JSONResponse({"status": "ok"})

    # Starlette's plain routes, since FastAPI's spend longer on reading a request than these do on answering it.
    paths: dict[str, Callable[[Request], Any]] = {
        "/stimuli/{token}": stimulus,
        "/clips/{token}": clip,
        "/healthz": health,
    }
    return APIRouter(routes=[Route(path, endpoint) for path, endpoint in paths.items()])
