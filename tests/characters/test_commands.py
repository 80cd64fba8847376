"""`assess`, `render` and the Python API on a small character, with a model that measures its irises."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from PIL import Image

from tests.characters.doll import doll
from tests.demo.scripted import Script
from uvestudy.api import Assessor, Judged
from uvestudy.builds import compare_builds
from uvestudy.cli import main
from uvestudy.library import list_stimuli
from uvestudy.pcot.assessment import Assessment, Cue, Part
from uvestudy.sweeps import Shape, shape_of, worst_first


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
def test_a_build_that_lost_a_blendshape_fails_a_comparison_of_sweeps(run, tmp_path):
    old, frozen = doll().write(tmp_path / "old.glb"), doll()
    mouth = next(mesh for mesh in frozen.json["meshes"] if mesh.get("extras") == {"targetNames": ["jawOpen"]})
    del mouth["extras"], mouth["primitives"][0]["targets"]
    code, (line,) = run("compare", old, frozen.write(tmp_path / "new.glb"), "--sweep", "--noise", 0.1)
    assert (code, [shape["error"] for shape in line["shapes"]]) == (1, ["The new build lacks jawOpen."])
    assert run("compare", old, old, "--sweep", "--noise", 0.1)[0] == 0


def test_a_pose_fails_a_build_only_for_a_new_cue_of_its_own(tmp_path):
    def answer(score, *keys, warning=None):
        cues = tuple(Cue(key, key, "geometry", "negative") for key in keys)
        return Assessment("lite", affinity=Part("", score), cues=cues, noise=0.15, warning=warning)

    def build(rest, **poses):
        return Judged(Image.new("RGB", (9, 9)), rest, shapes=tuple(Shape(*pose, ()) for pose in poses.items()))

    poses = {
        "drifted": answer(2.7),
        "as at rest": answer(2.6, "pale_skin"),
        "torn": answer(2.5, "pale_skin", "torn_mesh"),
        "faceless": answer(3, warning="No face was found."),
    }
    builds = iter([build(answer(2.9, "pale_skin"), **poses), build(answer(3), **dict.fromkeys(poses, answer(3)))])
    file, assessor = doll().write(tmp_path / "a.glb"), SimpleNamespace(judge=lambda *_, **__: next(builds))
    (pair,) = compare_builds(assessor, file, file, sweep=True)
    assert [shape.name for shape in pair.shapes] == ["torn", "faceless"]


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
