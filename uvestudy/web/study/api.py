"""The runner's routes. Each can be called again with no harm, since a reply may be lost."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field
from starlette.concurrency import run_in_threadpool
from starlette.routing import Mount, Route

from uvestudy.files.text import storable
from uvestudy.hosting.durability import receipt_of, redeem, withdraw_token
from uvestudy.study import runs
from uvestudy.study.answers import Submission
from uvestudy.study.intake import Intake
from uvestudy.web.api import json_app, json_post
from uvestudy.web.limits import PARTICIPANT_REQUEST_BYTES, Rate
from uvestudy.web.site import Site
from uvestudy.web.study.views import turned_away_view, visit_view

# How long a finished participant waits for their backup before they get the code regardless.
BACKUP_WAIT_SECONDS = 8

Text = Annotated[str, Field(max_length=2000), AfterValidator(storable)]
_Short = Annotated[str, Field(max_length=100), AfterValidator(storable)]
_MOST_PARAMETERS = 50
_LONGEST_RECEIPT = PARTICIPANT_REQUEST_BYTES - 1000


def _few(parameters: Any) -> Any:
    """Counts them before each is checked, so that too many cost nothing."""
    if isinstance(parameters, dict) and len(parameters) > _MOST_PARAMETERS:
        raise ValueError(f"a link has at most {_MOST_PARAMETERS} parameters")
    return parameters


class Link(BaseModel):
    study: Text
    parameters: Annotated[dict[_Short, Text], BeforeValidator(_few)] = {}
    token: _Short | None = None
    consent: _Short = ""

    @property
    def arrival(self) -> runs.Arrival:
        return runs.Arrival(self.study, self.parameters, self.token)


class Caller(BaseModel):
    token: _Short


class Sent(Caller):
    answer: Submission


class Finisher(Caller):
    receipt: Annotated[str, AfterValidator(storable)] | None = None


def routes(site: Site) -> tuple[Route, Mount]:
    """The route for answers, and the app that holds the others."""
    router = APIRouter()
    intake = Intake(site.store)
    # A crowd that joins at once would otherwise hold every worker thread while it waits for the one writer.
    door = asyncio.Semaphore(4)
    # A withdrawal holds its thread while it waits for the backup.
    withdrawals = CapacityLimiter(8)
    # A lecture hall shares one address, and so may everyone behind a proxy.
    by_address = Rate(burst=5000, per_second=50)
    by_participant = Rate(burst=1000, per_second=20)

    async def visit(request: Request, step: Any, *args: Any) -> Response:
        by_address.spend(request.client.host if request.client else "")
        try:
            async with door:
                found = await run_in_threadpool(step, site.store, *args)
        except runs.TurnedAway as turned:
            return JSONResponse(turned_away_view(turned), 403)
        if found.run:
            intake.expect(found.run)
        return JSONResponse(visit_view(found))

    @router.post("/arrive")
    async def arrive(link: Link, request: Request) -> Response:
        return await visit(request, runs.arrive, link.arrival)

    @router.post("/join")
    async def join(link: Link, request: Request) -> Response:
        return await visit(request, runs.join, link.arrival, link.consent)

    async def answer(sent: Sent) -> Response:
        by_participant.spend(sent.token)
        try:
            stored = await intake.save(sent.token, sent.answer)
        except runs.UnknownParticipant as unknown:
            raise HTTPException(410, str(unknown)) from None
        if not stored:
            raise HTTPException(409, "This trial was answered before, perhaps on another device. That answer stays.")
        return Response(status_code=204)

    @router.post("/finish")
    async def finish(caller: Finisher) -> Response:
        by_participant.spend(caller.token)
        if caller.receipt:
            await run_in_threadpool(redeem, site.store, caller.receipt)
        try:
            participant, leaving = await run_in_threadpool(runs.finish, site.store, caller.token)
        except runs.UnknownParticipant as unknown:
            raise HTTPException(410, str(unknown)) from None
        except runs.TurnedAway as turned:
            return JSONResponse(turned_away_view(turned), 403)
        if leaving is None:
            raise HTTPException(409, "Some trials have not been stored yet.")
        backed_up = participant.kind == "preview" or await back_up(participant.token)
        # The reference is what one quotes to have answers erased, so a guest is not told it.
        reference = participant.reference if caller.token == participant.token else None
        receipt = None if backed_up else await run_in_threadpool(receipt_of, site.store, participant.token)
        sendable = receipt if receipt and len(receipt) < _LONGEST_RECEIPT else None
        return JSONResponse({**vars(leaving), "reference": reference, "backed_up": backed_up, "receipt": sendable})

    async def back_up(token: str) -> bool:
        saved = asyncio.wrap_future(site.keeper.save_participant(token))
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(saved), BACKUP_WAIT_SECONDS)
        return saved.done()

    @router.post("/withdraw")
    async def withdraw_self(caller: Caller, request: Request) -> Response:
        by_address.spend(request.client.host if request.client else "")
        by_participant.spend(caller.token)
        if await run_in_threadpool(runs.is_guest, site.store, caller.token):
            raise HTTPException(403, "Answers can be erased only from the browser in which the study was begun.")
        durable = await to_thread.run_sync(withdraw_token, site.store, site.keeper, caller.token, limiter=withdrawals)
        return Response(status_code=204) if durable else JSONResponse({"pending": True}, 202)

    others = json_app(router, PARTICIPANT_REQUEST_BYTES, compress=True)
    return json_post("/api/study/answers", Sent, answer, PARTICIPANT_REQUEST_BYTES), Mount("/api/study", others)
