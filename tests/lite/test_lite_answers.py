"""What the engine says of made-up predictions, and the rules that its cues keep."""

import csv
import re
from dataclasses import replace

import numpy as np
import pytest

from tests.lite.made_up import features_of, prediction_of
from train.lite.examples import LABELS
from train.lite.faults import FAULTS
from uvestudy.engines.lite.answers import answer
from uvestudy.engines.lite.cues import cue_entries
from uvestudy.engines.lite.engine import LiteEngine, assess_features
from uvestudy.engines.lite.weights import KINDS, Errors, load_weights
from uvestudy.faces.framing import TURNED_AWAY
from uvestudy.pcot.advice import hints, verdict, weightiest
from uvestudy.pcot.assessment import LOCAL_PARTS, REAL_PERSON

CUES = cue_entries()
ERRORS = {
    "cg": Errors(margins={"human_likeness": 0.5, "affinity": 0.4}, human_likeness=(2, 3.5)),
    "person": Errors(margins={"human_likeness": 0.3, "affinity": 0.2}, human_likeness=(4.3, 4.7)),
}


def said(features=None, **prediction):
    return answer(features or features_of(), prediction_of(**prediction), ERRORS)


def test_the_weights_are_those_of_the_cue_list_and_each_effect_has_its_cues_sign():
    weights = load_weights()
    assert {*weights.record.cues, *weights.record.faults} == set(CUES) - {"harsh_light"}
    assert [effect > 0 for effect in weights.effects] == [bool(CUES[key].pleases) for key in weights.record.cues]
    assert (weights.fault_effects < 0).all() and set(FAULTS) <= set(weights.record.faults)
    assert set(weights.record.noise) == set(KINDS)


def test_each_cue_has_one_side_a_stage_and_a_hint_if_it_troubles():
    for cue in CUES.values():
        assert bool(cue.pleases) != bool(cue.troubles) and bool(cue.hint) == bool(cue.troubles), cue.key
        assert cue.part in (*LOCAL_PARTS, "conflict") and set(cue.excludes) <= set(CUES), cue.key


def test_no_cue_speaks_of_attractiveness_age_sex_ethnicity_or_disability():
    words = (
        r"attractiv|beaut|pretty|handsome|ugly|young|old\b|aged?\b|child|wrinkl|fem|masc|m[ae]n\b|ethnic|disab|deform"
    )
    texts = [f"{cue.reason} {cue.hint}".lower() for cue in CUES.values()]
    assert [text for text in texts if re.search(rf"\b(?:{words})", text)] == []


def test_the_labels_are_a_models_and_give_each_cue_its_polarity():
    rows = list(csv.DictReader(LABELS.read_text(encoding="utf-8").splitlines()))
    signed = {("+" if cue.pleases else "-") + key for key, cue in CUES.items()}
    assert {cue for row in rows for cue in row["cues"].split()} <= signed
    assert {row["labelled_by"] for row in rows} == {"model"}


@pytest.mark.parametrize("seed", range(20))
def test_affinity_is_the_sum_of_the_stages_the_named_cues_and_the_remainder(seed):
    features = features_of(None, seed=seed, noise=0.002 * (seed + 1))
    found, prediction = assess_features(features, load_weights()), load_weights().predict(features)
    terms, named = found.breakdown, sum(cue.effect for cue in found.cues)
    assert terms.from_human_likeness + terms.conflict + named + terms.unexplained == pytest.approx(found.affinity.score)
    if 1 < found.affinity.score < 5:
        assert terms.unexplained == pytest.approx(
            prediction.remainder + sum(prediction.shares.values()) - named, abs=1e-5
        )
    assert not any(CUES[a.key].contradicts(CUES[b.key]) for a in found.cues for b in found.cues)


def test_black_eyes_come_first_and_silence_any_praise_of_the_eyes():
    found = said(black_eyes=0.99, lively_eyes=0.8, solid_hair=0.9, frown=0.5)
    assert [cue.key for cue in weightiest(found)] == ["black_eyes", "solid_hair"]
    assert found.affinity.text.startswith("The eyes are dark hollows, which") and "hollows" in found.geometry.text
    assert hints(found, dict.fromkeys(LOCAL_PARTS, 2.8))[0].advice == CUES["black_eyes"].hint
    assert found.to_json()["cues"][0] == {
        "feature": "eyes",
        "polarity": "negative",
        "text": "The eyes are dark hollows",
        "effect": found.cues[0].effect,
    }


@pytest.mark.parametrize(("fault", "other"), [("missing_eyes", "blank_eyes"), ("overdriven_mouth", "no_expression")])
def test_a_fault_that_the_score_pays_for_is_named_before_a_likelier_cue_that_contradicts_it(fault, other):
    assert [cue.key for cue in said(**{fault: 0.9, other: 0.99}).cues] == [fault]


def test_the_affinity_text_holds_cues_alone_and_the_verdict_stands_apart():
    found = said(gentle_smile=0.9)
    assert found.affinity.text == f"{CUES['gentle_smile'].reason}." and "probably" in verdict(found)


def test_a_designers_choice_is_never_said_of_a_person_whose_note_a_visitor_can_end():
    person = said(kind="person", human_likeness=4.5, bare_scalp=0.9, large_eyes=0.9)
    assert [cue.key for cue in person.cues] == ["large_eyes"] and person.note == REAL_PERSON
    assert person.as_character().note is None and person.as_character().affinity == person.affinity
    assert [cue.key for cue in said(bare_scalp=0.9).cues] == ["bare_scalp"]


@pytest.mark.parametrize(
    ("kind", "human_likeness", "margin", "doubted"),
    [("person", 4.5, 0.2, False), ("cg", 2.8, 0.4, False), ("person", 3.4, 0.4, True), ("doll", 2.0, 0.4, True)],
)
def test_an_interval_is_that_of_the_kind_or_else_the_widest_and_says_so(kind, human_likeness, margin, doubted):
    found = said(kind=kind, human_likeness=human_likeness)
    assert found.affinity.interval == pytest.approx((3 - margin, 3 + margin))
    assert bool(found.affinity.caveat) == doubted
    assert found.hair.interval is None and "No human ratings" in found.hair.caveat


def test_the_conflict_names_the_part_that_lags():
    assert "hair (1.4) lags far behind the form (3.4)" in said(gaps=(0.6, 0, -1.4)).conflict.text
    assert "about as realistic" in said(gaps=(0.1, 0, -0.1)).conflict.text


def test_parts_of_unlike_realism_are_both_named_by_the_conflict():
    found = said(lifelike_eyes=0.9)
    assert found.conflict.text == "The eyes are far more lifelike than the skin around them."
    assert found.cues[0].part == "conflict" and found.cues[0].effect < 0


def test_a_rictus_cancels_the_praise_of_a_smile_and_leaves_the_other_cues():
    record = load_weights().record
    left = record.unsilenced(np.array([key == "overdriven_mouth" for key in record.faults], float))
    left = dict(zip(record.cues, left, strict=True))
    assert (left["broad_smile"], left["hair_strands"], left["forced_grin"]) == (0, 1, 1)


@pytest.mark.parametrize(
    ("kind", "detected", "left"),
    [
        ("cg", {"wandering_eye": 1, "stuck_lid": 1}, {"wandering_eye": 1, "stuck_lid": 1}),
        ("cg", {"wandering_eye": 1, "missing_eyes": 1}, {"missing_eyes": 1}),
        ("cartoon", {"crossed_eyes": 1}, {}),
        ("cartoon", {"wandering_eye": 1}, {"wandering_eye": 1}),
        ("cg", {"missing_eyes": 1, "blank_eyes": 0.8, "black_eyes": 0.6}, {"missing_eyes": 1}),
        ("cg", {"missing_eyes": 0.8, "blank_eyes": 1}, {"blank_eyes": 1}),
        ("cg", {"overdriven_eyes": 0.9, "protruding_eyes": 1}, {"protruding_eyes": 1}),
    ],
)
def test_a_fault_does_not_count_where_the_kind_or_another_fault_explains_it(kind, detected, left):
    record = load_weights().record
    found = record.judged(np.array([detected.get(key, 0.0) for key in record.faults]), 1.0 * np.isin(KINDS, kind))
    assert {key: chance for key, chance in zip(record.faults, found, strict=True) if chance} == left


@pytest.mark.parametrize(("kind", "term", "added"), [("cg", 0.15, 0.15), ("cg", -0.9, -0.2), ("robot", 0.15, 0)])
def test_the_steadying_term_is_bounded_and_counts_for_any_face_but_a_robots(kind, term, added):
    shipped = load_weights()
    kinds, steadying = np.zeros_like(shipped.kinds), np.zeros_like(shipped.remainder)
    kinds[-1], steadying[-1] = np.where(np.isin(KINDS, kind), 20, -20), term
    plain, steadied = (
        replace(shipped, kinds=kinds, steadying=each).predict(features_of()) for each in (None, steadying)
    )
    assert steadied.scores["affinity"] - plain.scores["affinity"] == pytest.approx(added, abs=1e-4)


def test_a_head_that_looks_away_gets_a_warning_and_no_cue():
    found = said(replace(features_of(sides=()), turned_away=True), hair_strands=0.9)
    assert found.warning == TURNED_AWAY and not found.cues and not found.strengths and found.face is None


def test_several_faces_warn_if_the_second_could_be_the_one_meant_and_keep_their_hints():
    rivals, bystander = (said(features_of(sides=sides), stare=0.9) for sides in ((100, 90, 20), (100, 20)))
    assert "3 faces" in rivals.warning and hints(rivals, dict.fromkeys(LOCAL_PARTS, 2.8))
    assert bystander.warning is None and "2 faces" in bystander.note
    assert rivals.face == (0, 0, 0.45, 1)


@pytest.mark.parametrize("kind", ["mesh", "sculpture", "render"])
def test_a_modelled_head_without_eyes_and_mouth_gets_a_warning(kind):
    assert "No face" in said(features_of(kind, sides=())).warning and said(features_of(kind)).warning is None


def test_no_face_gives_a_warning_and_no_cue_and_a_head_without_landmarks_a_note():
    nothing, robot = (said(features_of(kind, sides=()), machinery=0.9) for kind in ("faceless", "robot"))
    assert "No face" in nothing.warning and not nothing.cues and nothing.face is None
    assert robot.warning is None and "whole picture" in robot.note and robot.cues


def test_the_figures_that_go_into_a_papers_methods_say_that_they_are_optimistic():
    standing = LiteEngine().standing
    assert f"r = {load_weights().record.affinity_r['characters']:.2f}" in standing
    assert "optimistic, because the model's form was chosen on these ratings" in standing
