"""Fetching one file, from the first address that gives the right one."""

import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

import pooch

from odgbench.data.dataset import Download
from odgbench.data.waiting import progress
from odgbench.messages import say

# Seconds before each further attempt at an address whose failure may pass.
RETRY_PAUSES = (1.0, 3.0)
_CHUNK_BYTES = 2**20


class TransferFailed(Exception):
    """The message gives the cause."""


class _Passing(TransferFailed):
    """A failure that another attempt may not meet."""


def fetch(file: Download, destination: Path) -> None:
    mirror = os.environ.get("ODGBENCH_MIRROR")
    failures = []
    for url in (f"{mirror.rstrip('/')}/{quote(file.name)}",) if mirror else file.urls:
        try:
            _fetch_patiently(url, destination)
            _verify(file, destination)
        except TransferFailed as failure:
            failures.append(f"{url}: {failure}")
        else:
            return
    raise TransferFailed("\n  ".join(failures))


def matches_checksum(file: Download, path: Path) -> bool:
    if file.checksum is None:
        return True
    algorithm, _, expected = file.checksum.partition(":")
    return bool(pooch.file_hash(str(path), algorithm) == expected.lower())


def _fetch_patiently(url: str, destination: Path) -> None:
    for pause in RETRY_PAUSES:
        try:
            return _fetch_once(url, destination)
        except _Passing as failure:
            say(f"That failed: {failure}. Trying again.")
            time.sleep(pause)
    return _fetch_once(url, destination)


def _fetch_once(url: str, destination: Path) -> None:
    address = urlsplit(url)
    if address.scheme == "file":
        source = Path(url2pathname(address.path))
        if not source.is_file():
            raise TransferFailed("there is no such file")
        shutil.copyfile(source, destination)
        return
    if address.scheme not in ("http", "https") or not address.hostname:
        raise TransferFailed("an address must start with http://, https:// or file://")
    title = f"Downloading {destination.name} from {address.hostname}"
    with progress(title, total=1) as advance, destination.open("wb") as stream:
        try:
            downloader = pooch.HTTPDownloader(_Bar(advance), chunk_size=_CHUNK_BYTES)
            downloader(url, stream, None)
        except OSError as error:
            if error.errno:  # the disk's; the errors of requests have no number
                raise
            status = getattr(getattr(error, "response", None), "status_code", None)
            if status is None:
                raise _Passing(f"the connection failed ({type(error).__name__})") from error
            kind = _Passing if status >= 500 or status in (408, 429) else TransferFailed
            raise kind(f"the server answered {status}") from error


def _verify(file: Download, path: Path) -> None:
    if file.checksum and matches_checksum(file, path):
        return
    with path.open("rb") as stream:
        if stream.read(512).lstrip().lower().startswith((b"<!doctype", b"<html")):
            raise TransferFailed("the server sent a web page, not the file")
    if file.checksum:
        raise TransferFailed("the file is cut off or altered: its checksum is wrong")


class _Bar:
    """What pooch asks of a progress bar, which it gives the total in bytes."""

    def __init__(self, advance: Callable[[float], None]) -> None:
        self.total = 0
        self._advance = advance
        self._started = False

    def update(self, amount: int) -> None:
        if self.total and not self._started:
            say(f"  {self.total / 1e6:,.1f} MB")
        self._started = True
        self._advance(amount / self.total if self.total else 0)

    def reset(self) -> None:
        """Called at the end, before the whole file is reported once more."""
        self.total = 0

    close = reset
