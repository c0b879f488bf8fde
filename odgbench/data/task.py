"""What the data layer hands to the engine. All of it is cheap to pickle for a worker."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from odgbench.spec import DomainSpec


class NoPixels(Exception):
    """A model that was restored without its training data has asked for that data."""


@dataclass(frozen=True)
class ImageSet:
    """The images of one domain that a task uses, decoded at one size.

    They are ordered by a digest of their content, never by name or label.
    """

    spec: DomainSpec
    labels: NDArray[np.int64]  # 0..C-1, or C for any unknown class
    groups: NDArray[np.int64]  # equal for duplicates
    file: Path | None  # a .npy in the cache: uint8, [rows, size, size, 3]
    rows: NDArray[np.int64]  # each image's row in that file

    def pixels(self) -> NDArray[np.uint8]:
        """The whole mapped file, to be indexed with `rows`."""
        if self.file is None:
            raise NoPixels
        mapped: NDArray[np.uint8] = np.load(self.file, mmap_mode="r")
        return mapped


@dataclass(frozen=True)
class Task:
    """One source, holding known classes only, and its targets. The fields match `RunSpec`'s."""

    dataset: str
    known: tuple[str, ...]
    unknown: tuple[str, ...]
    standard_split: bool
    standard_sources: tuple[str, ...]
    standard_targets: tuple[str, ...]
    source: ImageSet
    targets: tuple[ImageSet, ...]
