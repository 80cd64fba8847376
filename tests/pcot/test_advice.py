from dataclasses import replace

import pytest

from uvestudy.pcot.advice import hints, lagging_feature, verdict
from uvestudy.pcot.assessment import LOCAL_PARTS, Assessment, Cue, Part
from uvestudy.pcot.cues import cues_in

STARE = Cue("stare", "a fixed stare", "affinity", "negative", "Soften the gaze.")
CLASH = Cue("clash", "real eyes in a shell", "conflict", "negative", "Match the eyes to the shell.")
SMILE = Cue("smile", "a smile", "affinity", "positive")


def face(likeness, *local):
    parts = {name: Part("", score) for name, score in zip(LOCAL_PARTS, local, strict=True)}
    return Assessment(
        "m", Part("", likeness), **parts, conflict=Part(""), affinity=Part("", 2), cues=(CLASH, SMILE, STARE)
    )


def level(score):
    return dict.fromkeys(LOCAL_PARTS, score)


def test_a_lifelike_face_gets_its_negative_cues_and_its_lagging_feature():
    found = hints(face(2.5, 2.5, 2.6, 1.2), level(2.5))
    assert [hint.cue for hint in found] == [STARE, CLASH, None]
    assert found[-1].reason == "The hair scores 1.2, where this human-likeness predicts 2.5."


def test_below_two_and_a_half_no_hint_concerns_conflict():
    assert [hint.cue for hint in hints(face(2.49, 2.5, 2.6, 1.2), level(2.49))] == [STARE]


def test_a_doubtful_picture_gets_no_hints():
    assert hints(replace(face(4, 4, 4, 1), warning="No face."), level(4)) == []


def test_lagging_is_against_the_prediction_and_needs_the_features_to_disagree():
    assert lagging_feature(face(4, 4, 3, 2), {"geometry": 4, "texture": 4, "hair": 2}) == "texture"
    assert lagging_feature(face(4, 3, 3.1, 3), level(4)) is None
    assert lagging_feature(replace(face(4, 4, 4, 1), texture=None), level(4)) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The glassy eyes are eerie, but the smile is warm.", [("eyes", "negative"), ("mouth", "positive")]),
        ("The skin is not natural; the hair is not at all creepy.", [("skin", "negative"), ("hair", "positive")]),
        ("Its eyebrows are brown. It scores 3.5 overall.", [("brows", "neutral")]),
    ],
)
def test_cues_are_the_clauses_of_a_models_prose_that_name_a_feature(text, expected):
    cues = cues_in(Assessment("m", affinity=Part(text, 3)))
    assert [(cue.key, cue.polarity) for cue in cues] == expected
    assert all(cue.phrase in text and bool(cue.hint) == (cue.polarity == "negative") for cue in cues)


@pytest.mark.parametrize(
    ("affinity", "effect", "words"),
    [
        (3.17, -0.45, "put off by something"),
        (4, -0.25, "put off by something"),
        (3.17, -0.2, "at ease"),
        (4, None, "like this face"),
        (2, -0.45, "unsettling"),
    ],
)
def test_the_verdict_does_not_reassure_about_a_face_with_a_plain_fault(affinity, effect, words):
    found = replace(face(2, 2, 2, 2), affinity=Part("", affinity), cues=(replace(STARE, effect=effect),))
    assert words in verdict(found)
