import json

import pytest
from fastapi import HTTPException
from fastapi.testclient import TestClient

from tests.factory import join, make_study
from uvestudy.engines.host import ModelHost
from uvestudy.store.backups.keeper import Keeper
from uvestudy.study.studies import set_recruiting
from uvestudy.web import limits
from uvestudy.web.api import json_app
from uvestudy.web.html import notice
from uvestudy.web.site import Site
from uvestudy.web.study import routes


@pytest.fixture
def client(settings, store):
    site = Site(settings, store, ModelHost(settings), Keeper(store, settings))
    with TestClient(json_app(routes(site), limits.PARTICIPANT_REQUEST_BYTES), client=("203.0.113.77", 1)) as client:
        yield client


def answer(token, trial=0, cue="eyes"):
    return {"token": token, "answer": {"trial": trial, "response": {"cues": [cue]}, "milliseconds": 5}}


def test_a_participant_is_told_no_code_name_or_rating_and_no_address_is_stored(client, store):
    set_recruiting(store, make_study(store), {"completion_code": "PAID42", "failed_checks_code": "FAIL42"})
    link = {"study": "faces", "token": "a" * 32}
    arrived = client.post("/arrive", json=link)
    joined = client.post("/join", json=link | {"consent": arrived.json()["consent"]["id"]})
    early = client.post("/finish", json=link)
    assert (len(joined.json()["run"]["trials"]), early.status_code) == (9, 409)
    sent = arrived.text + joined.text + early.text
    assert [secret for secret in ("PAID42", "FAIL42", "face0", "human_likeness", "low/") if secret in sent] == []
    assert {client.post("/answers", json=answer("a" * 32, trial)).status_code for trial in range(9)} == {204}
    assert client.post("/finish", json=link).json()["code"] == "PAID42"
    assert b"203.0.113.77" not in b"".join(path.read_bytes() for path in store.home.glob("uvestudy.db*"))


def test_each_limit_is_refused_in_words(client, store):
    token = join(store, make_study(store)).participant.token
    refusals = [
        client.post("/answers", json=answer(token, cue="x" * 2001)),
        client.post("/answers", json=answer(token, cue="x" * 1_000_001)),
        client.post("/answers", content=iter([b" " * 600_000] * 2), headers={"Content-Type": "application/json"}),
        client.post("/answers", json=answer("b" * 32)),
        client.post("/answers", json={"token": token}),
    ]
    assert [reply.status_code for reply in refusals] == [422, 413, 413, 410, 422]
    causes = ["limit is 2,000", "limit of 1 MB", "limit of 1 MB", "no such participant", "answer: Field required"]
    assert [cause in reply.json()["error"] for cause, reply in zip(causes, refusals, strict=True)] == [True] * 5


def test_half_an_emoji_is_stored_and_breaks_nothing(client, store):
    token = join(store, make_study(store)).participant.token
    body = json.dumps(answer(token, cue="cut \ud83d"))
    assert client.post("/answers", content=body, headers={"Content-Type": "application/json"}).status_code == 204


def test_the_rate_limit_is_for_each_caller_and_says_when_to_return():
    rate = limits.Rate(burst=3, per_second=0.001)
    for key in "aaab":
        rate.spend(key)
    with pytest.raises(HTTPException) as refused:
        rate.spend("a")
    assert refused.value.status_code == 429
    assert int(refused.value.headers["Retry-After"]) > 0


def test_typed_text_is_inert_in_a_notice():
    shown = notice("<img src=x onerror=f()> ${f()} {{x}} `")
    assert [active for active in ("<img", "${", "{{", "`") if active in shown] == []
