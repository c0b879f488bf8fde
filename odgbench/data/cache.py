"""The decode-once cache: one file for each copy of a domain and image size.

The file is a .npy array of pixels, followed by an index in JSON and a checksum of both. Its name
is PATH-INODE-STATE.npy: STATE finds it wherever the copy has moved, and the other two find the
earlier states of a copy that was edited.
"""

import hashlib
import json
import os
import shutil
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from odgbench.data.dataset import Sample
from odgbench.data.locate import Copy
from odgbench.data.waiting import locked, progress
from odgbench.errors import UsageError
from odgbench.files import PARTIAL_SUFFIX, atomic
from odgbench.messages import count
from odgbench.paths import cache_dir
from odgbench.spec import digest

# Raise this when decoding or the file's layout changes.
_VERSION = 1
_CHECKSUM_BYTES = 4
_BLOCK_BYTES = 2**20
_BATCH_BYTES = 2**26


@dataclass(frozen=True)
class Decoded:
    """Every image of a copy. Each list has an item for each row of pixels in `file`."""

    file: Path
    names: list[str]
    labels: list[str]
    stamps: list[str | None]
    digests: list[str | None]  # of the full-size pixels; None for an unreadable image
    unreadable: dict[str, str]  # the cause, by name

    def pixels(self) -> "np.memmap[tuple[int, ...], np.dtype[np.uint8]]":
        return np.lib.format.open_memmap(self.file, mode="r")

    def class_counts(self) -> Counter[str]:
        """Readable images by class, under each spelling."""
        return Counter(label for label, ok in zip(self.labels, self.digests, strict=True) if ok)


def load_decoded(copy: Copy, size: int) -> Decoded:
    folder = cache_dir() / "images"
    kind = [_VERSION, copy.identity, size]
    state = hashlib.sha256(json.dumps([kind, copy.stamps]).encode()).hexdigest()[:24]
    if ready := _find(folder, state, copy):
        return ready
    place = digest([kind, str(copy.path and copy.path.resolve())])
    inode = digest([kind, copy.path and copy.path.stat().st_ino])
    with locked(folder / f"{place}.lock", f"decoding {copy.domain.name}"):
        if ready := _find(folder, state, copy):
            return ready
        for abandoned in folder.glob(f".{place}-*{PARTIAL_SUFFIX}"):
            abandoned.unlink()
        patterns = (f"{place}-*.npy", f"*-{inode}-*.npy")
        earlier = sorted({f for p in patterns for f in folder.glob(p)}, key=os.path.getmtime)
        file = folder / f"{place}-{inode}-{state}.npy"
        # The latest earlier state stays, since a running command may still be reading it.
        for stale in earlier[:-1]:
            stale.unlink(missing_ok=True)
        return _build(file, copy, size, _read(earlier[-1]) if earlier else None)


def _find(folder: Path, state: str, copy: Copy) -> Decoded | None:
    for file in folder.glob(f"*-{state}.npy"):
        decoded = _read(file)
        # Failures are tried again, as their cause may not lie in the file.
        if decoded and set(decoded.unreadable) <= set(copy.domain.faulty):
            return decoded
    return None


def _read(file: Path) -> Decoded | None:
    """None if the file is damaged or gone."""
    try:
        with file.open("rb") as stream:
            end = file.stat().st_size - _CHECKSUM_BYTES
            if end <= 0 or _checksum(stream, end) != stream.read():
                return None
            pixels = np.lib.format.open_memmap(file, mode="r")
            start = stream.seek(pixels.offset + pixels.nbytes)
            return Decoded(file, **json.loads(stream.read(end - start)))
    except FileNotFoundError:
        return None


def _checksum(stream: BinaryIO, length: int) -> bytes:
    """A CRC of the sum of each 4 kB: every load checks every byte, and a plain CRC is too slow."""
    stream.seek(0)
    block = np.empty(_BLOCK_BYTES, np.uint8)
    crc = zlib.crc32(str(length).encode())
    for start in range(0, length, _BLOCK_BYTES):
        block[stream.readinto(block[: length - start].data) :] = 0  # type: ignore[attr-defined]
        crc = zlib.crc32(block.view("<u8").reshape(-1, 512).sum(axis=1).tobytes(), crc)
    return crc.to_bytes(_CHECKSUM_BYTES)


def _build(file: Path, copy: Copy, size: int, earlier: Decoded | None) -> Decoded:
    samples = copy.read()
    needed, free = len(samples) * size * size * 3, shutil.disk_usage(file.parent).free
    if needed > free:
        raise UsageError(
            f"Decoding {copy.domain.name} at {size} pixels needs {needed / 1e9:,.1f} GB, but "
            f"{file.parent} has {free / 1e9:,.1f} GB free. Make room, point ODGBENCH_CACHE at a "
            "larger disk, or lower image_size."
        )
    decoded = Decoded(
        file,
        names=list(samples),
        labels=[sample.label for sample in samples.values()],
        stamps=[copy.stamps.get(name) for name in samples],
        digests=[],
        unreadable={},
    )
    header = {"descr": "|u1", "fortran_order": False, "shape": (len(samples), size, size, 3)}
    title = f"Decoding {copy.domain.name}: {count(len(samples), 'image')}"
    with atomic(file) as scratch, scratch.open("wb+") as stream:
        np.lib.format.write_array_header_1_0(stream, header)
        with progress(title, len(samples)) as advance:
            for name, outcome in zip(samples, _rows(copy, samples, size, earlier), strict=True):
                if isinstance(outcome, str):
                    decoded.unreadable[name] = outcome
                    decoded.digests.append(None)
                    stream.write(bytes(size * size * 3))
                else:
                    decoded.digests.append(outcome[0])
                    stream.write(outcome[1].tobytes())
                advance(1)
        stream.write(json.dumps({k: v for k, v in vars(decoded).items() if k != "file"}).encode())
        stream.write(_checksum(stream, stream.tell()))
    return decoded


def _rows(
    copy: Copy, samples: dict[str, Sample], size: int, earlier: Decoded | None
) -> Iterator[tuple[str, NDArray[np.uint8]] | str]:
    """Each image's digest and pixels, or why it has none. Unchanged files are not decoded again."""
    from odgbench.data.images import UnreadableImage, decode

    unchanged = {}
    if earlier:
        pixels = earlier.pixels()
        rows = enumerate(zip(earlier.names, earlier.stamps, earlier.digests, strict=True))
        for row, (name, stamp, image_digest) in rows:
            if stamp and image_digest and stamp == copy.stamps.get(name):
                unchanged[name] = (image_digest, row)

    def one(name: str) -> tuple[str, NDArray[np.uint8]] | str:
        if name in unchanged:
            return unchanged[name][0], pixels[unchanged[name][1]]
        try:
            found, resized = decode(samples[name].image, size)
        except UnreadableImage as error:
            return str(error)
        return found.hex(), resized

    names = list(samples)
    batch = min(max(_BATCH_BYTES // (3 * size * size), 1), 1024)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Threads, since Pillow and hashlib release the GIL and a killed process leaves no worker.
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(cores) as pool:
        for start in range(0, len(names), batch):
            yield from pool.map(one, names[start : start + batch])
