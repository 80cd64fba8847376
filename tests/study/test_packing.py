"""Copying a study, and moving it to another home as a file."""

import json
import re
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.factory import add_faces, make_study, picture, take_part
from tests.files.made import clip_bytes
from tests.workshop.scripted import face_files
from uvestudy.cli import main
from uvestudy.codebook.revision import Row, rows_of
from uvestudy.coding.versions import change_codebook, current_codebook
from uvestudy.errors import Refusal
from uvestudy.files.images import png_bytes
from uvestudy.importing import import_stimuli
from uvestudy.library import NewStimulus, add_stimuli, list_stimuli
from uvestudy.packing.copies import copy_study, pack_study, unpack_study
from uvestudy.settings import Settings
from uvestudy.store.database import open_store
from uvestudy.study import studies
from uvestudy.study.analysis_plan import AnalysisPlan, current_plan, lock_plan
from uvestudy.study.blocks import Block, Condition
from uvestudy.study.creation import create_study
from uvestudy.study.participants import list_participants
from uvestudy.study.ratings import mean_ratings
from uvestudy.study.sample_changes import moved_images, swap_face
from uvestudy.study.sampling import Sampling
from uvestudy.study.studies import get_study, list_studies, sample_of
from uvestudy.workshop.recipes import Recipe
from uvestudy.workshop.sets import make_set, recipes_of

KEPT = Path(__file__).with_name("kept") / "format-1.uvestudy"


@pytest.fixture
def other(tmp_path):
    with closing(open_store(Settings(home=tmp_path / "other"))) as store:
        yield store


def second_study(store, folder):
    """Two arms in German, with a swapped face, a block of clips, a codebook of its own and a locked plan."""
    add_faces(store, 2)
    (folder / "wave.mp4").write_bytes(clip_bytes(sound=True))
    import_stimuli(store, None, [folder / "wave.mp4"], collection="moving")
    asking = {"items": "ruhig_1 | Wirkt es ruhig? | scale 1-5: nein; ja", "each_image": True, "collection": "moving"}
    study = create_study(store, "second", Sampling(per_cell=1), seed=3, blocks=[Block("cues")])
    arms = [Condition(name="Roboter", instructions="Es ist ein Roboter.", stimuli=("main set",)), Condition(name="b")]
    study = studies.set_conditions(store, study, arms)
    study = studies.set_blocks(store, study, [*study.blocks, Block("questionnaire", asking, conditions=("b",))])
    study = studies.set_words(store, study, {"language": "de", "debrief": "Vielen Dank."})
    swap_face(store, study, sample_of(store, study)[0].stimulus.name, "blurred")
    change_codebook(store, study, lambda old: [*rows_of(old), Row(("antenna", "shape", "bent"), definition="Krumm.")])
    lock_plan(store, study, AnalysisPlan(participants=40), actor="A. Researcher")
    return studies.set_recruiting(store, study, {"places": 40, "hourly_rate": 12})


def protocol(store, name, folder):
    assert main(["study", "protocol", name, "--out", str(folder / "p.html"), "--home", str(store.home)]) == 0
    return re.sub(r"Made by uvestudy .*? UTC", "", (folder / "p.html").read_text())


def test_another_home_gets_the_same_protocol_stimuli_and_codebook(any_store, other, tmp_path):
    study = second_study(any_store, tmp_path)
    pack_study(any_store, study, tmp_path / "s.uvestudy")
    there = unpack_study(other, tmp_path / "s.uvestudy").study
    if any_store.is_sqlite:
        assert protocol(other, "second", tmp_path) == protocol(any_store, "second", tmp_path)
    for field in ("seed", "sampling", "blocks", "conditions", "words", "recruiting"):
        assert getattr(there, field) == getattr(study, field)
    assert current_codebook(other, there).entries == current_codebook(any_store, study).entries
    assert current_plan(other, there).hash == current_plan(any_store, study).hash
    assert list_stimuli(other, "moving")[0].files == list_stimuli(any_store, "moving")[0].files
    assert len(list_stimuli(other)) == 9


def test_the_file_and_the_copy_hold_no_answers_codes_or_tokens(store, tmp_path):
    study = make_study(store, state="draft")
    study = studies.set_recruiting(store, study, {"platform": "prolific", "completion_code": "C0DE4PAY"})
    lock_plan(store, study, AnalysisPlan(participants=4), actor="A. Researcher")
    take_part(store, study := studies.set_state(store, study, "open"), lambda _: ["a private remark"], "pilot")
    assert "completion codes" in pack_study(store, study, tmp_path / "s.uvestudy")[0]
    with zipfile.ZipFile(tmp_path / "s.uvestudy") as archive:
        text = archive.read("study.json").decode()
    assert not any(word in text for word in ("C0DE4PAY", "private remark", "A. Res", list_stimuli(store)[0].token))
    copy = copy_study(store, study, "again").study
    assert (copy.state, copy.recruiting.completion_code, list_participants(store, copy)) == ("draft", "", [])
    assert (sample_of(store, copy), copy.blocks) == (sample_of(store, study), study.blocks)
    with pytest.raises(Refusal, match="already a study called “again”"):
        copy_study(store, study, "again")


def test_a_collection_that_holds_other_stimuli_is_left_alone_and_one_that_holds_the_same_serves(other):
    mine = add_stimuli(other, [NewStimulus("wave.mp4", picture(1))], collection="moving")
    mine += add_stimuli(other, [NewStimulus("face00.png", picture(99))])
    first = unpack_study(other, KEPT).study
    assert list_stimuli(other, "moving") + list_stimuli(other) == mine
    assert (first.collections, first.conditions[0].stimuli) == (["second"], ("second",))
    assert first.blocks[1].options["collection"] == "second moving"
    with pytest.raises(Refusal, match=r"already a study called “second”.*--as"):
        unpack_study(other, KEPT)


def test_unpacking_beside_the_original_adds_no_stimuli(store, tmp_path):
    pack_study(store, study := make_study(store), tmp_path / "s.uvestudy")
    again = unpack_study(store, tmp_path / "s.uvestudy", "again").study
    assert sample_of(store, again) == sample_of(store, study)


def test_the_means_of_a_rating_study_travel_as_ratings(store, other, tmp_path):
    add_faces(store)
    rating = create_study(store, "rating", Sampling("none"), blocks=[Block("rating")])
    take_part(store, rating := studies.set_state(store, rating, "open"))
    study = create_study(store, "cues", Sampling(per_cell=9, allow_short=True, ratings_from="rating"))
    pack_study(store, study, tmp_path / "s.uvestudy")
    there = unpack_study(other, tmp_path / "s.uvestudy").study
    means = mean_ratings(store, rating)
    assert [one.ratings for one in list_stimuli(other)] == [means[one.id] for one in list_stimuli(store)]
    assert moved_images(other, there) == []


def test_altered_faces_travel_with_their_recipe(store, other, tmp_path):
    make_set(store, "eyes", Recipe(kind="graded", vary={"eye-size": [1, 1.3]}), *face_files(tmp_path / "in"))
    study = create_study(store, "eyes", Sampling("none", collection="eyes"))
    pack_study(store, study, tmp_path / "s.uvestudy")
    unpack_study(other, tmp_path / "s.uvestudy")
    assert recipes_of(other, "eyes") == recipes_of(store, "eyes") != []


def test_a_file_of_format_1_opens_whole_by_command(other, capsys):
    assert main(["study", "unpack", str(KEPT), "--as", "kept", "--home", str(other.home), "--json"]) == 0
    assert len({one["cell"] for one in json.loads(capsys.readouterr().out)["stimuli"]}) == 9
    study = get_study(other, "kept")
    assert ([arm.name for arm in study.conditions], study.words["debrief"]) == (["Roboter", "b"], "Vielen Dank.")
    assert (current_plan(other, study).plan.participants, study.recruiting.hourly_rate) == (40, 12)
    assert ("antenna", "shape", "bent") in current_codebook(other, study).paths.values()
    assert [(clip.clip_seconds, clip.clip_sound) for clip in list_stimuli(other, "moving")] == [(1, True)]


def changed_file(store, folder, place, value):
    """A packed study with one value of its manifest replaced, or with `place` as a member of other content."""
    pack_study(store, make_study(store), folder / "whole.uvestudy")
    with zipfile.ZipFile(folder / "whole.uvestudy") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    part = manifest = json.loads(members["study.json"])
    if isinstance(value, bytes):
        members[manifest["stimuli"][-1]["file"]] = value
    else:
        *keys, last = (int(key) if key.isdigit() else key for key in place.split("."))
        for key in keys:
            part = part[key]
        part[last] = value
    with zipfile.ZipFile(folder / "changed.uvestudy", "w") as archive:
        for name, content in (members | {"study.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return folder / "changed.uvestudy"


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        ("format", 2, "later uvestudy"),
        ("study.name", "../up", "cannot name a study"),
        ("study.blocks", [{"kind": "cues"}] * 101, "at most 100"),
        ("study.blocks.0.kind", "os.system", "os.system"),
        ("study.blocks.0.options", {"collection": "private"}, "collection private, which it lacks"),
        ("study.sampling.cuts", None, "needs available, cuts"),
        ("study.words.consent", "", "consent: it is empty"),
        ("study.words.consent", "a\0b", "NUL"),
        ("study.plans", [{"text": "[]", "reason": "", "at": 0}], "plans.0"),
        ("study.codebook", [], "no deviation"),
        ("stimuli.0.name", "../../face.png", "cannot name a file"),
        ("stimuli.0.file", "../uvestudy.db", "stimuli.0.file"),
        ("stimuli.0.file", f"files/{'0' * 64}.png", "not a whole packed study"),
        ("stimuli.0.ratings", {"affinity": 70}, "ratings.affinity"),
        ("picture", png_bytes(picture(0))[:99], "truncated or damaged"),
        ("picture", png_bytes(picture(0).resize((1025, 1))), "not a picture as uvestudy stores it"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isprintable() else "",
)
def test_a_faulty_file_is_refused_with_its_cause_and_leaves_nothing(store, other, tmp_path, place, value, words):
    with pytest.raises(Refusal, match=words):
        unpack_study(other, changed_file(store, tmp_path, place, value))
    assert list_studies(other) == list_stimuli(other, None) == list(other.home.glob("images/*")) == []


def test_a_file_cannot_send_participants_to_an_address(store, other, tmp_path):
    path = changed_file(store, tmp_path, "study.recruiting", {"completion_url": "https://example.org/?id={id}"})
    assert unpack_study(other, path).study.recruiting.completion_url == ""


def test_a_file_that_was_cut_short_is_refused(other, tmp_path):
    (tmp_path / "cut.uvestudy").write_bytes(KEPT.read_bytes()[:5000])
    with pytest.raises(Refusal, match="not a whole packed study"):
        unpack_study(other, tmp_path / "cut.uvestudy")
