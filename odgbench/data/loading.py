"""From a dataset's name and the user's options to tasks that are ready to train on."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from odgbench.data.assembly import make_tasks, select_images
from odgbench.data.cache import load_decoded
from odgbench.data.classes import ClassSplit, split_classes
from odgbench.data.dataset import Dataset
from odgbench.data.download import DataMissing, obtain
from odgbench.data.notes import describe_ignored, describe_unreadable
from odgbench.data.own import describe_folder
from odgbench.data.task import ImageSet, Task
from odgbench.errors import UsageError
from odgbench.messages import say
from odgbench.names import choose
from odgbench.registry import DATASETS
from odgbench.spec import DomainSpec, RunSpec

__all__ = ["DataMissing", "load_domains", "load_tasks", "open_dataset"]


def open_dataset(name_or_folder: str) -> Dataset:
    """A registered dataset, or a folder. Where a word could be either, it is the dataset."""
    if name_or_folder not in DATASETS:
        folder = Path(name_or_folder).expanduser()
        if name_or_folder and folder.is_dir():
            return describe_folder(folder)
        if folder.is_file() or "/" in name_or_folder or os.sep in name_or_folder:
            raise UsageError(
                f"{folder} is not a folder. Give one that holds <domain>/<class>/<image> files, "
                f"or one of: {', '.join(DATASETS.names())}."
            )
    name, dataset = DATASETS.load(name_or_folder)
    if not isinstance(dataset, Dataset) or dataset.name != name:
        raise UsageError(f"The entry point {name!r} must name an odgbench.Dataset of that name.")
    return dataset


def load_tasks(
    dataset: Dataset,
    *,
    size: int,
    data: Path,
    sources: Sequence[str] = (),
    targets: Sequence[str] = (),
    known: Sequence[str] | int = (),
    unknown: Sequence[str] = (),
    download: bool = True,
) -> list[Task]:
    """One task for each source. An empty option means the dataset's default."""
    pairs = pair_domains(dataset, sources, targets)
    if known or unknown:  # now, so that a typo costs no download
        split_classes(dataset, known, unknown, dataset.classes)
    copies = obtain(dataset, data, domains_of(pairs), download=download)
    decoded = {name: load_decoded(copy, size) for name, copy in copies.items()}
    if unreadable := describe_unreadable(copies, decoded):
        raise UsageError(unreadable)
    if ignored := describe_ignored(copies, most=3):
        say(ignored)
    tasks = make_tasks(dataset, pairs, copies, decoded, known, unknown)
    used = [images for task in tasks for images in (task.source, *task.targets)]
    for note in dict.fromkeys(note for images in used for note in images.spec.notes):
        say(f"Note: {note}")
    return tasks


def load_domains(
    dataset: Dataset, spec: RunSpec, wanted: Sequence[DomainSpec], size: int, data: Path
) -> list[ImageSet]:
    """A stored run's source, and then any of its targets, with exactly the images that it had."""
    names = [part.name for part in dataset.parts]
    # A folder of classes is a domain named after itself, so renaming it renames that.
    found = names if len(names) == 1 else [choose(each.name, names, "domain") for each in wanted]
    copies = obtain(dataset, data, found, download=True)
    split, sets = ClassSplit(spec.known, spec.unknown, spec.standard_split, implied=False), []
    for name, domain in zip(found, wanted, strict=True):
        labels_below = len(spec.known) + (domain != spec.source)
        images = select_images(name, load_decoded(copies[name], size), split, [], labels_below)
        if images.spec.fingerprint != domain.fingerprint:
            raise UsageError(f"The images of {name} have changed since it was trained.")
        sets.append(replace(images, spec=domain))
    return sets


def pair_domains(
    dataset: Dataset, sources: Sequence[str], targets: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """Each source's targets."""
    names = [part.name for part in dataset.parts]
    chosen_sources = {choose(name, names, "domain") for name in sources} or dataset.sources
    chosen_targets = {choose(name, names, "domain") for name in targets} or dataset.domains
    pairs = {
        source: tuple(name for name in names if name in chosen_targets and name != source)
        for source in names
        if source in chosen_sources
    }
    if len(names) == 1:  # nothing to test on, but its models can be used
        return pairs
    alone = [source for source, others in pairs.items() if not others]
    if alone and (sources or len(pairs) == 1):
        raise UsageError(
            f"The source {alone[0]} has no other domain to be tested on. "
            "Name another with --targets."
        )
    return {source: others for source, others in pairs.items() if others}


def domains_of(pairs: dict[str, tuple[str, ...]]) -> list[str]:
    return list(dict.fromkeys(name for source in pairs for name in (source, *pairs[source])))
