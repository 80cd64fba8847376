import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from tests.lite.made_up import features_of
from uvestudy.cli import main
from uvestudy.engines import loading
from uvestudy.engines.lite import LiteEngine
from uvestudy.engines.lite.engine import assess_features
from uvestudy.engines.lite.refit import Refit, refit
from uvestudy.engines.lite.weights import VERSION, load_weights
from uvestudy.errors import Refusal
from uvestudy.files.copies import perceptual_hash

FACES = 40
FEATURES = [features_of(None, seed=seed, noise=0.02) for seed in range(FACES)]
SHIPPED = np.array([assess_features(features, load_weights()).affinity.score for features in FEATURES])
# Raters who agree with the engine's order, and use a lower and wider stretch of the scale.
HARSH = 2 + 1.3 * (SHIPPED - SHIPPED.mean())


def rated(ratings):
    hashes = (np.random.default_rng(seed).bytes(64).hex() for seed in range(FACES))
    return [(*face, {"affinity": rating}) for *face, rating in zip(FEATURES, hashes, ratings, strict=True)]


def test_a_refit_moves_to_the_raters_scale_and_the_terms_still_add_up():
    fitted = refit(rated(HARSH), "harsh raters")
    line, found, shipped = (
        fitted.corrections["affinity"],
        assess_features(FEATURES[0], load_weights(), fitted),
        assess_features(FEATURES[0], load_weights()),
    )
    assert line.after.mae < 0.05 < 0.3 < line.before.mae and found.affinity.score == pytest.approx(HARSH[0], abs=0.05)
    assert [cue.effect for cue in found.cues] == pytest.approx([line.slope * cue.effect for cue in shipped.cues])
    assert found.breakdown.unexplained == pytest.approx(line.slope * shipped.breakdown.unexplained, abs=0.05)
    assert found.human_likeness.score == shipped.human_likeness.score


def test_ratings_that_have_nothing_to_do_with_the_faces_gain_no_correlation():
    noise = np.random.default_rng(1).uniform(1, 5, FACES)
    after = refit(rated(noise), "noise").corrections["affinity"].after
    assert after.r_low < 0 and after.margin > 1.4


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `uvestudy refit` on pictures whose first pixel says which made-up Features is theirs."""
    engine = SimpleNamespace(embed=lambda image: FEATURES[image.getpixel((0, 0))[0]])
    engine.plain = engine
    monkeypatch.setattr(loading, "load_lite", lambda: engine)

    def run(held_back):
        rows = ["image,human_likeness,affinity,split"]
        for number, rating in enumerate(HARSH.clip(1, 5)):
            pixels = np.random.default_rng(number).integers(0, 255, (64, 64, 3), dtype="u1")
            pixels[0, 0] = number
            Image.fromarray(pixels).save(tmp_path / f"{number}.png")
            rows.append(f"{number}.png,{1 + number / 10},{rating},{'test' if number < held_back else 'train'}")
        (tmp_path / "t.csv").write_text("\n".join(rows))
        options = ["--images", str(tmp_path), "--output", str(tmp_path / "mine.json"), "--json"]
        return main(["refit", str(tmp_path / "t.csv"), *options]), capsys.readouterr()

    return run


def test_the_command_leaves_out_the_test_split_and_writes_the_file(command, tmp_path):
    status, printed = command(held_back=6)
    fitted = Refit.model_validate_json((tmp_path / "mine.json").read_text())
    assert status == 0 and len(fitted.training_hashes) == FACES - 6 and "Left out 6 images" in printed.err
    assert json.loads(printed.out)["affinity"]["after"] == fitted.corrections["affinity"].after.model_dump()


def test_a_near_copy_of_a_picture_that_the_engine_was_fitted_to_is_noted(command, tmp_path, monkeypatch):
    command(held_back=0)
    exact = perceptual_hash(Image.open(tmp_path / "0.png"))
    near = f"{int(exact[0], 16) ^ 1:x}{exact[1:]}"
    monkeypatch.setattr(load_weights().record, "training_hashes", (near,))
    assert "fitted to 1 of these pictures" in command(held_back=0)[1].err


def test_too_few_faces_are_refused_and_nothing_is_written(command, tmp_path):
    status, printed = command(held_back=30)
    assert status and "needs 20" in printed.err and not (tmp_path / "mine.json").exists()


def test_a_fit_records_its_weights_and_is_refused_where_those_are_unknown(tmp_path):
    text = refit(rated(HARSH), "harsh raters").model_dump_json()
    (tmp_path / "mine.json").write_text(text)
    assert LiteEngine(tmp_path / "mine.json").version == json.loads(text)["version"] == VERSION
    (tmp_path / "mine.json").write_text(text.replace(f'"version":"{VERSION}"', '"version":"99"'))
    with pytest.raises(Refusal, match="version 99 of the weights"):
        LiteEngine(tmp_path / "mine.json")
