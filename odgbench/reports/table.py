"""A table, before it has a format. Every string in it is plain text."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

Fields = dict[str, str | float | int | bool | None]  # one line of the tidy frame


class Best(str):
    """A cell that is shown in bold."""


class Aside(str):
    """The label of a line that comments on the one above, such as its published figures."""


class Note(NamedTuple):
    text: str
    command: str = ""


@dataclass
class Table:
    title: str
    columns: list[tuple[str, str]] = field(default_factory=list)  # a group, or "", and a name
    labels: int = 1  # how many columns on the left name the line
    lines: list[list[str]] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    data: Iterable[Fields] = ()  # the same figures, unrounded; made only when read, and only once
