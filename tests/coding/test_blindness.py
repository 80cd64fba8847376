import json
import math
import random
from dataclasses import replace
from itertools import cycle, islice

import pytest
from statsmodels.stats.proportion import proportion_confint

from tests.coding.bench import RUBBERY, Bench
from tests.engines.mock_server import MockServer
from tests.factory import take_part
from uvestudy.cli import main
from uvestudy.coding import results
from uvestudy.coding.blindness import GUESSES_EACH, ScoredGuess, guess_accuracy, guess_power
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.stages import freeze, unblind
from uvestudy.coding.summary import coding_summary
from uvestudy.coding.work import Guess
from uvestudy.errors import Refusal
from uvestudy.report.document import Caution, Paragraph
from uvestudy.report.sections.blindness import accuracy_by_model, accuracy_of, blindness_section
from uvestudy.report.sections.overview import cautions
from uvestudy.report.study_data import StudyData
from uvestudy.settings import Settings
from uvestudy.staff import invite
from uvestudy.stats import text_form
from uvestudy.stats.text_form import form_check
from uvestudy.store import models, rationales
from uvestudy.store.database import open_store


def received(home, human, model):
    """Every state that a desk is sent from the first pass to the end, with each image under its name."""
    bench = Bench(open_store(Settings(home=home)))
    for cue in human:
        bench.person(cue)
    bench.model(" ".join(f"The {cue}." for cue in model), "Secret-Model")
    states = [bench.open().desk()]
    bench.code(0)
    bench.code(1, {"waxy skin": [RUBBERY], "dead eyes": "Unsure"})
    freeze(bench.store, bench.study)
    states.append(bench.desk())
    bench.settle([RUBBERY])
    sent = json.dumps([*states, bench.desk()])
    bench.store.close()
    for image in bench.images:
        sent = sent.replace(image.token, f"image {image.id}")
    return sent


def test_a_desk_gets_the_same_bytes_when_people_and_the_model_swap_texts(tmp_path):
    some, others = ["waxy skin", "big eyes", "no idea"], ["warm smile", "dead eyes"]
    sent = received(tmp_path / "one", some, others)
    assert sent == received(tmp_path / "other", others, some)
    assert all(text in sent for text in some + others)
    assert "secret" not in sent.lower() and ".png" not in sent


def test_a_coder_sees_nothing_of_anothers_work_before_the_freeze(opened):
    before = opened.desk(0)
    opened.code(1, {"big eyes": "A note"})
    assert opened.desk(0) == before


def test_each_coder_has_an_order_of_their_own_in_which_the_sources_are_mixed(bench):
    for n in range(7):
        bench.person(*(f"person cue {n}x{m}" for m in range(3)))
    bench.model(". ".join(f"machine cue {n}" for n in range(60)))
    bench.open()
    first, second = ([item["text"] for item in bench.desk(coder)["texts"]] for coder in (0, 1))
    assert first != second and sorted(first) == sorted(second)
    assert 30 < sum(place for place, text in enumerate(first) if "person" in text) / 21 < 50
    assert len(bench.desk()["guesses"]) == GUESSES_EACH


def test_guesses_are_scored_on_texts_of_one_source_and_their_truth_stays_hidden(opened):
    opened.save(0, *(Guess(text=item["id"], guess="human") for item in opened.desk()["guesses"]))
    guesses = coding_summary(opened.store, opened.study).guesses
    assert (guesses.n, guesses.correct, guesses.accuracy) == (3, 2, 0.5)
    assert results.guesses(opened.store, opened.study).empty
    unblind(opened.store, opened.study)
    assert sorted(results.guesses(opened.store, opened.study).truth) == ["human", "human", "model"]


def guessed(rng, rates, sizes=(90, 30)):
    return [
        ScoredGuess("", "", truth if rng.random() < rate else "wrong", truth)
        for truth, rate, size in zip(("human", "model"), rates, sizes, strict=True)
        for _ in range(size)
    ]


def test_the_accuracys_interval_covers_the_true_value_at_about_95_percent():
    rng = random.Random(0)
    found = [guess_accuracy(guessed(rng, (0.85, 0.35))) for _ in range(1000)]
    assert 0.93 < sum(one.low <= 0.6 <= one.high for one in found) / len(found) < 0.97


@pytest.mark.parametrize("sizes", [(90, 6), (90, 30)])
def test_the_stated_power_is_how_often_simulated_coders_are_found_out(sizes):
    rng = random.Random(0)
    for accuracy in (0.5, 0.7):
        found = [guess_accuracy(guessed(rng, (accuracy, accuracy), sizes)).low > 0.5 for _ in range(600)]
        assert sum(found) / 600 == pytest.approx(guess_power(guessed(rng, (1, 1), sizes), accuracy), abs=0.05)
    assert guess_power(guessed(rng, (1, 1), sizes), 0.5) < 0.035


def test_coders_who_guess_alike_at_the_same_texts_do_not_narrow_the_interval():
    one = [replace(guess, text_id=str(n)) for n, guess in enumerate(guessed(random.Random(0), (0.6, 0.6)))]
    three = [replace(guess, coder=coder) for coder in "ABC" for guess in one]
    assert guess_accuracy(three).low == pytest.approx(guess_accuracy(one).low)


def test_a_model_that_gives_itself_away_is_not_hidden_by_one_that_does_not(bench):
    for n in range(6):
        bench.person(*(f"person cue {n}x{m}" for m in range(3)))
    bench.model(". ".join(f"telling cue {n}" for n in range(6)) + ". Shared cue", "Model-T")
    bench.model(". ".join(f"subtle cue {n}" for n in range(15)) + ". Shared cue", "Model-S")
    asked = bench.open().desk()["guesses"]
    bench.save(0, *(Guess(text=t["id"], guess="model" if "telling" in t["text"] else "human") for t in asked))
    unblind(bench.store, bench.study)
    table = results.guesses(bench.store, bench.study, by_model=True).rename(columns={"text_id": "text"})

    found = accuracy_by_model(table)
    assert accuracy_of(table)["n"] == len(asked) == 40
    assert (found["Model-T"]["n_model"], found["Model-S"]["n_model"]) == (7, 16)
    assert (found["Model-T"]["accuracy"], found["Model-S"]["accuracy"]) == pytest.approx((13 / 14, 0.5))
    caution, too_few, _ = blindness_section(table).blocks
    assert isinstance(caution, Caution) and "Model-T" in caution.text and "Model-S" not in caution.text
    assert isinstance(too_few, Paragraph) and "For Model-S, the guesses are too few" in too_few.text
    on_the_tab = {one.model: one.power for one in coding_summary(bench.store, bench.study).guesses_by_model}
    assert on_the_tab == {model: row["power"] for model, row in found.items()}


def test_the_interval_is_built_on_wilsons():
    perfect = guess_accuracy(guessed(random.Random(0), (1, 1), (20, 20)))
    reach = 1 - proportion_confint(20, 20, method="wilson")[0]
    assert (perfect.low, perfect.high) == pytest.approx((1 - reach / math.sqrt(2), 1))
    assert math.isnan(guess_accuracy(guessed(random.Random(0), (1, 1), (20, 0))).accuracy)


def test_a_model_added_after_coding_began_is_flagged_and_hides_the_results_again(opened):
    opened.code_all()
    freeze(opened.store, opened.study)
    assert coding_summary(opened.store, opened.study).flags == []
    opened.model("Big eyes. A stiff smile.", "Latecomer")
    summary = coding_summary(opened.store, opened.study)
    assert (summary.late_models, summary.blind) == (("Latecomer",), True)
    assert [item["text"] for item in opened.desk()["texts"]] == ["a stiff smile"]
    opened.code_all()
    assert freeze(opened.store, opened.study) == 1
    assert "Latecomer" in set(results.consensus_cues(opened.store, opened.study).source)


def test_a_coder_who_was_taken_off_is_flagged(opened):
    opened.code_all()
    opened.open(coders=opened.coders[:1])
    assert coding_summary(opened.store, opened.study).dropped_coders == ("Scripted coder 2",)


def test_a_coder_who_voted_on_rationales_is_flagged(opened):
    voter, _ = invite(opened.store, "scripted CODER 2", "expert")
    invite(opened.store, "Scripted coder 1", "expert")
    with opened.store.write() as db:
        rationales.add(db, opened.images[0], [], "Model-X", {})
        (rationale,) = rationales.every(db, practice=False)
        rationales.add_vote(db, rationale.latest.id, rationales.Vote(voter.id, voter.name, {"grounded": True}, ""))
    assert coding_summary(opened.store, opened.study).reviewer_coders == ("Scripted coder 2",)


CUES = [
    f"{how} {part}"
    for how in ("odd", "waxy", "big", "cold", "flat")
    for part in ("eyes", "skin", "lips", "hair", "jaw")
]


def test_form_tells_nothing_where_there_is_nothing_to_tell_and_names_what_does():
    rng = random.Random(0)
    texts = [
        f"{rng.choice(['', 'very ', 'it has '])}{cue} {n}{rng.choice(['', ', ugh'])}" for cue in CUES for n in range(12)
    ]
    for _ in range(10):
        rng.shuffle(texts)
        assert not form_check(texts[:260], texts[260:]).picked_out
    framed = form_check(texts[:260], [f"{text}, which is eerie" for text in texts[260:]])
    assert framed.accuracy > 0.95 and "“which”" in [one.sign for one in framed.giveaways]
    german = [
        f"{how} {part}"
        for how in ("große", "künstliche", "schöne", "hässliche", "glänzende")
        for part in ("augen", "haut", "zähne", "wangen", "ohren")
    ]
    assert "language" in form_check(german, CUES).giveaways[0].sign


def test_a_model_that_can_be_picked_out_holds_up_the_desk_until_a_choice_that_is_reported(bench):
    take_part(bench.store, bench.study, lambda image: CUES[image % 9 :: 9])
    bench.model(lambda image: " ".join(f"The face has {cue}, which is eerie." for cue in CUES[image.id % 9 :: 9]))
    with pytest.raises(Refusal, match=r"pick out Model-X(?s:.*)--despite-form(?s:.*)100% of its texts"):
        bench.open()
    bench.open(despite_form=True)
    ledger = read_ledger(bench.store, bench.study)
    bench.save(0, *(Guess(text=t.token, guess="model" if "which" in t.text else "human") for t in ledger.texts))
    told = " ".join(cautions(StudyData(bench.store, bench.study)))
    assert "chose to open the desk although Model-X could be picked out" in told
    assert "own guesses at who wrote a text were above chance for Model-X" in told


def test_opening_the_desk_asks_a_model_that_can_be_picked_out_again(bench, monkeypatch, capsys):
    take_part(bench.store, bench.study, lambda image: CUES[image % 9 :: 9])
    cues = cycle(f"{cue}s" for cue in CUES)

    def reply(asked):
        if bench.study.words["cues.question"] in asked.prompt:
            return "\n".join(islice(cues, 3))
        return "Affinity: 2. " + " ".join(f"The face has {cue}, which is eerie." for cue in islice(cues, 3))

    home = ["--home", str(bench.store.home)]
    with MockServer(reply=reply) as server:
        monkeypatch.setenv("UVESTUDY_BASE_URL", server.url)
        assert not main(["study", "describe", "faces", "--model", "openai:mock", "--prompt", "free-form", *home])
        assert not main(["coding", "open", "faces", *home]), capsys.readouterr().err
    assert not any("which" in item["text"] for item in bench.desk()["texts"])
    (pooled,) = coding_summary(bench.store, bench.study).models
    assert pooled.endswith("(participants)")


def test_a_model_in_another_language_stays_out_of_the_pool_and_the_scores(opened):
    opened.model("Wächserne Haut.", "Foreign")
    assert any("haut" in item["text"] for item in opened.desk()["texts"])
    with opened.store.write() as db:
        models.set_left_out(db, models.of_study(db, opened.study.id)[-1].id, "language")
    assert not any("haut" in item["text"] for item in opened.desk()["texts"])
    opened.code_all()
    freeze(opened.store, opened.study)
    data = StudyData(opened.store, opened.study)
    assert set(data.consensus.source) == {"human", "Model-X"}
    assert "The texts of Foreign were not in the study's language" in " ".join(cautions(data))


def test_a_large_side_gives_a_sample_that_does_not_depend_on_its_order(monkeypatch):
    monkeypatch.setattr(text_form, "MOST_TEXTS", 200)
    people, model = [f"cue {n}" for n in range(2000)], [f"the cue, which is {n}" for n in range(50)]
    assert 160 < len(text_form.sample_of_texts(set(people))) < 240
    assert text_form.sample_of_texts(set(model)) == sorted(model)
    check = text_form.form_check(people, model)
    assert check.picked_out and check == text_form.form_check(people[::-1], model)
