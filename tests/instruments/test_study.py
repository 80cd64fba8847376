import shlex
from collections import Counter
from functools import cache
from random import Random

import numpy as np
import pandas as pd
import pytest
from PIL import ImageFilter
from pytest import approx

from analysis import comfort_score, level_features, ranking, realism_inconsistency
from tests.factory import join, make_study, picture, take_part
from tests.instruments.simulation import (
    add_blends,
    add_sets,
    aligned_pair,
    p_real,
    portrait,
    realism_tables,
    true_indices,
)
from uvestudy.errors import Refusal
from uvestudy.files.options import TableOptions
from uvestudy.files.spreadsheets import csv_bytes
from uvestudy.instruments.baselines import baseline_predictions, comfort_fits, fit_comfort
from uvestudy.instruments.embeddings import embeddings_of
from uvestudy.instruments.rankers import Ranker, machine_ranks, rank_sets
from uvestudy.jobs import run_apart
from uvestudy.library import list_stimuli
from uvestudy.report import instruments
from uvestudy.report.document import Caution, Report
from uvestudy.report.html import as_page
from uvestudy.study.blocks import Block
from uvestudy.study.creation import create_study
from uvestudy.study.scripted import play
from uvestudy.study.studies import get_study, set_state
from uvestudy.study.tasks import task_of
from uvestudy.study.tasks.base import Trial
from uvestudy.web import jobs

DTI = "dti_1 | One | scale 1-6: No; Yes\ndti_2 | Two | scale 1-6: No; Yes | reversed\nage | Age | number 16-99"


def open_study(store, *blocks):
    return set_state(store, create_study(store, "s", None, seed=1, blocks=blocks), "open")


def report_of(store, study):
    return Report("", "", instruments.sections(store, study))


def frames_of(report):
    return {table.name: table.frame for table in report.tables}


def test_each_stimulus_comes_twice_with_the_anchors_swapped_after_the_practice(store):
    blends = add_blends(store)
    study = open_study(store, Block("choice"))
    first, second = (join(store, study).plan.trials for _ in range(2))
    assert [trial.detail["practice"] for trial in first] == [True] * 2 + [False] * 34
    assert Counter((trial.stimuli[0], trial.detail["real_on"]) for trial in first[2:]) == Counter(
        (blend.id, side) for blend in blends for side in ("left", "right")
    )
    assert first != second


def test_with_one_group_each_participants_take_the_groups_in_turn_in_both_blocks(store):
    groups = {s.id: s.category for name in ("cat", "man") for s in add_blends(store, name, name, side=32)}
    study = open_study(store, *(Block(kind, {"one_group_each": True}) for kind in ("choice", "indices")))
    seen = [{groups[trial.stimuli[0]] for trial in join(store, study).plan.trials} for _ in range(3)]
    assert seen == [{"cat"}, {"man"}, {"cat"}]


@pytest.mark.parametrize(
    ("kind", "detail", "response"),
    [
        ("choice", {}, {"side": None, "ended": "key"}),
        ("choice", {}, {"side": "left", "ended": "limit"}),
        ("indices", {"items": ["warmth_1"]}, {"ratings": {"warmth_1": 4}}),
        ("indices", {"items": ["warmth_1"]}, {"ratings": {}}),
        ("comfort", {}, {"realism": 0, "discomfort": True, "parts": []}),
        ("ranking", {"reason": False}, {"order": [0, 0], "moves": 1}),
        ("ranking", {"reason": True}, {"order": [1, 0], "moves": 1, "reason": " "}),
    ],
)
def test_a_response_that_does_not_answer_its_trial_is_not_stored(kind, detail, response):
    with pytest.raises(ValueError):
        task_of(kind).check(Trial(kind, (1, 2), detail), response)


def test_the_report_recovers_what_scripted_people_did_and_its_exports_reproduce_it(
    store, command, tmp_path, monkeypatch
):
    add_blends(store)
    add_sets(store)
    blocks = [Block("questionnaire", {"items": DTI}), Block("choice"), Block("indices"), Block("comfort")]
    study = make_study(store, blocks=[*blocks, Block("ranking", {"collection": "ranking"})])
    library, streams = {stimulus.id: stimulus for stimulus in list_stimuli(store, None)}, cache(Random)

    def respond(trial):
        # Trials come in a new order at every run, so each image has random numbers of its own.
        images, rng = [library[stimulus] for stimulus in trial.stimuli], streams(f"{trial.kind} {trial.stimuli}")
        if trial.kind == "questionnaire":
            return {"answers": {"dti_1": 4, "dti_2": 3, "age": 30}}
        if trial.kind == "ranking":
            return {"order": sorted(range(4), key=lambda at: images[at].levels["level"]), "moves": 2, "reason": "why"}
        if trial.kind == "comfort":
            return {"realism": 2, "discomfort": images[0].ratings["affinity"] < 2, "parts": ["eyes"]}
        set1, set2 = images[0].levels["set1"], images[0].levels["set2"]
        if trial.kind == "indices":
            means = true_indices(set1, set2)
            rated = {item: round(rng.gauss(means[item[:-2]], 0.5)) for item in sorted(trial.detail["items"])}
            return {"ratings": {item: max(-3, min(3, value)) for item, value in rated.items()}}
        if rng.random() < 0.1:
            return {"side": None, "ended": "limit"}
        on_left = (rng.random() < p_real((set1 + set2) / 12)) == (trial.detail["real_on"] == "left")
        return {"side": "left" if on_left else "right", "ended": "key"}

    for _ in range(12):
        play(store, study, respond, "real")
    take_part(store, study, kind="simulated")
    command("instruments", "rank", study.name, "--heuristics")
    frames = frames_of(report_of(store, study))
    assert frames["choice-boundaries"]["choices"].tolist() == [12 * 14] * 3
    assert frames["choice-boundaries"]["position"].tolist() == approx([0.6] * 3, abs=0.06)
    assert frames["moore"]["k"].tolist() == approx([0.6] * 3)
    assert frames["index-reliability"].set_index("index").at["realism", "alpha"] > 0.85
    assert frames["path-fit"].loc[0, ["n", "df"]].tolist() == [12 * 17, 2]
    assert frames["scales"].loc[0, ["scale", "mean", "items"]].tolist() == ["dti", 4, 2]
    assert sorted(frames["comfort-survey"]["comfort"]) == [0] * 3 + [100] * 6
    assert frames["level-agreement"]["agreement"].tolist() == [1] * 4
    assert frames["rankers"].loc[0, ["source", "sets"]].tolist() == ["image heuristics", 2]

    monkeypatch.chdir(tmp_path)
    exported, again = instruments.tables(store, study), {}
    for name, (frame, _) in exported.items():
        (tmp_path / name).write_bytes(csv_bytes(frame.sample(frac=1, random_state=0)))
    for _, line in exported.values():
        again |= command(*shlex.split(line)) if line else {}
    assert again.keys() == frames.keys()
    for name, frame in frames.items():
        numbers = frame.select_dtypes("number").columns
        assert pd.DataFrame(again[name])[numbers].to_numpy(float) == approx(frame[numbers].to_numpy(float), nan_ok=True)


def test_one_participant_gets_a_report_that_says_what_it_cannot_compute(store):
    add_blends(store)
    study = open_study(store, Block("choice"), Block("indices"))
    assert instruments.sections(store, study) == []
    agreeable = {"choice": lambda trial: {"side": trial.detail["real_on"], "ended": "key"}}
    agreeable["indices"] = lambda trial: {"ratings": dict.fromkeys(trial.detail["items"], 0)}
    play(store, study, lambda trial: agreeable[trial.kind](trial), "real")
    report = report_of(store, study)
    cautions = " ".join(b.text for section in report.sections for b in section.blocks if isinstance(b, Caution))
    assert all(
        reason in cautions for reason in ("Every choice is the same", "two or more participants", "does not vary")
    )
    assert cautions.count("two or more participants") <= 2 and "log_time" not in cautions
    assert "undefined" in as_page(report)


def test_images_that_are_no_blends_get_their_means(store):
    own = {"collection": ""}
    study = make_study(
        store, blocks=[Block("choice", own), Block("indices", own | {"indices": ["eeriness"]}), Block("ranking")]
    )
    take_part(store, study)
    frames = frames_of(report_of(store, study))
    assert frames["choice-images"]["n"].tolist() == [2] * 9
    assert len(frames["index-images"]) == 9
    assert frames["average-ranks"].groupby("set").size().tolist() == [5, 4]
    assert "level-agreement" not in frames


def test_the_comfort_score_is_a_held_out_baseline_that_counts_missed_faces(any_store):
    study = make_study(any_store, blocks=[Block("comfort")])
    assert baseline_predictions(any_store, study).empty
    with pytest.raises(Refusal, match="0 of 9 images could be measured"):
        fit_comfort(any_store, study)
    validation = fit_comfort(any_store, study, whole_image=True)
    baseline = baseline_predictions(any_store, study)
    assert set(baseline["model"]) == {"comfort score (whole image)"}
    assert baseline["predicted"].tolist() == approx((1 + validation.predictions["1"] / 25).tolist())
    assert baseline["rated"].tolist() == [1.5, 2.5, 4.0] * 3
    assert np.isnan(comfort_fits(any_store, study)["ratings, whole image"].models["r"].iloc[-1])


def test_a_fit_to_the_survey_is_reported_but_is_no_prediction_of_affinity(store, command):
    study = make_study(store, blocks=[Block("comfort")])
    command("instruments", "comfort", study.name, "--survey", "--whole-image", status=1)
    take_part(store, study)
    command("instruments", "comfort", study.name, "--survey", "--whole-image")
    assert "comfort-survey-whole-image-models" in frames_of(report_of(store, study))
    assert baseline_predictions(store, study).empty


def test_the_tabs_jobs_store_their_measures_and_a_refusal_crosses_from_their_process(store, settings, tiny_network):
    add_sets(store)
    study = make_study(store, blocks=[Block("ranking", {"collection": "ranking"})])
    assert jobs.embed_images(settings, study.name, tiny_network) == "Embedded 8 images."
    assert jobs.fit_comfort(settings, study.name, "ratings", True).startswith("Fitted to 9 images")
    assert [one.features.shape for one in embeddings_of(store, study)] == [(8, 16)]
    assert list(comfort_fits(store, study)) == ["ratings, whole image"]
    with pytest.raises(Refusal, match="no study"):
        run_apart(jobs.embed_images, settings, "absent", tiny_network)


def test_a_set_that_a_ranker_fails_on_stays_unranked(store):
    add_sets(store)
    study, answers = open_study(store, Block("ranking", {"collection": "ranking"})), [[3, 2, 1, 0]]

    def order(images):
        if not answers:
            raise Refusal("No order.")
        return answers.pop()

    assert rank_sets(store, study, Ranker("m", order)) == ["Set s2: No order."]
    with pytest.raises(Refusal, match="none of the sets"):
        rank_sets(store, study, Ranker("m", order))
    assert machine_ranks(store, study)["image"].tolist() == ["L4_1.png", "L3_1.png", "L2_1.png", "L1_1.png"]


def test_commands_go_from_files_to_studies_and_their_measures(store, command, tmp_path, tiny_network):
    pair = [tmp_path / f"{name}.png" for name in ("real", "model", "mask")]
    for image, path in zip(aligned_pair(), pair, strict=True):
        image.save(path)
    added = command("instruments", "add-entity", "Ada L", *pair)
    assert {"image": "Ada L_6-6.png", "set1": 6, "set2": 6, "inconsistency": 0} in added
    assert command("instruments", "create", "a", "realism")["blocks"] == ["choice", "indices", "questionnaire"]

    for number in range(6):
        picture(number).save(tmp_path / f"{number}.png")
    sets = pd.DataFrame({"Image": range(6), "Set": [*"aabbcc"], "Level": ["L1", "L2"] * 3})
    sets.assign(Image=[0, 1, 2, 3, 4, 9]).to_csv(tmp_path / "sets.csv", index=False)
    command("instruments", "add-sets", tmp_path / "sets.csv", "--images", tmp_path, status=1)
    assert "row 7" in command.stderr
    assert list_stimuli(store, "ranking") == []
    sets.to_csv(tmp_path / "sets.csv", index=False)
    command("instruments", "add-sets", tmp_path / "sets.csv", "--images", tmp_path)
    command("instruments", "create", "b", "ranking")
    command("instruments", "embed", "b", "--network", tiny_network)
    frames = frames_of(report_of(store, get_study(store, "b")))
    assert frames["set-distances"].loc[0, ["set", "n", "n_real"]].tolist() == ["Level 2", 3, 3]
    assert len(frames["clusterings"]) == 4


def test_the_analysis_scripts_run_on_tables_and_the_images_beside_them(tmp_path, tiny_network, monkeypatch):
    for number in range(6):
        portrait().filter(ImageFilter.GaussianBlur(number / 4)).save(tmp_path / f"{number}.png")
    rows = {"image": range(6), "set": [*"aaabbb"], "level": [1, 2, 3] * 2, "rank": [1, 2, 3, 1, 3, 2]}
    pd.DataFrame(rows | {"comfort": range(0, 90, 15)}).to_csv(tmp_path / "table.csv", index=False)
    for name, frame in zip(("choices", "ratings"), realism_tables(8), strict=True):
        frame.to_csv(tmp_path / f"realism-{name}.csv", index=False)
    monkeypatch.setattr(level_features, "NETWORK", tiny_network)

    def frames(script, table="table.csv"):
        return frames_of(Report("", "", script.analyse(tmp_path / table, TableOptions())))

    assert frames(ranking)["level-agreement"]["agreement"].tolist() == [1, 0.5, 0.5]
    assert frames(level_features)["set-distances"]["set"].tolist() == ["Level 2", "Level 3"]
    assert frames(comfort_score)["comfort-face-regions"]["n"].tolist() == [6] * 7
    assert len(frames(realism_inconsistency, "realism-ratings.csv")["moore"]) == 3
