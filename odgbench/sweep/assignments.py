"""Reading `--set` and `--sweep`, and deciding which methods each one applies to."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from odgbench.engine.plugins import ALIASES, MethodRef
from odgbench.errors import UsageError
from odgbench.names import choose, fold
from odgbench.spec import Value

_MOST_GRID_POINTS = 10_000


@dataclass(frozen=True)
class Assignment:
    method: str  # empty for every method that has the setting
    key: str
    values: tuple[Value, ...]
    swept: bool

    def reaches(self, method: MethodRef) -> bool:
        return not self.method or fold(self.method) in map(fold, _names(method))


def read_assignments(
    settings: Sequence[str], sweeps: Sequence[str], methods: Sequence[MethodRef]
) -> list[Assignment]:
    """Parse them, and refuse any that none of `methods` would notice."""
    assignments = []
    for text, swept in [(each, False) for each in settings] + [(each, True) for each in sweeps]:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals and value):
            example = "--sweep lr=1e-3,3e-3" if swept else "--set lr=1e-3"
            raise UsageError(f"Cannot read {text!r}. Write [METHOD.]KEY=VALUE, as in {example}.")
        scope, _, key = name.rpartition(".")
        if scope:
            named = dict.fromkeys(each for method in methods for each in _names(method))
            scope = choose(scope, named, "method in this run:")
        parts = [part.strip() for part in value.split(",")] if swept else [value]
        values = tuple(None if part.lower() == "none" else part for part in parts)
        draft = Assignment(scope, key, values, swept)
        reached = [method.load().Settings for method in methods if draft.reaches(method)]
        key = choose(key, sorted({k for each in reached for k in each.model_fields}), "setting")
        assignments.append(Assignment(scope, key, values, swept))
    return assignments


def grid(
    assignments: Sequence[Assignment], method: MethodRef
) -> Iterator[tuple[dict[str, Value], tuple[str, ...]]]:
    """Each combination of the method's values, with the names of the settings that vary."""
    fields = method.load().Settings.model_fields
    # One that names the method wins over one for all methods; otherwise the later one wins.
    ordered = sorted(assignments, key=lambda each: (each.swept, bool(each.method)))
    chosen = {each.key: each for each in ordered if each.reaches(method) and each.key in fields}
    swept = tuple(key for key, each in chosen.items() if len(each.values) > 1)
    for count, values in enumerate(itertools.product(*(each.values for each in chosen.values()))):
        if count == _MOST_GRID_POINTS:
            raise UsageError(f"A sweep may have at most {_MOST_GRID_POINTS:,} combinations.")
        yield dict(zip(chosen, values, strict=True)), swept


def _names(method: MethodRef) -> list[str]:
    """A post-hoc method also answers to its trainer's name, since they share their weights."""
    aliases = [alias for alias, name in ALIASES.items() if name == method.name]
    return [
        f"{method.name}:{method.variant or 'full'}",
        method.name,
        method.trainer().name,
        *aliases,
    ]
