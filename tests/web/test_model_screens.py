"""Connecting remote models and describing with them, over HTTP. The remote model is a mock."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import count
from threading import Event

from tests.engines.mock_server import ANSWER, MockServer
from tests.factory import make_study
from tests.hosting.sites import eventually
from tests.rationales.scripts import add_rated, obedient
from tests.web.researcher import Researcher, workspace_app
from uvestudy.store.backups.backup import Backup
from uvestudy.store.backups.restore import restore_if_needed
from uvestudy.store.backups.storage import open_storage
from uvestudy.store.database import open_store
from uvestudy.study.descriptions import model_texts, models_of
from uvestudy.web import site as sites

KEY = "sk-made-up-for-this-test"


def connect(researcher, name, url, key=""):
    page = researcher.open("models").fill({"Server's address": url, "Model's name there": name, "Key": key})
    return page.press("Connect")


def test_models_with_like_names_are_both_kept(researcher):
    with MockServer() as server:
        for name in ("qwen2.5-vl", "qwen2-5-vl"):
            connect(researcher, name, server.url)
        assert researcher.open("models").find("//td/strong") == ["qwen2.5-vl", "qwen2-5-vl"]
        researcher.open("models").press("Test on one image: qwen2.5-vl")
        researcher.open("models").press("Test on one image: qwen2-5-vl")
    assert [asked.model for asked in server.asked] == ["qwen2.5-vl", "qwen2-5-vl"]


def test_a_connection_survives_a_wipe_and_asks_for_its_key_again(researcher, store, settings, tmp_path):
    new = replace(settings, home=tmp_path / "new", backup=str(tmp_path / "backup"))
    with MockServer(key=KEY) as paid, MockServer() as lab:
        connect(researcher, "big", paid.url, KEY)
        connect(researcher, "ours", lab.url)
        connect(researcher, "proxied", lab.url.replace("//", f"//me:{KEY}@"))
        Backup(store, open_storage(new.backup)).sync()
        restore_if_needed(new)
        with closing(open_store(new)) as restored:
            site = replace(researcher.site, settings=new, store=restored, host=sites.model_host(new, restored))
            page = Researcher.of(workspace_app(site), site, "After the wipe").open("models")
            assert "glassy eyes" in page.press("Test on one image: ours")
            assert page.find("//td//a") == ["Give its key again"] * 2
            assert (page.value("Model's name there"), page.value("Server's address")) == ("big", paid.url)
            page.fill({"Key": KEY}).press("Connect")
            assert "glassy eyes" in page.press("Test on one image: big")
    assert KEY.encode() not in b"".join(path.read_bytes() for path in new.home.rglob("*") if path.is_file())


def test_stop_sends_no_more_calls_and_keeps_the_answers_to_those_under_way(researcher, store):
    study = make_study(store)

    def reply(asked):
        researcher.site.jobs["describe", "describe", study.id, ""].stop()
        return ANSWER

    with MockServer(reply) as server:
        connect(researcher, "big", server.url)
        researcher.open("describe", study).fill({"Model": "big"}).press("Describe the images")
    assert 0 < len(server.asked) == len(model_texts(store, study)) <= 4


def test_a_kill_keeps_the_answers_so_far_and_the_page_then_says_that_the_job_was_interrupted(store, serve):
    study, server, killed, answered = make_study(store), serve(), Event(), count()

    def reply(asked):
        if next(answered) >= 3:
            killed.wait(60)
        return ANSWER

    researcher = Researcher(server.client("researcher"))
    with MockServer(reply) as model, ThreadPoolExecutor() as tab:
        connect(researcher, "big", model.url)
        tab.submit(researcher.open("describe", study).fill({"Model": "big"}).press, "Describe the images")
        eventually(lambda: len(model.asked) == 7)
        server.kill()
        killed.set()
    server.start()
    assert "interrupted by a restart" in researcher.open("describe", study).text
    assert len(model_texts(store, study)) == 3


def test_lite_does_not_run_under_another_models_name_unasked(researcher, store):
    page = researcher.open("describe", make_study(store)).fill({"Model": "lite", "Its name in the results": "GPT-4o"})
    page.press("Describe the images")
    assert "The model is lite" in page.question


def test_a_model_is_asked_again_from_its_page(researcher, store):
    study = make_study(store)
    with MockServer() as server:
        connect(researcher, "big", server.url)
        page = researcher.open("describe", study).fill({"Model": "big"})
        page.press("Describe the images")
        page.press("Ask again with the participants' instruction: big")
    assert [(model.name, model.in_pool) for model in models_of(store, study)] == [
        ("big", False),
        ("big (participants)", True),
    ]
    assert "big: 9 of 9 images described (not coded)" in page.text


def test_the_uve_r_download_holds_what_the_page_says_and_no_box_can_disagree(researcher, store):
    add_rated(store, 3)
    with MockServer(obedient) as server:
        connect(researcher, "big", server.url)
        page = researcher.open("rationales")
        page.press("Start drafting")
    box = "Add rationales whose first vote is still open, marked as unreviewed"
    assert "3 are marked as unreviewed" in page.fill({box: True}).press("Prepare the export")
    assert box not in page.text and "the kept rationales and the unreviewed ones" in page.text
    assert "None of the 3 rationales has been kept" in page.follow("Prepare another").press("Prepare the export")
    assert "Download" not in page.text
