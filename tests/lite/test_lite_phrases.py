"""The phrases with which the lite engine answers the participants' question."""

import re
from collections import Counter
from statistics import fmean

from uvestudy.codebook.table import default_codebook
from uvestudy.engines.lite.cues import GAZE_CUES, LID_CUES, MOOD_CUES, cue_entries, read_words, short_phrases
from uvestudy.pcot.assessment import Cue

PHRASES = read_words("phrases.toml")
EVERY = [phrase for phrases in PHRASES.values() for phrase in phrases]


def cues(**effects):
    return [Cue(key, "", "geometry", "negative", effect=effect) for key, effect in effects.items()]


def test_every_cue_has_several_short_phrases_of_its_own():
    assert set(PHRASES) >= set(cue_entries()) | MOOD_CUES | LID_CUES | GAZE_CUES
    assert min(map(len, PHRASES.values())) >= 4 and len(set(EVERY)) == len(EVERY)
    assert [phrase for phrase in EVERY if len(phrase.split()) > 10 or re.search(r"[,.;]", phrase)] == []


def test_no_phrase_is_worded_in_the_codebooks_labels():
    labels = {(path[0], path[2]) for path in default_codebook().paths.values() if len(path) == 3 and path[2]}
    worded = [
        (phrase, label)
        for phrase in EVERY
        for label in labels
        if all(re.search(rf"\b{words}\b", phrase.lower()) for words in label)
    ]
    assert ("eyes", "lifeless") in labels and worded == []


def test_no_word_is_in_half_of_the_phrases():
    counts = Counter(word for phrase in EVERY for word in set(phrase.lower().split()))
    assert max(counts.values()) < len(EVERY) / 2


def test_the_answer_is_the_weightiest_cues_up_to_three_in_wordings_that_vary():
    (only,) = short_phrases(cues(black_eyes=-0.8, frown=-0.1), "a")
    assert only in PHRASES["black_eyes"]
    many = cues(stare=-0.2, frown=-0.2, wig=-0.15, mask=-0.15)
    assert len(short_phrases(many, "a")) == 3
    assert {short_phrases(many, str(seed))[0] for seed in range(40)} == set(PHRASES["stare"])


def test_the_phrases_take_after_peoples_in_length():
    def lengths(*like):
        return [len(phrase.split()) for key in PHRASES for phrase in short_phrases(cues(**{key: -1}), key, like)]

    assert max(lengths("odd nose", "cute", "waxy skin")) <= 3
    assert fmean(lengths("It is a bit too pale")) > 5
