"""Unpacking an archive that nobody has vouched for."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import IO


class BadArchive(Exception):
    """The message gives the cause."""


def unpack(archive: Path, folder: Path) -> None:
    """Write plain files only, inside `folder` only: no link, device or permission is restored."""
    folder.mkdir(parents=True)
    try:
        for name, content in (
            _zip_files(archive) if archive.suffix == ".zip" else _tar_files(archive)
        ):
            path = PureWindowsPath(name)  # which knows both kinds of slash, and drives
            if path.anchor or ".." in path.parts:
                raise BadArchive(f"it would write outside its folder, to {name!r}")
            destination = folder.joinpath(*path.parts)
            destination.parent.mkdir(parents=True, exist_ok=True)
            with destination.open("wb") as stream:
                shutil.copyfileobj(content, stream)
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError) as error:
        raise BadArchive("it is cut off, or is not an archive") from error


def _zip_files(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(archive) as opened:
        for member in opened.infolist():
            if not member.is_dir():
                with opened.open(member) as content:
                    yield member.filename, content


def _tar_files(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(archive) as opened:
        for member in opened:
            if member.isfile() and (content := opened.extractfile(member)):
                yield member.name, content
