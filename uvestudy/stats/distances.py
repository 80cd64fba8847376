"""How far apart two coders' values are. Values are given by their index in a list of the distinct ones."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from uvestudy.errors import Refusal
from uvestudy.stats.bootstrap import ratio

_PAIRS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Distances:
    """`between(i, j)` is element-wise; `to_all[i]` is the summed distance from value i to every value given."""

    between: Callable[[np.ndarray, np.ndarray], np.ndarray]
    to_all: np.ndarray


def distances(metric: str, values: Sequence[Any], counts: np.ndarray) -> Distances:
    """The distances among the distinct `values`, of which value i was given `counts[i]` times."""
    if metric == "nominal":
        return Distances(lambda i, j: (i != j).astype(float), counts.sum() - counts)
    if metric == "masi":
        return _masi(values, counts)
    return _on_a_scale(metric, _numbers(metric, values), counts)


def _masi(sets: Sequence[frozenset[Hashable]], counts: np.ndarray) -> Distances:
    members = _membership(sets)
    sizes = np.diff(members.indptr)

    def similarity(shared: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        union = sizes[i] + sizes[j] - shared
        thirds = 1 + (shared == np.minimum(sizes[i], sizes[j])).astype(int) + (shared == union)
        return shared / union * thirds / 3

    # Most sets share no code, so only the overlapping pairs are visited.
    near = []
    for block in _blocks(len(sets)):
        shared = (members[block] @ members.T).tocoo()
        weighted = similarity(shared.data, block[shared.row], shared.col) * counts[shared.col]
        near.append(np.bincount(shared.row, weighted, minlength=len(block)))
    return Distances(
        lambda i, j: 1 - similarity(members[i].multiply(members[j]).sum(axis=1), i, j),
        counts.sum() - np.concatenate(near),
    )


def _membership(sets: Sequence[frozenset[Hashable]]) -> sparse.csr_array:
    index: dict[Hashable, int] = {}
    # The empty set gets a member of its own: "no cue" agrees with itself and with nothing else.
    cells = [(row, index.setdefault(code, len(index))) for row, codes in enumerate(sets) for code in codes or [None]]
    return sparse.csr_array((np.ones(len(cells)), tuple(np.array(cells).T)))


def _on_a_scale(metric: str, numbers: np.ndarray, counts: np.ndarray) -> Distances:
    if metric == "ordinal":
        _, place = np.unique(numbers, return_inverse=True)
        at_place = np.bincount(place, counts)
        numbers = (at_place.cumsum() - at_place / 2)[place]

    def between(i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return ratio(numbers[i] - numbers[j], numbers[i] + numbers[j] if metric == "ratio" else 1, 0) ** 2

    everyone = np.arange(len(numbers))
    return Distances(between, np.concatenate([between(i[:, None], everyone) @ counts for i in _blocks(len(numbers))]))


def _numbers(metric: str, values: Sequence[Any]) -> np.ndarray:
    numbers = np.array(values, dtype=float)
    if metric == "ratio" and numbers.min() < 0:
        raise Refusal(
            f"The ratio metric takes values from 0 up, and one is {numbers.min():g}. Use the interval metric."
        )
    return numbers


def _blocks(count: int) -> list[np.ndarray]:
    return np.array_split(np.arange(count), min(count, 1 + count * count // _PAIRS_AT_ONCE))
