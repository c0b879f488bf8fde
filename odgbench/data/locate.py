"""Finding a dataset's domains on disk, in whichever layout they are kept."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from odgbench.data.dataset import Dataset, Domain, Download, Format, Sample
from odgbench.data.folders import (
    as_text,
    entries,
    has_class_folders,
    is_folder,
    list_class_folders,
    walk,
)
from odgbench.data.own import domain_folders
from odgbench.errors import UsageError
from odgbench.names import fold

ARCHIVE_SUFFIXES = (".zip", ".tar.gz", ".tgz", ".tar")
_PLAIN_FOLDERS = ("data", "images", "raw")
_DEEPEST = 6


@dataclass(frozen=True)
class Copy:
    """One domain as it lies on disk."""

    domain: Domain
    identity: str  # which reader sees these files
    path: Path | None  # its folder or first file; None for generated images
    folder: Path  # what the names below are relative to
    stamps: dict[str, str]  # by file name; one changes when its file does
    read: Callable[[], dict[str, Sample]]  # by file name, or by place within a file
    ignored: tuple[str, ...] = ()
    note: str = ""  # how its format differs from the official one

    def where(self, name: str) -> str:
        """An image's path, or its place within a file."""
        return as_text(str(self.folder / name))


def locate(dataset: Dataset, data: Path, names: list[str]) -> dict[str, Copy]:
    """The copies of those of the named domains that are at hand."""
    if dataset.root:
        folders, places = domain_folders(dataset.root), []
    else:
        places = search_places(dataset, data)
        folders = _class_folder_domains(dataset, places)
    copies = {}
    for name in names:
        domain = dataset.part(name)
        identity = f"{'' if dataset.root else dataset.name}/{name}/{dataset.version}"
        if name in folders:
            copies[name] = _folder_copy(domain, identity, folders[name])
        elif found := next(_stored_formats(domain, places), None):
            copies[name] = _format_copy(domain, identity, *found)
    return copies


def unpacked_name(download: Download) -> str | None:
    """The folder that an archive is unpacked to; None for any other file."""
    suffix = next((s for s in ARCHIVE_SUFFIXES if download.name.endswith(s)), None)
    return suffix and download.name.removesuffix(suffix)


def search_places(dataset: Dataset, data: Path) -> list[Path]:
    """`data` and the folders below it that are named for the dataset, nearest first."""
    names = [dataset.name, *dataset.folders, *_PLAIN_FOLDERS]
    for domain in dataset.parts:
        names += [unpacked_name(file) or "data" for files in domain.downloads for file in files]
        names += [] if domain.class_folders else [domain.name]
    wanted = set(map(fold, names))
    places = level = [data] if data.is_dir() else []
    for _ in range(_DEEPEST):
        level = [Path(e.path) for p in level for e in _subfolders(p) if fold(e.name) in wanted]
        places = places + level
    return places


def _subfolders(place: Path) -> list[os.DirEntry[str]]:
    return [entry for entry in entries(place) if is_folder(entry)]


def _class_folder_domains(dataset: Dataset, places: list[Path]) -> dict[str, Path]:
    """Domains from the fullest place, then from others that are plainly this dataset's."""
    wanted = {fold(domain.name): domain.name for domain in dataset.parts if domain.class_folders}
    held = {
        place: {
            wanted[fold(entry.name)]: Path(entry.path)
            for entry in _subfolders(place)
            if fold(entry.name) in wanted and has_class_folders(Path(entry.path))
        }
        for place in places
    }
    own_names = set(map(fold, (dataset.name, *dataset.folders)))
    found: dict[str, Path] = {}
    for place in sorted(places, key=lambda place: -len(held[place])):
        # A lone `sketch` or `photo` in a shared data folder is some other dataset's.
        if own_names & set(map(fold, place.resolve().parts + place.parts)) or len(held[place]) > 1:
            found = held[place] | found
    return found


def _stored_formats(domain: Domain, places: list[Path]) -> Iterator[tuple[Format, list[Path]]]:
    for stored in domain.formats:
        if not stored.files:
            yield stored, []
        for place in places if stored.files else ():
            paths = [place / name for name in stored.files]
            inside = any(fold(stored.within) in fold(part) for part in place.absolute().parts)
            if inside and all(path.exists() for path in paths):
                yield stored, paths


def _folder_copy(domain: Domain, identity: str, folder: Path) -> Copy:
    listing = list_class_folders(folder)
    return Copy(
        domain,
        identity,
        folder,
        folder,
        {name: _stamp(f"{folder}/{name}") for name in listing.labels},
        lambda: {name: Sample(folder / name, label) for name, label in listing.labels.items()},
        tuple(listing.ignored),
    )


def _format_copy(domain: Domain, identity: str, stored: Format, paths: list[Path]) -> Copy:
    first = paths[0] if paths else None
    folder = first.parent if first else Path()

    def name_of(number: int, sample: Sample) -> str:
        if isinstance(sample.image, Path):
            return os.path.relpath(sample.image, folder)
        return f"{first.name if first else domain.name}, image {number}"

    def read() -> dict[str, Sample]:
        try:
            samples = list(islice(stored.read(*paths), domain.first))
        except Exception as error:  # each file format's library has its own kinds
            if not paths:
                raise
            raise UsageError(
                f"{' or '.join(map(str, paths))} is damaged, or does not hold {domain.name} "
                f"({type(error).__name__}: {error}). Replace it, or remove it to fetch it again."
            ) from error
        return {name_of(number, sample): sample for number, sample in enumerate(samples)}

    stamps: dict[str, str] = {}
    for path in paths:
        prefix = os.path.relpath(path, folder)
        if path.is_dir():
            stamps |= {f"{prefix}/{name}": _stamp(f"{path}/{name}") for name in walk(path)}
        else:
            stamps[prefix] = _stamp(str(path))
    return Copy(domain, f"{identity}/{domain.first}", first, folder, stamps, read, note=stored.note)


def _stamp(path: str) -> str:
    """With the change time, which no editor can set back and which a moved parent leaves alone."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each file would triple the time)
    except OSError:
        return "missing"
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
