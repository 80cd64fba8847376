"""A researcher takes a study from draft to closed in Chromium. The participants are scripts."""

from playwright.sync_api import expect

from tests.factory import make_study, take_part
from uvestudy.study.participants import list_participants
from uvestudy.study.studies import get_study


def test_a_study_goes_from_draft_to_closed_on_the_page(store, serve, page):
    def tab(name):
        page.get_by_role("tab", name=name, exact=True).click()

    def press(name, then):
        page.get_by_role("button", name=name, exact=True).click()
        expect(page.get_by_text(then).first).to_be_visible()

    def box(name):
        return page.get_by_role("textbox", name=name).first

    make_study(store, state="draft")
    server = serve()
    page.goto(server.link("researcher"))
    expect(page.get_by_role("button", name="Add the practice study")).to_be_visible()

    tab("Sample")
    box("Name of the new study").fill("larger")
    press("Create the study", then="No study was created")
    ways = page.locator(".refusal pre").inner_text()
    assert "Accept short cells" in ways and "--" not in ways

    tab("Design")
    box("Consent").fill("Our own consent")
    page.get_by_role("button", name="Add a block").click()
    page.get_by_role("button", name="Demographics").click()
    press("Add “Demographics”", then="2. Questionnaire")
    expect(box("Consent")).to_have_value("Our own consent")
    press("Save the wording", then="The wording is saved")

    tab("Recruit")
    expect(page.get_by_role("heading", name="faces: draft")).to_be_visible()
    page.get_by_role("radio", name="Prolific").check()
    press("Save these settings", then="Prolific needs the completion code")
    box("Completion code").fill("C0DE")
    press("Save these settings", then="copy the link again")
    expect(page.locator("#link").get_by_role("textbox")).to_have_value(
        f"{server.url}/study?s=faces&PROLIFIC_PID={{{{%PROLIFIC_PID%}}}}"
    )
    press("Start a pilot", then="faces: pilot")
    press("Open", then="faces: open")
    study = get_study(store, "faces")
    assert (study.words["consent"], [block.kind for block in study.blocks]) == (
        "Our own consent",
        ["cues", "questionnaire"],
    )

    hasty = take_part(store, study, lambda _: ["<img src=x onerror=alert(1)> ${1+1}"], milliseconds=200)
    leaver = take_part(store, study)
    tab("Participants")
    expect(page.get_by_role("row", name=f"{hasty.label} finished")).to_contain_text("speed, repeated")
    box("Participants").fill(hasty.label)
    press("Show their answers", then="<img src=x onerror=alert(1)> ${1+1}")
    box("Reason").fill("too fast")
    press("Exclude", then=f"Excluded: {hasty.label}")
    expect(page.get_by_role("row", name=f"{hasty.label} finished")).to_contain_text("too fast")
    box("Participants").fill(leaver.reference)
    page.get_by_role("button", name="Erase").first.click()
    page.get_by_label("I understand that erased answers").check()
    press("Erase these participants", then=f"Erased {leaver.label}")
    assert [person.exclusion for person in list_participants(store, study)] == ["too fast"]
    pay = page.request.get(server.url + page.get_by_role("link", name="Whom to pay").get_attribute("href")).text()
    assert (hasty.reference in pay, leaver.reference in pay) == (True, False)

    tab("Recruit")
    press("Close", then="faces: closed")
