"""Balancing, swapping, the estimate and the protocol. The participants are scripts."""

import html
import itertools
import json
from collections import Counter
from random import Random

import numpy as np
import pytest

from benchmarks.worlds import CueWorld
from tests.factory import add_faces, make_study, picture, take_part
from uvestudy.coding.reading import read_ledger
from uvestudy.errors import Refusal
from uvestudy.library import NewStimulus, add_stimuli, list_stimuli, remove_stimuli
from uvestudy.stats.bootstrap import Resampling
from uvestudy.stats.cue_scores import score_level
from uvestudy.store import models
from uvestudy.study.analysis_plan import AnalysisPlan, lock_plan
from uvestudy.study.blocks import Block
from uvestudy.study.creation import create_study
from uvestudy.study.descriptions import library_of
from uvestudy.study.protocol import protocol_html
from uvestudy.study.readiness import Scope, estimate, f1_interval_width
from uvestudy.study.sample_changes import swap_face, swaps_of
from uvestudy.study.sampling import CELLS, PAPER_CUTS, Grid, Sampling, draw
from uvestudy.study.studies import get_study, sample_of, set_recruiting, set_state
from uvestudy.study.tasks import all_tasks


def add_collection(store, name, per_cell=1):
    points = [point for point in itertools.product((1.5, 3.0, 4.5), (1.5, 2.5, 4.0)) for _ in range(per_cell)]
    ratings = [{"human_likeness": likeness, "affinity": affinity} for likeness, affinity in points]
    add_stimuli(
        store, (NewStimulus(f"{name}{n}.png", picture(n, 8), r) for n, r in enumerate(ratings)), collection=name
    )


@pytest.mark.parametrize("seed", range(20))
def test_a_balanced_draw_is_as_even_as_each_cell_allows(seed):
    rng = Random(seed)
    categories = {key: rng.choice("aaaabbc") for key in range(90)}
    grid = Grid(PAPER_CUTS, {cell: list(range(10 * n, 10 * n + 10)) for n, cell in enumerate(CELLS)})
    drawn = draw(grid, Sampling(per_cell=4), seed, categories)
    for keys in grid.cells.values():
        taken = Counter(categories[key] for key in keys if key in drawn)
        passed_over = {categories[key] for key in keys if key not in drawn}
        assert taken.total() == 4 and all(max(taken.values()) <= taken[one] + 1 for one in passed_over)


def test_a_study_draws_evenly_on_two_collections_whose_names_differ(store, run):
    add_faces(store), add_collection(store, "dolls", 4), add_collection(store, "robots")
    both = ("--collection", "dolls", "--collection", "robots", "--balance", "--per-cell", 1)
    drawn = run("study", "create", "both", *both)["stimuli"]
    assert sorted(Counter(one["image"][:4] for one in drawn).values()) == [4, 5]
    assert len(library_of(store, get_study(store, "both"))) == 45
    assert "nothing to balance" in run("study", "create", "one", "--balance", "--per-cell", 1)
    add_stimuli(store, [NewStimulus("dolls0.png", picture(1))], collection="robots")
    assert "in two of the collections: dolls0.png" in run("study", "create", "clash", *both)


def test_a_face_is_swapped_within_its_cell_on_the_record_until_a_real_participant_joins(store, run):
    add_faces(store, per_cell=3)
    study = create_study(store, "faces", Sampling(per_cell=1), seed=1, blocks=[Block("cues")])
    first, other, *_ = sample_of(store, study)
    take_part(store, study, kind="pilot")
    with store.write() as db:
        models.add_text(
            db, models.ensure(db, study.id, "m", "imported", "", ()).id, first.stimulus.id, "Waxy skin.", {}
        )
    assert read_ledger(store, study).cases
    swap = ("study", "swap", "faces")
    assert "not among the unused" in run(*swap, first.stimulus.name, "--for", "face26.png", "--reason", "x")

    second = run(*swap, first.stimulus.name, "--reason", "blurred")["added"]
    third = swap_face(store, study, second, "a logo").added
    assert {first.stimulus.name, second, third} == {"face00.png", "face01.png", "face02.png"}
    assert (third, first.cell) in [(one.stimulus.name, one.cell) for one in sample_of(store, study)]
    assert [one.reason for one in swaps_of(store, study)] == ["blurred", "a logo"]
    assert read_ledger(store, study).cases == []
    with pytest.raises(Refusal, match="no unused image"):
        swap_face(store, study, third, "again")
    with pytest.raises(Refusal, match="Nothing was removed"):
        remove_stimuli(store, [first.stimulus])
    take_part(store, set_state(store, study, "open"))
    with pytest.raises(Refusal, match="is fixed"):
        swap_face(store, study, other.stimulus.name, "too late")


@pytest.mark.parametrize(("images", "people", "support"), [(45, 30, 1), (18, 30, 1), (45, 10, 1), (45, 30, 3)])
def test_the_expected_width_is_near_the_reports_in_a_world_that_does_not_share_its_guesses(images, people, support):
    def width(seed):
        level = CueWorld(people, images).draw(np.random.default_rng(seed))
        scores = score_level(level, support, Resampling(300)).scores
        return scores.query("kind == 'model' and model == 'sighted'").eval("f1_high - f1_low").item()

    found = np.mean([width(seed) for seed in range(4)])
    assert f1_interval_width(images, images * people, 2, support) == pytest.approx(found, rel=0.25)


def test_an_estimate_for_more_images_scales_a_pilot_and_too_few_people_give_no_width(store):
    study = make_study(store, state="pilot")
    nine, many = (estimate(store, study, Scope(images=images)) for images in (None, 36))
    assert (many.texts_to_code, many.f1_width) == (4 * nine.texts_to_code, pytest.approx(nine.f1_width / 2))
    assert many.minutes - nine.minutes == pytest.approx(27 * 0.5)
    take_part(store, study, kind="pilot")
    assert "for the other number of images" in estimate(store, study, Scope(images=36)).assumptions[0]
    assert f1_interval_width(45, 45, 2, min_support=2) is None


def test_the_protocol_holds_every_screen_the_stimuli_and_the_plan_and_no_code(store):
    options = {"choice": {"collection": ""}, "indices": {"collection": ""}}
    options["questionnaire"] = {"items": "x | Is <b>this</b> odd? | scale 1-3: No; Very"}
    study = make_study(store, blocks=[Block(kind, options.get(kind, {})) for kind in all_tasks()], state="draft")
    study = set_recruiting(store, study, {"completion_code": "SECRET7"})
    locked = lock_plan(store, study, AnalysisPlan(participants=12))
    page = protocol_html(store, study, Scope(), ["Kept in <Ghent>."])
    assert "SECRET7" not in page and "<b>this" not in page and "<Ghent>" not in page
    screens = html.unescape(page[page.index("2. Every screen") : page.index("3. Stimuli")])
    keys = ("cues.question", "rating.affinity_low", "comfort.none", "ranking.reason", "choice.modelled", "agree")
    assert [key for key in (*keys, "indices.eeriness_1_high") if study.words[key] not in screens] == []
    assert "1 (No) to 3 (Very)" in screens and "uncanny valley" in screens and "attention check" in screens
    assert all(image.name in page for image in list_stimuli(store)) and locked.hash in page


def test_commands_do_what_the_prepare_screens_do(store, run, tmp_path):
    make_study(store, state="draft")
    (consent := tmp_path / "consent.txt").write_text("Ours")
    assert run("study", "words", "faces", "agree=Ja", "--file", f"consent={consent}") == {
        "agree": "Ja",
        "consent": "Ours",
    }
    assert run("study", "recruiting", "faces", "places=7")["places"] == 7
    assert "cannot be used" in run("study", "recruiting", "faces", "place=7")
    (blocks := tmp_path / "blocks.json").write_text(json.dumps([*run("study", "blocks", "faces"), {"kind": "rating"}]))
    assert [block["kind"] for block in run("study", "blocks", "faces", blocks)] == ["cues", "rating"]
    assert "not a list of blocks" in run("study", "blocks", "faces", consent)
    assert [step["title"] for step in run("study", "steps", "faces") if step["state"] == "next"] == ["Lock the plan"]
    run("study", "protocol", "faces", "--out", tmp_path / "protocol.html")
    assert "7 participants will be recruited" in (tmp_path / "protocol.html").read_text()
    assert run("demo", "closed") == {"demo": "closed"}

    picture(99).save(tmp_path / "face00.jpg")
    assert "is in the study faces" in run("images", "replace", tmp_path / "face00.jpg")
    assert "add --yes" in run("study", "delete", "faces")
    run("study", "delete", "faces", "--yes")
    assert run("images", "replace", tmp_path / "face00.jpg") == {"replaced": ["face00.png"]}
    assert run("images", "remove", "face01", "FACE02.png") == {"removed": ["face01.png", "face02.png"]}
