"""Tables 3, 5, 6 and 7, from a scripted server and scripted answers whose scores can be worked out by hand."""

import json
import math

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from tests.engines.mock_server import Failure, MockServer
from tests.hosting.sites import eventually
from tests.train.runs import AFFINITIES, command, tiny_arguments
from uvestudy.engines.base import Engine
from uvestudy.engines.vlm import VlmEngine
from uvestudy.errors import Refusal
from uvestudy.files.copies import perceptual_hash
from uvestudy.pcot.adapter import read_adapter_info
from uvestudy.pcot.assessment import Assessment, Part
from uvestudy.pcot.queries import query_for
from uvestudy.training.answers import Answer, Entrant
from uvestudy.training.lines import read_lines, split_of
from uvestudy.training.record import read_record
from uvestudy.training.tables import ablation_section, evaluation_section
from uvestudy.training.tower import Tower
from uvestudy.training.variants import VARIANTS

# The test lines are rated 1.5, 3.5 and 4.5 in affinity, and 3.7, 4.2 and 4.7 in human-likeness.
STAGED = (
    "Human-likeness: Close.\nHuman-likeness score: 4.0\nGeometry: Fine.\nGeometry score: 2.0\nTexture: Waxy.\n"
    "Texture score: 2.0\nHair: None.\nHair score: 1.0\nConflict: Some.\nAffinity: Odd.\nAffinity score: {}"
)


def index_of(image, data):
    return next(n for n in range(8) if Image.open(data.parent / f"images/{n}.png").tobytes() == image.tobytes())


@pytest.fixture
def server(data):
    """Free-form, it says 3.5, 3.5 and nothing readable. Prompted, it is half a point high, once at the second try."""

    def reply(asked):
        index = index_of(asked.images[0], data)
        if asked.prompt.startswith(query_for("free-form").prompt):
            return "I would rather not say." if index == 7 else "Pleasant.\nAffinity score: 3.5"
        if index == 5 and asked.prompt == query_for("prompted").prompt:
            return "Hmm."
        return STAGED.format(AFFINITIES[index] + 0.5)

    with MockServer(reply) as server:
        yield server


def run_evaluate(server, data, output, capsys, *more):
    command(
        "evaluate",
        ["openai:big", "--base-url", server.url, "--data", str(data), "--output", str(output), "--json", *more],
    )
    return json.loads(capsys.readouterr().out)


def test_the_tables_hold_both_settings_and_the_mean(server, data, tmp_path, capsys):
    tables = run_evaluate(server, data, tmp_path, capsys, "--no-lite")
    free, prompted, mean = tables["table-5"]
    assert (free["setting"], free["n"], free["failed"], free["r"]) == ("free-form", 2, 1, None)
    assert (prompted["n"], prompted["failed"], prompted["asked_again"]) == (3, 0, 1)
    assert (prompted["r"], prompted["mae"], prompted["r2"]) == pytest.approx((1, 0.5, 1 - 0.75 / (14 / 3)))
    assert mean["mae"] == pytest.approx((1.2 + 0.8 + 1.8) / 3)
    errors = tables["table-6"][0]
    assert (errors["bias"], errors["large_errors"], errors["low_overrated"]) == (1, 0.5, 1)
    # The local scores in the data are a model's own, and free-form answers have no human-likeness.
    rows = [(row["dimension"], row["setting"], row["mae"]) for row in tables["table-3"]]
    assert rows == [
        ("Human-likeness", "prompted", pytest.approx(0.4)),
        ("Human-likeness", "baseline", pytest.approx(2)),
    ]
    assert (tmp_path / "tables/table-5.csv").is_file()


def test_an_answer_is_on_disk_while_an_earlier_images_call_is_still_under_way(server, data, tmp_path, capsys):
    reply = server.reply

    def first_last(asked):
        if index_of(asked.images[0], data) == 5:
            eventually(
                lambda: sum(len(path.read_text().split('"image"')) - 1 for path in tmp_path.glob("answers/*")) == 2
            )
        return reply(asked)

    server.reply = first_last
    assert run_evaluate(server, data, tmp_path, capsys, "--no-lite", "--setting", "prompted")["table-5"][0]["n"] == 3


def test_an_outage_is_not_scored_and_finished_answers_are_not_asked_for_again(server, data, tmp_path, capsys):
    reply, only_prompted = server.reply, ("--no-lite", "--setting", "prompted")
    server.reply = lambda asked: Failure(402) if index_of(asked.images[0], data) == 7 else reply(asked)
    with pytest.raises(Refusal, match=r"no answer for images/7\.png"):
        run_evaluate(server, data, tmp_path, capsys, *only_prompted)
    with next((tmp_path / "answers").iterdir()).open("a") as answers:
        answers.write('\n{"image": "cut off')

    server.reply, server.asked = reply, []
    for _ in range(2):
        assert run_evaluate(server, data, tmp_path, capsys, *only_prompted)["table-5"][0]["n"] == 3
    assert [index_of(asked.images[0], data) for asked in server.asked] == [7]


def test_lite_stands_beside_the_models_with_a_caution_for_images_that_it_was_fitted_to(
    data, tmp_path, capsys, monkeypatch
):
    class Fitted(Engine):
        name = "lite"
        training_hashes = (perceptual_hash(Image.open(data.parent / "images/6.png")),)

        def assess_many(self, images):
            return (Assessment("lite", affinity=Part("Fine.", 3.0)) for _ in images)

    monkeypatch.setattr("uvestudy.engines.loading.load_lite", lambda *_: Fitted())
    command("evaluate", ["--data", str(data), "--output", str(tmp_path)])
    assert "lite was fitted to 1 of these 3 images" in capsys.readouterr().out


def test_variants_are_tested_against_the_full_one_with_holms_correction(data):
    lines = read_lines(data)
    errors = {"full": [0.1, 0.2] * 4, "no-local": [0.3, 0.3, 0.4, 0.5] * 2, "hidden-cot": [0.2, 0.1, 0.3, 0.2] * 2}
    results = {
        Entrant(variant, variant, ("affinity",)): [
            Answer(line.name, "", {"affinity": line.rating("affinity") + error})
            for line, error in zip(lines, errors[variant], strict=True)
        ]
        for variant in errors
    }
    rows = ablation_section(results, lines).blocks[-1].frame.set_index("setting")
    worse, close = (stats.ttest_rel(errors[variant], errors["full"]) for variant in ("no-local", "hidden-cot"))
    assert (rows.t["no-local"], rows.d["no-local"]) == pytest.approx((worse.statistic, worse.statistic / math.sqrt(8)))
    assert (rows.p_holm["no-local"], rows.p_holm["hidden-cot"]) == pytest.approx((2 * worse.pvalue, close.pvalue))
    assert np.isnan(rows.t["full"])


def test_a_model_that_never_parses_gets_a_row_of_failures(data):
    tested = split_of(read_lines(data), "test")
    failures = [Answer(line.name, "", {}, ["?", "?"]) for line in tested]
    results = {Entrant(name, name, ("affinity",)): failures for name in ("full", "image-only")}
    for section in (ablation_section(results, tested), evaluation_section(results, tested)):
        assert section.blocks[0].frame[["n", "failed"]].values.tolist() == [[0, 3], [0, 3]]


@pytest.mark.parametrize(("spread", "decoding"), [(0, "free"), (0.4, "expected")])
def test_ablate_scores_an_adapter_with_soft_labels_as_it_is_served(
    backbone, data, tmp_path, monkeypatch, spread, decoding
):
    used = set()
    monkeypatch.setattr(
        VlmEngine, "_answer", lambda engine, asked: used.add(engine.decoding) or [STAGED.format(3.0)] * len(asked)
    )
    arguments = [*tiny_arguments(backbone("smolvlm"), data, tmp_path), "--set", f"loss.score_spread={spread}"]
    command("ablate", [*arguments, "--max-steps", "1", "--variants", "full", "hidden-cot"])
    assert used == {decoding}


def test_ablate_trains_eight_adapters_from_one_encoding_resumes_and_ends_in_table_7(
    backbone, data, tmp_path, capsys, monkeypatch
):
    """One step teaches a random model nothing, so the adapters are really loaded but their words are scripted."""
    asked, encoded, encode = [], [], Tower._encode

    def answer(engine, questions):
        asked.append((engine.name.rpartition("-")[0], questions[0].prompt))
        return [STAGED.format(AFFINITIES[index_of(question.images[0], data)]) for question in questions]

    monkeypatch.setattr(VlmEngine, "_answer", answer)
    monkeypatch.setattr(Tower, "_encode", lambda tower, sample: encoded.append(sample.image) or encode(tower, sample))
    monkeypatch.setattr("uvestudy.training.run.draw_curve", lambda *_: None)
    arguments = [*tiny_arguments(backbone("smolvlm"), data, tmp_path), "--max-steps", "1", "--json"]
    command("ablate", [*arguments, "--variants", "full", "no-local"])
    capsys.readouterr()
    command("ablate", arguments)

    printed = capsys.readouterr()
    rows = json.loads(printed.out)["table-7"]
    assert [row["variant"] for row in rows] == [*VARIANTS.values(), "Training mean"]
    assert [row["mae"] for row in rows[:9]] == [0] * 9
    assert printed.err.count("already holds") == 2
    assert len(encoded) == 5
    assert len(asked) == 9
    assert ("full", query_for("hidden-cot", tuned=True).prompt) in asked
    assert read_record(tmp_path / "no-overall").measured.scores.keys() == {"affinity"}
    standing = read_adapter_info(tmp_path / "full").standing
    assert "affinity r = 1.00" in standing
    assert "off by 0.00 on average, and a constant guess by 1.27" in standing
