import sys

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFilter
from pytest import approx

from tests.instruments.simulation import portrait
from uvestudy.errors import Refusal
from uvestudy.measures.comfort import Clip, clip_of, video_frames
from uvestudy.measures.entropy import FEATURES, image_features, spatial_entropy, spectral_entropy
from uvestudy.measures.faces import find_regions
from uvestudy.stats.comfort import MODELS, ComfortScorer, RatedClip, comfort_accuracy, model_inputs, validate
from uvestudy.stats.comfort_survey import survey_summary

# Table 3 of Dal Molin, Araujo and Musse, characters a to v.
PERCEIVED = [41.176, 68.908, 26.891, 84.87, 65.546, 35.294, 52.1, 73.109, 24.37, 91.597]
PERCEIVED += [37.81, 88.235, 71.43, 92.437, 92.437, 81.513, 89.08, 85.714, 79.832]
COMPUTED = [60.25, 61.97, 59.34, 86.91, 55.04, 44.52, 100, 74.56, 57.3, 73.62]
COMPUTED += [61.38, 64.53, 100, 83.13, 73.98, 100, 93.51, 60.77, 59.71]


def test_table_3_gives_mae_18_53_and_14_right_although_the_paper_prints_23_59_and_80_percent():
    found = comfort_accuracy(PERCEIVED, COMPUTED)
    assert (round(found["mae"], 2), found["right"], found["n"]) == (18.53, 14, 19)


def test_sixty_itself_is_comfortable():
    assert comfort_accuracy([60, 59.9], [99, 0])["right"] == 2


def test_the_nine_models_read_the_papers_numbers_of_features():
    features = image_features(portrait())
    assert features.shape == (7, 46)
    assert [model_inputs(features[None], model).size for model in MODELS] == [322, 224, 168, 161, 112, 84, 161, 112, 84]


def test_each_part_holds_its_feature_in_a_portrait():
    regions = find_regions(portrait(230))
    # Read off the photograph.
    points = {"left_eye": (93, 91), "right_eye": (137, 93), "nose": (114, 116), "mouth": (113, 136)}
    points |= {"left_eyebrow": (92, 79), "right_eyebrow": (139, 82), "face": (114, 110)}
    for part, (x, y) in points.items():
        box = regions[part]
        assert box.left < x < box.right and box.top < y < box.bottom, part


def test_entropies_have_their_known_values():
    distinct = np.tile(np.arange(64, dtype=np.uint8).reshape(8, 8), (4, 4))
    assert spatial_entropy(distinct)[16, 16] == approx(6)
    first, third = (np.cos(np.pi * k * (np.arange(8) + 0.5) / 8) * np.ones((8, 1)) for k in (1, 3))
    blocks = np.hstack([np.full((8, 8), 90.0), 90 + first, 90 + first + third.T])
    assert spectral_entropy(blocks) == approx(np.array([[0, 0, 1]]), abs=1e-9)


@pytest.mark.parametrize("size", [(64, 64), (1, 1), (900, 2)])
def test_a_blank_picture_has_no_face_but_finite_whole_image_features(size):
    blank = Image.new("RGB", size, "grey")
    assert image_features(blank) is None
    assert np.isfinite(image_features(blank, whole_image=True)).all()


def characters(learnable, count=8, frames=3):
    rng, clips = np.random.default_rng(0), []
    for number, comfort in enumerate(rng.permutation(np.linspace(10, 90, count))):
        look = np.full((1, len(FEATURES)), comfort / 20) if learnable else rng.normal(size=(1, len(FEATURES)))
        for take in "ab":
            clip = Clip(look + rng.normal(0, 0.01, (frames, *look.shape)), frames)
            clips.append(RatedClip(f"{number}{take}", str(number), comfort, clip))
    return clips


def test_validation_finds_a_real_signal_but_cannot_remember_a_character():
    real, none = (validate(characters(learnable)).models.set_index("model")["mae"] for learnable in (True, False))
    assert real["1"] < real["mean"] / 2
    assert none["1"] > 0.9 * none["mean"]


def test_faces_that_are_not_found_are_counted_and_never_scored():
    faceless = RatedClip("robot", "robot", 50, Clip(np.empty((0, 1, len(FEATURES))), 1))
    result = validate([*characters(True, 5), faceless])
    assert result.not_found == ("robot",)
    assert "robot" not in set(result.predictions["name"])
    with pytest.raises(Refusal, match="--whole-image"):
        validate([*characters(True, 4), faceless])


def test_a_video_scores_the_mean_of_its_frames_that_have_a_face(command, tmp_path):
    (tmp_path / "in").mkdir()
    for blur in range(5):
        portrait().filter(ImageFilter.GaussianBlur(blur / 3)).save(tmp_path / "in" / f"{blur}.png")
    Image.new("RGB", (99, 99)).save(tmp_path / "in" / "blank.png")
    pd.DataFrame({"image": [*"01234", "blank"], "affinity": [9, 7, 5, 3, 1, 5]}).to_csv(tmp_path / "t.csv", index=False)
    options = ["--images", tmp_path / "in", "--scale", "affinity=1:9", "--save", tmp_path / "fit"]
    fitted = command("measure", "comfort-fit", tmp_path / "t.csv", *options)
    assert fitted["not_found"] == ["blank.png"]
    assert [row["comfort"] for row in fitted["predictions"]] == [100, 75, 50, 25, 0]

    video = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter_fourcc(*"FFV1"), 5, (200, 200))
    for name in ("0", "blank", "4"):
        video.write(cv2.resize(cv2.imread(str(tmp_path / "in" / f"{name}.png")), (200, 200)))
    video.release()
    stills = [tmp_path / "in" / name for name in ("0.png", "4.png", "blank.png")]
    sharp, soft, blank, clip = command("measure", "comfort", *stills, tmp_path / "clip.avi", "--fit", tmp_path / "fit")
    assert (sharp["comfortable"], soft["comfortable"], blank["error"]) == (True, False, "No face was found.")
    assert "1 of 4" in command.stderr
    assert (clip["frames"], clip["frames_measured"], len(clip["regions"])) == (3, 2, 7)
    assert clip["comfort"] == approx((sharp["comfort"] + soft["comfort"]) / 2)
    assert clip["regions"]["nose"] == approx((sharp["regions"]["nose"] + soft["regions"]["nose"]) / 2)
    assert len(list(video_frames(tmp_path / "clip.avi", every=2))) == 2


def test_files_of_another_kind_are_refused_by_name(tmp_path):
    (tmp_path / "notes.mp4").write_text("no video")
    with pytest.raises(Refusal, match=r"notes\.mp4"):
        clip_of(video_frames(tmp_path / "notes.mp4"))
    with pytest.raises(Refusal, match="not a comfort fit"):
        ComfortScorer.load(tmp_path / "notes.mp4")


def test_without_the_extra_the_command_says_how_to_install_it(command, tmp_path, monkeypatch):
    portrait().save(tmp_path / "a.png")
    assert len(command("measure", "entropy", tmp_path / "a.png", "--whole-image")["regions"]["image"]) == 46
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert "[measures]" in command("measure", "entropy", tmp_path / "a.png", "--whole-image", status=1)["error"]


def test_the_survey_gives_the_papers_realism_groups_and_comfort():
    answers = pd.DataFrame(
        {"image": [*"aabbcc"], "realism": [1, 2, 2, 3, 3, 3], "discomfort": [1, 1, 1, 0, 0, 0], "eyes": [1, 0] * 3}
    )
    summary = survey_summary(answers, ["eyes"])
    assert summary["realism_group"].tolist() == ["unrealistic", "moderately", "very"]
    assert summary["comfort"].tolist() == [0, 50, 100]
    assert summary["eyes"].tolist() == [0.5] * 3
