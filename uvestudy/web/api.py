"""JSON routes as an app of their own, on which every refusal is `{"error": words}`."""

import json
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar
from urllib.parse import quote

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ValidationError
from starlette.middleware import Middleware
from starlette.routing import Route

from uvestudy.errors import Refusal
from uvestudy.store.database import Unavailable
from uvestudy.web.limits import BodyLimit

# FastAPI would look for an OpenTelemetry exporter at every request, and tell it of each error's message.
NO_TELEMETRY: dict[str, Any] = {"telemetry": {"tracing": False, "metrics": False, "logs": False}}
_REFUSED = (Refusal, HTTPException, RequestValidationError)
_Body = TypeVar("_Body", bound=BaseModel)


def json_app(router: APIRouter, max_bytes: int, compress: bool = False) -> FastAPI:
    handlers: dict[Any, Any] = dict.fromkeys(_REFUSED, refused)
    app = FastAPI(openapi_url=None, routes=list(router.routes), exception_handlers=handlers, **NO_TELEMETRY)
    app.add_middleware(BodyLimit, limit=max_bytes)
    if compress:
        app.add_middleware(GZipMiddleware, minimum_size=2000, compresslevel=4)
    return app


def json_post(path: str, form: type[_Body], endpoint: Callable[[_Body], Awaitable[Response]], max_bytes: int) -> Route:
    """A route that answers as one of a `json_app` does, through fewer layers."""

    async def answer(request: Request) -> Response:
        try:
            return await endpoint(_read(await request.body(), form))
        except _REFUSED as error:
            return await refused(request, error)

    return Route(path, answer, methods=["POST"], middleware=[Middleware(BodyLimit, limit=max_bytes)])


def _read(body: bytes, form: type[_Body]) -> _Body:
    try:
        # Pydantic's own parser refuses half a surrogate pair, which a participant's browser may send.
        return form.model_validate(json.loads(body))
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
    except (ValueError, RecursionError):
        raise HTTPException(422, "The request is not JSON.") from None


async def refused(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, Unavailable):
        return JSONResponse({"error": "The database cannot be written just now. Try again."}, 503, {"Retry-After": "2"})
    message = _faults(error) if isinstance(error, RequestValidationError) else str(error)
    return JSONResponse({"error": _sendable(message)}, 422)


def _faults(error: RequestValidationError) -> str:
    """Names the first few. FastAPI's own reply repeats the request once for each."""
    return "; ".join(f"{'.'.join(map(str, fault['loc'])):.100}: {fault['msg']:.300}" for fault in error.errors()[:5])


def attachment(name: str, content: bytes) -> Response:
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}", "Cache-Control": "no-store"}
    return Response(content, media_type="application/octet-stream", headers=headers)


def _sendable(message: str) -> str:
    """A message may quote a request, and JSON admits half a surrogate pair, which UTF-8 does not."""
    return message.encode(errors="replace").decode()
