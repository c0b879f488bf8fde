"""Labelling image files with a restored model."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from odgbench.data.folders import is_image, walk
from odgbench.data.images import UnreadableImage, decode
from odgbench.errors import UsageError
from odgbench.names import fold
from odgbench.paths import PathLike

if TYPE_CHECKING:
    from odgbench.trained.restoring import Model

_IMAGES_AT_ONCE = 256


@dataclass(frozen=True)
class Answer:
    path: str
    label: str  # a known class, or the word for none of them; empty for an unreadable image
    score: float  # the image is unknown when this is below the threshold
    threshold: float
    best: str  # the known class that it is most like
    error: str = ""


def image_files(given: Iterable[PathLike]) -> list[Path]:
    """The files, and the images at any depth of the folders, in the order given."""
    found: list[Path] = []
    for path in (Path(each).expanduser() for each in given):
        if not path.exists():
            raise UsageError(f"There is no file or folder {path}.")
        inside = [path / name for name in walk(path) if is_image(name)] if path.is_dir() else [path]
        if not inside:
            raise UsageError(f"{path} holds no images.")
        found += inside
    if not found:
        raise UsageError("Give at least one image or folder.")
    return found


def unknown_label(known: Sequence[str]) -> str:
    """`unknown`, in brackets if a known class has that name."""
    label = "unknown"
    while fold(label) in map(fold, known):
        label = f"({label})"
    return label


def label_files(model: "Model", paths: Sequence[Path]) -> Iterator[Answer]:
    import torch

    from odgbench.engine.batches import InMemory
    from odgbench.engine.memo import save_shared_memos

    def read(path: Path) -> NDArray[np.uint8] | str:
        try:
            return decode(path, model.image_size)[1]
        except UnreadableImage as error:
            return str(error)

    known, method, threshold = model.record.spec.known, model.method, model.threshold
    rejected = unknown_label(known)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for start in range(0, len(paths), _IMAGES_AT_ONCE):
            part = paths[start : start + _IMAGES_AT_ONCE]
            decoded = list(pool.map(read, part))
            results: Iterator[tuple[int, float]] = iter(())
            if sound := [each for each in decoded if not isinstance(each, str)]:
                with torch.no_grad():
                    outputs = method.infer(InMemory(np.stack(sound), method.context.device))
                    best, scores = method.classify(outputs), model.score(outputs).float()
                results = zip(best.tolist(), scores.tolist(), strict=True)
            for path, pixels in zip(part, decoded, strict=True):
                if isinstance(pixels, str):
                    yield Answer(str(path), "", float("nan"), threshold, "", pixels)
                    continue
                index, score = next(results)
                label = known[index] if score >= threshold else rejected
                yield Answer(str(path), label, score, threshold, known[index])
    save_shared_memos()
