"""Computing what frozen layers give for an image once, and finding it again by its pixels."""

import hashlib
import uuid
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from odgbench.engine.tensorfile import load_tensors, save_tensors
from odgbench.paths import cache_dir

Compute = Callable[[Tensor], Tensor]
_MOST_BYTES = 768 * 2**20
_ROWS_A_FILE = 2048


def in_even_chunks(compute: Compute, size: int, images: Tensor) -> Tensor:
    """Rounding varies with a batch's shape, so every call gets the same number of images."""
    parts = []
    for chunk in images.split(size):
        short = size - len(chunk)
        full = torch.cat([chunk, chunk[:1].expand(short, -1, -1, -1)]) if short else chunk
        parts.append(compute(full)[: len(chunk)])
    return torch.cat(parts)


class Memo:
    """Once full it takes no more: images come round in epochs, so evicting would gain nothing."""

    def __init__(self) -> None:
        self._rows: dict[str, Tensor] = {}

    def __call__(self, compute: Compute, images: Tensor) -> Tensor:
        pixels = images.permute(0, 2, 3, 1).float().contiguous().cpu()
        keys = [hashlib.sha256(image.data).hexdigest()[:32] for image in pixels.numpy()]
        if not all(key in self._rows for key in keys):
            self._refresh()
        missing = {key: index for index, key in enumerate(keys) if key not in self._rows}
        new: dict[str, Tensor] = {}
        if missing:
            indices = list(missing.values())
            # Channels last, so that stacking rows gives the layout that convolutions want.
            rows = compute(images[indices]).movedim(1, -1).cpu()
            new = dict(zip(missing, rows, strict=True))
            self._keep(new, pixels[indices])
        found = [new[key] if key in new else self._rows[key] for key in keys]
        return torch.stack(found).movedim(-1, 1).to(images.device)

    def _refresh(self) -> None:
        """Take in what others have computed."""

    def _keep(self, new: dict[str, Tensor], pixels: Tensor) -> None:
        if len(self._rows) * next(iter(new.values())).nbytes < _MOST_BYTES:
            self._rows |= new


class SharedMemo(Memo):
    """Shared through a folder. Each process writes files of its own, so none needs a lock."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._read: set[Path] = set()
        self._unsaved: dict[str, Tensor] = {}

    def _refresh(self) -> None:
        for path in set(self._folder.glob("*.safetensors")) - self._read:
            self._read.add(path)
            if loaded := load_tensors(path):
                self._rows |= dict(zip(loaded[1]["keys"], loaded[0]["rows"], strict=True))

    def save(self) -> None:
        if self._unsaved:
            path = self._folder / f"{uuid.uuid4().hex}.safetensors"
            rows = torch.stack(list(self._unsaved.values()))
            save_tensors(path, {"rows": rows}, {"keys": list(self._unsaved)})
            self._read.add(path)
            self._unsaved = {}

    def _keep(self, new: dict[str, Tensor], pixels: Tensor) -> None:
        # Only 8-bit images are kept: a randomly augmented one never comes again.
        levels = pixels.numpy().reshape(len(new), -1) * 255
        whole = np.abs(levels - levels.round()).max(1) < 1e-3
        kept = {key: row for (key, row), keep in zip(new.items(), whole, strict=True) if keep}
        self._rows |= kept
        self._unsaved |= kept
        if len(self._unsaved) >= _ROWS_A_FILE:
            self.save()


_shared: dict[Path, SharedMemo] = {}


def shared_memo(network: str) -> SharedMemo:
    folder = cache_dir() / "features" / network
    return _shared.setdefault(folder, SharedMemo(folder))


def save_shared_memos() -> None:
    while _shared:
        _shared.popitem()[1].save()
