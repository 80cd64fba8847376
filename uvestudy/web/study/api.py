"""The runner's routes. Each can be called again with no harm, since a reply may be lost."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import AfterValidator, BaseModel, Field
from starlette.concurrency import run_in_threadpool

from uvestudy.files.text import storable
from uvestudy.hosting.withdrawal import withdraw
from uvestudy.study import runs
from uvestudy.study.answers import Submission
from uvestudy.study.intake import Intake
from uvestudy.web.limits import Rate
from uvestudy.web.site import Site
from uvestudy.web.study.views import turned_away_view, visit_view

# How long a finished participant waits for their backup before they get the code regardless.
BACKUP_WAIT_SECONDS = 8

Text = Annotated[str, Field(max_length=2000), AfterValidator(storable)]


class Link(BaseModel):
    study: Text
    parameters: dict[str, Text] = {}
    token: Text | None = None
    consent: Text = ""

    @property
    def arrival(self) -> runs.Arrival:
        return runs.Arrival(self.study, self.parameters, self.token)


class Caller(BaseModel):
    token: Text


class Sent(Caller):
    answer: Submission


def routes(site: Site) -> APIRouter:
    router = APIRouter()
    intake = Intake(site.store)
    # A crowd that joins at once would otherwise hold every worker thread while it waits for the one writer.
    door = asyncio.Semaphore(4)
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

    @router.post("/answers")
    async def answer(sent: Sent) -> Response:
        by_participant.spend(sent.token)
        try:
            await intake.save(sent.token, sent.answer)
        except runs.UnknownParticipant as unknown:
            raise HTTPException(410, str(unknown)) from None
        return Response(status_code=204)

    @router.post("/finish")
    async def finish(caller: Caller) -> Response:
        by_participant.spend(caller.token)
        try:
            participant, leaving = await run_in_threadpool(runs.finish, site.store, caller.token)
        except runs.UnknownParticipant as unknown:
            raise HTTPException(410, str(unknown)) from None
        if leaving is None:
            raise HTTPException(409, "Some trials have not been stored yet.")
        if participant.kind != "preview":
            backed_up = asyncio.wrap_future(site.keeper.save_participant(caller.token))
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(backed_up), BACKUP_WAIT_SECONDS)
        return JSONResponse({"code": leaving.code, "url": leaving.url, "reference": participant.reference})

    @router.post("/withdraw")
    async def withdraw_self(caller: Caller) -> Response:
        by_participant.spend(caller.token)
        with suppress(runs.UnknownParticipant):
            participant = await run_in_threadpool(runs.participant_of, site.store, caller.token)
            await run_in_threadpool(withdraw, site.store, site.keeper, [participant])
        return Response(status_code=204)

    return router
