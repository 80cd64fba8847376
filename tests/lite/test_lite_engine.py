"""The real SigLIP 2, on few images: each takes a second or two of a core."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from uvestudy.engines.lite import LiteEngine
from uvestudy.engines.lite.calibration import SHIPPED
from uvestudy.errors import Refusal
from uvestudy.files.images import load_image
from uvestudy.pcot.assessment import PARTS
from uvestudy.practice.faces import practice_faces


@pytest.fixture(scope="module")
def engine():
    return LiteEngine()


def drawn(key):
    return load_image(next(face.path for face in practice_faces() if face.key == key))


def test_the_package_imports_without_torch():
    code = "import sys, uvestudy.engines.lite; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_machine_and_a_lifelike_face_get_whole_and_different_answers(engine):
    machine, lifelike = engine.assess_many([drawn("cameras"), drawn("bob")])
    for answer in (machine, lifelike):
        assert tuple(answer.parts) == PARTS and answer.model == "lite" and answer.warning is answer.note is None
        assert answer.cues and all(cue.phrase in answer.parts[cue.part].text for cue in answer.cues)
        assert answer.affinity.interval[0] < answer.affinity.score < answer.affinity.interval[1]
    assert machine.human_likeness.score < 2.5 < lifelike.human_likeness.score
    assert "hair" in {cue.part for cue in lifelike.cues} - {cue.part for cue in machine.cues}


def test_a_blank_picture_keeps_its_scores_and_gets_a_warning(engine):
    answer = engine.assess(Image.new("L", (1, 1), 200))
    assert "No face" in answer.warning and 1 <= answer.affinity.score <= 5 and not answer.cues


def test_a_real_person_is_noted_and_scores_above_a_marble_head_and_a_mesh(engine, shared):
    names = ("composite_m_african", "statue_marcus_aurelius", "cg_ict_mesh")
    person, *others = engine.assess_many(load_image(shared / f"data/open-faces/{name}.jpg") for name in names)
    assert person.note and person.human_likeness.score >= 4.5 and person.affinity.score >= 3.3
    assert all(other.note is None and other.human_likeness.score < 4 for other in others)


def test_highlights_lie_on_the_eyes_and_the_mouth_of_a_face_that_fills_the_picture(engine):
    picture = drawn("doll")
    eyes, mouth = engine.highlight(picture, "large_eyes"), engine.locate(picture, "mouth")
    (eye_row, eye_column), (mouth_row, mouth_column) = (np.argwhere(each.mask).mean(axis=0) for each in (eyes, mouth))
    assert 5 < eye_row < 7.5 < mouth_row < 10 and 5 < eye_column < 8 and 5 < mouth_column < 8
    assert max(eyes.mask.mean(), mouth.mask.mean()) < 0.15 and "very big eyes" in eyes.method
    shown = pickle.loads(pickle.dumps(eyes)).overlay(picture)
    assert shown.size == picture.size and shown.getpixel((5, 5)) < picture.getpixel((5, 5))


def test_an_unknown_cue_or_feature_is_refused_with_the_choices(engine):
    with pytest.raises(Refusal, match="large_eyes"):
        engine.highlight(drawn("doll"), "antlers")
    with pytest.raises(Refusal, match="mouth"):
        engine.locate(drawn("doll"), "antlers")


def test_another_calibration_answers_under_another_name(engine, tmp_path):
    (tmp_path / "lab.json").write_text(SHIPPED.read_text().replace("80 robot faces", "the lab's dolls"))
    other = LiteEngine(tmp_path / "lab.json")
    assert other.name.startswith("lite:lab-") and "the lab's dolls" in other.standing
    assert "Not the paper's model" in engine.standing and len(engine.training_hashes) == 80
