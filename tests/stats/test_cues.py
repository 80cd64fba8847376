from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uvestudy.errors import Refusal
from uvestudy.stats.bootstrap import Resampling
from uvestudy.stats.cue_breakdowns import by_cell, by_cue, by_image, by_support, cues_per_image
from uvestudy.stats.cue_scores import polarity_agreement, pooled_counts, score_level
from uvestudy.stats.cues import FIELDS, LEVELS, image_means, index_cues, score_cues

QUICK = Resampling(200)


def cue_table(rows):
    return pd.DataFrame(rows, columns=["image", "source", "participant", *FIELDS])


EXAMPLE = cue_table(
    [
        ("a", "human", "p1", "eyes", "size", "large", "negative"),
        ("a", "human", "p2", "eyes", "size", "large", "positive"),
        ("a", "human", "p2", "skin", "texture", "waxy", "negative"),
        ("a", "m", "", "eyes", "size", "large", "neutral"),
        ("a", "m", "", "skin", "texture", "rough", "negative"),
        ("a", "m", "", "hair", "amount", "none", "negative"),
        ("b", "human", "p1", "mouth", "shape", "wide", "negative"),
        ("c", "human", "p1", "", "", "", ""),
        ("c", "m", "", "hair", "amount", "none", "negative"),
    ]
)


def test_scores_are_means_over_images_with_silence_as_zero_and_no_reference_left_out():
    scores = score_cues(EXAMPLE)["m"]
    assert scores["attribute"] == pytest.approx({"precision": 1 / 3, "recall": 1 / 2, "f1": 2 / 5})
    assert scores["deviation"] == pytest.approx({"precision": 1 / 6, "recall": 1 / 4, "f1": 1 / 5})
    assert scores["polarity"] == {"precision": 0, "recall": 0, "f1": 0}


def test_support_is_counted_in_different_participants_at_each_level():
    scores = score_cues(pd.concat([EXAMPLE, EXAMPLE]), min_support=2)["m"]
    assert scores["deviation"] == pytest.approx({"precision": 1 / 3, "recall": 1, "f1": 1 / 2})
    assert np.isnan(scores["polarity"]["f1"])


def test_a_table_without_people_and_a_support_of_zero_are_refused():
    with pytest.raises(Refusal, match="No cue comes from people"):
        score_cues(EXAMPLE[EXAMPLE.source == "m"])
    with pytest.raises(Refusal, match="from 1 up"):
        score_cues(EXAMPLE, 0)


def test_breakdowns_count_what_the_example_shows():
    levels = index_cues(EXAMPLE)
    level = levels["deviation"]
    assert pooled_counts(level, 1).loc[0, ["tp", "fp", "fn", "f1"]].tolist() == pytest.approx([1, 2, 2, 1 / 3])
    cues = by_cue(level, 1).set_index("deviation")
    assert cues.missed.to_dict() == {"large": 0, "none": 0, "wide": 1, "rough": 0, "waxy": 1}
    assert cues.invented.to_dict() == {"large": 0, "none": 1, "wide": 0, "rough": 1, "waxy": 0}
    assert list(by_cell(level, 1, pd.Series({"a": "x", "b": "y"})).f1) == pytest.approx([0.4, 0])
    assert list(by_support(level, 1).query("model == 'm'").f1) == pytest.approx([0.2, 0.5])
    assert list(cues_per_image(level, 1).cues) == pytest.approx([1.5, 4 / 3, 1.5])
    assert list(by_image(level, 1).query("source == 'm' and in_reference").deviation) == ["large"]


def test_polarity_agreement_counts_each_matched_triple_once():
    extra = [("a", "m", "", "eyes", "size", "large", polarity) for polarity in ("negative", "positive")]
    levels = index_cues(pd.concat([EXAMPLE, cue_table([*extra, ("b", "m", "", "mouth", "shape", "wide", "neutral")])]))
    row = polarity_agreement(levels["deviation"], levels["polarity"], 1, QUICK).iloc[0]
    assert (row.matched, row.same_polarity, row.agreement) == (2, 1, 0.5)


def prf(named, reference):
    hits = len(named & reference)
    return [hits / len(named) if named else 0, hits / len(reference), 2 * hits / (len(named) + len(reference))]


def by_definition(rows, depth, support):
    """The model's, people's and chance's mean scores, from plain sets."""
    people, model = {}, {}
    for image, source, participant, *cue in rows:
        named = people.setdefault(image, {}).setdefault(participant, set()) if source == "human" else None
        (model.setdefault(image, set()) if named is None else named).update([tuple(cue[:depth])] if cue[0] else [])

    def reference(image, without=None):
        sets = [cues for participant, cues in people[image].items() if participant != without]
        return {cue for cues in sets for cue in cues if sum(cue in other for other in sets) >= support}

    def mean(scores):
        return np.mean(scores, axis=0) if scores else [np.nan] * 3

    images = [image for image in people if reference(image)]
    each = [[prf(cues, h) for p, cues in people[image].items() if (h := reference(image, p))] for image in images]
    return [
        mean([prf(model.get(image, set()), reference(image)) for image in images]),
        mean([mean(scores) for scores in each if scores]),
        mean([prf(model.get(other, set()), reference(image)) for image, other in permutations(images, 2)]),
    ]


quadruples = st.just(("",) * 4) | st.tuples(*[st.sampled_from("xy")] * 4)
speakers = st.sampled_from([("human", "p1"), ("human", "p2"), ("human", "p3"), ("m", "")])
tables = st.lists(st.tuples(st.sampled_from("abc"), speakers, quadruples), max_size=40).map(
    lambda rows: [("a", "human", "p1", *"xxxx"), ("a", "m", "", *"xxxy"), *((i, *who, *cue) for i, who, cue in rows)]
)
seeded = settings(max_examples=25, derandomize=True, deadline=None)


@seeded
@given(tables, st.integers(1, 2))
def test_scores_and_both_yardsticks_follow_their_definitions(rows, support):
    for name, level in index_cues(cue_table(rows)).items():
        found = [level.counts("m", support).scores(), level.people(support), level.chance("m", support)]
        expected = by_definition(rows, len(LEVELS[name]), support)
        np.testing.assert_allclose([image_means(scores) for scores in found], expected, atol=1e-12)


@settings(seeded, max_examples=10)
@given(tables, st.randoms(use_true_random=False))
def test_order_and_duplicates_change_no_score_and_no_interval(rows, random):
    mixed = rows + random.choices(rows, k=5)
    random.shuffle(mixed)
    first, second = (score_level(index_cues(cue_table(one))["deviation"], 1, QUICK) for one in (rows, mixed))
    pd.testing.assert_frame_equal(first.scores, second.scores)
    pd.testing.assert_frame_equal(first.comparisons, second.comparisons)


@seeded
@given(tables)
def test_a_model_equal_to_the_reference_scores_one(rows):
    copy = [(image, "copy", "", *cue) for image, source, _, *cue in rows if source == "human"]
    assert list(score_cues(cue_table(rows + copy))["copy"].values()) == [{"precision": 1, "recall": 1, "f1": 1}] * 3


def test_resampling_equals_a_plain_loop_over_the_same_draws():
    values = np.random.default_rng(0).random((45, 2))
    draws = np.random.default_rng(7).integers(45, size=(200, 45))
    np.testing.assert_allclose(Resampling(200, seed=7).means(values), [values[drawn].mean(axis=0) for drawn in draws])


def test_intervals_cover_a_known_recall_at_about_95_percent():
    # People name four cues in each of 45 images, and the model finds each with probability .6.
    generator = np.random.default_rng(3)
    people = [(f"i{image}", "human", "p", f"e{cue}", *"xxx") for image in range(45) for cue in range(4)]
    found = [(row[0], f"m{model}", *row[2:]) for model in range(400) for row in people if generator.random() < 0.6]
    level = index_cues(cue_table(people + found))["attribute"]
    recalls = np.column_stack([level.counts(model, 1).scores()[:, 1] for model in level.by_model])
    low, high = np.quantile(Resampling(1000).means(recalls), [0.025, 0.975], axis=0)
    assert np.mean((low <= 0.6) & (high >= 0.6)) == pytest.approx(0.95, abs=0.03)


def test_a_pairing_finds_a_small_steady_lead_and_none_between_twins():
    rows = []
    for image in range(30):
        rows += [(f"i{image}", "human", "p", f"e{cue}", *"xxx") for cue in range(20)]
        for model, count in {"a": image % 15 + 2, "b": image % 15 + 1, "twin": image % 15 + 2}.items():
            rows += [(f"i{image}", model, "", f"e{cue}", *"xxx") for cue in range(count)]
    result = score_level(index_cues(cue_table(rows))["attribute"], 1, Resampling())
    scores, tests = result.scores.query("kind == 'model'").set_index("model"), result.comparisons
    lead, twins = (tests[(tests.model == "a") & (tests.against == other)].iloc[0] for other in ("b", "twin"))
    assert scores.f1_low["a"] < scores.f1_high["b"]
    assert lead.difference_low > 0
    assert (lead.p, lead.p_holm) == pytest.approx((2 / 2001, 6 / 2001))
    assert (twins.difference, twins.p) == (0, 1)
