"""Realism inconsistency in a two-dimensional Morlet wavelet domain (Chattopadhyay and MacDorman)."""

import numpy as np
from PIL.Image import Image

from uvestudy.measures.realism import require_same_size

SCALES = (1, 2, 3, 4)
ORIENTATIONS = (0, 30, 60, 90, 120, 150)
_CENTRE_FREQUENCY = 6.0
_LUMA = np.array([0.299, 0.587, 0.114])


def realism_inconsistency(image: Image, real: Image) -> float:
    """The standard deviation of the differences between wavelet coefficients, averaged over the 24 wavelets.

    It is in grey levels of 0–255 and depends on the size in pixels, so compare values only between images of one
    size. Making an image uniformly lighter or darker changes nothing; changing its contrast does.
    """
    require_same_size(real, image, "the image")
    difference = np.subtract(np.asarray(image.convert("RGB")), np.asarray(real.convert("RGB")), dtype=float) @ _LUMA
    # The transform is linear and the coefficients have mean zero, so by Parseval's theorem each deviation follows
    # from the power spectrum of the difference: one FFT serves in place of fifty.
    power = np.abs(np.fft.fft2(difference - difference.mean()) / difference.size) ** 2
    deviations = [
        np.sqrt(np.sum(power * _morlet(difference.shape, scale, degrees) ** 2))
        for scale in SCALES
        for degrees in ORIENTATIONS
    ]
    return float(np.mean(deviations))


def _morlet(shape: tuple[int, ...], scale: int, degrees: int) -> np.ndarray:
    """The wavelet's Fourier transform: a Gaussian around the centre frequency, with equal energy at each scale."""
    down, across = (2 * np.pi * scale * np.fft.fftfreq(length) for length in shape)
    angle = np.radians(degrees)
    return scale * np.outer(
        np.exp(-((down - _CENTRE_FREQUENCY * np.sin(angle)) ** 2) / 2),
        np.exp(-((across - _CENTRE_FREQUENCY * np.cos(angle)) ** 2) / 2),
    )
