import json
import zipfile

import pytest
from PIL import Image

from tests.engines.mock_server import ANSWER, Ending, Failure, MockServer
from tests.hosting.sites import eventually
from tests.workshop.scripted import ScriptedEngine
from uvestudy.api import Assessor
from uvestudy.cli import main
from uvestudy.errors import Refusal
from uvestudy.pcot.assessment import PARTS, REAL_PERSON, SCORED_PARTS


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
    assert list(lines[0]) == ["image", "model", *PARTS, "cues", "verdict", "hints"]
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
    assert "line 1 was not written by `uvestudy" in assess(folder, "--output", output)[2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_spoilt_last_line_that_was_not_cut_off_is_refused_and_kept(assess, folder, tmp_path, encoding):
    output = tmp_path / "answers.jsonl"
    assess(folder, "--output", output)
    output.write_text(output.read_text().removesuffix("}\n") + "\n", encoding)
    before = output.read_bytes()
    assert "line 3 was not written by `uvestudy" in assess(folder, "--output", output)[2]
    assert output.read_bytes() == before


def test_another_models_answers_and_a_stranger_file_are_left_alone(assess, folder, tmp_path):
    output, notes = tmp_path / "answers.jsonl", tmp_path / "notes.txt"
    assess(folder, "--output", output)
    notes.write_text("my notes")
    before = output.read_text()
    assert "model is big, not small" in assess(folder, "--output", output, model="openai:small")[2]
    assert "line 1 was not written by `uvestudy" in assess(folder, "--output", notes)[2]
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


@pytest.fixture
def scripted(monkeypatch):
    """The engine behind any model's name. It has the version "2"."""
    engine = ScriptedEngine(lambda image: 1 + image.getpixel((0, 0))[0] / 100, note=REAL_PERSON)

    def load(spec, settings, **options):
        engine.name, engine.version = spec, "2"
        return engine

    monkeypatch.setattr("uvestudy.api.load_engine", load)
    return engine


def animation(path, reds=(200, 150, 50, 100, 250)):
    frames = [Image.new("RGB", (8, 8), (red, 0, 0)) for red in reds]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=100)
    return path


def test_cues_are_printed_with_their_effects_and_a_character_gets_no_note(assess, folder, scripted):
    out = assess(folder / "1.png", model="lite")[1]
    assert "  Cues         -0.40  The eyes are too large.\n" in out and "real person" in out
    assert "real person" not in assess(folder / "1.png", "--character", model="lite")[1]


def test_a_clip_gives_one_line_with_its_frames_and_the_answer_for_the_worst(assess, folder, scripted):
    clip = animation(folder / "3.gif")
    code, lines, _ = assess(folder, "--json", model="lite")
    assert (code, affinities(lines), lines[2]["worst_frame"]) == (0, [1, 1, 1.5, 1], 2)
    assert [frame["affinity"] for frame in lines[2]["frames"]] == [3, 2.5, 1.5, 2, 3.5]
    assert "motion is not judged" in lines[2]["note"]
    (line,) = assess(clip, "--every", 3, "--json", model="lite")[1]
    assert line["frames"] == [{"frame": n, "affinity": a, "human_likeness": 4} for n, a in ((0, 3), (3, 2))]
    assert "  Frame 2        1.5  ############\n" in assess(clip, model="lite")[1]


def test_a_long_clip_in_an_archive_is_sampled_to_its_end(assess, tmp_path, scripted):
    with zipfile.ZipFile(tmp_path / "clips.zip", "w") as archive:
        archive.write(animation(tmp_path / "turn.gif", range(100, 200)), "turn.gif")
        archive.writestr("broken.mp4", "no video")
    code, (broken, line), _ = assess(tmp_path / "clips.zip", "--json", model="lite")
    frames = [frame["frame"] for frame in line["frames"]]
    assert (code, len(frames), frames[0], frames[-1] >= 95) == (1, 24, 0, True)
    assert "no frame could be read" in broken["error"]


def test_a_doubtful_frame_is_not_the_worst(assess, tmp_path, scripted):
    scripted.doubts = lambda image: image.getpixel((0, 0))[0] == 50
    (line,) = assess(animation(tmp_path / "turn.gif"), "--json", model="lite")[1]
    assert (line["worst_frame"], line["doubtful_frames"], "warning" in line) == (3, [2], False)


def test_a_clip_is_resumed_unless_its_step_changes(assess, tmp_path, scripted):
    clip, output = animation(tmp_path / "turn.gif"), tmp_path / "answers.jsonl"
    for options, seen in (((), 5), ((), 5), (("--every", 4), 7)):
        assess(clip, "--output", output, *options, model="lite")
        assert scripted.seen == seen


def test_a_file_of_the_first_lite_engine_is_left_as_it_is(assess, folder, tmp_path, scripted):
    output = tmp_path / "answers.jsonl"
    (old,) = assess(folder / "1.png", "--output", output, "--json", model="lite")[1]
    assert old.pop("version") == "2" and old.pop("cues")
    output.write_text(before := json.dumps(old) + "\n")
    assert "version 1 of the model" in assess(folder, "--output", output, model="lite")[2]
    assert output.read_text() == before


def test_a_file_never_holds_two_versions(assess, folder, tmp_path, scripted):
    output = tmp_path / "answers.jsonl"
    assess(folder / "1.png", "--output", output, model="mine")
    output.write_text(before := output.read_text().replace('"version": "2"', '"version": "3"'))
    assert "version 3 of the model, which is now version 2" in assess(folder, "--output", output, model="mine")[2]
    assert output.read_text() == before


def test_a_server_that_changes_its_model_does_not_add_to_the_file(assess, folder, server, tmp_path):
    output = tmp_path / "answers.jsonl"
    for version, picture, code in (("big-may", "1.png", 0), ("big-may", "2.png", 0), ("big-june", "4.png", 1)):
        server.reply = lambda asked, version=version: Ending(ANSWER, model=version)
        assert assess(folder / picture, "--output", output)[0] == code
    assert [json.loads(line)["version"] for line in output.read_text().splitlines()] == ["big-may"] * 2


def test_lite_gives_a_complete_assessment_of_real_faces(shared, capsys):
    faces = sorted((shared / "data/mathur2016/images").iterdir())[:3]
    assert main(["assess", *map(str, faces), "--json", "--model", "lite"]) == 0
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [line["image"] for line in lines] == list(map(str, faces))
    assert all(line[part]["text"] for line in lines for part in PARTS)
    assert all(1 <= line[part]["score"] <= 5 for line in lines for part in SCORED_PARTS)


def test_an_answer_is_on_disk_while_an_earlier_pictures_call_is_still_under_way(assess, folder, server, tmp_path):
    output, reply = tmp_path / "answers.jsonl", server.reply

    def first_last(asked):
        if asked.images[0].width == 1:
            eventually(lambda: len(output.read_text().splitlines()) == 2)
        return reply(asked)

    server.reply = first_last
    assert affinities(assess(folder, "--output", output, "--json")[1]) == [2.1, 2.2, 2.4]
