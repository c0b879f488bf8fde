"""Listing folders of images as people keep them."""

import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from odgbench.names import fold

# Formats that cannot be read count too, so that such files are named and not passed over.
_IMAGE_SUFFIXES = {
    *("jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "webp", "bmp", "dib", "tif", "tiff"),
    *("gif", "ppm", "pgm", "pbm", "pnm", "avif", "jp2", "j2k"),
    *("heic", "heif", "hif", "jxl", "svg", "psd", "eps", "tga", "exr", "hdr", "dcm"),
    *("dng", "raw", "cr2", "cr3", "nef", "arw", "orf", "raf", "rw2"),
}
_SYSTEM_NAMES = {
    *("__macosx", "__pycache__", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir"),
    *("$recycle.bin", "system volume information", "lost+found"),
}
# Folders that may lie between a domain and its classes.
_LEVELS = {
    *("images", "train", "training", "test", "testing"),
    *("val", "valid", "validation", "crossval"),
}


@dataclass(frozen=True)
class ClassFolders:
    """The files under one domain's folder, by their paths within it."""

    labels: dict[str, str]  # each image's class
    ignored: list[str]  # not images, or in no class folder


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """What a folder holds, sorted, without what operating systems and editors leave there."""
    with os.scandir(folder) as found:
        kept = [e for e in found if e.name[0] != "." and e.name.lower() not in _SYSTEM_NAMES]
    return sorted(kept, key=lambda entry: entry.name)


def walk(folder: Path) -> Iterator[str]:
    """The relative path of every file below a folder. Links are followed, except in a circle."""

    def below(path: str, prefix: str, above: frozenset[Path]) -> Iterator[str]:
        for entry in entries(path):
            if not is_folder(entry):
                if entry.is_symlink() or entry.is_file():
                    yield prefix + entry.name
            elif (real := Path(entry.path).resolve()) not in above:
                yield from below(entry.path, f"{prefix}{entry.name}/", above | {real})

    start = folder.resolve()
    return below(str(folder), "", frozenset({start, *start.parents, *folder.absolute().parents}))


def is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def is_image(name: str) -> bool:
    return name.rpartition(".")[2].strip().lower() in _IMAGE_SUFFIXES and "." in name


def has_class_folders(folder: Path) -> bool:
    return any("/" in name and is_image(name) for name in walk(folder))


def list_class_folders(folder: Path) -> ClassFolders:
    images: dict[str, list[str]] = {}
    ignored = []
    for name in walk(folder):
        # A dangling link may have been a whole class, so it must fail as an image would.
        if ("/" in name and is_image(name)) or not (folder / name).exists():
            images[name] = name.split("/")
        else:
            ignored.append(name)
    depth = 0
    while _is_level(list(images.values()), depth):
        depth += 1
    loose = {n for n, parts in images.items() if len(parts) < depth + 2 and (folder / n).exists()}
    labels = {n: parts[: depth + 1][-1] for n, parts in images.items() if n not in loose}
    spelling = {label: as_text(label) for label in set(labels.values())}
    return ClassFolders(
        {n: spelling[label] for n, label in labels.items()}, ignored + sorted(loose)
    )


def _is_level(paths: list[list[str]], depth: int) -> bool:
    """Only when all folders at this depth are levels: among classes, `train` is a vehicle."""
    folders = {parts[depth] for parts in paths if len(parts) > depth + 1}
    deeper = any(len(parts) > depth + 2 for parts in paths)
    return deeper and all(fold(name) in _LEVELS for name in folders)


def as_text(name: str) -> str:
    """A file name as it is typed, and fit for a record, whatever the file system made of it."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))
