"""Holding out part of the source for validation."""

import numpy as np
from numpy.typing import NDArray

from odgbench.data.task import ImageSet


def split_source(source: ImageSet, seed: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Positions of the training and validation images: a tenth of each class, and at least one.

    Duplicates stay together, and every class keeps a training image.
    """
    _, first, group, sizes = np.unique(
        source.groups, return_index=True, return_inverse=True, return_counts=True
    )
    group_labels = source.labels[first]
    # An image filed under two classes has no right answer to validate against.
    mixed = np.bincount(group, source.labels != group_labels[group]) > 0
    # Raw bits, because numpy promises to keep only that stream the same across versions.
    order = np.random.PCG64(seed).random_raw(len(sizes)).argsort(kind="stable")
    order = order[~mixed[order]]
    held = np.zeros(len(sizes), bool)
    for label, images in zip(*np.unique(source.labels, return_counts=True), strict=True):
        candidates = order[group_labels[order] == label]
        candidates = candidates[sizes[candidates] < images]
        if len(candidates):
            room = max(images // 10, sizes[candidates].min())
            for candidate in candidates:
                if sizes[candidate] <= room:
                    held[candidate] = True
                    room -= sizes[candidate]
    return np.flatnonzero(~held[group]), np.flatnonzero(held[group])
