"""The 46 spatial and spectral entropy features of a region (Dal Molin, Araujo and Musse)."""

import numpy as np
from PIL import Image

from uvestudy.measures.extra import optional
from uvestudy.measures.faces import REGIONS, find_regions

DOMAINS = ("spatial", "spectral")
GROUPS = {
    "statistics": ("mean", "sd", "skewness", "kurtosis", "variance"),
    "hog": (*(f"hog{bin_}_{what}" for what in ("mean", "sd") for bin_ in range(1, 6)), "hog_sd"),
    "hu": tuple(f"hu{order}" for order in range(1, 8)),
}
FEATURES = tuple(f"{domain}_{name}" for domain in DOMAINS for names in GROUPS.values() for name in names)

_SIDE = 128
_BLOCK = 8


def regions_of(whole_image: bool) -> tuple[str, ...]:
    return ("image",) if whole_image else REGIONS


def image_features(image: Image.Image, whole_image: bool = False) -> np.ndarray | None:
    """A row of FEATURES for each of `regions_of(whole_image)`, or None if no face is found."""
    if whole_image:
        return region_features(image)[None]
    regions = find_regions(image)
    if regions is None:
        return None
    return np.stack([region_features(image.crop(regions[name])) for name in REGIONS])


def region_features(region: Image.Image) -> np.ndarray:
    """FEATURES, in order. Every region is brought to one size, so that its moments and cells are comparable."""
    grey = np.array(region.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))
    return np.concatenate([_pooled(spatial_entropy(grey), cell=16), _pooled(spectral_entropy(grey), cell=4)])


def spatial_entropy(grey: np.ndarray) -> np.ndarray:
    """For each pixel, the entropy in bits of the grey levels in the 8×8 block around it."""
    return optional("skimage.filters.rank").entropy(grey, np.ones((_BLOCK, _BLOCK), dtype=bool))


def spectral_entropy(grey: np.ndarray) -> np.ndarray:
    """For each 8×8 block, the entropy in bits of the power of its DCT coefficients, the constant one apart."""
    from scipy import fft, special

    rows, columns = (side // _BLOCK for side in grey.shape)
    blocks = grey.astype(float).reshape(rows, _BLOCK, columns, _BLOCK).swapaxes(1, 2)
    power = (fft.dctn(blocks, axes=(2, 3), norm="ortho") ** 2).reshape(rows, columns, -1)[..., 1:]
    total = power.sum(axis=-1, keepdims=True)
    # A flat block has only rounding error for a spectrum, and no entropy.
    shares = np.divide(power, total, out=np.zeros_like(power), where=total > 1e-9)
    return special.entr(shares).sum(axis=-1) / np.log(2)


def _pooled(entropy: np.ndarray, cell: int) -> np.ndarray:
    return np.concatenate([_statistics(entropy.ravel()), _hog(entropy, cell), _hu(entropy)])


def _statistics(values: np.ndarray) -> list[float]:
    from scipy import stats

    shape = [stats.skew(values), stats.kurtosis(values)] if values.std() > 1e-9 else [0.0, 0.0]
    return [values.mean(), values.std(), *shape, values.var()]


def _hog(entropy: np.ndarray, cell: int) -> list[float]:
    """The paper's HOG settings give hundreds of values and it does not say how they become 11; this is our pooling."""
    descriptor = optional("skimage.feature").hog(
        entropy, orientations=5, pixels_per_cell=(cell, cell), cells_per_block=(3, 3)
    )
    by_orientation = descriptor.reshape(-1, 5)
    return [*by_orientation.mean(axis=0), *by_orientation.std(axis=0), descriptor.std()]


def _hu(entropy: np.ndarray) -> np.ndarray:
    cv2 = optional("cv2")
    return cv2.HuMoments(cv2.moments(entropy)).ravel()
