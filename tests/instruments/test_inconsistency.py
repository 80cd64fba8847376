import numpy as np
import pytest
from PIL import Image
from pytest import approx

from tests.instruments.simulation import aligned_pair
from uvestudy.errors import Refusal
from uvestudy.measures.inconsistency import realism_inconsistency
from uvestudy.measures.realism import PATHS, realism_stimuli


def test_the_17_stimuli_blend_each_feature_set_by_its_own_fraction():
    mask = Image.fromarray(np.array([[255, 0]], dtype=np.uint8))
    blends = realism_stimuli(Image.new("RGB", (2, 1), (120,) * 3), Image.new("RGB", (2, 1), (60,) * 3), mask)
    found = {(blend.set1, blend.set2): np.asarray(blend.image)[0, :, 0].tolist() for blend in blends}
    off_diagonal = [(0, 2), (0, 4), (0, 6), (2, 6), (4, 6)]
    points = [(n, n) for n in range(7)] + off_diagonal + [point[::-1] for point in off_diagonal]
    assert len(blends) == 17
    assert found == {(a, b): [60 + 10 * a, 60 + 10 * b] for a, b in points}


def test_inconsistency_is_zero_for_the_real_image_and_rises_steadily_along_the_diagonal():
    real, modelled, mask = aligned_pair()
    images = {(blend.set1, blend.set2): blend.image for blend in realism_stimuli(real, modelled, mask)}
    values = np.array([realism_inconsistency(images[point], real) for point in reversed(PATHS["diagonal"])])
    assert values[0] == 0
    assert values[-1] > 0.5
    assert values == approx(np.linspace(0, values[-1], 7), rel=0.02)


def test_inconsistency_is_blind_to_brightness():
    real, modelled = (image.point(lambda level: 40 + level // 2) for image in aligned_pair()[:2])
    assert realism_inconsistency(real.point(lambda level: level + 35), real) == approx(0, abs=1e-9)
    darker = modelled.point(lambda level: level - 30)
    assert realism_inconsistency(darker, real) == approx(realism_inconsistency(modelled, real))


def test_it_equals_the_papers_24_decompositions_done_one_by_one():
    real, modelled = (image.convert("L").crop((0, 0, 80, 61)) for image in aligned_pair()[:2])
    wx, wy = np.meshgrid(2 * np.pi * np.fft.fftfreq(80), 2 * np.pi * np.fft.fftfreq(61))
    deviations = []
    for scale in (1, 2, 3, 4):
        for angle in np.radians([0, 30, 60, 90, 120, 150]):
            along, across = wx * np.cos(angle) + wy * np.sin(angle), wy * np.cos(angle) - wx * np.sin(angle)
            wavelet = scale * np.exp(-((scale * along - 6) ** 2 + (scale * across) ** 2) / 2)
            a, b = (np.fft.ifft2(np.fft.fft2(np.asarray(image, float)) * wavelet) for image in (modelled, real))
            deviations.append(np.std(a - b))
    assert realism_inconsistency(modelled, real) == approx(np.mean(deviations))


def test_the_commands_write_the_stimuli_and_measure_them(command, tmp_path):
    paths = [tmp_path / name for name in ("ada.png", "model.png", "mask.png")]
    for image, path in zip(aligned_pair(), paths, strict=True):
        image.save(path)
    lines = command("measure", "blends", *paths, "--out", tmp_path / "out")
    assert len(list((tmp_path / "out").glob("ada_?-?.png"))) == len(lines) == 17
    measured = command("measure", "inconsistency", lines[8]["image"], "--real", paths[0])
    assert measured == {"inconsistency": approx(lines[8]["inconsistency"])}


def test_a_pair_that_cannot_be_blended_is_refused():
    real, modelled, mask = aligned_pair()
    with pytest.raises(Refusal, match=r"96×96 .* 50×96"):
        realism_inconsistency(modelled.resize((50, 96)), real)
    with pytest.raises(Refusal, match="white and black"):
        realism_stimuli(real, modelled, Image.new("L", real.size, 255))
    with pytest.raises(Refusal, match="same picture"):
        realism_stimuli(real, real, mask)
