"""The routes that anyone may call, apart from the participant's and the demo's."""

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, JSONResponse

from uvestudy.errors import Refusal
from uvestudy.store import meta
from uvestudy.study.stimuli import stimulus_file
from uvestudy.web.site import Site


def public_routes(site: Site) -> APIRouter:
    router = APIRouter()

    @router.get("/healthz")
    def health() -> Response:
        try:
            with site.store.read() as db:
                meta.get(db, "health")
        except Refusal:
            return JSONResponse({"status": "the database cannot be read"}, 503)
        return JSONResponse({"status": "ok"})

    @router.get("/stimuli/{token}")
    def stimulus(token: str) -> Response:
        try:
            path = stimulus_file(site.store, token) if token.isalnum() else None
        except Refusal:
            return JSONResponse({"error": "This image cannot be read just now."}, 503)
        if path is None:
            return JSONResponse({"error": "There is no such image."}, 404)
        # Given the type alone, the response names no file.
        return FileResponse(
            path, media_type="image/png", headers={"Cache-Control": "private, max-age=604800, immutable"}
        )

    return router
