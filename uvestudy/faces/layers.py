"""A portrait as three opaque layers: the background, the hair and clothes, and the skin.

Two portraits are blended layer by layer, and the edges between the layers move instead of fading. So hair that only
one of them has grows or recedes, and is never seen through.
"""

import cv2
import numpy as np

from uvestudy.faces.geometry import FaceShape, Window, blur, eight_bit, mix, ramp
from uvestudy.faces.skin import head_and_neck, skin_likeness

# Colours, on 0..1, that differ by less than this count as one background.
ALIKE = 0.08
# The longest sides of the copies on which the skin, the backdrop and the layers' tones are found.
_CUT_SIDE, _BACKDROP_SIDE, _TONE_SIDE = 256, 512, 128
_SKIN_LABELS = cv2.GC_FGD, cv2.GC_PR_FGD


def background(pixels: np.ndarray) -> np.ndarray:
    """The colour of the edge near the top corners, where a portrait shows its background."""
    down, across = (length // 6 + 1 for length in pixels.shape[:2])
    corners = pixels[0, :across], pixels[0, -across:], pixels[:down, 0], pixels[:down, -1]
    return np.median(np.concatenate(corners), axis=0)


def foreground(pixels: np.ndarray) -> np.ndarray:
    return np.abs(pixels - background(pixels)).max(axis=2) > ALIKE


def is_plain(pixels: np.ndarray) -> bool:
    """Whether most of the top edge and the upper sides have the background's colour."""
    upper = foreground(pixels)[: len(pixels) * 3 // 4 + 1]
    return bool(np.concatenate([upper[0], upper[:, 0], upper[:, -1]]).mean() < 0.4)


def backdrop(pixels: np.ndarray, face: FaceShape) -> np.ndarray:
    """The background at every pixel. It is seldom lit evenly, so its colour is followed from the corners inwards."""
    window, found = Window(0, 0, *pixels.shape[1::-1]), background(pixels)
    small, outside = _shrunk(pixels, _BACKDROP_SIDE), _shrunk(window.fill(face.outline), _BACKDROP_SIDE) < 0.5
    possible, unit = outside & (np.ptp(small - found, axis=2) < ALIKE / 2), face.unit * len(small) / len(pixels)
    for _ in range(5):
        known = possible & (np.abs(small - found).max(axis=2) < ALIKE / 2)
        # Specks of the figure have the backdrop's colour too, so only wide stretches count.
        known &= blur(known.astype(np.float32), 0.04 * unit) > 0.95
        found = _spread(_weighted(small, known), 0.2 * unit, small.shape)
    return cv2.resize(found, (window.width, window.height))


def regions(pixels: np.ndarray, behind: np.ndarray, face: FaceShape) -> np.ndarray:
    """Two channels of 0 and 1: the whole figure, and its skin with the features on it."""
    features = Window(0, 0, *pixels.shape[1::-1]).fill(face.below_the_brows) > 0.5
    figure = _solid(np.abs(pixels - behind).max(axis=2) > ALIKE, features)
    rest = (figure & ~_skin(pixels, face, figure)).astype(np.uint8)
    # A thin line between the skin and the background is the skin's own edge, not hair.
    pen = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(0.03 * face.unit) + 1,) * 2)
    hair = np.where(depth(figure) > len(pen), rest, cv2.morphologyEx(rest, cv2.MORPH_OPEN, pen))
    skin = _solid(figure & (hair == 0), features)
    return np.dstack([figure, skin]).astype(np.float32)


def depth(mask: np.ndarray) -> np.ndarray:
    """How far each pixel lies inside a region. Outside it, the distance is negative."""
    inside, outside = (
        cv2.distanceTransform(each.astype(np.uint8), cv2.DIST_L2, 5) for each in (mask > 0.5, mask <= 0.5)
    )
    return np.clip(inside - outside, -max(mask.shape), max(mask.shape))


def blended(first: np.ndarray, second: np.ndarray, shape: float, colour: float, unit: float) -> np.ndarray:
    """A blend of two aligned pictures, each with its `regions` as a fourth and a fifth channel.

    The layers' edges lie `shape` of the way from the first's to the second's.
    """
    figures, skins = (np.array([depth(end[..., channel]) for end in (first, second)]) for channel in (3, 4))
    rim = max(1.5, 0.015 * unit)

    def layer(depths: np.ndarray, reach: float) -> np.ndarray:
        # The pixels along an edge are partly the next layer's.
        return _layer(first[..., :3], second[..., :3], ramp(depths, rim / 2, 2.5 * rim), colour, reach * unit)

    def cover(depths: np.ndarray) -> np.ndarray:
        return ramp(blur(_between(depths[0], depths[1], shape), 4 * shape * (1 - shape) * rim), -rim, rim)

    figure = cover(figures)
    skin = np.minimum(cover(skins) / (figure + 1e-6), 1)
    head = mix(layer(np.minimum(figures, -skins), 0.3), layer(skins, 0.12), skin)
    layered = mix(layer(-figures, 0.12), head, figure)
    # Where the two agree, a plain dissolve keeps their soft edges and stray hairs.
    differences = np.abs(first[..., 3] - second[..., 3]), np.abs(first[..., 4] - second[..., 4])
    unmatched = ramp(blur(np.maximum(*differences), 0.06 * unit), 0.1, 0.35)
    return mix(first[..., :3] + colour * (second - first)[..., :3], layered, unmatched)


def _between(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    """The depths of a region that has gained `share` of the area that it will gain, and lost as much of the rest."""

    def paced(changing: np.ndarray) -> float:
        arrivals = first[changing] / (first - second)[changing]
        return float(np.quantile(np.append(arrivals, (0, 1)), share))

    gains, losses = paced((first < 0) & (second > 0)), paced((first > 0) & (second < 0))
    return first + (second - first) * np.where(second > first, gains, losses).astype(np.float32)


def _layer(first: np.ndarray, second: np.ndarray, known: np.ndarray, colour: float, reach: float) -> np.ndarray:
    """One layer of a blend. Where only one picture shows it, that one's detail is laid on the tone of the two."""
    # A picture that all but lacks the layer, as a bald head does, takes the other's tone.
    own, other = _weighted(first, known[0]), _weighted(second, known[1])
    tones = _spread(own + 0.01 * other, reach, first.shape), _spread(other + 0.01 * own, reach, first.shape)
    trusted = [each * (ramp(blur(each, reach / 3), 0.5, 0.95) + 0.02) for each in known]
    of_first, of_second = trusted[0] * (1.001 - colour), trusted[1] * (0.001 + colour)
    detail = mix(first - tones[0], second - tones[1], of_second / (of_first + of_second + 1e-9))
    detail *= known.max(axis=0)[..., None]
    return tones[0] + colour * (tones[1] - tones[0]) + detail


def _skin(pixels: np.ndarray, face: FaceShape, figure: np.ndarray) -> np.ndarray:
    """GrabCut (Rother, Kolmogorov & Blake, 2004), begun from the landmarks and the colour of the cheeks."""
    window = Window(0, 0, *pixels.shape[1::-1])
    grid = window.grid(_CUT_SIDE)

    def small(values: np.ndarray) -> np.ndarray:
        return _shrunk(values, _CUT_SIDE)

    def within(points: np.ndarray) -> np.ndarray:
        return small(window.fill(points)) > 0.5

    lab, local, in_figure = cv2.cvtColor(small(pixels), cv2.COLOR_RGB2Lab), face.local(grid), small(figure) > 0.5
    near, on_the_face = head_and_neck(grid, face), within(face.outline)
    colour, alike = skin_likeness(lab, grid, face)
    # The rim of the head above the brows is hair, unless most of it has the skin's colour, as on a bald head.
    rim = in_figure & ~on_the_face & (local.imag < -0.3) & (small(depth(figure)) < 0.25 * face.unit)
    hair = rim & (np.count_nonzero(alike[rim] > 0.8) < 0.7 * np.count_nonzero(rim))
    not_skin = ~in_figure | hair | ((np.abs(local.real) > 1.5) & (near < 0.01))
    shine = on_the_face & (lab[..., 0] > colour[0] + 10) & ~not_skin
    labels = np.select(
        [within(face.below_the_brows) | shine, not_skin, (alike * near > 0.5) | within(face.core)],
        [cv2.GC_FGD, cv2.GC_BGD, cv2.GC_PR_FGD],
        cv2.GC_PR_BGD,
    ).astype(np.uint8)
    # GrabCut needs some of each, which a picture that is all face lacks.
    if 0 < np.isin(labels, _SKIN_LABELS).mean() < 1:
        cv2.setRNGSeed(0)
        cv2.grabCut(eight_bit(small(pixels)), labels, (0, 0, 0, 0), np.empty(0), np.empty(0), 3, cv2.GC_INIT_WITH_MASK)
    is_skin = np.isin(labels, _SKIN_LABELS).astype(np.float32)
    return cv2.resize(blur(is_skin, 1), (window.width, window.height)) > 0.5


def _solid(mask: np.ndarray, features: np.ndarray) -> np.ndarray:
    """The part of a mask that is joined to the face, without holes."""
    from scipy import ndimage

    return ndimage.binary_fill_holes(ndimage.binary_propagation(features, mask=mask | features))


def _shrunk(values: np.ndarray, longest: int) -> np.ndarray:
    size = Window(0, 0, *values.shape[1::-1]).grid(longest).shape[::-1]
    return cv2.resize(values.astype(np.float32, copy=False), size, interpolation=cv2.INTER_AREA)


def _weighted(pixels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A small copy of the known pixels, with how much of each is known as a fourth channel."""
    weights = known + np.float32(1e-9)
    return np.dstack([_shrunk(pixels * weights[..., None], _TONE_SIDE), _shrunk(weights, _TONE_SIDE)])


def _spread(weighted: np.ndarray, sigma: float, shape: tuple[int, ...]) -> np.ndarray:
    """The known colours, blurred, and carried outwards over the rest of a picture of that shape."""
    sigma *= len(weighted) / shape[0]
    total = np.add.reduce([blur(weighted, sigma * 3**level) / 30**level for level in range(5)])
    return cv2.resize(total[..., :3] / total[..., 3:], shape[1::-1])
