"""The real SigLIP 2, on few images: each takes a second or two of a core."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageFilter

from benchmarks import unseen_edits, unseen_rigs
from train.lite.renders import VALID, Scene, Studio
from uvestudy.characters.renderer import Renderer
from uvestudy.comparing import compare
from uvestudy.engines.lite import LiteEngine
from uvestudy.engines.lite.embedding import embed
from uvestudy.engines.lite.weights import load_weights
from uvestudy.errors import Refusal
from uvestudy.faces import backbone
from uvestudy.faces.checkpoint import BACKBONE
from uvestudy.files.images import load_image
from uvestudy.pcot.advice import weightiest
from uvestudy.pcot.assessment import PARTS
from uvestudy.practice.faces import practice_faces

pytestmark = pytest.mark.slow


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
        assert all(cue.phrase in answer.parts[cue.part].text for cue in answer.cues)
        assert answer.affinity.interval[0] < answer.affinity.score < answer.affinity.interval[1]
    assert machine.human_likeness.score < lifelike.human_likeness.score
    assert {cue.key for cue in machine.cues} != {cue.key for cue in lifelike.cues}


def test_the_dolls_black_eyes_are_a_reason_against_it_and_its_cracks_are_no_torn_mesh(engine):
    keys = [cue.key for cue in weightiest(engine.assess(drawn("doll")))]
    assert "black_eyes" in keys[:3] and "torn_mesh" not in keys


def test_a_fault_lowers_affinity_and_leaves_the_hair_and_is_mostly_named(engine, shared):
    named = []
    for photograph in map(load_image, (shared / "data/open-faces").glob("human_london_*.jpg")):
        before = engine.assess(photograph)
        after = engine.assess(unseen_edits.strong(photograph, engine.faces(photograph)[0].landmarks, "large_eyes"))
        assert not [cue for cue in before.cues if cue.polarity == "negative" and cue.feature == "eyes"]
        assert after.affinity.score < before.affinity.score - 0.3
        assert after.hair.score == pytest.approx(before.hair.score, abs=0.25)
        named.append(weightiest(after)[0].key)
    assert len(named) == 3 and named.count("large_eyes") >= 2


def test_the_faults_of_a_rig_are_worse_and_named_and_a_smile_or_another_light_is_not(engine, shared):
    faults = {"smile at 2.5": "overdriven_mouth", "crossed eyes": "crossed_eyes", "no eyeballs": "missing_eyes"}
    scenes = {name: unseen_rigs.FAULTS[name][1] for name in faults}
    scenes |= {"rest": Scene(), "smile": unseen_rigs.SMILE, "light": unseen_rigs.HARMLESS["warm light"]}
    with Renderer() as renderer:
        studio, path = Studio(renderer, None), shared / "data/avatars/valid_White_M_1.glb"
        answers = {name: engine.assess(studio.draw(path, VALID, scene)) for name, scene in scenes.items()}
    verdicts = {name: compare(answers["rest"], found) for name, found in answers.items()}
    for name, key in faults.items():
        assert verdicts[name].worse and key in [cue.key for cue in verdicts[name].new_cues], name
    assert verdicts["smile"].change > 0 and abs(verdicts["light"].change) <= 0.15


def test_the_faults_of_another_makers_stylised_rig_are_worse_and_named(engine, shared):
    faults = {"smile at 2.5": "overdriven_mouth", "stuck lid": "stuck_lid", "texture lost": "untextured"}
    faults |= {"no eyeballs": "missing_eyes", "one eye out": "wandering_eye"}
    with Renderer() as renderer:
        studio, path = Studio(renderer, None), shared / "data/avatars/vroid.glb"
        rest = engine.assess(studio.draw(path, unseen_rigs.VROID, Scene()))
        for name, key in faults.items():
            verdict = compare(rest, engine.assess(studio.draw(path, unseen_rigs.VROID, unseen_rigs.FAULTS[name][1])))
            assert verdict.change <= -0.25 and key in [cue.key for cue in verdict.new_cues], name


def test_a_face_is_found_in_a_tall_picture_and_a_second_face_is_noticed(engine):
    face, tall, pair = (
        drawn("bob").resize((256, 256)),
        Image.new("RGB", (700, 1400), "grey"),
        Image.new("RGB", (512, 256)),
    )
    tall.paste(face, (220, 60))
    pair.paste(face), pair.paste(drawn("curls").resize((256, 256)), (256, 0))
    alone, far, two = engine.assess_many([face, tall, pair])
    assert far.face[3] < 0.3 and far.affinity.score == pytest.approx(alone.affinity.score, abs=0.25)
    assert "2 faces" in two.warning


def test_a_robot_that_is_shown_full_length_is_judged_with_its_body_too(engine):
    tall = Image.new("RGB", (500, 700), "white")
    tall.paste(drawn("chrome").resize((256, 256)), (120, 30))
    features, answer = engine.embed(tall), engine.assess(tall)
    halves = [
        load_weights().predict(half).scores["affinity"] for half in (replace(features, whole=None), features.whole)
    ]
    assert answer.affinity.score == pytest.approx(np.mean(halves)) and "full length" in answer.human_likeness.text


def test_bfloat16_finds_the_face_of_float32_and_reads_it_alike(monkeypatch):
    image = drawn("doll")
    monkeypatch.setattr(backbone, "has_bfloat16", lambda: False)
    features = embed(image)
    monkeypatch.setattr(backbone, "has_bfloat16", lambda: True)
    found = embed(image)
    assert found.faces[0].box == pytest.approx(features.faces[0].box, abs=0.01 * image.width)
    plain, same_crop, fast = map(load_weights().predict, (features, embed(image, features.faces), found))
    assert same_crop.scores != plain.scores and same_crop.scores == pytest.approx(plain.scores, abs=0.03)
    assert same_crop.probabilities == pytest.approx(plain.probabilities, abs=0.06)
    # A crop that is a pixel away moves the scores more than the rounding does.
    assert fast.scores == pytest.approx(plain.scores, abs=0.15)


def test_a_blank_picture_keeps_its_scores_and_gets_a_warning(engine):
    answer = engine.assess(Image.new("L", (1, 1), 200))
    assert "No face" in answer.warning and 1 <= answer.affinity.score <= 5 and not answer.cues


def test_a_real_person_is_noted_and_scores_above_a_marble_head_and_a_mesh(engine, shared):
    names = ("composite_m_african", "statue_marcus_aurelius", "cg_ict_mesh")
    person, *others = engine.assess_many(load_image(shared / f"data/open-faces/{name}.jpg") for name in names)
    assert person.note and person.human_likeness.score >= 4 and person.affinity.score >= 3
    assert all(other.note is None and other.human_likeness.score < 3 for other in others)


def test_highlights_lie_on_the_eyes_and_the_mouth_of_a_face_that_fills_the_picture(engine):
    picture = drawn("doll")
    eyes, mouth = engine.highlight(picture, "large_eyes"), engine.locate(picture, "mouth")
    (eye_row, eye_column), (mouth_row, mouth_column) = (
        np.argwhere(each.mask).mean(axis=0) / len(each.mask) for each in (eyes, mouth)
    )
    assert 0.39 < eye_row < 0.57 < mouth_row < 0.75 and 0.39 < eye_column < 0.6 and 0.39 < mouth_column < 0.6
    assert max(eyes.mask.mean(), mouth.mask.mean()) < 0.15 and "the eyes" in eyes.method
    shown = pickle.loads(pickle.dumps(eyes)).overlay(picture)
    assert shown.size == picture.size and shown.getpixel((5, 5)) < picture.getpixel((5, 5))


def test_an_unknown_cue_or_feature_is_refused_with_the_choices(engine):
    with pytest.raises(Refusal, match="large_eyes"):
        engine.highlight(drawn("doll"), "antlers")
    with pytest.raises(Refusal, match="mouth"):
        engine.locate(drawn("doll"), "antlers")


def test_a_feature_of_a_head_without_landmarks_is_located_from_the_patches(engine):
    found = engine.locate(drawn("visor").filter(ImageFilter.GaussianBlur(40)), "eyes")
    assert "patches" in found.method and 0 < found.mask.mean() <= 0.25


def test_the_tower_gives_what_transformers_gives():
    from transformers import SiglipVisionModel

    reference = SiglipVisionModel.from_pretrained(BACKBONE).requires_grad_(False)
    for side in (224, 160):
        squares = [drawn("doll").convert("RGB").resize((side, side))]
        expected = reference(backbone.as_pixels(squares), interpolate_pos_encoding=True)
        found = backbone.tower_pass(squares, exact=True)
        assert np.allclose(found.embeddings, expected.pooler_output, atol=1e-3)
        assert np.allclose(found.last, expected.last_hidden_state, atol=1e-2)


def test_a_picture_always_gets_the_same_phrases_and_one_without_a_face_gets_none(engine):
    phrases = engine.cue_phrases(drawn("doll"))
    assert 1 <= len(phrases) <= 3 and phrases == engine.cue_phrases(drawn("doll"))
    assert engine.cue_phrases(Image.new("L", (1, 1), 200)) == []
