"""Fitting a step to a GPU's memory, the check of a machine, and training as the researcher's job."""

import re
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from benchmarks import full_against_image_only as real_run
from benchmarks import gpu
from benchmarks.random_qwen import TEXT
from tests.hub_mock import mock_hub
from tests.rationales.scripts import add_rated, draft
from tests.train.runs import RECIPE_OF, tiny_changes
from train.lite.examples import LABELS
from uvestudy import fits
from uvestudy.engines.loading import load_engine
from uvestudy.engines.vlm import VlmEngine
from uvestudy.errors import Refusal
from uvestudy.jobs import JobStopped, Reporter
from uvestudy.rationales.export import ExportOptions
from uvestudy.training import jobs as tuning
from uvestudy.training.memory import Passes, passes_for
from uvestudy.training.recipe import read_recipe


def on_card(gigabytes):
    """The paper's batch of Qwen3-VL-4B, whose weights take 9 GB, with samples of 750 tokens."""
    return passes_for(SimpleNamespace(**TEXT), int((gigabytes - 9.5) * 1e9), 70_000_000, 16, 750, 500)


def test_a_small_card_recomputes_and_a_large_one_does_not():
    assert on_card(11) == Passes(1, True)
    assert on_card(24).checkpointing and 4 <= on_card(24).samples < 16
    assert not on_card(80).checkpointing and 4 <= on_card(80).samples < on_card(141).samples <= 16


def test_backing_off_ends_at_one_sample_with_checkpointing():
    tried = [Passes(16, False)]
    while smaller := tried[-1].smaller(750):
        tried.append(smaller)
    assert [(p.samples, p.checkpointing) for p in tried] == [(16, 0), (8, 0), (4, 0), (4, 1), (2, 1), (1, 1)]


def test_a_device_batch_that_is_set_by_hand_holds():
    assert read_recipe(RECIPE_OF["llava"]).speed.fit_to_card
    assert not read_recipe(RECIPE_OF["llava"], ["speed.device_batch=3"]).speed.fit_to_card


def test_the_machine_check_runs_every_stage_at_a_tiny_size(capsys):
    gpu.main(["--tiny"])
    printed = capsys.readouterr().out
    assert printed.endswith("The check passed.\n")
    assert len(re.findall("…$", printed, re.MULTILINE)) == printed.count("done in") == 11


def test_neither_the_real_run_nor_its_teacher_learns_a_tested_identity():
    faces = [SimpleNamespace(source=row.set, identity=row.identity) for row in pd.read_csv(LABELS).itertuples()]
    learnt = real_run.untested(faces)
    assert len(learnt) == 656
    assert {face.identity for face in learnt}.isdisjoint(face.identity for face in faces if face.source == "characters")


def test_the_blind_run_learns_no_identity_that_anyone_rated(shared, tmp_path):
    labels = pd.read_csv(LABELS, index_col="image")
    rows = list(real_run.blind_rows(shared / "data", tmp_path, cutouts=0))
    learnt = labels.loc[[Path(row["image"]).name for row in rows]]
    assert len(learnt) == 575
    assert set(learnt.identity).isdisjoint(labels[labels.set.isin(["characters", "mathur2016"])].identity)
    assert {row["affinity"]["score_source"] for row in rows} == {"model"}


def test_the_job_stops_resumes_scores_publishes_and_outlives_its_folder(
    store, settings, backbone, tmp_path, monkeypatch
):
    monkeypatch.setattr(tuning, "_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("os.nice", lambda by: None)
    # A random model never ends its answer.
    monkeypatch.setitem(VlmEngine.__init__.__kwdefaults__, "max_new_tokens", 4)
    add_rated(store, 4)
    draft(store)
    options, steps = ExportOptions(unreviewed=True, test_share=0.25), []
    job = settings, "smolvlm-256m", options, tiny_changes("smolvlm", backbone("smolvlm"), "epochs=3")

    def stop_at_the_second_step(news):
        if news.text == "Training":
            steps.append(news.done)
            if news.done == 2:
                raise JobStopped

    with pytest.raises(JobStopped):
        tuning.train_adapter(*job, report=Reporter(stop_at_the_second_step))
    assert (len(tuning.latest_curve(settings.home).losses), fits.list_fits(store)) == (2, [])
    assert "Trained adapter-1. Tuned on 3 pictures" in tuning.train_adapter(
        *job, report=Reporter(stop_at_the_second_step)
    )
    assert steps == [1, 2, 3]
    assert {path.name for path in (settings.home / "adapters").rglob("*.png")} == {"loss.png"}

    fits.use_on_demo(store, "adapter-1")
    assert load_engine(fits.demo_spec(store), settings).name.startswith("smolvlm-256m-")
    with mock_hub(tmp_path) as hub:
        tuning.publish_adapter(settings, "adapter-1", "lab/uve", False, "")
    assert hub.repos["lab/uve"].private
    (settings.home / "adapters").rename(tmp_path / "wiped")
    assert fits.demo_spec(store) == "lab/uve"


def test_where_nothing_can_be_trained_the_command_is_given(store, settings, tmp_path, monkeypatch):
    add_rated(store, 2)
    draft(store)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(Refusal, match=r"no CUDA GPU.*`uvestudy train finetune qwen3-vl-4b --data"):
        tuning.train_adapter(settings, "qwen3-vl-4b", ExportOptions(unreviewed=True))
    monkeypatch.setattr(tuning, "memory_bytes", lambda: 4e9)
    with pytest.raises(Refusal, match=r"it has 4 GB of memory.*`uvestudy train finetune"):
        tuning.train_adapter(settings, "smolvlm-256m", ExportOptions())
