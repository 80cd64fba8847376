"""An open desk is sent only what has changed, and that brings it to the state of a desk that was just opened."""

import json
from contextlib import suppress
from functools import partial
from random import Random

import pytest

from tests.coding.bench import RUBBERY, WAXY
from tests.factory import take_part
from uvestudy.codebook import edits
from uvestudy.coding import calibration
from uvestudy.coding.desk import change_mark, changes_since
from uvestudy.coding.reading import ledger_in, read_ledger
from uvestudy.coding.stages import freeze, unblind
from uvestudy.coding.versions import change_codebook
from uvestudy.errors import Refusal
from uvestudy.staff import invite
from uvestudy.study.participants import erase, list_participants, set_excluded


def news_of(bench, change, coder=1):
    mark = change_mark(bench.store, bench.study)
    change()
    assert change_mark(bench.store, bench.study) != mark
    return changes_since(bench.store, bench.study, bench.coders[coder], mark)


def with_news(state, news):
    """As the desk's script does."""
    if "changed" not in news:
        return news
    changed = news.pop("changed")
    for part, order in (("texts", "place"), ("cases", "id")):
        kept = [item for item in state[part] if item["id"] not in changed]
        news[part] = sorted(kept + news[part], key=lambda item: item[order])
    return state | news


def add_entry(bench, label):
    edit = partial(edits.add, parents=("eyes", "size"), wording=edits.Wording(label, "Made up."))
    change_codebook(bench.store, bench.study, edit)


def test_a_settlement_sends_the_others_that_texts_cases_alone(opened):
    opened.code(0)
    opened.code(1, {"big eyes": [WAXY]})
    freeze(opened.store, opened.study)
    case = opened.open_cases()[0]
    news = news_of(opened, lambda: opened.settle([WAXY], [case]))
    assert set(news) == {"stage", "changed", "texts", "cases"}
    assert {one["text"] for one in news["cases"]} == {"big eyes"}
    assert [one["image"] for one in news["cases"] if one["work"]] == [case["image"]]


def test_a_new_participant_sends_the_new_texts_and_not_which_known_ones_they_repeated(opened):
    news = news_of(opened, lambda: opened.person("a late cue", "warm smile"))
    assert [item["text"] for item in news["texts"]] == ["a late cue"]
    assert news["changed"] == [opened.token("a late cue")]


def test_staff_actions_send_no_text(opened):
    invited = news_of(opened, lambda: invite(opened.store, "Scripted expert", "expert"))
    assert (invited["changed"], "codebook" in invited) == ([], False)
    added = news_of(opened, lambda: add_entry(opened, "saucer-like"))
    assert (added["changed"], added["codebook"]["version"]) == ([], 2)


@pytest.mark.parametrize("mark", ["", "x", "a:b:c:d:e", "::::"])
def test_an_unknown_mark_gets_the_whole_desk(opened, mark):
    assert changes_since(opened.store, opened.study, opened.coders[0], mark) == opened.desk()


@pytest.mark.parametrize("seed", range(3))
def test_after_any_history_the_kept_ledger_and_an_open_desk_are_as_if_read_afresh(bench, seed):
    rng, store, study = Random(seed), bench.store, bench.study

    def person():
        take_part(store, study, lambda _: [f"cue {rng.randrange(40)}"])

    def anyone():
        return rng.sample(list_participants(store, study), 1)

    def code():
        ledger = read_ledger(store, study)
        codes = [code for code in (WAXY, RUBBERY) if code[0] in ledger.codebook.deviations]
        if not ledger.is_calibrating:
            bench.code(0, {f"cue {number}": [rng.choice(codes)] for number in range(40)})
        elif bench.desk()["calibration"]["texts"]:
            bench.calibrate(0)

    steps = [
        *[person, code] * 3,
        *[lambda: set_excluded(store, anyone(), rng.random() < 0.6, "Scripted")] * 3,
        *[lambda: bench.settle([WAXY], bench.desk()["cases"][:2])] * 2,
        lambda: erase(store, anyone()) or person(),
        lambda: invite(store, f"Scripted expert {rng.random()}", "expert"),
        lambda: add_entry(bench, f"label {rng.randrange(10**6)}"),
        lambda: change_codebook(store, study, partial(edits.merge, entry_id=RUBBERY[0], into=WAXY[0])),
        lambda: calibration.start_round(store, study, 1),
        lambda: calibration.close_round(store, study, unfinished=True) or calibration.begin_first_pass(store, study),
        lambda: freeze(store, study, unfinished=True),
        lambda: unblind(store, study),
    ]
    for _ in range(4):
        person()
    bench.model("Cue 1. Cue 2. Only a model's.")
    bench.open(overlap=rng.choice([0.5, 1]))
    mark, state, partial_news = change_mark(store, study), bench.desk(1), 0
    for _ in range(25):
        for step in rng.sample(steps, rng.randint(1, 2)):
            with suppress(Refusal):
                step()
            kept = read_ledger(store, study)
        with store.read() as db:
            fresh = ledger_in(db, study)
        for part in ("texts", "pieces", "pieces_of", "decisions", "stage", "rounds", "names", "settled_up_to"):
            assert getattr(kept, part) == getattr(fresh, part)
        assert +kept.tally == fresh.tally
        assert list(kept.share_of(bench.coders[1].id)) == list(fresh.share_of(bench.coders[1].id))
        news, mark = changes_since(store, study, bench.coders[1], mark), change_mark(store, study)
        partial_news += "changed" in news
        state = with_news(state, news)
        assert json.dumps(state, sort_keys=True) == json.dumps(bench.desk(1), sort_keys=True)
    assert partial_news > 12
