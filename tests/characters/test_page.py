"""A 3D character on the demo, in Chromium."""

import base64
import json
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.characters.doll import doll
from tests.characters.glb import Glb
from tests.demo.scripted import ScriptedServer
from tests.demo.steps import check_layout, download, press, upload
from uvestudy.api import Assessor
from uvestudy.library import list_stimuli
from uvestudy.settings import Settings
from uvestudy.store.database import open_store


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    server = ScriptedServer(tmp_path_factory.mktemp("home"))
    yield server.start()
    server.stop()


def drop(page, path):
    page.locator(".demo .portrait").first.evaluate(
        """(node, [name, data]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([Uint8Array.from(atob(data), (byte) => byte.charCodeAt(0))], name));
            node.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        [path.name, base64.b64encode(path.read_bytes()).decode()],
    )


def test_a_dropped_character_gets_a_verdict_and_its_worst_shape_opens_on_a_slider(app, page, tmp_path):
    hosts = set()
    page.on("request", lambda request: request.url.startswith("http") and hosts.add(request.url.split("/")[2]))
    page.goto(app.url)
    drop(page, doll().write(tmp_path / "doll.glb"))
    expect(page.locator(".verdict")).to_have_text("Viewers will probably be at ease with this face.")
    expect(page.locator(".shape-row")).to_contain_text(["cheekPuffThe eyes are too large"])
    page.reload()
    page.set_viewport_size({"width": 390, "height": 844})
    expect(page.locator(".shape-row")).to_be_visible()
    check_layout(page)
    page.locator(".shape-row").click()
    slider = page.get_by_role("slider", name="cheekPuff")
    expect(slider).to_have_value("1")
    expect(page.locator(".moves")).to_contain_text("Affinity fell")
    check_layout(page)
    slider.fill("0.35")
    expect(page.locator(".remedy")).to_contain_text("Limit cheekPuff to 0.24")
    press(page, "Try it")
    expect(slider).to_have_value("0.24")
    slider.fill("0.05")
    expect(page.locator(".tally")).to_contain_text("3.4 → 3.4")

    page.context.request.get(app.link("researcher"), max_redirects=0)
    slider.fill("1.5")
    press(page, "Save as a stimulus set")
    page.get_by_label("Set's name").fill("Puff")
    press(page, "Save the set")
    expect(page.get_by_text("“Puff” is saved")).to_be_visible()
    with closing(open_store(Settings(home=app.home))) as store:
        assert [each.levels["weight"] for each in list_stimuli(store, "Puff")] == pytest.approx(
            [step / 4 for step in range(7)]
        )

    press(page, "One face")
    page.get_by_text("Meshes").click()
    page.get_by_label("Left iris").uncheck()
    page.get_by_label("Right iris").uncheck()
    expect(page.locator(".callout.warning")).to_have_text("No face was found.")
    assert hosts == {app.url.split("/")[2]}


def test_batch_and_compare_take_characters_and_say_which_is_worse(app, page, tmp_path):
    (tmp_path / "broken.glb").write_text("glTF")
    builds = {"old": doll(), "same": doll().moved(100), "staring": doll(iris=0.005), "bare": doll().without_textures()}
    old, same, staring, bare = (glb.write(tmp_path / f"{name}.glb") for name, glb in builds.items())
    page.goto(f"{app.url}#batch")
    upload(page, old, tmp_path / "broken.glb", same, staring, bare)
    expect(page.locator(".standing")).to_have_text(["no clear difference", "worse", "worse"])
    expect(page.locator(".sheet .flag")).to_contain_text(["broken.glb is damaged", "skin's texture is missing"])
    expect(page.locator(".reason").nth(2)).to_contain_text("The eyes are too large")
    press(page, "Compare two")
    upload(page, staring, slot=0)
    upload(page, old, slot=1)
    expect(page.locator(".outcome")).to_contain_text("B is better than A")


def test_the_page_and_the_command_agree_on_a_real_avatar_even_without_its_bones_names(serve, page, shared, tmp_path):
    path = shared / "data/avatars/valid_Asian_M_1.glb"
    commanded = Assessor("lite").assess(path)
    page.goto(serve(UVESTUDY_MODEL="lite").url)
    upload(page, Glb.read(path).without_names().write(tmp_path / "unnamed.glb"))
    expect(page.locator(".verdict")).to_contain_text("Viewers will probably")
    line = json.loads(download(page, "JSON"))
    for name in "human_likeness", "affinity":
        assert line[name]["score"] == pytest.approx(commanded.parts[name].score, abs=0.05)
