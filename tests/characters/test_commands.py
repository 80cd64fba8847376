"""`assess`, `render` and the Python API on a small character, with a model that measures its irises."""

import json
from dataclasses import replace

import pytest
from PIL import Image

from tests.characters.doll import doll
from tests.demo.scripted import Script
from uvestudy.api import Assessor
from uvestudy.cli import main
from uvestudy.library import list_stimuli
from uvestudy.pcot.assessment import Assessment, Cue, Part
from uvestudy.sweeps import shape_of, worst_first


@pytest.fixture
def run(monkeypatch, capsys):
    monkeypatch.setattr("uvestudy.api.load_engine", lambda *_, **__: Script())

    def run(*args):
        code = main([*map(str, args), "--json"])
        return code, [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return run


@pytest.mark.slow
def test_a_folder_of_characters_gives_a_line_each_with_the_worst_shape_first(run, tmp_path):
    doll().write(tmp_path / "a.glb")
    doll().without_textures().write(tmp_path / "b.glb")
    (tmp_path / "c.fbx").write_text("no model")
    code, (sound, bare, broken) = run("assess", tmp_path, "--sweep", "--hide", "Body")
    assert (code, "at ease" in sound["verdict"], "warning" in sound) == (1, True, False)
    assert sound["affinity"]["interval"] == pytest.approx([3.0, 3.8]) and sound["hints"][0]["feature"] == "skin"
    worst, *others = sound["shapes"]
    assert (worst["shape"], worst["cues"][0]["feature"], worst["affinity"] < 3) == ("cheekPuff", "eyes", True)
    assert others and not any(shape["faults"] for shape in others)
    assert "skin's texture is missing" in bare["warning"] and "damaged" in broken["error"]


@pytest.mark.slow
def test_python_takes_characters_among_pictures(run, tmp_path):
    files = [doll(iris=0.005).write(tmp_path / "a.glb"), Image.new("RGB", (9, 9)), tmp_path / "absent.vrm"]
    staring, blank, absent = Assessor().assess_many(files)
    assert (staring.cues[-1].key, blank.warning) == ("large_eyes", "No face was found.")
    assert "does not exist" in str(absent)


@pytest.mark.slow
def test_a_graded_shape_is_saved_as_files_and_as_a_stimulus_set(run, store, settings, tmp_path):
    series = ("--graded", 3, "--shape", "jawOpen=2", "--out", tmp_path / "out", "--collection", "Jaw")
    code, (line,) = run("render", doll().write(tmp_path / "doll.glb"), *series, "--home", settings.home)
    saved = list_stimuli(store, "Jaw")
    assert (code, [stimulus.levels["weight"] for stimulus in saved]) == (0, [0, 1, 2])
    assert len({stimulus.sha256 for stimulus in saved}) == 3
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == line["pictures"]


def test_a_shape_is_ranked_by_its_faults_and_not_by_its_mood():
    def answer(score, *cues):
        named = [Cue(key, key, "geometry", "negative", None, feature, effect) for key, feature, effect in cues]
        return Assessment("lite", affinity=Part("", score), cues=tuple(named), noise=0.15)

    skin = ("smooth_skin", "skin", -0.2)
    answers = {
        "browDown": answer(2.0, skin, ("frown", "brows", -0.6), ("anger", "expression", -0.4)),
        "eyeBlinkLeft": answer(2.1, skin, ("uneven_eyes", "eyes", -0.4), ("blank_eyes", "eyes", -0.5)),
        "eyeLookInLeft": answer(2.2, skin, ("crossed_eyes", "eyes", -0.8)),
        "gaze left": answer(2.6, skin, ("crossed_eyes", "eyes", -0.4)),
        "mouthPucker": answer(2.9, skin, ("flat_texture", "skin", -0.1)),
        "jawLeft": answer(2.8, skin, ("uneven_eyes", "eyes", -0.2)),
        "mouthSmile": answer(3.1, skin, ("stretched_mouth", "mouth", -0.5)),
    }
    ranked = worst_first(shape_of(name, found, answer(3.0, skin)) for name, found in answers.items())
    assert [(shape.name, len(shape.faults)) for shape in ranked] == [
        *(("mouthSmile", 1), ("gaze left", 1), ("jawLeft", 1)),
        *(("mouthPucker", 0), ("browDown", 0), ("eyeBlinkLeft", 0), ("eyeLookInLeft", 0)),
    ]


@pytest.mark.parametrize(
    ("name", "faults"),
    [("eyeBlinkLeft + eyeBlinkRight", 1), ("blink", 1), ("Fcl_EYE_Close", 1), ("blinkLeft", 0), ("L_Eye_Blink", 0)],
)
def test_a_blink_that_closes_one_lid_is_a_fault_unless_it_is_meant_for_one_side(name, faults):
    rest = Assessment("lite", affinity=Part("", 3), noise=0.15)
    winking = replace(rest, cues=(Cue("stuck_lid", "One lid is down", "geometry", "negative", None, "eyes", -0.4),))
    assert len(shape_of(name, winking, rest).faults) == faults
