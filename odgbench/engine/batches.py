"""Cutting batches from decoded images. What a step draws depends only on the seed and the step."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from odgbench.data.task import ImageSet

Indices = NDArray[np.int64]
UNLABELLED = -1
_MOST_BYTES_ON_DEVICE = 2**30


@dataclass(frozen=True)
class Batch:
    images: Tensor  # float32 [n, 3, size, size], in [0, 1]
    labels: Tensor  # int64 [n]

    def __len__(self) -> int:
        return len(self.labels)

    def __add__(self, other: "Batch") -> "Batch":
        return Batch(torch.cat([self.images, other.images]), torch.cat([self.labels, other.labels]))


class Images(ABC):
    """Labelled images that batches are cut from."""

    labels: Indices

    def __init__(self, device: torch.device, flip: bool, order: tuple[int, int]) -> None:
        self._device = device
        self._flip = flip
        self._order = order  # the run's seed, and a number that tells its image sets apart

    def __len__(self) -> int:
        return len(self.labels)

    @abstractmethod
    def _read(self, indices: Indices) -> Tensor:
        """float32 [n, size, size, 3] in [0, 1], on the device."""

    def plain(self, indices: Indices) -> Batch:
        return Batch(self._read(indices).permute(0, 3, 1, 2), self._send(self.labels[indices]))

    def augmented(self, indices: Indices) -> Batch:
        batch = self.plain(indices)
        if not self._flip:
            return batch
        flipped = torch.rand(len(batch), 1, 1, 1, device=self._device) < 0.5
        return Batch(torch.where(flipped, batch.images.flip(3), batch.images), batch.labels)

    def draw(self, step: int, count: int) -> Batch:
        """The augmented batch of a step."""
        return self.augmented(self.shuffled(step, count)[0])

    def shuffled(self, step: int, count: int) -> tuple[Indices, Indices]:
        """A step's indices and their epochs. Batches run on across epochs, so all are full."""
        epochs, places = np.divmod(np.arange(step * count, (step + 1) * count), len(self))
        indices = np.empty(count, np.int64)
        for epoch in range(epochs[0], epochs[-1] + 1):
            within = epochs == epoch
            indices[within] = _permutation(len(self), *self._order, epoch)[places[within]]
        return indices, epochs

    def chunks(self, size: int) -> Iterator[Indices]:
        for start in range(0, len(self), size):
            yield np.arange(start, min(start + size, len(self)))

    def _send(self, array: NDArray[np.generic]) -> Tensor:
        # Only CUDA copies out of the array before it returns, which makes not waiting safe.
        return torch.from_numpy(array).to(self._device, non_blocking=self._device.type == "cuda")


class Decoded(Images):
    """Some of a domain's images, read from the mapped cache or, if they fit, held on the GPU."""

    def __init__(
        self,
        images: ImageSet,
        device: torch.device,
        *,
        subset: Indices | slice = slice(None),
        labelled: bool = True,
        flip: bool = False,
        order: tuple[int, int] = (0, 0),
    ) -> None:
        super().__init__(device, flip, order)
        self._rows = images.rows[subset]
        self.labels = images.labels[subset] if labelled else np.full(len(self._rows), UNLABELLED)
        self._images = images

    @cached_property
    def _pixels(self) -> NDArray[np.uint8]:
        return np.asarray(self._images.pixels())

    @cached_property
    def _resident(self) -> Tensor | None:
        fits = len(self) * self._pixels[0].nbytes <= _MOST_BYTES_ON_DEVICE
        return self._send(self._pixels[self._rows]) if self._device.type != "cpu" and fits else None

    def _read(self, indices: Indices) -> Tensor:
        if self._resident is not None:
            return self._resident[self._send(indices)].float().div_(255)
        return self._send(self._pixels[self._rows[indices]]).float().div_(255)


class InMemory(Images):
    """Unlabelled images, as uint8 [n, size, size, 3]."""

    def __init__(self, pixels: NDArray[np.uint8], device: torch.device) -> None:
        super().__init__(device, flip=False, order=(0, 0))
        self._pixels, self.labels = pixels, np.full(len(pixels), UNLABELLED)

    def _read(self, indices: Indices) -> Tensor:
        return self._send(self._pixels[indices]).float().div_(255)


@lru_cache(maxsize=16)
def _permutation(size: int, *seed: int) -> Indices:
    return np.random.default_rng(seed).permutation(size)
