"""Edits of the skin, a mouth drawn on it, and the stylisation of a whole picture.

Colours are CIELAB: lightness 0..100, then a and b.
"""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from uvestudy.faces.geometry import FaceShape, Window, blur, curve, eight_bit, mix, ramp

_MASK_SIDE = 256


class Skin:
    """The skin of a head and neck: its pixels, its usual colour, and masks of where it is."""

    def __init__(self, pixels: np.ndarray, face: FaceShape) -> None:
        self.face = face
        neck = face.points[[4, 12]] + 1.5 * face.unit * face.down
        self.window = Window.around(np.concatenate([face.outline, neck]), 0.7 * face.unit, pixels.shape)
        self.pixels = pixels[self.window.slices].astype(np.float32) / 255
        self.lab = cv2.cvtColor(self.pixels, cv2.COLOR_RGB2Lab)
        grid = self.window.grid(_MASK_SIDE)
        small = cv2.resize(self.lab, grid.shape[::-1], interpolation=cv2.INTER_AREA)
        self.colour, alike = skin_likeness(small, grid, face)
        head = head_and_neck(grid, face)
        # Where the surroundings have the skin's colour too, as with a statue on grey, only the landmarks tell.
        surrounded = ramp(np.average(alike, weights=(head < 0.5) + 1e-6), 0.2, 0.4)
        alike = cv2.resize(alike * head, (self.window.width, self.window.height))
        if surrounded:
            alike *= 1 - surrounded * (1 - self.window.fill(face.outline, 0.08 * face.unit))
        # Inside the face everything is skin whatever its colour, such as a shadow, a shine or a beard.
        inside = self.window.fill(face.core, 0.06 * face.unit)
        eyes = sum(self.window.fill(eye.outline, 0.015 * face.unit) for eye in face.eyes)
        teeth = self.window.fill(face.points[60:68], 0.015 * face.unit)
        self.mask = np.clip(np.maximum(alike, inside) - eyes - teeth, 0, 1)

    def bare(self) -> np.ndarray:
        """The mask without the lashes, brows, nostrils and lips, which must stay sharp."""
        face = self.face
        shapes = [eye.centre + (eye.outline - eye.centre) * 1.3 for eye in face.eyes] + [face.lips]
        thickness = 0.05 * face.unit * face.down
        for line in (face.points[17:22], face.points[22:27], face.points[31:36] - thickness):
            shapes.append(np.concatenate([curve(line) - 0.6 * thickness, curve(line)[::-1] + thickness]))
        features = blur(np.maximum.reduce([self.window.fill(shape) for shape in shapes]), 0.025 * face.unit)
        return self.mask * np.clip(1 - 1.5 * features, 0, 1)

    def smoothed(self, amount: float) -> np.ndarray:
        # Dark skin shows the same relief with less contrast.
        contrast = (2 + 5 * amount) * (0.45 + 0.55 * float(self.colour[0]) / 65)
        radius = self.face.unit * (0.025 + 0.045 * amount)
        return _flatten(_flatten(self.lab, radius, contrast), radius / 2, contrast)


def retouch(
    pixels: np.ndarray, face: FaceShape, changes: Sequence[tuple[Callable[[Skin, float], np.ndarray], float]]
) -> None:
    """Make each change to the skin by its amount, in place."""
    skin = Skin(pixels, face)
    before = skin.lab
    for change, amount in changes:
        skin.lab = change(skin, amount).astype(np.float32, copy=False)
    # The trip through CIELAB rounds a little, so pixels that no change reached are left alone.
    changed = 255 - cv2.inRange(skin.lab - before, np.full(3, -0.05), np.full(3, 0.05))
    cv2.copyTo(eight_bit(cv2.cvtColor(skin.lab, cv2.COLOR_Lab2RGB)), changed, pixels[skin.window.slices])


def smooth(skin: Skin, amount: float) -> np.ndarray:
    """Take pores, lines and blemishes away. Below zero, bring them out and add fine grain."""
    if amount > 0:
        return mix(skin.lab, skin.smoothed(amount), min(1, 2.5 * amount) * skin.bare())
    grain = np.random.default_rng(0).standard_normal(skin.mask.shape, dtype=np.float32)
    pores, mottle = (blur(grain, max(0.5, size * skin.face.unit)) for size in (0.005, 0.03))
    pores, mottle = (layer / (layer.std() + 1e-6) for layer in (pores, mottle))
    rough = skin.lab + 0.7 * (skin.lab - skin.smoothed(0.3))
    rough[..., 0] *= 1 + 0.022 * pores + 0.006 * mottle
    rough[..., 1] += 0.7 * mottle
    return mix(skin.lab, rough, -amount * skin.bare())


def pale(skin: Skin, amount: float) -> np.ndarray:
    """Drain the blood from skin and lips, leaving it ashen. Below zero, give it a healthy warmth."""
    if amount > 0:
        gain = 1 + min(0.35, 0.4 * (88 - float(skin.colour[0])) / max(float(skin.colour[0]), 1))
        drained: np.ndarray = skin.lab * np.array([max(gain, 1), 0.22, 0.25], np.float32)
        drained[..., 0] -= 0.5 * np.maximum(drained[..., 0] - np.maximum(skin.lab[..., 0], 85), 0)
        return mix(skin.lab, drained, amount * skin.mask)
    lit = np.minimum(skin.lab[..., :1] / 70, 1)
    lacking = np.clip(np.array([14, 17]) - skin.colour[1:], 3, 12)
    return mix(skin.lab, skin.lab + lit * np.array([-3, *lacking], np.float32), -amount * skin.mask)


def tint(skin: Skin, amount: float) -> np.ndarray:
    """Tint the skin towards red, or below zero towards green."""
    lit = np.minimum(skin.lab[..., :1] / 65, 1)
    return mix(skin.lab, skin.lab + amount * lit * np.array([0, 13, 0], np.float32), skin.mask)


def plastic(skin: Skin, amount: float) -> np.ndarray:
    """Give the skin one even colour under a hard gloss. Below zero, take the shine off."""
    lightness, bare, unit = skin.lab[..., 0], skin.bare(), skin.face.unit
    around = blur(lightness * bare, 0.22 * unit) / (blur(bare, 0.22 * unit) + 1e-4)
    if amount < 0:
        shine = np.clip(blur(lightness, 0.015 * unit) - around - 1, 0, 25)
        matte = mix(skin.lab, skin.colour, ramp(shine, 0, 15))
        matte[..., 0] = lightness - 0.7 * shine
        return mix(skin.lab, matte, -amount * bare)
    moulded = skin.smoothed(0.9)
    moulded[..., 1:] += 0.75 * (skin.colour[1:] * 1.1 - moulded[..., 1:])
    # The gloss goes where the picture's own light already falls.
    relief = blur(moulded[..., 0], 0.02 * unit) - around
    on_face = skin.window.fill(skin.face.outline, 0.1 * unit) * bare
    start, peak = np.percentile(relief[on_face >= 0.8 * on_face.max()], [72, 99])
    gloss = ramp(relief, start, peak + 1) ** 1.5 * on_face
    moulded[..., 0] += 0.25 * np.clip(relief, -12, 12)
    moulded = mix(moulded, np.array([min(98, skin.colour[0] + 42), 1, 2], np.float32), 0.7 * gloss)
    return mix(skin.lab, moulded, amount * bare)


def draw_mouth(pixels: np.ndarray, face: FaceShape, amount: float) -> None:
    """A smile as one line, in place. It is dark on a light casing, and light on a dark one."""
    window, line = _mouth_line(face, pixels.shape)
    patch, half = pixels[window.slices].astype(np.float32) / 255, 0.035 * face.unit
    drawn = window.fill(np.concatenate([line - half * face.down, line[::-1] + half * face.down]), 0.004 * face.unit)
    for end in line[[0, -1]]:
        drawn = np.maximum(drawn, ramp(np.abs(window.grid() - end), half + 1, half - 1))
    ink = np.full(3, 0.12 if np.median(patch) > 0.4 else 0.92)
    pixels[window.slices] = eight_bit(mix(patch, ink, amount * drawn))


def has_room_for_a_mouth(pixels: np.ndarray, face: FaceShape) -> bool:
    """Whether a drawn mouth would lie on a bare surface, and on the same one as lies between the eyes."""
    window, line = _mouth_line(face, pixels.shape)
    if line.imag.max() + 0.08 * face.unit > len(pixels):
        return False
    patch = blur(pixels[window.slices].astype(np.float32) / 255, 0.01 * face.unit)
    has_edges = np.quantile(np.abs(patch - blur(patch, 0.05 * face.unit)), 0.98) > 0.04
    bridge = pixels[Window.around(face.points[27:31], 0.05 * face.unit, pixels.shape).slices] / 255
    return not has_edges and np.abs(np.median(patch, axis=(0, 1)) - np.median(bridge, axis=(0, 1))).max() < 0.3


def _mouth_line(face: FaceShape, shape: tuple[int, ...]) -> tuple[Window, np.ndarray]:
    """The part of a picture of that shape where a smile is drawn, and the smile's points."""
    along = np.linspace(-1, 1, 25)
    line = face.lips.mean() + face.unit * face.across * (0.27 * along + 0.11j * (0.5 - along**2))
    return Window.around(line, 0.06 * face.unit, shape), line


def stylise(pixels: np.ndarray, face: FaceShape, amount: float) -> None:
    """Flat, brighter colours and ink lines over the whole picture, in place (after Winnemöller and others, 2006)."""
    lab = cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    # A dark face has less contrast, and would come out as one flat patch under a light face's thresholds.
    brightness = float(
        np.clip(np.median(lab[Window.around(face.points[27:36], 0, lab.shape).slices][..., 0]) / 65, 0.4, 1)
    )
    flat = _flatten(_flatten(lab, 0.04 * face.unit, 6 * brightness), 0.02 * face.unit, 4 * brightness)
    lightness = flat[..., 0].copy()
    band = 13 * brightness
    nearest = np.rint(lightness / band) * band
    banded = nearest + band / 2 * np.tanh((lightness - nearest) * 0.7) / np.tanh(band * 0.35)
    width = max(0.7, 0.011 * face.unit)
    darker = blur(lightness, 1.8 * width) - blur(lightness, width)
    flat[..., 0] = (0.45 * lightness + 0.55 * banded + 3) * (1 - 0.8 * ramp(darker / brightness, 0.5, 2.8))
    flat[..., 1:] *= 1.25
    pixels[:] = eight_bit(cv2.cvtColor(lab + (flat - lab) * amount, cv2.COLOR_Lab2RGB))


def _flatten(lab: np.ndarray, radius: float, contrast: float) -> np.ndarray:
    """The guided filter (He, Sun & Tang, 2013): blur, except where the colour varies by more than `contrast`."""
    mean = blur(lab, radius)
    squares, squared_mean = (cv2.transform(np.square(colours), np.ones((1, 3))) for colours in (lab, mean))
    variance = np.maximum(blur(squares, radius) - squared_mean, 0)
    kept = variance**2 / (variance**2 + contrast**4)
    return mix(blur(mean, radius / 2), lab, blur(kept, radius / 2))


def skin_likeness(lab: np.ndarray, grid: np.ndarray, face: FaceShape) -> tuple[np.ndarray, np.ndarray]:
    """The colour of the cheeks and nose, and how like it each pixel is, from 0 to 1."""
    spots = [face.points[28], face.points[[2, 31, 41]].mean(), face.points[[14, 35, 46]].mean()]
    distance = np.min([np.abs(grid - spot) for spot in spots], axis=0)
    colour = np.median(lab[distance <= distance.min() + 0.16 * face.unit], axis=0)
    lab = blur(lab, 0.8)
    # Skin keeps its hue in shadow, with less chroma, so the tolerance is wider along its own colour than across it.
    tone = complex(*colour[1:])
    chroma = (lab[..., 1] + 1j * lab[..., 2]) * np.exp(-1j * np.angle(tone))
    weaker = (chroma.real - abs(tone)) / np.where(chroma.real < abs(tone), 2 + 0.45 * abs(tone), 6 + 0.6 * abs(tone))
    off_hue = chroma.imag / (3 + 0.3 * abs(tone))
    lighter = (lab[..., 0] - colour[0]) / np.where(lab[..., 0] < colour[0], 4 + 0.42 * colour[0], 26)
    return colour, ramp(np.sqrt(weaker**2 + off_hue**2 + lighter**2), 1.7, 0.9).astype(np.float32)


def head_and_neck(grid: np.ndarray, face: FaceShape) -> np.ndarray:
    """1 where the face, ears and neck can be, fading to 0 around them."""
    outline, local = face.local(face.outline), face.local(grid)
    half = max(np.ptp(outline.real) / 2, 0.1)
    aside = np.abs(local.real - (outline.real.max() - half))
    top, chin = outline.imag.min(), outline.imag.max()
    over_brow = np.hypot(aside / half, np.minimum(local.imag, 0) / max(-top, 0.1))
    head = ramp(over_brow, 1 + 0.55 / half, 1 + 0.25 / half)
    return (head * ramp(local.imag, chin + 1.6, chin + 1)).astype(np.float32)
