"""Images that a method generates while it trains. They live on disk, not in memory."""

import os
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from odgbench.engine.batches import Batch, Images, Indices


class Pool(Images):
    """An append-only file of checked rows. 16-bit floats keep changes that 8 bits would erase.

    A resumed run repeats its steps exactly, so rows that it finds are used, not made again.
    """

    def __init__(
        self, file: Path, size: int, device: torch.device, flip: bool, order: tuple[int, int]
    ) -> None:
        super().__init__(device, flip, order)
        self._file = file
        self._row = np.dtype([("crc", "u4"), ("label", "i4"), ("image", "f2", (size, size, 3))])
        self._stored = self.labels = np.empty(0, np.int64)

    def recover(self) -> int:
        """Find the sound rows that an interrupted run left, and say how many there are."""
        labels = []
        whole = self._file.stat().st_size // self._row.itemsize if self._file.exists() else 0
        for index in range(whole):
            row = self._rows(np.array([index]))
            if row["crc"][0] != _crc(row):
                break
            labels.append(row["label"][0])
        self._stored = np.array(labels, np.int64)
        return len(labels)

    def rewind(self, length: int) -> None:
        self.labels = self._stored[:length]

    def extend(self, count: int, make: Callable[[], Batch]) -> None:
        """Add the `count` images that `make` returns."""
        if len(self._stored) < len(self) + count:
            batch = make()
            rows = np.zeros(count, self._row)
            rows["label"] = batch.labels.cpu().numpy()
            rows["image"] = batch.images.detach().permute(0, 2, 3, 1).half().cpu().numpy()
            rows["crc"] = [_crc(rows[index : index + 1]) for index in range(count)]
            with self._file.open("ab") as file:
                file.truncate(len(self) * self._row.itemsize)
                file.write(rows.tobytes())
                file.flush()
                os.fsync(file.fileno())
            self._stored = np.concatenate([self.labels, rows["label"]])
        self.rewind(len(self) + count)

    def _read(self, indices: Indices) -> Tensor:
        return self._send(self._rows(indices)["image"].copy()).float()

    def _rows(self, indices: Indices) -> NDArray[np.void]:
        parts = []
        with self._file.open("rb") as file:
            for index in indices:
                file.seek(index * self._row.itemsize)
                parts.append(file.read(self._row.itemsize))
        return np.frombuffer(b"".join(parts), self._row)


def _crc(row: NDArray[np.void]) -> int:
    return zlib.crc32(row.tobytes()[4:])
