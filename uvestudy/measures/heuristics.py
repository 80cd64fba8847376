"""The four image heuristics by which GPT-4o's script ranked strangeness in Kishnani and Castro."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from PIL.Image import Image
from scipy import stats
from sklearn.cluster import KMeans

from uvestudy.measures.extra import optional

_SIDE = 256
_CLUSTERS = 5


@dataclass(frozen=True)
class Heuristics:
    """
    colour: the standard deviation of the three channels' means.
    texture: the share of pixels on a Canny edge.
    asymmetry: the mean squared difference in grey between the left half and the mirrored right half.
    diversity: how evenly the pixels fill five colour clusters, from 0.2 to 1.
    """

    colour: float
    texture: float
    asymmetry: float
    diversity: float


def image_heuristics(image: Image) -> Heuristics:
    """Measured at 256×256, since the share of edges would otherwise rank images by their size."""
    small = image.convert("RGB").resize((_SIDE, _SIDE))
    colours, grey = np.asarray(small, dtype=float), np.array(small.convert("L"))
    return Heuristics(
        colour=float(colours.mean(axis=(0, 1)).std()),
        texture=float(np.mean(optional("cv2").Canny(grey, 100, 200) > 0)),
        asymmetry=float(np.mean((grey.astype(float) - grey[:, ::-1]) ** 2)),
        diversity=_diversity(colours[::4, ::4].reshape(-1, 3)),
    )


def strangeness(images: Sequence[Heuristics]) -> np.ndarray:
    """The sum of the four heuristics, each scaled to 0–1 within this set. The lowest is ranked least strange."""
    values = np.array([astuple(image) for image in images])
    spread = np.ptp(values, axis=0)
    return ((values - values.min(axis=0)) / np.where(spread > 0, spread, 1)).sum(axis=1)


def _diversity(pixels: np.ndarray) -> float:
    # The script counted the clusters in use, which is all five for any photograph. Their effective number is that
    # count when they are equally full, and falls as they become uneven.
    distinct, counts = np.unique(pixels, axis=0, return_counts=True)
    if len(distinct) > _CLUSTERS:
        counts = np.bincount(KMeans(_CLUSTERS, n_init=1, random_state=0).fit_predict(pixels))
    return float(np.exp(stats.entropy(counts)) / _CLUSTERS)
