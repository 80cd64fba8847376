"""Recognise a picture that has been resized, recompressed, recoloured or mirrored."""

import numpy as np
from PIL import Image

_SIDE = 64
_FREQUENCIES = 16
_COSINES = np.cos(np.pi * np.outer(np.arange(_FREQUENCIES), np.arange(_SIDE) + 0.5) / _SIDE)
_DIGITS = _FREQUENCIES**2 // 4
_NEAR_BITS = 64


def perceptual_hash(image: Image.Image) -> str:
    """Which of the 16 × 16 lowest frequencies lie above their median, for the image and then for its mirror image."""
    grey = np.asarray(image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.LANCZOS), dtype=float)
    spectra = (np.round(_COSINES @ pixels @ _COSINES.T, 3) for pixels in (grey, grey[:, ::-1]))
    return "".join(np.packbits(spectrum > np.median(spectrum)).tobytes().hex() for spectrum in spectra)


def near_copy(first: str, second: str) -> bool:
    """Whether two perceptual hashes are of the same picture."""
    bits = int(first[:_DIGITS], 16)
    return any((bits ^ int(view, 16)).bit_count() <= _NEAR_BITS for view in (second[:_DIGITS], second[_DIGITS:]))
