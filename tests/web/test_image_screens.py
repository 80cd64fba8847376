"""The library, the workshop and the instruments, over HTTP. The participants are scripts."""

import io
import random
import zipfile
from hashlib import sha256

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from tests.factory import add_faces, make_study, picture, take_part
from tests.files.made import clip_bytes
from tests.instruments.simulation import aligned_pair
from tests.workshop.scripted import ScriptedEngine, face_files
from uvestudy.library import NewStimulus, add_stimuli, list_stimuli, open_image, remove_stimuli
from uvestudy.study.scripted import play
from uvestudy.study.studies import get_study, sample_of, set_state
from uvestudy.study.tasks import task_of
from uvestudy.web.public import public_routes
from uvestudy.workshop.viewers import ask_viewers


def test_a_folder_and_raters_tables_are_imported_once_the_scale_is_typed(researcher, store, tmp_path):
    (folder := tmp_path / "faces/set").mkdir(parents=True)
    picture(1).save(folder / "new.png")
    for name, rating in {"p1": 7, "p2": 1}.items():
        (tmp_path / f"{name}.csv").write_text(f"image,human_likeness,affinity\nnew,2,{rating}\n")
    page = researcher.open("import")
    assert "Choose the files under “Images, or a ZIP of them”" in page.press("Import")
    page.fill({"Or a whole folder": folder.parent, "Ratings": sorted(tmp_path.glob("p?.csv")), "Collection": "mine"})
    assert "type “1 to 7” under “Affinity scale”" in page.press("Import")
    assert "type “1 to 5” under “Human-likeness scale”" in page.fill({"Affinity scale": "1 to 7"}).press("Import")
    preview = page.fill({"Human-likeness scale": "1 to 5"}).press("Import", yes=False)
    assert "Affinity runs from 1 to 7, on a scale of 1 to 7.\n• set/new.png: 4 becomes 3.00" in preview
    assert list_stimuli(store, "mine") == []
    assert page.press("Import").startswith("Imported 1 image.")
    assert [image.ratings["affinity"] for image in list_stimuli(store, "mine")] == [3]
    page.go(page.root.xpath("//a[.='Open the library']/@href")[0])
    assert "Affinity 3.00" in page.text
    assert page.http.get(page.root.xpath("//img/@src")[0]).headers["content-type"] == "image/jpeg"


def test_a_clip_is_imported_and_served_whole_or_in_ranges_by_its_token(researcher, store, tmp_path):
    (tmp_path / "wave.mov").write_bytes(clip_bytes(sound=True))
    page = researcher.open("import").fill({"Images, or a ZIP of them": [tmp_path / "wave.mov"]})
    assert page.press("Import").startswith("Imported 1 clip.")
    assert "(1.0 s, with sound)" in researcher.open("images").text
    (clip,), (still,) = list_stimuli(store), add_stimuli(store, [NewStimulus("still.png", picture(1))])
    public = TestClient(FastAPI(routes=public_routes(researcher.site).routes))
    whole = public.get(f"/clips/{clip.token}")
    part = public.get(f"/clips/{clip.token}", headers={"Range": "bytes=4-7"})
    assert (whole.headers["content-type"], sha256(whole.content).hexdigest()) == ("video/mp4", clip.clip_sha256)
    assert (part.status_code, part.content) == (206, b"ftyp")
    assert public.get(f"/stimuli/{clip.token}").headers["content-type"] == "image/png"
    remove_stimuli(store, [clip])
    assert [public.get(f"/clips/{one.token}").status_code for one in (clip, still)] == [404, 404]


def test_images_are_browsed_and_removed_several_at_once_unless_a_study_uses_one(researcher, store):
    make_study(store)
    add_stimuli(store, (NewStimulus(f"spare{n}.png", picture(n, 8), category="doll" * (n < 3)) for n in range(125)))
    page = researcher.open("images")
    assert len(page.find("//li/label")) == 120 and len(researcher.open("images", start=120).find("//li/label")) == 14
    page.fill({"face00.png": True, "spare0.png": True})
    assert "face00.png is in the study faces" in page.press("Remove the ticked")
    page.fill({"Name or category": "DOLL", "Show": "In no study"}).press("Find")
    assert page.find("//li/label") == ["spare0.png", "spare1.png", "spare2.png"]
    page.fill({"spare0.png": True, "spare2.png": True})
    assert "spare0.png, spare2.png" in page.press("Remove the ticked", yes=False)
    assert len(list_stimuli(store)) == 134
    assert page.press("Remove the ticked") == "Removed 2 images." and page.find("//li/label") == ["spare1.png"]


def test_pictures_are_replaced_by_name_or_by_tick_and_keep_their_ratings(researcher, store, tmp_path):
    def files(**seeds):
        for name, seed in seeds.items():
            picture(seed).save(tmp_path / f"{name}.bmp")
        return [tmp_path / f"{name}.bmp" for name in seeds]

    before = add_faces(store)
    page = researcher.open("images")
    assert "stray.bmp" in page.fill({"New pictures": files(FACE00=50, stray=51)}).press("Replace")
    assert list_stimuli(store) == before
    assert page.fill({"New pictures": files(FACE00=50, face01=51)}).press("Replace") == "Replaced 2 pictures."
    page.fill({"face02.png": True, "New pictures": files(stray=52)}).press("Replace")
    after = list_stimuli(store)
    assert [open_image(store, image).tobytes() for image in after[:3]] == [picture(n).tobytes() for n in (50, 51, 52)]
    assert [(image.name, image.ratings) for image in after] == [(image.name, image.ratings) for image in before]


def test_a_rating_study_takes_the_chosen_collections_and_no_others(researcher, store):
    add_faces(store)
    for name in ("dolls", "robots", "statues"):
        add_stimuli(store, [NewStimulus(f"{name}.png", picture(1))], collection=name)
    page = researcher.open("images", collection="dolls").follow("Create a study of this collection")
    page.fill({"Name of the study": "rated", "robots (1)": True, "Rate faces": True}).press("Create the study")
    assert [one.stimulus.name for one in sample_of(store, get_study(store, "rated"))] == ["dolls.png", "robots.png"]


def test_an_entity_becomes_17_stimuli_and_a_study_and_sets_are_added(researcher, store, tmp_path):
    page = researcher.open("instruments")
    assert "under “Photograph”" in page.press("Make the 17 stimuli")
    for label, image in zip(("Photograph", "Computer model", "Mask"), aligned_pair(), strict=True):
        image.save(tmp_path / f"{label}.png")
        page.fill({label: tmp_path / f"{label}.png"})
    page.fill({"Entity": "Ada"}).press("Make the 17 stimuli")
    assert len(page.find("//img")) == 17
    page.fill({"Name of a new study": "blends"}).press("Create a study of it")
    assert [block.kind for block in get_study(store, "blends").blocks] == ["choice", "indices", "questionnaire"]
    assert "is in the study blends" in researcher.open("instruments").press("Remove the collection")

    (table := tmp_path / "sets.csv").write_text("image,set\nPhotograph,a\nMask,a\n")
    page = researcher.open("instruments").fill(
        {"Table of sets": table, "Images to rank, or a ZIP": sorted(tmp_path.glob("*.png"))}
    )
    assert page.press("Add the sets").startswith("Added 2 images to the collection ranking")
    assert page.press("Remove the collection") == "Removed 2 images."


def test_viewers_answers_stand_beside_the_models_as_text(researcher, store):
    asked = ask_viewers(store, "variants", [("a.png", picture(1)), ("b.png", picture(2))], ScriptedEngine())
    take_part(store, set_state(store, asked, "open"), lambda _: ["<b>glassy</b> ${1+1}"])
    first = researcher.open("home", asked).follow("Viewers").find("//section")[0]
    assert "<b>glassy</b> ${1+1}" in first and "The model scripted predicts affinity 3.0" in first


def test_the_viewers_page_shows_the_cues_in_pages_and_the_ratings_of_all(researcher, store, monkeypatch):
    monkeypatch.setattr("uvestudy.web.admin.viewers._QUOTED", 1)
    asked = ask_viewers(store, "variants", [("a.png", picture(1)), ("b.png", picture(2))], ScriptedEngine())
    for cue in ("glassy", "waxen"):
        take_part(store, set_state(store, asked, "open"), lambda _, cue=cue: [cue])
    page = researcher.open("viewers", asked)
    assert "from 2 participants" in page.text and "glassy" in page.text and "waxen" not in page.text
    assert "waxen" in page.follow("Next page").text


def dislike_large_eyes(store, study, seed):
    """Affinity falls by 2 from the smallest eyes to the largest, give or take a point."""
    rng, sizes = random.Random(seed), {image.id: image.levels["eye-size"] for image in list_stimuli(store, "eyes")}

    def respond(trial):
        response = task_of(trial.kind).simulate(trial.detail, trial.images, rng)
        if trial.kind == "rating":
            # By the image, since each run shows them in another order.
            noise = random.Random(f"{seed} {trial.stimuli[0]}").choice([-1, 0, 0, 1])
            response["ratings"]["affinity"] = round(8 - 4 * sizes[trial.stimuli[0]]) + noise
        return response

    play(store, study, respond, "real", 9000)


@pytest.mark.slow
def test_a_graded_set_becomes_a_study_whose_report_shows_the_effect_of_level(researcher, store, tmp_path):
    faces, page = face_files(tmp_path / "faces")[0], researcher.open("workshop")
    assert "under “Faces, or a ZIP of them”" in page.press("Make the set")
    page.fill({"Faces, or a ZIP of them": faces, "Landmark files": [face.with_suffix(".json") for face in faces]})
    page.fill({"Its levels": "1, 1.25, 1.5", "Name of the set": "eyes"})
    assert "Saved 6 pictures in the collection eyes" in page.press("Make the set")
    assert page.find("//figcaption") == ["eye-size 1", "eye-size 1.25", "eye-size 1.5"] * 2
    assert len(zipfile.ZipFile(io.BytesIO(page.http.get(page.href("Download the pictures")).content)).namelist()) == 8
    assert "Created eye study" in page.fill({"Name of a study of this set": "eye study"}).press(
        "Create a study of the set"
    )

    study = set_state(store, get_study(store, "eye study"), "open")
    for seed in range(8):
        dislike_large_eyes(store, study, seed)
    page.follow("Report").press("Update the results")
    assert "8 participants rated 2 faces at 3 levels of eye-size" in page.text
    sentence = page.find("//p[contains(., 'As eye-size went from 1 to 1.5')]")[0]
    assert -2.6 < float(sentence.split("changed by ")[1].split(",")[0].replace("−", "-")) < -1.4
    assert "< .001" in page.find("//table[contains(., 'Partial η²')]//tbody/tr[contains(., 'participants')]")[0]


def test_a_study_is_copied_downloaded_and_made_again_from_its_file(researcher, store, tmp_path):
    study = make_study(store)
    page = researcher.open("share", study)
    (file := tmp_path / "faces.uvestudy").write_bytes(page.http.get(page.root.xpath("//a[@download]/@href")[0]).content)
    assert page.fill({"Name of the copy": "again"}).press("Copy the study") == "Created again as a draft."
    page = researcher.open("unpack").fill({"The study's file": file})
    assert "use “Name of the study”" in page.press("Create the study")
    assert page.fill({"Name of the study": "third"}).press("Create the study").startswith("Created third as a draft")
    assert sample_of(store, get_study(store, "third")) == sample_of(store, get_study(store, "again"))
