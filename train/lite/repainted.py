"""The faults of rigs painted onto pictures, parts of one face set into another, and other settings for a picture.

All the renders are of one maker's characters. These copies show the same things on photographs, drawings and the
characters of other makers. A strength of 0 is just plain to see, and 1 is blatant.
"""

import math

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from train.lite import faults
from train.lite.faults import Canvas, Way, mouth_of
from uvestudy.faces.geometry import Eye, blur, eight_bit, ramp
from uvestudy.faces.landmarks import Landmarks


def turn_eye(canvas: Canvas, eye: Eye, shift: complex) -> None:
    """The white is painted over the iris, which is then pasted `shift` eye widths away."""
    opening, radius = canvas.window.fill(eye.outline, 0.02 * eye.width), 1.1 * eye.iris_radius
    white = np.percentile(canvas.original[opening >= 0.5 * opening.max()], 88, axis=0)
    canvas.paint(white, opening * canvas.ellipse(eye.pupil, 1.2 * radius, 1.2 * radius, 0.2))
    shift *= eye.width * canvas.face.across
    iris = canvas.ellipse(eye.pupil + shift, radius, radius, 0.12)
    canvas.paint(canvas.moved(canvas.original, canvas.grid - shift), opening * iris)


def _gaze(inwards: int) -> Way:
    def turn(canvas: Canvas, strength: float) -> None:
        shift, both = inwards * (0.16 + 0.12 * strength), canvas.rng.random() < 0.5 + 0.2 * inwards
        turns = list(zip(canvas.face.eyes, (shift, -shift), strict=True))
        for eye, across in turns if both else [turns[canvas.rng.integers(2)]]:
            turn_eye(canvas, eye, across * (1 if both else 1.35))

    return turn


def _lid_down(canvas: Canvas, strength: float) -> None:
    close_eye(canvas, canvas.face.eyes[canvas.rng.integers(2)], strength)


def close_eye(canvas: Canvas, eye: Eye, strength: float) -> None:
    """Skin covers the eye from above, down to a dark line of lashes."""
    offset, tall = (canvas.grid - eye.centre) / canvas.face.across, max(0.8 * eye.height, 0.25 * eye.width)
    edge = (0.15 + 0.3 * strength) * eye.height * (1 - (offset.real / (0.5 * eye.width)) ** 2)
    lid = canvas.ellipse(eye.centre, 0.62 * eye.width, tall, 0.2)
    skin = canvas.cheek() * (0.95 - 0.2 * np.clip(np.abs(offset) / (0.6 * eye.width), 0, 1))[..., None]
    canvas.paint(skin, lid * (offset.imag < edge))
    lashes = np.exp(-(((offset.imag - edge) / max(0.045 * eye.width, 0.7)) ** 2))
    canvas.paint(0.15 * canvas.cheek(), 0.9 * lid * lashes)


def _blink(canvas: Canvas, strength: float) -> None:
    for eye in canvas.face.eyes:
        close_eye(canvas, eye, strength)


def _lashes_off(canvas: Canvas, strength: float) -> None:
    """Whatever is darker than the skin, around each eye and outside it, takes the skin's colour."""
    skin = canvas.cheek() * canvas.between(0.8, 0.95)
    dark = ramp(canvas.original.mean(axis=2), 0.95 * skin.mean(), 0.7 * skin.mean())
    for eye in canvas.face.eyes:
        around = canvas.ellipse(eye.centre, 0.85 * eye.width, 0.5 * eye.height + 0.22 * eye.width, 0.15)
        canvas.paint(skin, around * dark * (1 - canvas.window.fill(eye.centre + 0.9 * (eye.outline - eye.centre))))


def _lids_through(canvas: Canvas, strength: float) -> None:
    """The lids slide on past the eyes, and take what is left of the lashes down onto the cheeks."""
    _blink(canvas, 1)
    slide, gone = (0.5 + 0.5 * strength) * canvas.face.down, canvas.rng.random() < 0.5
    for eye in canvas.face.eyes:
        if gone:
            canvas.paint(
                canvas.cheek(), canvas.ellipse(eye.centre, 0.8 * eye.width, 0.3 * eye.width + eye.height / 2, 0.3)
            )
        canvas.push(eye.centre, 0.55 * eye.width, slide * eye.width)


def _eyeballs_out(canvas: Canvas, strength: float) -> None:
    """Each eye becomes a whole shaded ball, with its iris on it."""
    white = canvas.between(0.7, 0.95)
    for eye in canvas.face.eyes:
        radius, iris = (0.45 + 0.15 * strength) * eye.width, 1.1 * eye.iris_radius
        shading = 1 - 0.5 * np.minimum(np.abs(canvas.grid - eye.centre + 0.2j * radius) / radius, 1) ** 3
        canvas.paint(white * shading[..., None] * np.ones(3), canvas.ellipse(eye.centre, radius, radius, 0.06))
        canvas.paint(
            np.median(canvas.original[canvas.ellipse(eye.pupil, iris, iris, 0.5) > 0.3], axis=0),
            canvas.ellipse(eye.pupil, iris, iris, 0.1),
        )
        canvas.paint(np.zeros(3), canvas.ellipse(eye.pupil, 0.4 * iris, 0.4 * iris, 0.2))


def _teeth_out(canvas: Canvas, strength: float) -> None:
    """Two shaded rows of teeth lie over the lips."""
    centre, half = mouth_of(canvas)
    wide, tall = (
        (0.55 + 0.3 * strength) * max(half, 0.3 * canvas.face.unit),
        canvas.between(0.13, 0.22) * canvas.face.unit,
    )
    offset = (canvas.grid - centre) / canvas.face.across
    gaps = np.maximum(
        np.cos(offset.real / wide * 3 * np.pi) ** 16 * canvas.between(0, 0.5),
        0.5 * np.exp(-((8 * offset.imag / tall) ** 2)),
    )
    shading = (1 - gaps) * (1 - 0.3 * np.minimum(np.abs(offset.real / wide), 1) ** 2)
    colour = canvas.between(0.75, 1) * np.array([1, 0.97, canvas.between(0.8, 0.97)])
    canvas.paint(colour * shading[..., None], canvas.ellipse(centre, wide, tall, 0.08))


def _inside(canvas: Canvas) -> np.ndarray:
    """What shows through a hole in a head: darkness, shaded skin, or the background."""
    colours = (np.array([canvas.between(0.08, 0.3), 0.05, 0.05]), 0.5 * canvas.cheek(), 0.85 * canvas.cheek())
    return (*colours, np.median(canvas.original[0], axis=0))[canvas.rng.integers(4)]


def _empty_sockets(canvas: Canvas, strength: float) -> None:
    sockets = canvas.both_eyes(1.15)
    shaded = 0.55 + 0.45 * blur(sockets, 0.1 * canvas.face.eyes[0].width)
    canvas.paint(_inside(canvas) * shaded[..., None], sockets)


def _empty_mouth(canvas: Canvas, strength: float) -> None:
    inner = canvas.face.points[60:68]
    hole = canvas.window.fill(inner.mean() + 1.12 * (inner - inner.mean()), 0.012 * canvas.face.unit)
    canvas.paint(_inside(canvas) * canvas.between(0.6, 1), hole)


def _rictus(canvas: Canvas, strength: float) -> None:
    """At a strength of about −1.3 this is a mild smile."""
    centre, half = mouth_of(canvas)
    for corner in canvas.face.points[[48, 54]]:
        step = (0.5 * (corner - centre) - canvas.between(0.45, 0.7) * half * canvas.face.down) * (
            0.28 + 0.14 * strength
        )
        for stroke in range(3):
            canvas.push(corner + stroke * step, 0.7 * half, step)


def _dropped_jaw(canvas: Canvas, strength: float) -> None:
    """The lower face slides down and leaves a gap between the lips. At a strength of about −1.1 that is speech."""
    centre, half = mouth_of(canvas)
    offset, drop = (canvas.grid - centre) / canvas.face.across, (1.6 + 0.9 * strength) * half
    gap = drop * np.sqrt(np.clip(1 - (offset.real / (1.05 * half)) ** 2, 0, 1))
    cheeks = drop * np.exp(-((offset.real / (2.2 * half)) ** 4)) * np.clip(offset.imag / (1.5 * drop), 0, 1)
    slid = np.where(offset.imag > 0, np.maximum(gap, cheeks), 0)
    canvas.pixels = canvas.moved(canvas.pixels, canvas.grid - np.minimum(slid, offset.imag.clip(0)) * canvas.face.down)
    mouth = blur(((offset.imag > 0) & (offset.imag < gap)).astype(np.float32), 0.03 * half)
    canvas.paint(np.array([canvas.between(0.05, 0.35), 0.04, 0.05]), mouth)
    tongue = canvas.ellipse(centre + drop * canvas.face.down, 0.7 * half, canvas.between(0.3, 0.8) * drop, 0.3)
    canvas.paint(np.array([0.8, 0.42, 0.42]) * canvas.between(0.4, 1), mouth * tongue)
    canvas.paint(np.array([0.85, 0.83, 0.78]), mouth * canvas.ellipse(centre, 0.8 * half, 0.22 * half, 0.15))


def _shards(canvas: Canvas, strength: float) -> None:
    face, random = canvas.face, canvas.rng
    middle = face.points[random.choice([30, 48, 54, 41, 46])]
    for _ in range(round(12 + 25 * strength)):
        start = middle + 0.35 * face.unit * complex(*random.normal(size=2))
        spike = face.unit * canvas.between(0.2, 0.6) * np.exp(1j * canvas.between(0, math.tau))
        triangle = start + np.array([spike, 0.15j * spike, -0.15j * spike])
        shifted = canvas.moved(canvas.original, canvas.grid - 0.5 * spike) * canvas.between(0.45, 1.2)
        canvas.paint(shifted, canvas.window.fill(triangle))


def _flat_colour(canvas: Canvas, strength: float) -> None:
    selection, grey = canvas.skin(), blur(canvas.original.mean(axis=2), 0.04 * canvas.face.unit)
    shading = np.clip(grey / np.average(grey, weights=selection + 1e-9), 0.2, 1.3) ** 0.5
    colour = np.array([(0.88, 0.88, 0.88), (0.65, 0.65, 0.65), (0.95, 0.05, 0.95)][canvas.rng.integers(3)])
    canvas.paint(colour * shading[..., None], np.minimum(1.5 * selection, 1))


def _seam(canvas: Canvas, strength: float) -> None:
    towards = canvas.rng.choice([1, -1, 1j]) * canvas.face.across
    beyond = ((canvas.grid - canvas.face.points[30]) / towards).real > 0
    gain = (0.68 - 0.2 * strength) ** canvas.rng.choice([1, -0.7]) * canvas.rng.uniform(0.88, 1.12, 3)
    canvas.paint(canvas.original * gain, beyond * canvas.window.fill(canvas.face.outline, 1))


def _slipped(canvas: Canvas, strength: float) -> None:
    """The colours slide over the face and the shading stays, so that each feature shows twice."""
    slip = (0.25 + 0.25 * strength) * canvas.face.unit * np.exp(1j * canvas.between(0, math.tau))
    moved = canvas.moved(canvas.original, canvas.grid - slip)
    canvas.paint(moved, canvas.skin() * canvas.between(0.55, 0.75))


def _toned(canvas: Canvas, strength: float) -> None:
    """Whatever has the hue of the cheeks, but for the eyes, gets lighter or, at a negative strength, darker."""
    cheek, soft = canvas.cheek() + 0.02, blur(canvas.original, 0.7) + 0.02
    unlike = np.abs(soft / soft.sum(axis=2, keepdims=True) - cheek / cheek.sum()).sum(axis=2)
    skin = np.maximum(ramp(unlike, 0.16, 0.06), canvas.window.fill(canvas.face.outline, 0.05 * canvas.face.unit))
    near = canvas.ellipse(canvas.face.points[30], 1.7 * canvas.face.unit, 3 * canvas.face.unit, 0.2)
    spared = [
        canvas.window.fill(part, 0.5)
        for part in (*(eye.outline for eye in canvas.face.eyes), canvas.face.points[60:68])
    ]
    change = math.copysign(0.2 + 0.3 * abs(strength), strength if 0.35 < cheek.mean() < 0.7 else 0.5 - cheek.mean())
    gain = np.exp(change * np.array([canvas.between(0.75, 1), 1, canvas.between(1, 1.15)]))
    canvas.paint(np.minimum(canvas.original * gain, 1), skin * near * (1 - np.max(spared, axis=0)))


WAYS: dict[str, tuple[Way, ...]] = {
    "crossed_eyes": (_gaze(1),),
    "wandering_eye": (_gaze(-1),),
    "stuck_lid": (_lid_down,),
    "missing_eyes": (_empty_sockets,),
    "missing_lashes": (_lashes_off,),
    "overdriven_eyes": (_lids_through,),
    "protruding_eyes": (_eyeballs_out,),
    "protruding_teeth": (_teeth_out,),
    "missing_teeth": (_empty_mouth,),
    "overdriven_mouth": (_rictus, _dropped_jaw),
    "torn_mesh": (_shards,),
    "untextured": (_flat_colour,),
    "mismatched_texture": (_seam, _slipped),
}
# The same brushes used within bounds, so that their traces are no sign of a fault. Each has its range of strengths.
SOUND: dict[str, tuple[tuple[Way, float, float], ...]] = {
    "smile": ((_rictus, -1.5, -1.1),),
    "expression": ((_blink, 0.6, 1), (_dropped_jaw, -1.3, -0.9)),
    "skin tone": ((_toned, -1, 1),) * 7,
}
# Each with the landmarks of the parts that are set in.
GRAFTS = {
    "lifelike_eyes": (range(36, 42), range(42, 48)),
    "lifelike_mouth": (range(48, 60),),
    "drawn_eyes": (range(36, 42), range(42, 48)),
}


def with_fault(image: Image.Image, landmarks: Landmarks, fault: str, strength: float, random: Generator) -> Image.Image:
    canvas = Canvas(image, landmarks, random)
    WAYS[fault][random.integers(len(WAYS[fault]))](canvas, strength)
    return Image.fromarray(eight_bit(canvas.pixels))


def with_sound_change(image: Image.Image, landmarks: Landmarks, change: str, random: Generator) -> Image.Image:
    canvas, (way, low, high) = Canvas(image, landmarks, random), SOUND[change][random.integers(len(SOUND[change]))]
    way(canvas, random.uniform(low, high))
    return Image.fromarray(eight_bit(canvas.pixels))


def grafted(
    image: Image.Image, landmarks: Landmarks, fault: str, donor: tuple[Image.Image, Landmarks], random: Generator
) -> Image.Image:
    """The picture with the donor's eyes or mouth, at the size of its own and tinted to its skin."""
    canvas, source = Canvas(image, landmarks, random), Canvas(*donor, random)
    tint = ((canvas.cheek() + 0.02) / (source.cheek() + 0.02)) ** 0.8
    for part in GRAFTS[fault]:
        ours, theirs = canvas.face.points[list(part)], source.face.points[list(part)]
        corner = len(part) // 2
        width, scale = abs(ours[corner] - ours[0]), (theirs[corner] - theirs[0]) / (ours[corner] - ours[0])
        pixels = blur(source.original, max(0.4 * abs(scale), 0.3)) * tint
        pasted = source.moved(pixels.astype(np.float32), theirs.mean() + (canvas.grid - ours.mean()) * scale)
        tall = max(0.3 * width, 0.65 * np.ptp(ours.imag), 0.65 * np.ptp(theirs.imag) / abs(scale))
        canvas.paint(pasted, canvas.ellipse(ours.mean(), 0.72 * width, 1.2 * tall, 0.22))
    return Image.fromarray(eight_bit(canvas.pixels))


def flattened(image: Image.Image, landmarks: Landmarks, fault: str, random: Generator) -> Image.Image:
    """A photograph reduced to flat colours, but for the parts that `fault` leaves lifelike."""
    canvas = Canvas(image, landmarks, random)
    pixels = cv2.pyrMeanShiftFiltering(np.asarray(canvas.image), round(0.18 * canvas.face.unit) + 2, 34)
    canvas.pixels = cv2.medianBlur(pixels, 2 * round(0.035 * canvas.face.unit) + 3) / np.float32(255)
    for part in GRAFTS[fault]:
        outline = canvas.face.points[list(part)]
        width = np.ptp(outline.real)
        canvas.paint(canvas.original, canvas.ellipse(outline.mean(), 0.7 * width, 0.4 * width, 0.25))
    return Image.fromarray(eight_bit(canvas.pixels))


def reshot(image: Image.Image, landmarks: Landmarks, random: Generator) -> Image.Image:
    """The picture under another light, before another background, or framed and tilted otherwise; mostly all three."""
    if random.random() < 0.5:
        image = faults.harmless(image, landmarks, "background", random)
    canvas = Canvas(image, landmarks, random)
    if random.random() < 0.75:
        side = np.tanh(
            (canvas.face.local(canvas.grid) * np.exp(1j * canvas.between(-2, 2))).real * random.choice([-1, 1])
        )
        exposure = canvas.between(0.7, 1.15) * (1 + canvas.between(0, 0.4) * side)
        warmth = 1 + canvas.between(-0.1, 0.16) * np.array([0.6, 0, -1.4])
        canvas.pixels = (canvas.original ** canvas.between(0.8, 1.25) * exposure[..., None] * warmth).astype(np.float32)
    if random.random() < 0.75:
        middle, unit = canvas.face.points[30], canvas.face.unit
        shifted = canvas.grid - middle - 0.2 * unit * complex(*random.normal(size=2))
        # The division is a perspective, as from a camera that stands a little to one side.
        depth = 1 + (shifted.real * canvas.between(-1, 1) + shifted.imag * canvas.between(-0.6, 0.6)) / (
            3 * max(image.size)
        )
        sources = middle + shifted / depth * canvas.between(0.85, 1.7) * np.exp(1j * canvas.between(-0.17, 0.17))
        pixels, fill = blur(canvas.pixels, 0.4), np.median(canvas.pixels[0], axis=0).tolist()
        columns, rows = sources.real.astype(np.float32), sources.imag.astype(np.float32)
        canvas.pixels = cv2.remap(pixels, columns, rows, cv2.INTER_LINEAR, borderValue=fill)
    return Image.fromarray(eight_bit(canvas.pixels))
