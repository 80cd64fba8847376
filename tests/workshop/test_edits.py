import numpy as np
import pytest

from benchmarks import unseen_edits
from tests.workshop.drawn import LIPS, drawn_face, irises, where
from train.lite import faults
from uvestudy.errors import Refusal
from uvestudy.faces.edits import EDITS, edit
from uvestudy.faces.landmarks import Landmarks

IMAGE, LANDMARKS = drawn_face()
ENDS = [(e.name, value) for e in EDITS.values() for value in (e.low, e.high) if value != e.neutral]
# Rows that an edit of each feature must leave alone.
SPARED = {"eyes": slice(158, None), "eyebrows": slice(115, None), "nose": slice(0, 105), "mouth": slice(0, 120)}
CHEEK = (slice(130, 150), slice(80, 100))


def difference(image):
    return np.abs(np.asarray(image, int) - np.asarray(IMAGE)).max(axis=2)


def test_zero_strength_returns_the_same_pixels():
    assert not difference(edit(IMAGE, LANDMARKS, {name: known.neutral for name, known in EDITS.items()})).any()


@pytest.mark.parametrize(("name", "value"), ENDS)
def test_an_edit_changes_only_its_region(name, value):
    changed, feature = difference(edit(IMAGE, LANDMARKS, {name: value})), EDITS[name].feature
    # The drawn eyes match already.
    assert changed.any() != ((name, value) == ("eye-symmetry", 1))
    if feature == "skin":
        assert not changed[:, :35].any() and not changed[107:113, 89:95].any()
    elif feature != "style":
        assert not changed[SPARED[feature]].any() and not changed[:, :25].any()


@pytest.mark.parametrize("degrees", [0, 25])
@pytest.mark.parametrize("factor", [0.7, 1.3])
def test_a_factor_is_the_factor_that_one_would_measure(factor, degrees):
    image, landmarks = drawn_face(degrees=degrees)
    left, right = irises(edit(image, landmarks, {"eye-size": factor}))
    assert np.sqrt(len(left) / len(irises(image)[0])) == pytest.approx(factor, abs=0.07)
    assert abs(right.mean() - left.mean()) == pytest.approx(56, abs=1)
    left, right = irises(edit(image, landmarks, {"eye-spacing": factor}))
    assert abs(right.mean() - left.mean()) == pytest.approx(56 * factor, abs=1.5)
    lips = where(edit(image, landmarks, {"mouth-width": factor}), LIPS)
    assert len(lips) / len(where(image, LIPS)) == pytest.approx(factor, abs=0.07)


def test_an_open_mouth_closes_by_its_factor():
    image, points = IMAGE.copy(), LANDMARKS.points.copy()
    points[61:64, 1], points[65:68, 1] = 168, 178
    image.paste((0, 255, 255), (114, 168, 126, 178))
    gap = where(edit(image, Landmarks(points), {"mouth-opening": 0.4}), (0, 255, 255))
    assert np.ptp(gap.imag) + 1 == pytest.approx(4, abs=1)


def test_crossed_edits_each_keep_their_strength():
    left, right = irises(edit(IMAGE, LANDMARKS, {"eye-spacing": 1.2, "eye-size": 1.4}))
    assert abs(right.mean() - left.mean()) == pytest.approx(56 * 1.2, abs=1.5)
    assert np.sqrt(len(left) / len(irises(IMAGE)[0])) == pytest.approx(1.4, abs=0.1)


def test_uneven_eyes_can_be_mended():
    uneven = edit(IMAGE, LANDMARKS, {"eye-symmetry": -1})
    left, right = irises(uneven)
    assert right.mean().imag - left.mean().imag > 7
    points = LANDMARKS.points.copy()
    points[42:48] = (points[42:48] - points[69]) * 0.75 + (right.mean().real, right.mean().imag)
    left, right = irises(edit(uneven, Landmarks(points), {"eye-symmetry": 1}))
    assert abs(right.mean().imag - left.mean().imag) < 2
    assert len(right) == pytest.approx(len(left), rel=0.15)


def test_skin_goes_both_ways():
    def cheek(**settings):
        return np.asarray(edit(IMAGE, LANDMARKS, {f"{name}-skin": v for name, v in settings.items()}), float)[CHEEK]

    grain = [cheek(smooth=value)[..., 1].std() for value in (-1, 0, 1)]
    assert grain[0] > 1.3 * grain[1] > 3 * grain[2]
    colour = [np.ptp(cheek(pale=value), axis=2).mean() for value in (-1, 0, 1)]
    assert colour[0] > colour[1] > 2 * colour[2]


@pytest.mark.parametrize("centre", [(0, 0), (239, 279), (-300, 900)])
def test_a_face_cut_off_by_the_frame_can_be_edited(centre):
    image, landmarks = drawn_face(centre=centre)
    for end in ("low", "high"):
        assert edit(image, landmarks, {name: getattr(known, end) for name, known in EDITS.items()}).size == image.size


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"ear-size": 2}, "eye-size"), ({"eye-size": 9}, "0.5 to 2"), ({"smile": float("nan")}, "-1.4 to 1.4")],
)
def test_a_bad_setting_is_refused_with_what_is_allowed(settings, words):
    with pytest.raises(Refusal, match=words):
        edit(IMAGE, LANDMARKS, settings)


@pytest.mark.parametrize("fault", faults.FAULTS)
def test_each_fault_is_made_in_several_ways_that_grow_with_strength(fault):
    def made(strength, way):
        return faults.with_fault(IMAGE, LANDMARKS, fault, strength, np.random.default_rng(1), way)

    blatant = [made(1, way) for way in range(3)]
    assert len({image.tobytes() for image in [*blatant, unseen_edits.strong(IMAGE, LANDMARKS, fault), IMAGE]}) == 5
    for way, image in enumerate(blatant):
        assert difference(made(0, way)).sum() == 0 < difference(made(0.35, way)).sum() < difference(image).sum()


@pytest.mark.parametrize("change", faults.HARMLESS)
def test_a_harmless_change_leaves_the_eyes_as_they_were(change):
    for image in (
        faults.harmless(IMAGE, LANDMARKS, change, np.random.default_rng(1)),
        unseen_edits.harmless(IMAGE, LANDMARKS, change),
    ):
        assert difference(image).any()
        left, right = irises(image.crop((70, 90, 170, 130)))
        assert abs(right.mean() - left.mean()) == pytest.approx(56, abs=1)
