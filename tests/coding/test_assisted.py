"""Assisted coding, with suggestions that rest on spelling alone unless a test prepares more."""

import json
import re
from dataclasses import replace
from itertools import product

import pytest

from tests.coding.bench import LARGE, SMILING, WAXY, Bench, decision
from tests.engines.mock_server import MockServer
from uvestudy.codebook.entries import Code
from uvestudy.codebook.table import default_codebook
from uvestudy.coding import results
from uvestudy.coding.assistance import check_of
from uvestudy.coding.automatic import SUGGESTING_ENCODER, coder_for, prepare_suggestions
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.stages import freeze, unblind
from uvestudy.coding.suggestions import Text, suggest
from uvestudy.coding.summary import coding_summary
from uvestudy.engines.loading import loader
from uvestudy.errors import Refusal
from uvestudy.report.analyses import Scoring
from uvestudy.report.methods import methods_paragraphs
from uvestudy.report.sections.assistance import assistance_section
from uvestudy.report.sections.overview import cautions
from uvestudy.report.study_data import StudyData
from uvestudy.settings import Settings
from uvestudy.stats.bootstrap import Resampling
from uvestudy.store.database import open_store
from uvestudy.study.analysis_plan import AnalysisPlan, lock_plan


def examples(meanings):
    return [Text(text, None, frozenset(Code(*code) for code in codes)) for text, codes in meanings.items()]


def test_a_denial_another_polarity_or_a_new_word_keeps_a_text_out_of_a_group():
    eerie, lovely = ("eyes.size.large", "negative"), ("eyes.size.large", "positive")
    known = {f"{how} creepy big eyes": [eerie] for how in ("", "very", "really", "quite", "rather")}
    known |= {"lovely big eyes": [lovely], "big eyes": [LARGE], "lovely warm smile": [SMILING], "waxy skin": [WAXY]}
    known |= {"creepy waxy skin": [WAXY], "i like the smile": [SMILING]}
    alike = ["fairly creepy big eyes", "somewhat creepy big eyes", "very crepy big eyes"]
    unlike = ["not creepy big eyes", "big eyes aren't creepy", "nicht creepy big eyes", "nto creepy big eyes"]
    unlike += [
        "creepy big eyes, lovely",
        "uncreepy big eyes",
        "endearing big eyes",
        "very big eyes",
        "i like creepy big eyes",
    ]
    found = suggest(examples(known), [Text(text) for text in alike + unlike], default_codebook())
    in_group = [one.groupable and one.codes == (Code(*eerie),) for one in found]
    assert dict(zip(alike + unlike, in_group, strict=True)) == dict.fromkeys(alike, True) | dict.fromkeys(unlike, False)


def test_the_encoder_carries_codes_across_languages():
    known = {"waxy skin": [WAXY], "big eyes": [LARGE], "a warm smile": [SMILING]}
    new = {"una sonrisa cálida": SMILING, "大きな目": LARGE}
    with coder_for("embeddings", None, SUGGESTING_ENCODER) as encoder:
        vectors = dict(zip([*known, *new], encoder.vectors([*known, *new]), strict=True))
    coded = [one._replace(vector=vectors[one.text]) for one in examples(known)]
    found = suggest(coded, [Text(text, vectors[text]) for text in new], default_codebook())
    assert all(code[0] in one.near for one, code in zip(found, new.values(), strict=True))
    assert found[-1].codes == (LARGE,)


def test_the_plan_sets_the_mode_and_a_desk_that_departs_from_it_is_reported(bench):
    bench.person("waxy skin", "big eyes")
    lock_plan(bench.store, bench.study, AnalysisPlan(participants=1, coding_mode="assisted", overlap=40))
    summary = coding_summary(bench.open().store, bench.study)
    assert (summary.mode, summary.overlap) == ("assisted", 0.4)
    bench.open(mode="paper")
    assert "The plan's mode of coding is “assisted”" in " ".join(cautions(StudyData(bench.store, bench.study)))


def test_nothing_is_suggested_before_the_sample_which_is_fixed_afterwards(assisted):
    assert assisted.screens(0) == []
    sample = assisted.desk(0)["texts"]
    assisted.code_sample(0)
    assert assisted.screens(1) == []
    assisted.take(0, assisted.screens(0))
    assert assisted.desk(0)["texts"] == []
    assert "fixed when you went on" in assisted.save(0, decision(sample[0]["id"], []))[0]
    with pytest.raises(Refusal, match="stay as they are"):
        assisted.open(overlap=1)


def test_a_coder_who_confirms_everything_is_exposed_and_no_plant_is_stored(assisted):
    store, study = assisted.store, assisted.study
    for coder in (0, 1):
        assisted.code_sample(coder)
        while screens := assisted.screens(coder):
            assisted.take(coder, screens, reads=coder == 0)
    careful, hasty = (summary := coding_summary(store, study)).progress
    assert careful.caught == careful.planted > 0 and hasty.caught == 0
    assert summary.inattentive == [hasty]
    freeze(store, study)
    ledger = read_ledger(store, study)
    planted = [text for text in ledger.texts if check_of(study, text) == "planted"]
    assert all(ledger.agreed(text) == set(assisted.meaning(text.text)) for text in planted)
    coders = results.agreement_codes(store, study).groupby("text_id").coder.nunique()
    assert set(coders.index[coders > 1]) == {t.token for t in ledger.texts if ledger.is_shared(t)}

    data = StudyData(store, study)
    methods = " ".join(methods_paragraphs(data, Scoring(resampling=Resampling(100))))
    assert f"caught {careful.caught} of {careful.planted + hasty.planted} planted" in methods
    assert f"Coder 2 caught only 0 of {hasty.planted}" in " ".join(cautions(data))
    _, use, shifts = assistance_section(data, 1).blocks
    assert list(use.frame.who) == ["All", "Coder 1", "Coder 2", "Model-X", "People"]
    assert use.frame.shown[0] == careful.suggested + hasty.suggested
    assert list(shifts.frame.model) == ["Model-X"]


def test_a_withheld_suggestion_is_what_the_shift_in_f1_is_made_of(assisted):
    ledger = read_ledger(assisted.store, assisted.study)
    text = next(t for t in ledger.texts if not ledger.is_shared(t) and check_of(assisted.study, t) == "withheld")
    coder = [member.id for member in assisted.coders].index(*ledger.coders_of(text))
    assisted.save(coder, decision(text.token, [WAXY], aid="withheld", suggested=[SMILING]))
    freeze(assisted.store, assisted.study, unfinished=True)
    unblind(assisted.store, assisted.study)
    tables = [table(assisted.store, assisted.study) for table in (results.consensus_cues, results.cues_if_suggested)]
    assert [set(cues.deviation) - {""} for cues in tables] == [{"waxy"}, {"smiling"}]


def test_screens_are_the_same_when_people_and_the_model_swap_texts(tmp_path):
    def screens(home, human, model):
        bench = Bench(open_store(Settings(home=home)))
        for start in range(0, len(human), 3):
            bench.person(*human[start : start + 3])
        bench.model(". ".join(model))
        bench.open(mode="assisted", overlap=0.3).code_sample(0)
        found = bench.screens(0)
        bench.store.close()
        return found

    texts = [
        f"{how} {cue}"
        for how, cue in product(("very", "quite", "really", "fairly"), ("big eyes", "waxy skin", "warm smile"))
    ]
    assert screens(tmp_path / "one", texts[:6], texts[6:]) == screens(tmp_path / "other", texts[6:], texts[:6]) != []


def test_a_connected_model_suggests_without_being_told_a_source(assisted, settings):
    prompts = []

    def reply(asked):
        prompts.append(asked.prompt)
        numbers = json.loads(re.search(r"Texts:\n(\{.*?\n\})", asked.prompt, re.DOTALL)[1])
        return json.dumps({number: [["face.likeness.toy", "neutral"]] for number in numbers})

    with (
        MockServer(reply=reply) as server,
        coder_for("openai:mock", loader(replace(settings, base_url=server.url)), "") as model,
    ):
        prepare_suggestions(assisted.store, assisted.study, model)
    assisted.code_sample(0)
    assert {screen["suggested"] for screen in assisted.screens(0)} <= {(("face.likeness.toy", "neutral"),), None}
    assert prompts and not any("Model-X" in prompt for prompt in prompts)
    assert coding_summary(assisted.store, assisted.study).automatic_coder is None
