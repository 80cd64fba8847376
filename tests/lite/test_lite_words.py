import csv
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import uvestudy
from tests.lite.sights import shares, sight_of
from train.calibration.phrases import all_phrases
from uvestudy.engines.lite.cues import detect, known_cues, shipped_detectors
from uvestudy.engines.lite.kinds import anchored, screening
from uvestudy.engines.lite.phrases import prompts, vectors
from uvestudy.engines.lite.sight import Sight
from uvestudy.engines.lite.wording import as_cue, texts
from uvestudy.errors import Refusal
from uvestudy.pcot.assessment import PARTS, SCORED_PARTS

SCORES = st.fixed_dictionaries(dict.fromkeys(SCORED_PARTS, st.integers(10, 50).map(lambda tenths: tenths / 10)))
FIRING = st.sets(st.sampled_from(sorted(shipped_detectors())))
ROBOT, PERSON = sight_of("robot"), sight_of("person")


def firing(keys):
    """Detectors of which just these fire, whatever the picture."""
    return {
        key: np.append(np.zeros(len(weights) - 1), 5 if key in keys else -5)
        for key, weights in shipped_detectors().items()
    }


def scores_of(human_likeness, geometry, texture, hair, affinity=3.0):
    return dict(zip(SCORED_PARTS, (human_likeness, geometry, texture, hair, affinity), strict=True))


def test_every_prompt_ships_embedded_and_a_new_one_says_how_to_embed_it():
    assert np.allclose(np.linalg.norm(vectors(all_phrases()), axis=1), 1, atol=1e-3)
    with pytest.raises(Refusal, match=r"train\.calibration\.phrases"):
        vectors(["a phrase that nobody embedded"])


def test_the_vocabulary_the_prompts_and_the_detectors_hold_the_same_cues():
    cues, facts = known_cues(), {*SCORED_PARTS, "hair_patches"}
    assert {key for key, cue in cues.items() if not cue.kinds} == set(shipped_detectors()) == set(prompts()["cues"])
    assert all(set(cue.excludes) <= set(cues) and set(cue.needs) <= facts for cue in cues.values())
    assert all(bool(cue.hint) == bool(cue.troubling) and (cue.hint or cue.pleasing) for cue in cues.values())


@given(SCORES, FIRING)
def test_the_words_name_the_detected_cues_and_no_others(scores, keys):
    found = detect(ROBOT, scores, firing(keys))
    said = texts(scores, found, shares())
    assert {cue.key for cue in found} <= keys
    assert tuple(said) == PARTS and all(text.endswith(".") and "{" not in text for text in said.values())
    for cue in known_cues().values():
        assert (cue.phrase in said[cue.part]) == (cue in found)
        assert cue in found or not any(words and words in said["affinity"] for words in (cue.pleasing, cue.troubling))
        assert cue not in found or not {other.key for other in found} & set(cue.excludes)


@given(SCORES, FIRING)
def test_the_reasons_are_on_the_side_of_the_affinity_score(scores, keys):
    found = detect(ROBOT, scores, firing(keys))
    said = texts(scores, found, shares())["affinity"]
    pleasing = [cue for cue in found if cue.pleasing and cue.pleasing in said]
    troubling = [cue for cue in found if cue.troubling and cue.troubling in said]
    assert not (pleasing and scores["affinity"] < 2.8) and not (troubling and scores["affinity"] >= 3.2)
    assert len(pleasing) + len(troubling) <= 3
    assert all(as_cue(cue, scores).polarity == "positive" for cue in pleasing)
    assert all(as_cue(cue, scores).hint for cue in troubling)


@given(SCORES, FIRING)
def test_skin_and_hair_are_described_only_where_they_were_detected(scores, keys):
    found = detect(ROBOT, scores, firing(keys - {"hair_strands", "imitation_skin", "skin_detail"}))
    for sentence in " ".join(texts(scores, found, shares()).values()).split(". "):
        assert "skin" not in sentence
        assert "hair" not in sentence or re.search(r"\b(No|none)\b", sentence)


def test_a_detector_cannot_put_skin_or_hair_on_what_scores_as_a_machine():
    assert detect(ROBOT, scores_of(1.5, 1.5, 1, 1), firing({"hair_strands", "imitation_skin", "skin_detail"})) == []


@pytest.mark.parametrize(("hairy_patches", "expected"), [(0, "bare_scalp"), (30, "hair_strands")])
def test_the_patches_overrule_a_detector_on_whether_there_is_hair(hairy_patches, expected):
    hair, skin = vectors(["hair", "a cheek"])
    sight = Sight(ROBOT.whole, np.array([hair] * hairy_patches + [skin] * (len(ROBOT.patches) - hairy_patches)))
    found = detect(sight, scores_of(3, 3, 3, 3), firing({"hair_strands", "bare_scalp"}))
    assert [cue.key for cue in found] == [expected]


def test_two_lifelike_renders_keep_their_order_under_the_ceiling():
    lower, higher = (anchored("human_likeness", fitted, shares(render=1.0)) for fitted in (4.5, 5.0))
    assert lower + 0.1 < higher < 4.5


def test_nothing_unkind_is_said_of_a_real_person():
    scores = scores_of(4.9, 4.9, 4.9, 4.9, 3.7)
    found = detect(PERSON, scores, firing(set(known_cues())))
    assert found and {as_cue(cue, scores).polarity for cue in found} == {"positive"}


def test_a_picture_without_a_face_gets_no_cues():
    assert detect(sight_of("faceless"), scores_of(3, 3, 3, 3), firing(set(known_cues()))) == []


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        (scores_of(2.4, 4.0, 1.0, 3.0), "do no harm"),
        (scores_of(4.0, 4.0, 3.9, 4.1), "about equally realistic"),
        (scores_of(4.0, 4.0, 3.2, 3.9), "surface (3.2) is somewhat less realistic than the form (4.0)"),
        (scores_of(4.0, 2.0, 4.0, 4.5), "form (2.0) is far less realistic than the hair (4.5)"),
    ],
)
def test_the_conflict_follows_from_the_local_scores(scores, expected):
    assert expected in texts(scores, [known_cues()["hair_strands"]], shares())["conflict"]


def test_no_reason_is_worded_in_the_codebook_s_labels():
    with (Path(uvestudy.__file__).parent / "codebook/default.csv").open(encoding="utf-8-sig") as file:
        labels = {(row["entity"], row["deviation"]) for row in csv.DictReader(file) if row["deviation"]}
    reasons = [words.lower() for cue in known_cues().values() for words in (cue.pleasing, cue.troubling) if words]
    assert labels and not [
        (words, label) for words in reasons for label in labels if all(re.search(rf"\b{w}\b", words) for w in label)
    ]


@given(st.floats(1, 5), st.floats(1, 5))
def test_anchors_put_people_above_sculptures_and_meshes_whatever_was_fitted(fitted, other):
    person = anchored("human_likeness", fitted, shares(person=0.9))
    assert person >= 4.5 and anchored("affinity", fitted, shares(person=0.9)) >= 3.3
    assert anchored("human_likeness", other, shares(sculpture=0.4, mesh=0.3)) < 4 < person
    assert anchored("affinity", fitted, shares(replica=0.4, person=0.6)) == fitted


def test_screening_warns_of_no_face_and_notes_a_person():
    assert "No face" in screening(shares(faceless=0.9)).warning
    assert "animal" in screening(shares(animal=0.9)).warning
    assert screening(shares(person=0.95)).warning is None and "characters" in screening(shares(person=0.95)).note
    assert screening(shares()).warning is screening(shares()).note is None
