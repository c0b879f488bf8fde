"""An open-domain task made from a source alone, on which settings can be judged without a leak."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from odgbench.data.split import split_source
from odgbench.data.task import ImageSet, Task
from odgbench.errors import UsageError
from odgbench.files import atomic
from odgbench.spec import DomainSpec, digest

SEED = 0
_MOST_IMAGES = 300  # of the known classes, before restyling
_VERSION = 1

_STYLES: list[Callable[[Image.Image], Image.Image]] = [
    lambda image: ImageOps.posterize(Image.merge("RGB", image.split()[::-1]), 2),
    lambda image: ImageEnhance.Contrast(image.filter(ImageFilter.BLUR)).enhance(0.5),
    lambda image: ImageOps.colorize(image.convert("L"), "darkgreen", "orange"),
    lambda image: image.convert("L").filter(ImageFilter.CONTOUR).convert("RGB"),
]


def held_out_task(task: Task, folder: Path) -> Task:
    """Some known classes play unknown, and the validation images, restyled, play the target."""
    classes, source = len(task.known), task.source
    if classes < 3:
        raise UsageError("tune holds a known class out to play unknown, so it needs three or more.")
    generator = np.random.default_rng(SEED)
    held = np.sort(generator.permutation(classes)[: 1 if classes < 6 else 2])
    kept = np.setdiff1d(np.arange(classes), held)
    stays = np.isin(source.labels, kept)
    fingerprint = digest([_VERSION, source.spec.fingerprint, held.tolist()])
    smaller = ImageSet(
        DomainSpec(name=source.spec.name, fingerprint=fingerprint, images=int(stays.sum())),
        np.searchsorted(kept, source.labels[stays]),
        source.groups[stays],
        source.file,
        source.rows[stays],
    )
    validation = generator.permutation(split_source(smaller, SEED)[1])[:_MOST_IMAGES]
    if not len(validation):
        raise UsageError(f"{source.spec.name} has too few images to tune on.")
    unknown = generator.permutation(source.rows[~stays])[: max(len(validation), 50)]
    originals = source.pixels()[np.concatenate([smaller.rows[validation], unknown])]
    labels = np.concatenate([smaller.labels[validation], np.full(len(unknown), len(kept))])
    pixels = np.array([style(Image.fromarray(image)) for image in originals for style in _STYLES])
    file = folder / f"{fingerprint}-{pixels.shape[1]}.npy"
    with atomic(file) as scratch, scratch.open("wb") as stream:
        np.save(stream, pixels)
    rows = np.arange(len(pixels))
    spec = DomainSpec(name="restyled", fingerprint=digest([fingerprint]), images=len(rows))
    return replace(
        task,
        dataset=f"{task.dataset} tuning",
        known=tuple(task.known[label] for label in kept),
        unknown=tuple(task.known[label] for label in held),
        standard_split=False,
        source=smaller,
        targets=(ImageSet(spec, labels.repeat(len(_STYLES)), rows, file, rows),),
    )
