"""Limits on the size and rate of requests, well above what people really send."""

import math
import time

from cachetools import LRUCache
from fastapi import HTTPException
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PARTICIPANT_REQUEST_BYTES = 1_000_000
STAFF_REQUEST_BYTES = 5_000_000
STAFF_UPLOAD = "2gb"
PUBLIC_UPLOAD = "100mb"

_REMEMBERED = 50_000


class Rate:
    """A burst, then so many a second, for each key. Keys stay in memory only."""

    def __init__(self, burst: int, per_second: float) -> None:
        self.burst = burst
        self.per_second = per_second
        self._left: LRUCache[str, tuple[float, float]] = LRUCache(_REMEMBERED)

    def spend(self, key: str) -> None:
        now = time.monotonic()
        left, then = self._left.get(key, (self.burst, now))
        left = min(self.burst, left + (now - then) * self.per_second)
        self._left[key] = (left - 1 if left >= 1 else left, now)
        if left < 1:
            wait = math.ceil((1 - left) / self.per_second)
            message = f"Too many requests: the limit is {self.burst:,} at once, then {self.per_second:g} a second."
            raise HTTPException(429, message, {"Retry-After": str(wait)})


class BodyLimit:
    """Refuses a request as soon as it is known to be too large, whether or not it says its length."""

    def __init__(self, app: ASGIApp, limit: int) -> None:
        self.app = app
        self.limit = limit
        self.message = f"The request is past the limit of {limit / 1e6:g} MB."

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and int(Headers(scope=scope).get("content-length", 0)) > self.limit:
            return await JSONResponse({"error": self.message}, 413)(scope, receive, send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self.limit:
                raise HTTPException(413, self.message)
            return message

        return await self.app(scope, counted, send)
