import json

import numpy as np
import pytest
from PIL import Image

from tests.lite.sights import sight_of
from train import calibrate as script
from train.calibration import scores
from train.calibration.cues import fit_detector
from uvestudy.engines.lite import LiteEngine
from uvestudy.engines.lite.calibration import SHIPPED, read_calibration
from uvestudy.engines.lite.cues import evidence, known_cues
from uvestudy.engines.lite.phrases import direction
from uvestudy.errors import Refusal

FACES = 30
LEVELS = np.random.default_rng(0).uniform(1.5, 4.5, (FACES, 2)).round(2)


def rated_sight(number):
    human_likeness, affinity = LEVELS[number] - 3
    towards = human_likeness * direction("scales", "human_likeness") + affinity * direction("scales", "friendly")
    return sight_of("robot", number, 0.1 * towards)


@pytest.fixture(autouse=True)
def two_repeats(monkeypatch):
    monkeypatch.setattr(scores, "REPEATS", 2)


@pytest.fixture
def refit(tmp_path, monkeypatch, capsys):
    """Runs the command on made-up faces, whose first pixel says which made-up Sight is theirs."""
    monkeypatch.setattr(script, "see", lambda image, cache: rated_sight(image.getpixel((0, 0))[0]))
    for number in range(FACES):
        pixels = np.random.default_rng(number).integers(0, 255, (64, 64, 3), dtype="u1")
        pixels[0, 0] = number
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")

    def run(*options, header="", more=lambda number: ""):
        rows = [f"{number}.png,{a},{b}{more(number)}" for number, (a, b) in enumerate(LEVELS)]
        (tmp_path / "t.csv").write_text("\n".join([f"image,human_likeness,affinity{header}", *rows]))
        output = tmp_path / "mine.json"
        script.main([str(tmp_path / "t.csv"), "--images", str(tmp_path), "--output", str(output), "--json", *options])
        return json.loads(capsys.readouterr().out), read_calibration(output)

    return run


def test_a_refit_learns_the_ratings_and_keeps_the_mark_on_unrated_scores(refit):
    printed, calibration = refit()
    assert printed["affinity"]["r"] > 0.9 and printed["affinity"]["faces"] == FACES and printed["hair"] is None
    assert len(calibration.training_hashes) == FACES
    parts = calibration.parts(rated_sight(3))
    low, high = parts["affinity"].interval
    assert low < LEVELS[3, 1] < high and parts["affinity"].caveat is None
    assert "No human ratings" in parts["hair"].caveat and parts["hair"].interval is None


def test_a_local_score_that_people_rated_loses_the_mark(refit):
    _, calibration = refit(header=",texture", more=lambda number: f",{LEVELS[number, 0]}")
    parts = calibration.parts(rated_sight(3))
    assert parts["texture"].caveat is None and parts["texture"].interval and parts["geometry"].caveat


def test_the_test_split_is_never_fitted_to(refit):
    printed, calibration = refit(header=",split", more=lambda number: ",test" if number < 6 else ",train")
    assert printed["affinity"]["faces"] == len(calibration.training_hashes) == FACES - 6


def test_too_few_faces_are_refused_and_nothing_is_written(refit, tmp_path):
    with pytest.raises(Refusal, match=r"10 different pictures.*needs 20"):
        refit(header=",split", more=lambda number: ",test" if number < 20 else ",train")
    assert not (tmp_path / "mine.json").exists()


def test_an_anchored_score_says_so_and_anchors_can_be_turned_off(refit):
    person = sight_of("person", towards=-0.1 * direction("scales", "friendly"))
    anchored, free = (refit(*options)[1].parts(person)["affinity"] for options in ([], ["--no-anchors"]))
    assert anchored.score == pytest.approx(3.7) and "assumed anchor" in anchored.caveat
    assert free.score != pytest.approx(3.7) and free.caveat is None


def test_no_rating_of_a_face_or_of_its_copy_reaches_its_held_out_score():
    sights, groups = [rated_sight(number) for number in range(FACES)], [0, 0, *range(2, FACES)]
    changed = np.concatenate([[5, 5], LEVELS[2:, 1]])
    before, after = (scores.held_out("affinity", sights, ratings, groups) for ratings in (LEVELS[:, 1], changed))
    assert np.array_equal(before[:, :2], after[:, :2]) and not np.allclose(before[:, 2:], after[:, 2:])


def test_a_detector_learns_its_cue():
    cue = known_cues()["machinery"]
    sights = [sight_of("robot", seed, seed % 2 * 0.2 * direction("cues", cue.key)) for seed in range(22)]
    detectors = {cue.key: fit_detector(cue, sights[2:], [seed % 2 == 1 for seed in range(20)])}
    assert evidence(sights[0], cue, detectors) < 0 < evidence(sights[1], cue, detectors)


@pytest.mark.parametrize("line", ["[]", "{", '{"image": "a.png"}', '{"image": "a", "geometry": {"score": 9}}', "\xff"])
def test_a_bad_line_of_model_labels_is_refused_by_number(tmp_path, line):
    (tmp_path / "labels.jsonl").write_bytes(b"\n" + line.encode("latin-1"))
    with pytest.raises(Refusal, match="line 2"):
        script.read_model_labels(tmp_path / "labels.jsonl")


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:500],
        lambda text: text.replace('"hair"', '"fur"'),
        lambda text: text.replace('"format":1', '"format":2'),
        lambda text: text.replace('"weights":[', '"weights":[0,'),
    ],
)
def test_a_damaged_calibration_is_refused_by_name(tmp_path, damage):
    (tmp_path / "mine.json").write_text(damage(SHIPPED.read_text()))
    with pytest.raises(Refusal, match=r"mine\.json is not a calibration"):
        LiteEngine(tmp_path / "mine.json")


def test_a_missing_calibration_is_refused(tmp_path):
    with pytest.raises(Refusal, match="cannot be read"):
        LiteEngine(tmp_path / "absent.json")
