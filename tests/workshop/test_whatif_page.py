"""Advice and What if in Chromium, with a scripted model that measures the irises of a drawn face."""

import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.demo.scripted import LANDMARKS, PLAIN, ScriptedServer, with_eyes
from tests.demo.steps import check_layout, download, picture, press, upload
from tests.workshop.image_api import KEY, ImageApi
from uvestudy.faces.landmarks import LEFT_PUPIL, RIGHT_PUPIL, Landmarks
from uvestudy.practice.faces import FOLDER

LARGER = picture(with_eyes(1.7), "larger.png")


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with ImageApi() as api:
        images = {"URL": api.url, "KEY": KEY, "MODEL": "stability:sd3.5-large"}
        environment = {f"UVESTUDY_IMAGE_{name}": value for name, value in images.items()}
        server = ScriptedServer(tmp_path_factory.mktemp("whatif"), environment | {"UVESTUDY_DEMO_GENERATES": "1"})
        yield server.start()
        server.stop()
        api.shutdown()


def test_trying_a_hint_gives_the_promised_gain_outside_the_models_queue_and_survives_a_reload(app, page):
    page.goto(app.url)
    upload(page, LARGER)
    expect(page.locator(".first")).to_contain_text("Shrink the eyes")
    promised, queued = float(page.locator(".first .share").inner_text()), []
    page.on("request", lambda request: "/queue/join" in request.url and queued.append(request.url))
    press(page, "Try it")
    expect(page.get_by_role("slider", name="Eye size")).to_have_value(re.compile(r"0\.[67]5"))
    expect(page.locator(".moves li").first).to_contain_text(re.compile(r"Weaker The eyes are too large.*\+0\.\d\d"))
    assert float(page.locator(".tally .share").inner_text()) == pytest.approx(promised, abs=0.11)
    press(page, "Suggest")
    expect(page.locator(".suggestion").first).to_contain_text("Eye size")
    assert queued == []

    tally = page.locator(".tally").inner_text()
    page.reload()
    expect(page.locator(".tally")).to_have_text(tally)
    press(page, "Move the points")
    press(page, "Compare with the original")
    expect(page.locator(".cue-changes .kind")).to_have_text(["Weaker"])
    page.go_back()
    expect(page.locator(".tally")).to_have_text(tally)

    page.get_by_role("button", name="Left eye: drag").hover()
    page.mouse.down()
    page.get_by_role("button", name="Nose: drag").hover(force=True)
    page.mouse.up()
    moved = Landmarks.from_json(download(page, "Landmarks"))
    assert moved[LEFT_PUPIL, RIGHT_PUPIL] == pytest.approx(LANDMARKS[30, RIGHT_PUPIL], abs=1.5)
    page.set_viewport_size({"width": 390, "height": 844})
    press(page, "Reset")
    expect(page.locator(".tally")).not_to_contain_text("→")
    check_layout(page)
    press(page, "Generate")
    expect(page.locator(".compare .caption").last).to_contain_text("sd3.5-large, seed 1: Shrink the eyes")


def test_a_hint_that_does_not_help_is_not_advised_and_a_meant_style_removes_it(app, page):
    page.goto(app.url)
    upload(page, picture(PLAIN, "plain.png"))
    expect(page.locator(".first")).to_contain_text("None of the changes that were tried")
    expect(page.locator(".advice")).to_contain_text("did not help")
    expect(page.get_by_role("button", name="Try it")).to_have_count(0)
    page.get_by_label("The style is meant").check()
    expect(page.locator(".first")).to_contain_text("nothing here that calls for a change")
    page.reload()
    expect(page.get_by_label("The style is meant")).to_be_checked()


def test_a_cue_that_slips_under_the_threshold_is_weaker_and_the_unexplained_part_takes_nothing_back(app, page):
    page.goto(app.url)
    rows = page.evaluate("""async () => {
        const { movesList } = await import("/ui/demo/changes.js");
        const cue = (key, effect) => ({ key, phrase: key, effect, polarity: effect > 0 ? "positive" : "negative" });
        const view = (cues, unexplained, unnamed) =>
            ({ cues, breakdown: { from_human_likeness: 3, conflict: 0, unexplained, unnamed } });
        const before = view([cue("smile", 0.3), cue("stare", -0.4)], 0, {});
        const after = view([], 0.05, { smile: 0.25, stare: -0.05 });
        return [...movesList(before, after).querySelectorAll("li")].map((row) => row.textContent);
    }""")
    assert rows[:2] == ["Gone Stare.+0.20", "Weaker Smile.−0.05"] and rows[-1].endswith("±0.00")


def test_a_feature_that_prose_names_twice_is_listed_as_one_change(app, page):
    page.goto(app.url)
    kinds = page.evaluate("""async () => {
        const { cueMoves } = await import("/ui/demo/changes.js");
        const view = (...cues) => ({ cues: cues.map(([key, polarity]) => ({ key, polarity, effect: null })) });
        const before = view(["eyes", "negative"], ["eyes", "neutral"], ["skin", "negative"], ["hair", "positive"]);
        const after = view(["eyes", "positive"], ["skin", "positive"], ["skin", "negative"], ["nose", "neutral"]);
        return cueMoves(before, after).map(({ cue, kind }) => `${cue.key}: ${kind}`);
    }""")
    assert kinds == ["eyes: Now positive", "hair: Gone", "nose: New"]


def test_with_lite_the_masks_offered_edit_helps_and_the_picture_comes_back_at_the_uploads_size(serve, page, tmp_path):
    Image.open(FOLDER / "mask.jpg").resize((1400, 1400)).save(tmp_path / "mask.jpg", quality=90)
    page.goto(serve(UVESTUDY_MODEL="lite").url)
    upload(page, tmp_path / "mask.jpg")
    page.get_by_role("button", name="Try it", exact=True).first.click(timeout=300_000)
    expect(page.locator(".tally .share")).to_contain_text("+")
    with page.expect_download() as coming:
        press(page, "Picture")
    with Image.open(coming.value.path()) as saved:
        assert saved.size == (1400, 1400)
