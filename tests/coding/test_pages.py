"""The desk in Chromium, on one server. The coders are scripts."""

import secrets
from contextlib import closing

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.coding.bench import ANSWERS, LARGE, RUBBERY, WAXY, Bench
from tests.coding.desk_driver import DeskDriver
from tests.web.researcher import Researcher
from uvestudy.codebook import edits
from uvestudy.codebook.edits import Wording
from uvestudy.coding import results, versions
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.stages import freeze
from uvestudy.coding.summary import coding_summary
from uvestudy.coding.work import Guess, ProposedEntry
from uvestudy.settings import Settings
from uvestudy.staff import sign_in_path
from uvestudy.store.database import open_store
from uvestudy.study.participants import set_excluded


@pytest.fixture
def bench(server):
    with closing(open_store(Settings(home=server.home))) as store:
        yield Bench(store, name=f"study-{secrets.token_hex(3)}")


def sit(page, server, bench, coder=0):
    page.clock.install()
    return DeskDriver(page, server.url + sign_in_path(bench.keys[coder]))


def a_while_later(desk):
    desk.page.clock.fast_forward(15_000)


def change(bench, edit, *arguments):
    versions.change_codebook(bench.store, bench.study, lambda book: edit(book, *arguments))


def dispute(bench):
    """Freeze a first pass in which the coders differ on "big eyes", which is said of nine images."""
    for coder, codes in enumerate(([LARGE], [LARGE, WAXY])):
        bench.code(coder, {"big eyes": codes})
        bench.save(coder, *(Guess(text=item["id"], guess="human") for item in bench.desk(coder)["guesses"]))
    freeze(bench.store, bench.study)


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


def test_a_coder_who_waits_at_her_last_text_receives_her_accepted_proposal(page, server, bench):
    bench.person("owl eyes")
    desk = sit(page, server, bench.open())
    desk.go_to("First pass")
    entry = {"entity": "eyes", "attribute": "likeness", "deviation": "owlish", "definition": "Like an owl's."}
    bench.save(0, ProposedEntry(text=bench.token("owl eyes"), **entry))
    versions.accept_proposal(bench.store, bench.study, versions.list_proposals(bench.store, bench.study)[0].id)
    a_while_later(desk)
    page.keyboard.type("owl")
    expect(page.get_by_role("option")).to_have_text("eyes › likeness › owlish")
    expect(page.get_by_text("“eyes › likeness › owlish” was accepted")).to_be_visible()


def test_an_excluded_persons_text_leaves_an_open_desk(page, server, bench):
    bench.person("waxy skin")
    careless = bench.person("asdf")
    desk = sit(page, server, bench.open())
    desk.go_to("First pass")
    set_excluded(bench.store, [careless], True, "Typed nonsense")
    a_while_later(desk)
    expect(page.locator(".desk-progress")).to_have_text("0 of 1 texts coded")
    assert desk.text == "waxy skin"


def test_a_coder_who_has_finished_is_shown_what_a_split_reopened(page, server, opened):
    opened.code(0)
    desk = sit(page, server, opened)
    desk.press(*"hhhh")
    desk.wait_until_saved()
    change(opened, edits.split, WAXY[0], Wording("soapy"))
    a_while_later(desk)
    expect(page.locator("#desk-text")).to_have_text("waxy skin")
    assert desk.step == "texts"


def test_quadruples_in_hand_follow_a_merge_and_outlive_a_reload(page, server, opened):
    desk = sit(page, server, opened)
    desk.go_to("First pass")
    page.route("**/api/code/**", lambda route: route.abort())
    desk.press(".")
    text = desk.text
    page.keyboard.type("wax sk-huge ey0smil")
    change(opened, edits.merge, WAXY[0], RUBBERY[0])
    page.unroute("**/api/code/**")
    a_while_later(desk)
    expect(desk.in_hand).to_have_text(["rubbery", "large"])
    expect(page.get_by_text("has been merged into “skin › material › rubbery”")).to_be_visible()

    change(opened, edits.split, LARGE[0], Wording("enormous"))
    desk.reload()
    expect(page.get_by_text("“eyes › size › large”, which you had chosen, has been split")).to_be_visible()
    assert (desk.text, page.input_value("#desk-search")) == (text, "smil")
    desk.press("Escape", "Enter")
    desk.wait_until_saved()
    assert saved(opened)[text]["codes"] == [RUBBERY]


def test_a_half_typed_settlement_outlives_a_late_participant_and_a_reload(page, server, opened):
    dispute(opened)
    desk = sit(page, server, opened)
    desk.press("2", "Enter")
    page.keyboard.type("The skin looks wa")
    opened.person("dead eyes")
    a_while_later(desk)
    expect(page.get_by_role("button", name="First pass")).to_be_enabled()
    assert desk.step == "cases"
    page.keyboard.type("xy")
    desk.reload()
    page.keyboard.type(" here\n")
    desk.wait_until_saved()
    (settled,) = (case["work"] for case in opened.desk()["cases"] if case["work"] and case["work"]["by"])
    assert (settled["codes"], settled["note"]) == ([LARGE, WAXY], "The skin looks waxy here")

    opened.settle([LARGE], coder=1)
    a_while_later(desk)
    expect(page.locator(".desk-progress")).to_have_text("9 of 9 settled")
    desk.press(*["ArrowRight"] * 8)
    expect(page.locator("#desk-text")).to_have_text("dead eyes")


def test_two_coders_who_settle_one_case_at_once_overwrite_nothing_unasked(page, browser, server, opened):
    def reasons():
        return list(results.settlements(opened.store, opened.study).query("how == 'settled'").reason)

    dispute(opened)
    first = sit(page, server, opened)
    with browser.new_context() as context:
        second = sit(context.new_page(), server, opened, coder=1)
        context.set_offline(True)
        for desk, digit, reason in ((first, "1", "Only the eyes"), (second, "2", "The skin too")):
            desk.press(digit, "Enter")
            desk.page.keyboard.type(f"{reason}\n")
        first.wait_until_saved()
        # The second coder is quicker than the news of the first one's settlement.
        second.page.route("**/mark", lambda route: route.abort())
        context.set_offline(False)
        second.wait_until_saved()
        assert reasons() == ["Only the eyes"]

        second.page.get_by_role("button", name="Compare with yours").click()
        second.page.unroute("**/mark")
        a_while_later(second)
        expect(second.page.get_by_text("Settled by Scripted coder")).to_contain_text("Only the eyes")
        expect(second.in_hand).to_have_text(["large", "waxy"])
        second.press("Enter", "Enter")
        second.page.get_by_role("button", name="Replace with mine").click()
        second.wait_until_saved()
    assert reasons() == ["The skin too"]
    first.press("Control+z")
    first.wait_until_saved()
    assert reasons() == ["The skin too"]


def test_a_calibration_round_runs_from_the_workspace_to_the_desk_and_on_to_the_first_pass(page, server, opened):
    coding = Researcher(server.client("researcher")).open("coding", opened.study)
    assert "Round 1 is at the coders' desks" in coding.press("Start a round")

    opened.calibrate(1)
    desk = sit(page, server, opened)
    desk.go_to("Calibration")
    desk.code([WAXY])
    desk.code([WAXY, LARGE])
    desk.wait_until_saved()
    a_while_later(desk)
    expect(page.locator(".desk-differs")).to_have_text(["eyes › size › large › neutral"])
    expect(page.get_by_role("row", name="Whole quadruples")).to_contain_text("50%")
    assert serious_faults(page) == []

    coding.redraw().press("Begin the first pass")
    a_while_later(desk)
    expect(page.locator(".desk-progress")).to_have_text("0 of 4 texts coded")


def test_a_group_is_confirmed_with_one_key_and_a_text_can_be_pulled_out(page, server, assisted):
    for coder in (0, 1):
        assisted.code_sample(coder)
    desk = sit(page, server, assisted)
    lines = page.locator("#desk-group span")
    page.wait_for_selector("#desk-group, #desk-text")
    while not lines.count():
        desk.press("ArrowRight")
    first, *rest = lines.all_inner_texts()
    assert len(rest) > 5 and serious_faults(page) == []

    def stored():
        desk.wait_until_saved()
        ledger = read_ledger(assisted.store, assisted.study)
        own = {text.text: ledger.first_codes(text).get(assisted.coders[0].id) for text in ledger.texts}
        return {text: one.codes for text, one in own.items() if one and one.aid}

    desk.press("Enter", "Control+z")
    assert stored() == {}
    desk.press("1", "Enter")
    assert desk.text == first
    desk.code([RUBBERY])
    alike = [text for text in rest if assisted.meaning(text) == assisted.meaning(rest[0])]
    assert stored().items() >= {(first, (RUBBERY,))}
    assert len(stored()) >= len(alike) and all(
        list(codes) == assisted.meaning(text) for text, codes in stored().items() if text != first
    )


def test_an_offer_enters_the_codes_that_it_shows_and_undo_restores_anothers_settlement(page, server, opened):
    dispute(opened)
    _, second, *_, last = opened.open_cases()
    opened.settle([WAXY], [second], coder=1)
    desk = sit(page, server, opened)
    expect(page.locator(".desk-offers > li").last).to_contain_text("waxy")
    opened.settle([RUBBERY], [last], coder=1)
    a_while_later(desk)
    expect(page.locator(".desk-progress")).to_have_text("2 of 9 settled")
    desk.press("3")
    assert desk.in_hand.all_inner_texts() == page.locator(".desk-offers > li").last.locator("b").all_inner_texts()

    desk.press("ArrowRight", "Backspace")
    desk.code([LARGE])
    page.keyboard.insert_text("Mine")
    desk.press("Enter")
    page.get_by_role("button", name="Replace with mine").click()
    page.focus("#desk-search")
    desk.press("Control+z")
    desk.wait_until_saved()
    work = next(
        case["work"]
        for case in opened.desk()["cases"]
        if case["image"] == second["image"] and case["id"] == second["id"]
    )
    assert (work["by"], work["codes"]) == (opened.coders[1].name, [WAXY])


def test_a_coder_cannot_read_or_write_another_studys_pool(server, opened):
    with closing(server.client("coder")) as outsider:
        address = f"/api/code/studies/{opened.study.id}"
        assert outsider.get("/api/code/studies").json()["studies"] == []
        for answer in (outsider.get(address), outsider.post(address, json=[])):
            assert answer.status_code == 422 and "not one of this study's coders" in answer.json()["error"]
