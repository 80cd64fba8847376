"""The record that the methods are written from, and the pool's cutting."""

import pytest

from tests.coding.bench import WAXY
from uvestudy.codebook.entries import Code
from uvestudy.coding.automatic import code_automatically
from uvestudy.coding.history import TextCounts, coding_history
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.stages import freeze, unblind
from uvestudy.coding.summary import coding_summary
from uvestudy.errors import Refusal
from uvestudy.store import coding as rows
from uvestudy.store import models
from uvestudy.store.coding import Decision, Piece
from uvestudy.study.participants import set_excluded

DENIAL = "it lacks natural skin texture, expressive eyes and realistic hair, which makes it unsettling"
REVERSED = "realistic hair, which makes it unsettling"


class Guesser:
    name = "Guesser"

    def __init__(self, codes):
        self.codes = codes

    def code(self, texts, codebook):
        return (self.codes for _ in texts)


def history(bench):
    return coding_history(bench.store, bench.study)


def pooled(bench):
    return sorted(text.text for text in read_ledger(bench.store, bench.study).texts)


def pool_as_released(bench, coded):
    bench.model(DENIAL)
    with bench.store.write() as db:
        rows.add_texts(db, bench.study.id, {"token": REVERSED})
        (text,), (model,) = rows.texts(db, bench.study.id), models.of_study(db, bench.study.id)
        rows.add_pieces(db, [Piece(text.id, image.id, None, model.id) for image in bench.images])
        if coded:
            rows.add_decision(db, Decision(text.id, None, bench.coders[0].id, "key", "none", (), "", 1, 0.0))


def test_an_uncoded_pool_of_the_first_release_is_cut_again(bench):
    pool_as_released(bench, coded=False)
    assert pooled(bench) == [DENIAL] and history(bench).cutting.earlier_pieces == 0


def test_a_study_that_is_being_coded_keeps_its_pieces_and_says_so(bench):
    pool_as_released(bench, coded=True)
    bench.open(cutting="pieces").person(DENIAL)
    assert pooled(bench) == [DENIAL, REVERSED] and history(bench).cutting.earlier_pieces == 9
    assert any("9 pieces cut by version 0.1" in flag for flag in coding_summary(bench.store, bench.study).flags)


def test_the_cutting_can_change_until_coding_begins(opened):
    pieces = pooled(opened)
    assert pooled(opened.open(cutting="whole")) == ["big eyes", "no idea", "waxy skin", "waxy skin. warm smile"]
    assert history(opened).cutting.name == "whole"
    assert pooled(opened.open(cutting="pieces")) == pieces
    opened.code(0)
    with pytest.raises(Refusal, match="has begun"):
        opened.open(cutting="whole")
    assert pooled(opened) == pieces


def test_the_first_lites_verdicts_reach_no_coder_under_any_name_and_anothers_words_do(bench):
    verdicts = ["It is hard to warm to.", "It is easy to like.", "It passes for a real person, which is reassuring."]
    bench.model(lambda image: f"{verdicts[image.id % 3]} The hair looks stuck on.", "Our baseline")
    bench.model(lambda image: "It is disturbing to look at." if image == bench.images[0] else "Odd ears.", "Other")
    assert pooled(bench) == ["hair looks stuck on", "it is disturbing to look at", "odd ears"]


def test_each_line_of_a_model_that_had_the_participants_instruction_is_a_cue(bench):
    lines = ["no nose", "very large and perfectly round glowing blue eyes", "waxy skin"]
    bench.model("\n".join(lines))
    with bench.store.write() as db:
        models.set_setup(db, models.of_study(db, bench.study.id)[0].id, models.Setup("participants"))
    assert pooled(bench) == lines


def test_a_first_look_is_on_record_once_it_has_scores_to_show(opened):
    code_automatically(opened.store, opened.study, Guesser(None))
    assert history(opened).scores_visible_at is None
    code_automatically(opened.store, opened.study, Guesser({Code(*WAXY)}))
    opened.code_all()
    freeze(opened.store, opened.study)
    record = history(opened)
    (look,) = record.first_looks
    assert look.while_blind and record.scores_visible_at == look.at < record.began_at < record.done_at


def test_a_late_batch_is_on_record_with_its_writers_and_with_what_had_been_seen(opened):
    opened.code_all()
    freeze(opened.store, opened.study)
    opened.person("dead eyes")
    opened.model("A stiff smile.", "Latecomer")
    unblind(opened.store, opened.study)
    opened.code_all()
    freeze(opened.store, opened.study)
    record = history(opened)
    batches = [(batch.texts, batch.participants, batch.models, batch.after_scores) for batch in record.batches]
    assert batches == [(4, 1, ("Model-X",), False), (2, 1, ("Latecomer",), True)]
    assert record.scores_visible_at == record.done_at == record.batches[0].frozen_at < record.unblinded_at


def test_the_counts_of_texts_add_up_to_the_n_of_the_agreement(opened):
    person = opened.person("dead eyes", "odd ears")
    opened.code(0)
    opened.code(1, {"big eyes": "Which way?"})
    freeze(opened.store, opened.study)
    set_excluded(opened.store, [person], True, "Too fast")
    opened.person("a late text")
    assert history(opened).counts == TextCounts(
        pieces=54, texts=5, frozen=4, coded_twice=4, excluded_later=2, calibrated=0, unclear=1, in_agreement=5
    )
