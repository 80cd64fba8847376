"""Whatever was irregular in a study's history is in its methods and in its cautions."""

import hashlib
import re

import pytest

from benchmarks.simulated_study import Simulation, Size
from tests.factory import add_faces
from tests.report.reading import FixedCoder
from uvestudy.coding.automatic import code_automatically
from uvestudy.coding.calibration import begin_first_pass, start_round
from uvestudy.coding.reading import read_ledger
from uvestudy.coding.work import Codes, save_work
from uvestudy.report.analyses import Scoring, analyses, planned_scoring
from uvestudy.report.exports import export_files
from uvestudy.report.methods import methods_paragraphs
from uvestudy.report.sections.overview import cautions
from uvestudy.report.study_data import StudyData
from uvestudy.stats.bootstrap import Resampling
from uvestudy.study.analysis_plan import AnalysisPlan, lock_plan
from uvestudy.study.creation import create_study
from uvestudy.study.participants import list_participants, set_excluded
from uvestudy.study.sample_changes import swap_face
from uvestudy.study.sampling import Sampling
from uvestudy.study.studies import get_study, sample_of, set_state

SCORING = Scoring(resampling=Resampling(100))
HIDDEN = "Results by source stayed hidden until the coding was done."


@pytest.fixture
def collected(store):
    simulation = Simulation(store, Size(per_cell=1, participants=3, models=1))
    simulation.collect()
    return simulation


def finish(simulation):
    """Code everything, and look at the results."""
    simulation.code()
    simulation.reconcile()
    assert len(data_of(simulation).consensus)


def data_of(simulation):
    return StudyData(simulation.store, get_study(simulation.store, simulation.study.name))


def told(simulation, scoring=SCORING):
    data = data_of(simulation)
    return " ".join(methods_paragraphs(data, scoring)), " ".join(cautions(data, scoring.min_support))


def table_of(simulation, file, name):
    analysis = next(a for a in analyses(data_of(simulation), SCORING) if file in [s.file for s in a.sources])
    return next(block.frame for block in analysis.sections()[0].blocks if getattr(block, "name", "") == name)


def exclude_first(simulation):
    set_excluded(simulation.store, list_participants(simulation.store, simulation.study)[:1], True, "odd answers")


def test_a_study_run_by_the_book_has_no_caution_even_with_an_exclusion_made_blind(collected):
    exclude_first(collected)
    finish(collected)
    set_state(collected.store, collected.study, "closed")
    methods, warnings = told(collected)
    assert (HIDDEN in methods, "Irregularities" in methods, warnings) == (True, False, "")


def test_a_first_look_is_told_and_the_results_are_not_said_to_have_stayed_hidden(collected):
    code_automatically(collected.store, collected.study, FixedCoder())
    finish(collected)
    for text in told(collected):
        assert "a first look by an automatic coder (a fixed coder)" in text
        assert HIDDEN not in text


def test_a_swapped_face_is_told_with_its_reason(store):
    add_faces(store, per_cell=2)
    study = create_study(store, "faces", Sampling(per_cell=1), seed=1)
    swap = swap_face(store, study, sample_of(store, study)[0].stimulus.name, "blurred")
    methods = " ".join(methods_paragraphs(StudyData(store, study), SCORING))
    assert f"{swap.removed} was replaced by {swap.added}, drawn at random. The reason given was “blurred”." in methods


def test_a_late_exclusion_is_told_and_the_result_is_also_given_with_that_person(collected):
    finish(collected)
    before = table_of(collected, "cues.csv", "cues-deviation").f1.iloc[0]
    exclude_first(collected)
    methods, warnings = told(collected)
    for text in (methods, warnings):
        assert re.search(r"After scores by source could first be seen \(.*?\), 1 participant was excluded\.", text)
    texts, excluded, n = map(int, re.search(r"came to (\d+) .* also covers (\d+) .*\(n = (\d+)\)", methods).groups())
    assert texts + excluded == n
    both = table_of(collected, "cues-with-excluded.csv", "flagged-cues").set_index("who")
    assert both.participants.to_dict() == {"As analysed": 2, "With the excluded": 3}
    assert both.f1["With the excluded"] == before


def test_a_late_batch_is_told(collected):
    finish(collected)
    collected.take_part()
    finish(collected)
    for text in told(collected):
        assert re.search(r"A late batch of \d+ texts, by 1 participant, was coded apart", text)
        assert "1 more participant joined" in text
        assert HIDDEN not in text


def test_a_changed_plan_is_told_with_its_reason_and_sets_the_analysis(collected):
    store, study = collected.store, collected.study
    lock_plan(store, study, AnalysisPlan(participants=3))
    finish(collected)
    locked = lock_plan(store, study, AnalysisPlan(participants=3, min_support=2, primary_level="attribute"), "noisy")
    exclude_first(collected)
    planned = planned_scoring(store, study, None, SCORING.resampling)
    assert (planned.min_support, data_of(collected).primary_level) == (2, "attribute")
    for text in told(collected, planned):
        assert "the minimum support from “1” to “2”. The reason given was “noisy”." in text
        assert "locked after scores by source could be seen" in text
        assert "but this analysis uses" not in text
    for text in told(collected):
        assert "The plan's minimum support is 2, but this analysis uses 1." in text
    bundle = export_files(store, study, "bundle", planned)
    assert hashlib.sha256(bundle["plan-2.json"]).hexdigest() == locked.hash
    assert locked.hash in bundle["README.md"].decode()
    assert re.search(rb"no exclusion rule applies: S000\d", bundle["README.md"])


def test_a_calibration_round_is_told_and_its_texts_are_left_out_of_the_agreement(collected):
    store, study = collected.store, collected.study
    collected.open_desk()
    start_round(store, study, 5)
    ledger = read_ledger(store, study)
    for coder in collected.coders:
        work = [Codes(text=t.token, verdict="none", round=1) for t in ledger.texts if t.id in ledger.calibrated]
        save_work(store, study, coder, work)
    begin_first_pass(store, study)
    finish(collected)
    methods, _ = told(collected)
    assert "In calibration round 1, 3 coders coded 5 texts" in methods
    assert "Agreement leaves out 5 texts" in methods
    assert f"(n = {len(ledger.texts) - 5})" in methods
    assert list(table_of(collected, "calibration-1.csv", "calibration").n) == [5, 5, 5]
