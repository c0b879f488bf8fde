"""Matching the names that people type against the valid ones."""

import csv
import difflib
import io
import re
import unicodedata
from collections.abc import Iterable

from odgbench.errors import UsageError

_MOST_LISTED = 20


def fold(name: str) -> str:
    """The form in which names are compared: without case, spaces, `-` or `_`."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())


def split_names(text: str) -> list[str]:
    """A comma-separated option. As in CSV, a name that holds a comma goes in double quotes."""
    parts = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), [])
    return [part.strip() for part in parts if part.strip()]


def join_names(names: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(names)
    return line.getvalue()


def nearest(name: str, valid: Iterable[str], cutoff: float = 0.5) -> str | None:
    by_fold = {fold(candidate): candidate for candidate in valid}
    matches = difflib.get_close_matches(fold(name), by_fold, n=1, cutoff=cutoff)
    return by_fold[matches[0]] if matches else None


def choose(name: str, valid: Iterable[str], kind: str) -> str:
    """The valid spelling of `name`, or an error that offers the nearest one."""
    names = list(valid)
    for candidate in names:
        if fold(candidate) == fold(name):
            return candidate
    message = f"Unknown {kind} {name!r}."
    if suggestion := nearest(name, names):
        message += f" Did you mean {suggestion!r}?"
    listed = ", ".join(names[:_MOST_LISTED]) + (", ..." if len(names) > _MOST_LISTED else "")
    raise UsageError(f"{message} Choose from: {listed}." if names else f"{message} There are none.")
