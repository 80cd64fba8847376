"""The commands that change single pictures: edits, morphs and framing."""

import numpy as np
import pytest
from PIL import Image

from tests.workshop.drawn import drawn_face, irises, where
from tests.workshop.scripted import as_json
from uvestudy.cli import main
from uvestudy.faces.landmarks import Landmarks
from uvestudy.faces.morphs import EYE_DISTANCE, EYE_LINE, Morph, framed
from uvestudy.files.images import load_image
from uvestudy.practice.faces import FOLDER


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def test_an_edit_keeps_the_size_of_a_picture_larger_than_the_loader_gives(run, tmp_path):
    image, landmarks = drawn_face((1280, 400), centre=(900, 150))
    image.save(wide := tmp_path / "wide.png")
    (marks := tmp_path / "any.json").write_text(as_json(landmarks.moved(0.8)))
    run("edit", wide, "--set", "eye-size=1.5", "smile=0.5", "--landmarks", marks, "--out", tmp_path / "big.png")
    run("edit", wide, "--set", "eye-size=1", "--set", "smile=0", "--out", tmp_path / "same.png")
    assert np.array_equal(pixels(tmp_path / "same.png"), image)
    assert np.array_equal(pixels(tmp_path / "big.png")[:, :780], pixels(wide)[:, :780])
    assert len(irises(pixels(tmp_path / "big.png"))[0]) > 2 * len(irises(image)[0])


@pytest.mark.parametrize(
    ("setting", "out", "words"),
    [
        ("eye-size=1,5", "out.png", "a point for decimals"),
        ("eye-size", "out.png", "such as eye-size=1.5"),
        ("eye-size=inf", "out.png", "outside 0.5 to 2"),
        ("eye-size=1.5", "out.txt", "ends in .png"),
        ("eye-size=1.5", "ada.png", "would be lost"),
    ],
)
def test_a_bad_edit_is_refused_and_writes_nothing(run, faces, setting, out, words):
    before = {path: path.read_bytes() for path in faces[0].parent.iterdir()}
    assert words in run("edit", faces[0], "--set", setting, "--out", faces[0].with_name(out))
    assert {path: path.read_bytes() for path in faces[0].parent.iterdir()} == before


def test_a_morph_runs_evenly_from_one_input_to_the_other_with_one_pair_of_eyes(run, faces, marks, tmp_path):
    run("morph", *faces, "--steps", 5, "--out", tmp_path / "morph", *marks)
    steps = [pixels(path) for path in sorted((tmp_path / "morph").iterdir())]
    assert len(steps) == 5 and np.array_equal(steps[0], pixels(faces[0])) and np.array_equal(steps[4], pixels(faces[1]))
    # An iris that was only half there would not pass for one, and a doubled one would be twice the size.
    eyes = [irises(step)[0] for step in steps]
    assert [eye.mean() for eye in eyes] == pytest.approx(np.linspace(eyes[0].mean(), eyes[4].mean(), 5), abs=1)
    assert [len(eye) for eye in eyes] == pytest.approx(np.linspace(len(eyes[0]), len(eyes[4]), 5), rel=0.2)
    assert [step[140:150, 140:150, 0].mean() for step in steps] == pytest.approx(np.linspace(205, 150, 5), abs=3)
    assert "holds a longer morph" in run("morph", *faces, "--steps", 3, "--out", tmp_path / "morph", *marks)


HAIR = (40, 25, 15)


def with_hair(*boxes):
    image, landmarks = drawn_face()
    for box in boxes:
        image.paste(HAIR, box)
    return image, landmarks


@pytest.mark.parametrize(
    "boxes",
    [[(60, 15, 180, 55)], [(60, 30, 180, 85)], [(60, 30, 180, 55), (172, 40, 200, 250)]],
    ids=["a crown", "a fringe", "a plait"],
)
def test_hair_that_only_one_face_has_grows_by_degrees_and_is_never_seen_through(boxes):
    bare, hairy = drawn_face(), with_hair(*boxes)
    morph = Morph(bare, hairy)
    steps = np.array([np.asarray(morph.at(step / 6)) for step in range(7)], int)
    changes = np.abs(np.diff(steps, axis=0)).mean(axis=(1, 2, 3))
    assert changes[1:] / changes[:-1] == pytest.approx(np.ones(5), abs=0.35)
    # Hair has 25 of green, and the skin and the background 150 or more. The eyes, brows and lips stay as they are.
    green = steps[..., 1][:, np.asarray(bare[0])[..., 1] > 130]
    solid, faint = (green < 60).sum(axis=1), ((green >= 60) & (green < 125)).sum(axis=1)
    assert solid[3] / solid[6] == pytest.approx(0.5, abs=0.25) and faint.max() < 0.25 * solid[6]


def test_a_framed_morph_ends_both_necks_where_the_shorter_one_ends():
    image, landmarks = drawn_face()
    chin = round(landmarks[8][1])
    image.paste((200, 40, 40), (90, chin, 150, image.height))
    morph = Morph((image, landmarks), (image.crop((0, 0, image.width, chin + 8)), landmarks), 300)
    lowest = [where(morph.at(share), (200, 40, 40)).imag.max() for share in (0, 0.5, 1)]
    assert np.ptp(lowest) <= 2 and lowest[0] < 290


@pytest.mark.parametrize("side", [0, 64])
@pytest.mark.parametrize(
    "odd",
    [
        drawn_face((50, 50), centre=(25, 5)),
        drawn_face((24, 28), 7, (12, 10)),
        (Image.new("RGB", (240, 280)), drawn_face()[1]),
    ],
    ids=["all face", "tiny", "black"],
)
def test_a_morph_of_an_odd_picture_with_itself_is_that_picture(odd, side):
    morph = Morph(odd, odd, side)
    assert np.abs(np.subtract(morph.at(0.5), morph.at(0), dtype=int)).mean() < 1
    assert morph.unmatched_hair() == morph.unmatched_face() == 0


def busy():
    image, landmarks = drawn_face()
    for left in range(0, 240, 20):
        image.paste((left, 255 - left, 90), (left, 0, left + 20, 30))
    image.paste("white", (0, 30, 30, 280))
    return image, landmarks


@pytest.mark.parametrize(
    ("second", "words", "oval_helps"),
    [
        (busy(), "plain background", True),
        (with_hair((25, 5, 215, 65), (12, 50, 62, 270), (178, 50, 228, 270)), "differ too", True),
        (with_hair((85, 135, 155, 150), (100, 185, 140, 200)), "show through", False),
    ],
)
def test_a_set_that_would_not_be_fit_to_show_is_refused_with_the_reason(
    run, faces, marks, capsys, second, words, oval_helps
):
    second[0].save(faces[1])
    faces[1].with_suffix(".json").write_text(as_json(second[1]))
    # The command that only writes files gives the reason as a note.
    assert main(list(map(str, ["morph", *faces, "--steps", 2, "--out", faces[0].with_name("morph"), *marks]))) == 0
    assert words in capsys.readouterr().err
    a_set = ["workshop", "morph", *faces, "--steps", 2, "--collection", "steps", *marks]
    assert words in run(*a_set)
    assert not isinstance(run(*a_set, "--oval" if oval_helps else "--anyway"), str)


def test_an_upside_down_face_is_morphed_upright(run, faces, marks, tmp_path):
    upright, (image, landmarks) = pixels(faces[0]), drawn_face()
    image.rotate(180).save(faces[0])
    faces[0].with_suffix(".json").write_text(as_json(Landmarks(image.size - landmarks.points)))
    rows = run("morph", *faces, "--steps", 3, "--out", tmp_path / "morph", *marks)
    assert np.array_equal(pixels(rows[0]["image"]), upright)


@pytest.mark.slow
def test_an_upside_down_face_gets_the_edit_that_it_would_get_upright(run, tmp_path):
    image = load_image(FOLDER / "bob.jpg", max_side=256)
    for degrees in 0, 180:
        image.rotate(degrees).save(source := tmp_path / "face.png")
        run("edit", source, "--set", "smile=1", "--out", tmp_path / f"{degrees}.png")
    assert (
        np.abs(np.subtract(pixels(tmp_path / "0.png"), pixels(tmp_path / "180.png")[::-1, ::-1], dtype=int)).max() < 9
    )


def test_a_morph_of_two_sizes_has_the_size_of_the_first(run, faces, marks, tmp_path):
    image, landmarks = drawn_face((400, 200), unit=40, centre=(300, 80))
    image.save(faces[1])
    faces[1].with_suffix(".json").write_text(as_json(landmarks))
    rows = run("morph", *faces, "--steps", 3, "--out", tmp_path / "morph", *marks)
    assert {pixels(row["image"]).shape for row in rows} == {(280, 240, 3)}
    assert all(len(eye) > 40 for eye in irises(pixels(rows[1]["image"])))


@pytest.mark.parametrize("pose", [{}, {"unit": 30, "degrees": -20}, {"unit": 90, "centre": (100, 60)}])
def test_framing_puts_any_face_on_one_eye_line(pose):
    image, _ = framed(*drawn_face(**pose), 300)
    expected = [300 * complex(0.5 + side * EYE_DISTANCE / 2, EYE_LINE) for side in (-1, 1)]
    assert [eye.mean() for eye in irises(image)] == pytest.approx(expected, abs=1)


def test_a_frame_that_runs_past_the_picture_shows_background_and_no_stretched_neck():
    image, landmarks = drawn_face()
    chin = round(landmarks[8][1])
    image.paste((200, 40, 40), (90, chin, 150, image.height))
    picture, moved = framed(image.crop((0, 0, image.width, chin + 6)), landmarks, 300)
    below = np.asarray(picture)[round(moved[8][1]) + 10 :]
    assert len(below) > 5 and np.ptp(below, axis=(0, 1)).max() <= 1
