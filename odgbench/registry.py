"""Methods and datasets, found through entry points. Listing them imports none of them."""

import sys
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from odgbench.errors import UsageError
from odgbench.names import choose, fold


@dataclass(frozen=True)
class Registry:
    group: str
    kind: str

    def entries(self) -> dict[str, EntryPoint]:
        found: dict[str, EntryPoint] = {}
        for entry in _installed(self.group, _search_path()):
            first = found.setdefault(fold(entry.name), entry)
            if first is not entry:
                raise UsageError(
                    f"The {self.kind} name {entry.name!r} is registered twice, as "
                    f"{_describe(first)} and as {_describe(entry)}. Rename or uninstall one."
                )
        return {entry.name: entry for entry in found.values()}

    def names(self) -> list[str]:
        return sorted(self.entries())

    def __contains__(self, name: str) -> bool:
        """However it is spelled."""
        return fold(name) in map(fold, self.entries())

    def load(self, name: str) -> tuple[str, object]:
        """The registered spelling of `name`, and the object that it names."""
        entries = self.entries()
        entry = entries[choose(name, sorted(entries), self.kind)]
        try:
            return entry.name, entry.load()
        except Exception as error:
            raise UsageError(
                f"The {self.kind} {entry.name!r} cannot be imported from {_describe(entry)}: "
                f"{type(error).__name__}: {error}. Fix or reinstall that package."
            ) from error


def _search_path() -> tuple[object, ...]:
    folders = filter(Path.exists, map(Path, sys.path))
    return tuple((folder, folder.stat().st_mtime_ns) for folder in folders)


@cache
def _installed(group: str, search_path: tuple[object, ...]) -> tuple[EntryPoint, ...]:
    """Read again only when a package may have come or gone: a scan opens them all."""
    return tuple(entry_points(group=group))


def _describe(entry: EntryPoint) -> str:
    return f"{entry.value} (package {entry.dist.name})" if entry.dist else entry.value


METHODS = Registry("odgbench.methods", "method")
DATASETS = Registry("odgbench.datasets", "dataset")
