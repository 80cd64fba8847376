"""The desk and the researcher's two tabs in Chromium, on one server. The coders are scripts."""

import secrets
from contextlib import closing

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.coding.bench import ANSWERS, LARGE, RUBBERY, WAXY, Bench
from tests.coding.desk_driver import DeskDriver
from tests.server import Server
from uvestudy.codebook import edits
from uvestudy.coding import results, versions
from uvestudy.coding.stages import freeze
from uvestudy.coding.summary import coding_summary
from uvestudy.coding.work import ProposedEntry
from uvestudy.settings import Settings
from uvestudy.store.database import open_store
from uvestudy.study.staff import sign_in_path


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("home")).start()
    yield server
    server.stop()


@pytest.fixture
def bench(server):
    with closing(open_store(Settings(home=server.home))) as store:
        yield Bench(store, name=f"study-{secrets.token_hex(3)}")


def sit(page, server, bench):
    return DeskDriver(page, server.url + sign_in_path(bench.keys[0]))


def saved(bench):
    return {item["text"]: item["work"] for item in bench.desk()["texts"] if item["work"]}


def serious_faults(page):
    found = Axe().run(page, context=".desk").response["violations"]
    return [fault["id"] for fault in found if fault["impact"] in ("serious", "critical")]


def test_a_coder_goes_from_practice_to_the_last_guess_by_keyboard(page, server, opened):
    desk = sit(page, server, opened)
    page.keyboard.type("wax sk")
    expect(page.locator(".desk-meaning")).to_contain_text("Like wax.")
    assert serious_faults(page) == []
    desk.press("+", "Enter")
    expect(page.get_by_role("heading", name="Not quite")).to_be_visible()

    desk.go_to("First pass")
    first = desk.text
    page.keyboard.type("wax sk-latex0huge ey+")
    desk.press("Backspace", "-", "Enter")
    second = desk.text
    page.keyboard.type("big")
    desk.press("Enter", "Escape", "Enter")
    assert desk.text == second
    desk.press(".", "Control+z")
    assert desk.text == second
    desk.press("?")
    page.keyboard.type("Good or bad? 0-1")
    desk.press("Enter", "ArrowLeft", "ArrowLeft")
    assert desk.text == first
    desk.press("Enter", ".", ".", "Enter", "h", "m", "h", "h")
    desk.wait_until_saved()

    assert saved(opened)[first]["codes"] == [RUBBERY, WAXY]
    assert saved(opened)[second] == {"verdict": "unclear", "codes": [], "note": "Good or bad? 0-1"}
    mine = coding_summary(opened.store, opened.study).progress[0]
    assert (mine.coded, mine.guessed, mine.practice_tried, mine.practice_right) == (4, 4, 1, 0)


def test_the_next_text_needs_no_server_and_unsent_work_outlives_a_reload(page, server, opened):
    markup = "<img src=x onerror=alert(1)> ${1}"
    opened.person(markup)
    desk = sit(page, server, opened)
    desk.go_to("First pass")
    page.route("**/api/code/**", lambda route: route.abort())
    seen = []
    while text := desk.text:
        seen.append(text)
        desk.code([WAXY])
    expect(page.locator("#desk-saving")).to_contain_text("Not saved yet")
    assert markup in seen and len(seen) == 5 and saved(opened) == {}

    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("about:blank")
    page.unroute("**/api/code/**")
    DeskDriver(page, f"{server.url}/code")
    assert set(saved(opened)) == set(seen)


def test_a_change_to_the_codebook_reaches_an_open_desk(page, server, opened):
    desk = sit(page, server, opened)
    desk.go_to("First pass")
    desk.press("!")
    for answer in ("eyes", "likeness", "owlish", "Like an owl's."):
        page.keyboard.insert_text(answer)
        desk.press("Tab")
    desk.press("Enter")
    desk.wait_until_saved()
    versions.accept_proposal(opened.store, opened.study, versions.list_proposals(opened.store, opened.study)[0].id)
    versions.change_codebook(opened.store, opened.study, lambda book: edits.merge(book, WAXY[0], RUBBERY[0]))
    desk.code([WAXY])
    page.keyboard.type("owl")
    expect(page.get_by_role("option")).to_have_text("eyes › likeness › owlish")
    assert [work["codes"] for work in saved(opened).values()] == [[RUBBERY]]


def test_differences_are_settled_beside_the_image_with_a_reason(page, server, opened):
    responses = []
    page.on("response", lambda response: "/api/code" in response.url and responses.append(response))
    opened.code(0)
    opened.code(1, {"big eyes": [LARGE, WAXY]})
    freeze(opened.store, opened.study)
    desk = sit(page, server, opened)
    desk.go_to("Reconcile")
    expect(page.locator(".desk-sides img")).to_have_js_property("naturalWidth", 64)
    expect(page.locator(".desk-differs")).to_have_text(["skin › material › waxy › negative"])
    assert serious_faults(page) == []
    desk.press("2", "Enter", "Enter")
    expect(page.locator(".desk-progress")).to_have_text("0 of 9 settled")
    page.keyboard.type("The image decides it\n")
    desk.press("3", "Enter", "Enter")
    desk.wait_until_saved()
    assert not any(word in response.text() for response in responses for word in ("Model-X", ".png", '"source"'))

    assert desk.reconcile(lambda text, _: ANSWERS[text]) == 7
    reasons = results.settlements(opened.store, opened.study).query("how == 'settled'").reason
    assert reasons.value_counts().to_dict() == {"Scripted": 7, "The image decides it": 2}
    assert results.consensus_cues(opened.store, opened.study).query("text == 'big eyes'").shape[0] == 9 + 2


def test_a_coder_cannot_read_or_write_another_studys_pool(server, opened):
    with closing(server.client("coder")) as outsider:
        address = f"/api/code/studies/{opened.study.id}"
        assert outsider.get("/api/code/studies").json()["studies"] == []
        for answer in (outsider.get(address), outsider.post(address, json=[])):
            assert answer.status_code == 422 and "not one of this study's coders" in answer.json()["error"]


def test_the_two_tabs_open_the_desk_freeze_it_and_edit_the_codebook(page, server, bench, tmp_path):
    bench.person("waxy skin")
    page.goto(server.link("researcher"))
    expect(page.get_by_role("combobox", name="Study", exact=True)).to_have_value(bench.study.name)
    page.get_by_role("tab", name="Coding", exact=True).click()
    expect(page.get_by_label(bench.coders[1].name)).to_be_checked()
    page.get_by_role("button", name="Open the coding desk").click()
    expect(page.get_by_text("The coders are at the first pass.")).to_be_visible()
    bench.code(0)
    entry = {"entity": "skin", "attribute": "material", "deviation": "soapy", "definition": "Like <b>soap</b>."}
    bench.save(0, ProposedEntry(text=bench.token("waxy skin"), **entry))
    page.get_by_role("button", name="Freeze the first pass").click()
    expect(page.get_by_role("alert").filter(has_text=f"{bench.coders[1].name}: 0 of 1")).to_be_visible()
    page.get_by_label("Freeze although").check()
    page.get_by_role("button", name="Freeze the first pass").click()
    expect(page.get_by_text("The coding is done.")).to_be_visible()

    page.get_by_role("tab", name="Codebook", exact=True).click()
    expect(page.get_by_text("Like <b>soap</b>.")).to_be_visible()
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_text("Version 2 of the codebook")).to_be_visible()
    page.get_by_role("button", name="Change an entry").click()
    page.get_by_label("Entry", exact=True).press_sequentially("waxy")
    page.get_by_role("option", name="skin › material › waxy").click()
    expect(page.get_by_label("Label").first).to_have_value("waxy")
    page.get_by_label("Label").first.fill("waxen")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Version 3 of the codebook")).to_be_visible()

    table = tmp_path / "book.csv"
    download = page.request.get(server.url + page.get_by_role("link", name="Download as CSV").get_attribute("href"))
    table.write_bytes(download.body().replace(b",material,waxen,", b",material,candle-like,"))
    page.get_by_role("button", name="Replace it with a table").click()
    page.locator(".codebook-table input[type=file]").set_input_files(table)
    expect(page.locator(".codebook-table .file-preview")).to_be_visible()
    page.get_by_role("button", name="Save as the next version").click()
    expect(page.get_by_text("Version 4 of the codebook")).to_be_visible()
    assert set(results.consensus_cues(bench.store, bench.study).deviation) == {"candle-like"}
