import json

import pytest
from PIL import Image

from tests.engines.mock_server import ANSWER, Failure, MockServer
from uvestudy.api import Assessor
from uvestudy.cli import main
from uvestudy.errors import Refusal
from uvestudy.pcot.assessment import PARTS, SCORED_PARTS


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "faces").mkdir()
    for width in (1, 2, 4):
        Image.new("RGB", (width, 9)).save(tmp_path / "faces" / f"{width}.png")
    return tmp_path / "faces"


@pytest.fixture
def server():
    with MockServer(lambda asked: ANSWER.replace("2.5/5", f"2.{asked.images[0].width}/5")) as server:
        yield server


@pytest.fixture
def assess(server, capsys):
    def run(*args, model="openai:big"):
        code = main(["assess", *map(str, args), "--model", model, "--base-url", server.url, "--no-face-check"])
        out, err = capsys.readouterr()
        return code, [json.loads(line) for line in out.splitlines()] if "--json" in args else out, err

    return run


def affinities(lines):
    return [line["affinity"]["score"] if "error" not in line else None for line in lines]


def test_an_image_that_fails_gives_an_error_in_its_place_and_the_others_go_on(assess, folder):
    (folder / "3.png").write_text("not a picture")
    code, lines, err = assess(folder, folder / "absent.png", "--json")
    assert (code, affinities(lines), err) == (1, [2.1, 2.2, None, 2.4, None], "2 of 5 images could not be assessed.\n")
    assert list(lines[0]) == ["image", "model", *PARTS]
    assert (list(lines[2]), lines[2]["image"]) == (["image", "error"], str(folder / "3.png"))
    assert lines[0]["conflict"] == {"text": "Real proportions sit under waxy skin."}


def test_the_plain_output_names_the_model_and_its_standing(assess, folder):
    code, out, _ = assess(folder / "1.png")
    assert (code, out[:31]) == (0, "Model: big. Prompted, not tuned")
    assert "  Texture        2.0  Waxy skin.\n" in out


def test_a_resumed_run_asks_only_about_what_failed_changed_or_was_cut_off(assess, folder, server, tmp_path):
    output, reply = tmp_path / "answers.jsonl", server.reply
    Image.new("RGB", (5, 9)).save(folder / "5.png")
    server.reply = lambda asked: Failure(400) if asked.images[0].width == 2 else reply(asked)
    assert affinities(assess(folder, "--output", output, "--json")[1]) == [2.1, None, 2.4, 2.5]
    output.write_bytes(output.read_bytes()[:-40])
    Image.new("RGB", (7, 9)).save(folder / "4.png")
    server.reply, server.asked = reply, []
    code, lines, _ = assess(folder, "--output", output, "--json")
    assert (code, affinities(lines)) == (0, [2.1, 2.2, 2.7, 2.5])
    assert sorted(asked.images[0].width for asked in server.asked) == [2, 5, 7]
    assert sorted(map(json.loads, output.read_text().splitlines()), key=lambda line: line["image"]) == lines


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_answers_that_windows_saved_again_are_resumed(assess, folder, server, tmp_path, encoding):
    output = tmp_path / "answers.jsonl"
    assess(folder, "--output", output)
    output.write_text(output.read_text(), encoding, newline="\r\n")
    server.asked = []
    assert (affinities(assess(folder, "--output", output, "--json")[1]), server.asked) == ([2.1, 2.2, 2.4], [])


@pytest.mark.parametrize("score", ['"2.1"', "NaN", "21"])
def test_a_kept_answer_whose_score_was_spoilt_is_refused_by_its_line(assess, folder, tmp_path, score):
    output = tmp_path / "answers.jsonl"
    assess(folder, "--output", output)
    output.write_text(output.read_text().replace('"score": 2.1', f'"score": {score}'))
    assert "line 1 was not written by assess" in assess(folder, "--output", output)[2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_spoilt_last_line_that_was_not_cut_off_is_refused_and_kept(assess, folder, tmp_path, encoding):
    output = tmp_path / "answers.jsonl"
    assess(folder, "--output", output)
    output.write_text(output.read_text().removesuffix("}\n") + "\n", encoding)
    before = output.read_bytes()
    assert "line 3 was not written by assess" in assess(folder, "--output", output)[2]
    assert output.read_bytes() == before


def test_another_models_answers_and_a_stranger_file_are_left_alone(assess, folder, tmp_path):
    output, notes = tmp_path / "answers.jsonl", tmp_path / "notes.txt"
    assess(folder, "--output", output)
    notes.write_text("my notes")
    before = output.read_text()
    assert "model is big, not small" in assess(folder, "--output", output, model="openai:small")[2]
    assert "line 1 was not written by assess" in assess(folder, "--output", notes)[2]
    assert (output.read_text(), notes.read_text()) == (before, "my notes")


def test_an_answer_says_so_when_its_picture_could_not_be_checked_for_a_face(server, folder, monkeypatch):
    def offline():
        raise Refusal("No connection.")

    monkeypatch.setattr("uvestudy.api.load_lite", offline)
    assessment = Assessor("openai:big", base_url=server.url).assess(folder / "2.png")
    assert (assessment.affinity.score, assessment.note) == (
        2.2,
        "The picture was not checked for a face. No connection.",
    )


def test_lite_gives_a_complete_assessment_of_real_faces(shared, capsys):
    faces = sorted((shared / "data/mathur2016/images").iterdir())[:3]
    assert main(["assess", *map(str, faces), "--json", "--model", "lite"]) == 0
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [line["image"] for line in lines] == list(map(str, faces))
    assert all(line[part]["text"] for line in lines for part in PARTS)
    assert all(1 <= line[part]["score"] <= 5 for line in lines for part in SCORED_PARTS)
