import json

import pytest
from fastapi import FastAPI, HTTPException
from fastapi.testclient import TestClient

from tests.factory import join, make_study
from uvestudy.engines.host import ModelHost
from uvestudy.store.backups.keeper import Keeper
from uvestudy.study.answers import answers_of
from uvestudy.study.participants import list_participants
from uvestudy.study.studies import set_recruiting, set_state
from uvestudy.web import limits
from uvestudy.web.site import Site
from uvestudy.web.study import routes


@pytest.fixture
def client(settings, store):
    site = Site(settings, store, ModelHost(settings), Keeper(store, settings))
    app = FastAPI(routes=list(routes(site)))
    with TestClient(app, "http://testserver/api/study", client=("203.0.113.77", 1)) as client:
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


@pytest.mark.parametrize("body", [b"", b"\xff{", b"[" * 50_000], ids=["empty", "not text", "too deep"])
def test_an_answer_that_is_not_json_is_refused(client, body):
    reply = client.post("/answers", content=body, headers={"Content-Type": "application/json"})
    assert (reply.status_code, reply.json()) == (422, {"error": "The request is not JSON."})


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


OWNER = "a" * 32
BY_ID = {"study": "faces", "parameters": {"id": "4711"}}


@pytest.fixture
def begun(client, store):
    """A study in which the participant with the id 4711 has answered the first trial."""
    study = set_recruiting(store, make_study(store), {"completion_code": "PAID42"})
    join(store, study, OWNER, id="4711")
    send(client, OWNER, [0])
    return study


def send(client, token, trials, cue="eyes"):
    return {client.post("/answers", json=answer(token, trial, cue)).status_code for trial in trials}


def test_an_id_alone_resumes_and_finishes_but_never_erases(client, store, begun):
    arrived = client.post("/arrive", json=BY_ID)
    assert OWNER not in arrived.text
    guest = arrived.json()["run"]["token"]
    assert client.post("/withdraw", json={"token": guest}).status_code == 403
    assert send(client, guest, range(1, 9)) == {204}
    assert client.post("/finish", json={"token": guest}).json()["code"] == "PAID42"
    assert client.post("/arrive", json=BY_ID | {"token": guest}).json()["run"]["token"] == guest
    assert client.post("/finish", json={"token": OWNER}).json()["code"] == "PAID42"
    assert client.post("/withdraw", json={"token": OWNER}).status_code == 204
    assert (list_participants(store, begun), send(client, guest, [1])) == ([], {410})


def test_an_id_alone_gives_nothing_of_a_run_that_someone_else_finished(client, begun):
    guest = client.post("/arrive", json=BY_ID).json()["run"]["token"]
    send(client, guest, [1])
    send(client, OWNER, range(2, 9))
    client.post("/finish", json={"token": OWNER})
    assert send(client, guest, [8]) == {204}
    replies = [
        client.post("/finish", json={"token": guest}),
        client.post("/arrive", json=BY_ID | {"token": guest}),
        client.post("/arrive", json=BY_ID),
        client.post("/join", json=BY_ID | {"token": "b" * 32}),
    ]
    assert [(reply.status_code, reply.json()["can_withdraw"]) for reply in replies] == [(403, False)] * 4
    assert [reply for reply in replies if OWNER in reply.text or "PAID42" in reply.text] == []
    forged = guest[:-1] + ("0" if guest[-1] != "0" else "1")
    assert send(client, forged, [1]) == {410}


def test_a_second_answer_to_a_trial_is_refused_and_a_repeat_is_not(client, store, begun):
    retried = answer(OWNER, 0, "mouth")
    retried["answer"]["attempt"] = 1
    assert (send(client, OWNER, [0]), send(client, OWNER, [0], "mouth")) == ({204}, {409})
    assert client.post("/answers", json=retried).status_code == 409
    stored = answers_of(store, begun, participants=list_participants(store, begun))
    assert [one.response["cues"] for one in stored] == [["eyes"]]


@pytest.mark.parametrize("state", ["closed", "draft"])
def test_someone_who_is_turned_away_is_still_offered_withdrawal(client, store, state):
    study = make_study(store, state="pilot")
    join(store, study, OWNER, id="4711")
    set_state(store, study, state)
    offers = [client.post("/arrive", json=BY_ID | {"token": token}).json()["can_withdraw"] for token in (OWNER, None)]
    assert offers == [True, False]


def test_an_erased_token_cannot_join_again(client, store, begun):
    client.post("/withdraw", json={"token": OWNER})
    consent = client.post("/arrive", json=BY_ID).json()["consent"]["id"]
    assert client.post("/join", json=BY_ID | {"token": OWNER, "consent": consent}).status_code == 422


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("arrive", {"study": "faces", "parameters": {str(n): "" for n in range(75_000)}}),
        ("arrive", {"study": "faces", "parameters": {str(n): 1 for n in range(2000)}}),
        ("finish", {"token": "a" * 1000}),
        ("answers", {"token": OWNER, "answer": {"trial": 1, "milliseconds": 1e300, "response": {"cues": ["a"]}}}),
        (
            "answers",
            {"token": OWNER, "answer": {"trial": 1, "milliseconds": 1, "response": dict.fromkeys(range(2000))}},
        ),
    ],
)
def test_a_field_past_its_limit_is_refused_in_few_words(client, begun, route, body):
    reply = client.post(f"/{route}", json=body)
    assert (reply.status_code in (413, 422), len(reply.text) < 1000) == (True, True)
