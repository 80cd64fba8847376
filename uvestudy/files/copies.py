"""Recognise a picture that has been resized, recompressed, recoloured, mirrored or slightly cropped."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Annotated

import numpy as np
from PIL import Image
from pydantic import StringConstraints

Hash = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{128}$")]

_SIDE = 64
_COSINES = np.cos(np.pi * np.outer(np.arange(_SIDE), np.arange(_SIDE) + 0.5) / _SIDE)
# The 128 lowest frequencies, without the first, which is only the mean brightness.
_DOWN, _ACROSS = np.array(sorted(np.ndindex(16, 16), key=lambda pair: pair[0] ** 2 + pair[1] ** 2)[1:129]).T
_MIRROR = np.where(_ACROSS % 2, -1, 1)
_NEAR = 0.93
_BLOCK = 256


def perceptual_hash(image: Image.Image) -> str:
    """The image's lowest spatial frequencies, one hexadecimal digit each.

    The usual single bit for each cannot tell apart symmetric figures on a plain ground, as most robots are shown.
    """
    grey = np.asarray(image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.LANCZOS), dtype=float)
    # Pictures are strongest in their lowest frequencies, which would otherwise decide alone.
    spectrum = (_COSINES @ grey @ _COSINES.T)[_DOWN, _ACROSS] * np.hypot(_DOWN, _ACROSS)
    spread = max(float(np.sqrt(np.mean(spectrum**2))), 1.0)
    return "".join(f"{level:x}" for level in np.clip(np.rint(4 * spectrum / spread), -7, 7).astype(int) + 8)


def near_copy(first: str, second: str) -> bool:
    """Whether two perceptual hashes are of the same picture."""
    return first == second or bool(max(_views(first) @ _views(second)[0]) >= _NEAR)


def copied_in(phash: str, others: Iterable[str]) -> bool:
    return any(near_copy(phash, other) for other in others)


def copy_groups(hashes: Sequence[str]) -> list[int]:
    """A number for each hash, shared by those that are near copies of each other, directly or through a chain."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if not hashes:
        return []
    distinct = {digits: position for position, digits in enumerate(dict.fromkeys(hashes))}
    views = np.stack([_views(digits) for digits in distinct])
    pictures, mirrored = np.ascontiguousarray(views[:, 0]), np.ascontiguousarray(views[:, 1])
    pairs = []
    for start in range(0, len(distinct), _BLOCK):
        block, later = slice(start, start + _BLOCK), pictures[start:].T
        pairs.append(np.argwhere(np.maximum(pictures[block] @ later, mirrored[block] @ later) >= _NEAR) + start)
    first, second = np.concatenate(pairs).T
    alike = coo_array((np.ones(len(first), bool), (first, second)), shape=(len(distinct), len(distinct)))
    groups = connected_components(alike, directed=False)[1]
    return [int(groups[distinct[digits]]) for digits in hashes]


@lru_cache(maxsize=16384)
def _views(digits: str) -> np.ndarray:
    """The unit vectors of the picture and of its mirror image."""
    levels = np.array([int(digit, 16) - 8 for digit in digits], dtype=np.float32)
    return np.stack([levels, levels * _MIRROR]) / max(float(np.linalg.norm(levels)), 1.0)
