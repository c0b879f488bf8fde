"""Triplets: an image, another of its class, and one of another class."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from odgbench import Batch

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Triplets(Batch):
    same: Batch
    other: Batch


class Partners:
    """Every image's two partners, drawn anew for each period."""

    def __init__(self, labels: Indices, seed: int) -> None:
        self._labels, self._seed = labels, seed
        self._table = lru_cache(maxsize=2)(self._draw)

    def of(self, indices: Indices, periods: Indices) -> tuple[Indices, Indices]:
        partners = np.empty((2, len(indices)), np.int64)
        for period in np.unique(periods):
            within = periods == period
            partners[:, within] = self._table(int(period))[:, indices[within]]
        return partners[0], partners[1]

    def _draw(self, period: int) -> Indices:
        generator = np.random.default_rng([self._seed, period, 0, 3])
        by_class = np.argsort(self._labels, kind="stable")
        sizes = np.bincount(self._labels)
        size, start = sizes[self._labels], (sizes.cumsum() - sizes)[self._labels]
        place = np.argsort(by_class) - start
        # Moving on by 1 to size - 1 places reaches any other image of the class, if there is one.
        same = start + (place + 1 + generator.integers(np.maximum(size - 1, 1))) % size
        other = (start + size + generator.integers(len(by_class) - size)) % len(by_class)
        return np.stack([by_class[same], by_class[other]])
