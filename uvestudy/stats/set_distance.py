"""FID and KID between two sets of feature vectors."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics.pairwise import polynomial_kernel

from uvestudy.errors import Refusal

_FEW_FOR_KID = 100


@dataclass(frozen=True)
class SetDistance:
    fid: float
    kid: float
    n_real: int
    n: int
    warning: str | None


def set_distance(real: np.ndarray, other: np.ndarray) -> SetDistance:
    """Both distances from a row of features for each image, with a warning if the sets are too small to trust."""
    fewest, features = min(len(real), len(other)), real.shape[1]
    if fewest < 2:
        raise Refusal(f"The sets have {len(real)} and {len(other)} images. FID and KID need at least two in each.")
    warning = None
    if fewest <= max(features, _FEW_FOR_KID):
        warning = (
            f"Small sample: {fewest} images for {features} features. FID is then biased upwards, the more so the "
            "smaller the set, so compare only sets of one size. KID is unbiased"
            + (", but noisy with so few images, and may be negative." if fewest <= _FEW_FOR_KID else ".")
        )
    real, other = real.astype(float), other.astype(float)
    return SetDistance(_fid(real, other), _kid(real, other), len(real), len(other), warning)


def _fid(a: np.ndarray, b: np.ndarray) -> float:
    """|μa − μb|² + tr(Σa + Σb − 2 √(Σa Σb)).

    With Σ = RᵀR, the trace of that root is the sum of the singular values of Ra Rbᵀ. That is exact for the
    singular covariances of small sets, where a matrix square root is not, and never larger than the data.
    """
    ra, rb = (np.asarray(np.linalg.qr((x - x.mean(axis=0)) / np.sqrt(len(x) - 1), mode="r")) for x in (a, b))
    spread = np.sum(ra**2) + np.sum(rb**2) - 2 * np.linalg.norm(ra @ rb.T, "nuc")
    return max(0.0, float(np.sum((a.mean(axis=0) - b.mean(axis=0)) ** 2) + spread))


def _kid(a: np.ndarray, b: np.ndarray) -> float:
    """The unbiased squared MMD with the kernel (x·y / d + 1)³, on all images rather than on random subsets."""
    return float(_mean_within(a) + _mean_within(b) - 2 * polynomial_kernel(a, b).mean())


def _mean_within(x: np.ndarray) -> float:
    kernel = polynomial_kernel(x)
    return (kernel.sum() - np.trace(kernel)) / (len(x) * (len(x) - 1))
