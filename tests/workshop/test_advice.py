"""Advice that has been tried, with an engine whose affinity is a known function of a drawn face."""

from dataclasses import replace

import numpy as np
import pytest

from tests.workshop.drawn import drawn_face, irises
from uvestudy.errors import Refusal
from uvestudy.faces.framing import Face, head_box
from uvestudy.pcot.assessment import REAL_PERSON, Assessment, Cue, Part
from uvestudy.workshop.advice import EasedPose, Intent, advise, suggest

IMAGE, LANDMARKS = drawn_face()


def fault(key, effect):
    return Cue(key, f"It has {key}", "geometry", "negative", f"Mend {key}.", "face", effect)


class Lite:
    """It likes small irises a little and warm skin a lot, and names whichever cues it is given."""

    def __init__(self, *cues, kind="cg", likeness=3.0, **fields):
        self.answer = Assessment("lite", Part("", likeness), cues=cues, kind=kind, face=(0, 0, 1, 1))
        self.answer, self.asked = replace(self.answer, **fields), 0

    def assess(self, image):
        self.asked += 1
        red, _, blue = np.asarray(image)[130:150, 80:100].mean(axis=(0, 1))
        return replace(self.answer, affinity=Part("", 2 - len(irises(image)[0]) / 250 + (red - blue) / 30))

    def faces(self, image):
        return [Face(LANDMARKS, head_box(LANDMARKS.points), 1.0)]

    def advice(self, **intent):
        return advise(self.assess(IMAGE), IMAGE, self, Intent(**intent))


def offered(advice):
    return [dict(hint.settings) for hint in advice.hints if hint.settings]


def test_the_first_change_is_the_one_that_helped_most_and_one_that_hurt_is_not_offered():
    advice = Lite(fault("small_eyes", -0.9), fault("large_eyes", -0.5), fault("pale_skin", -0.1)).advice()
    assert offered(advice) == [{"pale-skin": -1}, {"eye-size": 0.65}]
    assert advice.first is advice.hints[0] and "warmth" in advice.summary
    assert advice.hints[-1].gain < 0 and advice.to_json()["hints"][-1]["settings"] is None


def test_a_fault_that_no_edit_can_mend_comes_first_only_if_it_is_grave():
    advice = Lite(fault("large_eyes", -0.5), fault("crossed_eyes", -0.8)).advice()
    assert Lite(fault("large_eyes", -0.1), fault("wig", -0.24)).advice().first.settings
    assert (advice.summary, advice.first.gain) == ("Mend crossed_eyes.", None)


@pytest.mark.parametrize(
    ("cues", "words"),
    [([fault("small_eyes", -0.5)], "were tried"), ([fault("wig", -0.03)], "stands out"), ([], "nothing here")],
)
def test_when_nothing_helps_it_says_so(cues, words):
    advice = Lite(*cues).advice()
    assert advice.first is None and words in advice.summary


def test_edits_that_each_help_a_little_are_offered_together():
    lite = Lite(fault("large_eyes", -0.1), fault("pale_skin", -0.1))
    cheek = np.s_[130:150, 80:100]

    def assess(image):
        smaller = len(irises(image)[0]) < 0.8 * len(irises(IMAGE)[0])
        warmer = np.subtract(image, IMAGE, dtype=int)[cheek][..., 2].mean() < -3
        return replace(lite.answer, affinity=Part("", 3 + 0.06 * smaller + 0.06 * warmer))

    lite.assess = assess
    advice = lite.advice()
    assert offered(advice) == [{"eye-size": 0.75, "pale-skin": -0.8}]
    assert advice.summary == "Shrink the eyes. Bring some warmth into the skin." and len(advice.hints) == 1


def test_an_edit_that_often_helps_is_tried_when_no_cues_own_does_but_never_a_smile_at_rest():
    lite = Lite(fault("wig", -0.1))
    lite.assess = lambda image: replace(lite.answer, affinity=Part("", 3 if image is IMAGE else 3.2))
    assert offered(lite.advice()) == [{"smile": 1}] and lite.advice().first.cue is None
    assert offered(lite.advice(rest_pose=True)) == [{"brow-tilt": 1}]


def test_a_forced_grin_is_never_offered_more_of_a_smile():
    lite = Lite(fault("forced_grin", -0.1))
    lite.assess = lambda image: replace(lite.answer, affinity=Part("", 3 if image is IMAGE else 3.2))
    smiles = [found.settings["smile"] for found in suggest(IMAGE, LANDMARKS, lite) if "smile" in found.settings]
    assert smiles == [-0.4]


def test_hints_respect_a_meant_style_and_a_rest_pose_but_still_name_faults():
    lite = Lite(fault("no_expression", -0.3), fault("smooth_skin", -0.2), fault("uneven_eyes", -0.1))

    def keys(**intent):
        return {hint.cue.key for hint in lite.advice(**intent).hints}

    assert keys() - keys(rest_pose=True) == {"no_expression"}
    assert keys() - keys(style_meant=True) == {"smooth_skin"}
    assert keys(style_meant=True, rest_pose=True) == {"uneven_eyes"}


@pytest.mark.parametrize("face", [{"kind": "robot", "likeness": 1.4}, {"kind": "cartoon"}])
def test_no_lifelike_eyes_or_skin_are_painted_on_a_machine_or_a_cartoon(face):
    lite = Lite(fault("black_eyes", -0.4), fault("glowing_eyes", -0.4), fault("pale_skin", -0.2), **face)
    assert {(hint.cue.key, hint.gain) for hint in lite.advice().hints} == {("black_eyes", None), ("glowing_eyes", None)}


def test_an_edit_is_made_stronger_only_while_its_cue_is_still_named():
    lite = Lite(fault("large_eyes", -0.5))
    assert offered(lite.advice()) == [{"eye-size": 0.65}]
    named = lite.assess
    lite.assess = lambda image: named(image) if image is IMAGE else replace(named(image), cues=())
    assert offered(lite.advice()) == [{"eye-size": 0.75}]


@pytest.mark.parametrize(
    ("cue", "beside"),
    [
        ("blank_eyes", "stone"),
        ("black_eyes", "mask"),
        ("black_eyes", "monstrous"),
        ("stare", "hidden_eyes"),
        ("anger", "snarl"),
    ],
)
def test_no_edit_is_tried_on_a_statue_a_mask_or_a_feature_that_is_out_of_reach(cue, beside):
    hints = Lite(fault(cue, -0.3), fault(beside, -0.1), kind="doll").advice().hints
    assert [hint.gain for hint in hints if hint.cue and hint.cue.key == cue] == [None]


@pytest.mark.parametrize(("grille", "edits"), [(False, [{"drawn-mouth": 1}]), (True, [])])
def test_a_machine_is_offered_a_drawn_mouth_only_on_a_bare_casing(grille, edits):
    robot = IMAGE.copy()
    robot.paste((205, 160, 135), (90, 158, 150, 188))
    for left in range(90, 150, 8) if grille else ():
        robot.paste("black", (left, 158, left + 4, 188))
    lite = Lite(fault("no_mouth", -0.05), kind="robot", likeness=1.3, geometry=Part("", 1.3))
    lite.assess = lambda image: replace(
        lite.answer, affinity=Part("", 3.2 if image.getpixel((120, 176))[0] < 60 else 3)
    )
    assert offered(advise(lite.assess(robot), robot, lite)) == edits


def test_a_posed_character_is_offered_the_highest_weights_that_mend_its_fault_and_keeps_its_mood():
    poses = [EasedPose(f"Limit it to {limit}.", {"smile": limit}, IMAGE.copy()) for limit in (1, 0.7, 0.4)]

    def advice(cue):
        lite = Lite(cue)
        seen = iter([(2, (cue,)), (2, (cue,)), (2.3, (cue,)), (2.8, ()), (2.9, ())])

        def assess(image):
            score, cues = next(seen)
            return replace(lite.answer, affinity=Part("", score), cues=cues)

        lite.assess = assess
        return advise(assess(IMAGE), IMAGE, lite, eased=poses)

    (hint,) = advice(fault("overdriven_mouth", -0.5)).to_json()["hints"]
    assert (hint["advice"], hint["shapes"], hint["gain"]) == ("Limit it to 0.7.", {"smile": 0.7}, pytest.approx(0.8))
    assert not advice(fault("frown", -0.5)).first.helped


def test_a_real_person_gets_no_verdict_and_no_hint_until_called_a_character():
    lite = Lite(fault("large_eyes", -0.5), note=REAL_PERSON)
    assert lite.advice().to_json() == {"verdict": None, "hints": []}
    assert lite.advice(character=True).verdict and offered(lite.advice(character=True))


def test_what_is_no_face_gets_no_verdict_hint_or_suggestion():
    lite = Lite(fault("large_eyes", -0.5), warning="No face was found.", face=None)
    assert lite.advice().to_json() == {"verdict": None, "hints": []}
    with pytest.raises(Refusal, match="No face"):
        suggest(IMAGE, LANDMARKS, lite)


def test_suggest_tries_four_edits_and_gives_those_that_gain_best_first():
    lite = Lite(fault("large_eyes", -0.5))
    found = suggest(IMAGE, LANDMARKS, lite)
    assert [one.label for one in found] == ["Pallor -0.8 (warm)", "Eye size 0.75 (smaller)"]
    assert lite.asked == 1 + 4
