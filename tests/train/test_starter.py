"""The starter set, and the loss that knows that 3.1 is near 3.2."""

import json
import random

import numpy as np
import pytest
import torch
from PIL import ImageOps

from tests.rationales.scripts import add_rated
from tests.train.runs import tiny_changes, tiny_recipe
from uvestudy import fits
from uvestudy.engines.lite.engine import LiteEngine
from uvestudy.engines.loading import load_engine
from uvestudy.engines.vlm import VlmEngine
from uvestudy.faces.finder import find_faces
from uvestudy.files.images import load_image
from uvestudy.jobs import SILENT
from uvestudy.library import list_stimuli
from uvestudy.pcot.assessment import PARTS, REAL_PERSON, Assessment, Part
from uvestudy.practice.faces import FOLDER
from uvestudy.training import jobs, starter
from uvestudy.training.cutouts import cut_out, head_mask
from uvestudy.training.lines import read_lines, split_of
from uvestudy.training.loop import summed_loss
from uvestudy.training.lora import with_adapter
from uvestudy.training.run import load_base
from uvestudy.training.samples import digit_labels, make_samples, recipe_processor
from uvestudy.training.tower import Tower


class Teacher(LiteEngine):
    def __init__(self, note=None):
        super().__init__()
        self.note = note

    def assess_many(self, images):
        parts = {name: Part("Plain.", None if name == "conflict" else 3.2) for name in PARTS}
        return (Assessment(self.name, note=self.note, **parts) for _ in images)


@pytest.fixture
def with_faces(monkeypatch):
    """The pictures to learn from, which are only noise, are labelled as a drawn face."""
    lines, face = starter.starter_lines, load_image(FOLDER / "bob.jpg").reduce(2)
    monkeypatch.setattr(starter, "starter_lines", lambda image, *others: lines(face, *others))


def test_soft_labels_are_centred_on_the_score_and_stay_on_the_scale():
    first, second = digit_labels(30, 0.4)
    assert np.dot(first, np.arange(10) + 0.45) == pytest.approx(3.0, abs=0.02)
    assert second == sorted(second, reverse=True)
    first, second = digit_labels(50, 0.4)
    assert (first[0], first[6:], second) == (0, [0] * 4, [1] + [0] * 9)


def test_without_spread_a_scores_weight_multiplies_its_digits_loss_alone(backbone, data):
    folder, lines = backbone("smolvlm"), read_lines(data)[:2]
    recipe = tiny_recipe("smolvlm", folder, "lora.dropout=0")
    processor, base = recipe_processor(folder, recipe.image), load_base(recipe).float()
    model, tower = with_adapter(base, recipe.lora, gradient_checkpointing=False), Tower(base, processor, None)

    def loss(weight):
        samples = make_samples(lines, "full", tiny_recipe("smolvlm", folder, f"loss.score_weight={weight}"), processor)
        assert len(samples[0].soft_labels) == (0 if weight == 1 else 10)
        with torch.no_grad():
            return summed_loss(model, tower, samples).item()

    plain, double, triple = map(loss, (1, 2, 3))
    assert double > plain and triple - double == pytest.approx(double - plain, rel=1e-3)


def test_no_face_is_tested_that_the_teacher_saw_and_none_that_is_held_out_is_learnt(store):
    add_rated(store, 12)
    learnt, tested = starter.starter_split(store, ())
    assert len(tested) == 2 and {s.id for s in learnt} == {s.id for s in list_stimuli(store)} - {s.id for s in tested}
    assert starter.starter_split(store, (tested[0].phash,)) == (learnt, tested[1:])


@pytest.mark.parametrize(("note", "each"), [(None, 5), (REAL_PERSON, 3)])
def test_labels_are_marked_as_a_models_and_real_people_are_not_edited(store, tmp_path, with_faces, note, each):
    add_rated(store, 5)
    starter.write_starter_set(store, tmp_path / "set", Teacher(note), SILENT)
    lines = read_lines(tmp_path / "set" / "rationales.jsonl")
    assert [line.rating("affinity") for line in split_of(lines, "train")] == [None] * 4 * each
    assert all(line.rating("affinity") for line in split_of(lines, "test"))


def test_one_call_builds_the_set_and_tunes_and_the_card_says_how(store, settings, backbone, with_faces, monkeypatch):
    monkeypatch.setattr(jobs, "load_lite", Teacher)
    monkeypatch.setattr("os.nice", lambda by: None)
    monkeypatch.setitem(VlmEngine.__init__.__kwdefaults__, "max_new_tokens", 4)
    add_rated(store, 4)
    changes = tiny_changes("smolvlm", backbone("smolvlm"), "epochs=1")
    assert "15 pictures that lite labelled" in jobs.train_adapter(settings, "smolvlm-256m", None, changes)
    folder = store.home / fits.list_fits(store)[0].model
    assert "15 of the training lines are model-labelled by uvestudy's `lite`" in (folder / "README.md").read_text()
    assert json.loads((folder / "training.json").read_text())["recipe"]["loss"]["score_spread"] > 0
    assert load_engine(str(folder), settings).decoding == "expected"
    assert load_engine(str(folder), settings, decoding="free").decoding == "free"
    assert [path.name.split("-")[0] for path in (folder / "answers").iterdir()] == ["expected"]


def test_a_cut_out_keeps_the_face_and_loses_the_scene():
    face = load_image(FOLDER / "bob.jpg")
    scene = ImageOps.expand(face, face.width // 2, (0, 200, 0))
    (found,) = find_faces(scene)
    copies = [cut_out(scene, found, head_mask(scene, found), random.Random(seed)) for seed in range(3)]
    assert len({copy.getpixel((0, 0)) for copy in copies}) == 3
    for copy in copies:
        assert (np.asarray(copy) == (0, 200, 0)).all(axis=2).mean() < 0.01
        assert copy.width < face.width and len(find_faces(copy)) == 1
