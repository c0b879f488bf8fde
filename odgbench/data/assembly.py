"""Choosing, labelling and ordering the decoded images that each task uses."""

import hashlib
import shlex
from collections.abc import Sequence

import numpy as np

from odgbench.data.cache import Decoded
from odgbench.data.classes import ClassSplit, split_classes
from odgbench.data.dataset import Dataset
from odgbench.data.locate import Copy
from odgbench.data.notes import copy_notes
from odgbench.data.split import split_source
from odgbench.data.task import ImageSet, Task
from odgbench.errors import UsageError
from odgbench.names import fold, nearest
from odgbench.spec import DomainSpec

# From this likeness on, a folder is taken for a misspelling of a known class (cats, cafe).
_LOOKALIKE = 0.75


def make_tasks(
    dataset: Dataset,
    pairs: dict[str, tuple[str, ...]],
    copies: dict[str, Copy],
    decoded: dict[str, Decoded],
    known: Sequence[str] | int,
    unknown: Sequence[str],
) -> list[Task]:
    held = {name: set(map(fold, decoded[name].class_counts())) for name in decoded}
    trainable = [
        name
        for name in dataset.classes
        if not dataset.root or all(fold(name) in held[source] for source in pairs)
    ]
    split = split_classes(dataset, known, unknown, trainable)
    notes = {name: copy_notes(dataset, copies[name], decoded[name]) for name in decoded}
    as_target: dict[str, ImageSet] = {}
    tasks = []
    for source, targets in pairs.items():
        source_images = _source(source, decoded[source], split, notes[source])
        for name in targets:
            if split.implied:
                _refuse_lookalikes(name, decoded[name], split, held[source])
            if name not in as_target:
                as_target[name] = _target(name, decoded[name], split, notes[name])
        tasks.append(
            Task(
                dataset=dataset.name,
                known=split.known,
                unknown=split.unknown,
                standard_split=split.standard,
                standard_sources=dataset.sources,
                standard_targets=tuple(name for name in dataset.domains if name != source),
                source=source_images,
                targets=tuple(as_target[name] for name in targets),
            )
        )
    return tasks


def _source(name: str, decoded: Decoded, split: ClassSplit, notes: list[str]) -> ImageSet:
    if absent := _absent(name, decoded, split):
        raise UsageError(f"{' '.join(absent)} A source needs them all: change --known or --source.")
    images = select_images(name, decoded, split, notes, labels_below=len(split.known))
    if not len(split_source(images, seed=0)[1]):
        raise UsageError(
            f"The source {name} is too small to hold out a validation image. "
            "Give at least one known class two different images."
        )
    return images


def _target(name: str, decoded: Decoded, split: ClassSplit, notes: list[str]) -> ImageSet:
    notes = notes + _absent(name, decoded, split)
    images = select_images(name, decoded, split, notes, labels_below=len(split.known) + 1)
    is_known = images.labels < len(split.known)
    if is_known.all() or not is_known.any():
        kind, classes = ("unknown", split.unknown) if is_known.any() else ("known", split.known)
        as_source = f"make it the source with --source {shlex.quote(name)}, " * (kind == "unknown")
        raise UsageError(
            f"The target {name} has no image of any {kind} class ({', '.join(classes)}), so it "
            f"cannot be scored. Change --{kind}, {as_source}or leave it out with --targets."
        )
    return images


def select_images(
    name: str, decoded: Decoded, split: ClassSplit, notes: list[str], labels_below: int
) -> ImageSet:
    labels = np.array(split.labels(decoded.labels), np.int64)
    digests = np.array([digest or "" for digest in decoded.digests], "S")
    rows = np.flatnonzero((labels >= 0) & (labels < labels_below) & (digests != b""))
    # A label only orders copies of one image, so the sequence of pixels never depends on it.
    rows = rows[np.lexsort((labels[rows], digests[rows]))]
    content = digests[rows].tobytes() + labels[rows].astype("<i8").tobytes()
    fingerprint = hashlib.sha256(content).hexdigest()[:16]
    spec = DomainSpec(name=name, fingerprint=fingerprint, images=len(rows), notes=tuple(notes))
    groups = np.unique(digests[rows], return_inverse=True)[1]
    return ImageSet(spec, labels[rows], groups, decoded.file, rows)


def _missing_classes(decoded: Decoded, split: ClassSplit) -> tuple[list[str], list[str]]:
    """The known classes that a domain lacks, and its folders that are no known class."""
    folders = sorted(decoded.class_counts())
    present, known = set(map(fold, folders)), set(map(fold, split.known))
    missing = [name for name in split.known if fold(name) not in present]
    return missing, [folder for folder in folders if fold(folder) not in known]


def _absent(name: str, decoded: Decoded, split: ClassSplit) -> list[str]:
    missing, others = _missing_classes(decoded, split)
    return [
        f"{name} has no images of the known class {known}"
        + (f"; the closest folder there is {nearest(known, others, 0)}." if others else ".")
        for known in missing
    ]


def _refuse_lookalikes(name: str, decoded: Decoded, split: ClassSplit, in_source: set[str]) -> None:
    missing, others = _missing_classes(decoded, split)
    # A folder that the source holds beside the known class is surely another class.
    doubtful = [folder for folder in others if fold(folder) not in in_source]
    for known in missing:
        if folder := nearest(known, doubtful, _LOOKALIKE):
            raise UsageError(
                f"{name} has no images of the known class {known}, but has the folder {folder}, "
                f"which would be scored as unknown. If they are one class, rename that folder to "
                f"{known}; if not, list the unknown classes with --unknown."
            )
