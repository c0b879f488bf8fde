"""Reading options in the forms that the command line and Python give them."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from odgbench.errors import UsageError
from odgbench.names import split_names
from odgbench.request import Request


def read_request(options: Mapping[str, Any]) -> Request:
    known = _names(options["known"], "known")
    # One number is a count: a single known class would be refused anyway.
    is_count = len(known) == 1 and known[0].isdecimal()
    method, dataset = options["method"], options["dataset"]
    return Request(
        methods=_names(method, "method"),
        dataset=None if dataset is None else os.fspath(dataset),
        sources=_names(options["source"], "source"),
        targets=_names(options["targets"], "targets"),
        known=_count(known[0]) if is_count else known,
        unknown=_names(options["unknown"], "unknown"),
        seeds=_seeds(options["seeds"]),
        settings=read_pairs(options["set"]),
        sweeps=read_pairs(options["sweep"]),
        **{name: options[name] for name in ("budget", "backbone", "select", "score", "threshold")},
    )


def read_pairs(given: str | Iterable[str] | Mapping[str, Any] | None) -> tuple[str, ...]:
    """KEY=VALUE strings, from those or from a mapping."""
    if isinstance(given, Mapping):
        return tuple(f"{key}={','.join(map(str, _listed(value)))}" for key, value in given.items())
    return tuple(_listed(given or ()))


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _names(given: Any, option: str) -> tuple[str, ...]:
    """Text is split at commas. The items of a list are whole names, so those may hold one."""
    if given is None:
        return ()
    parts = split_names(given) if isinstance(given, str) else map(str, _listed(given))
    names = tuple(dict.fromkeys(filter(None, map(str.strip, parts))))
    if not names:
        raise UsageError(f"--{option} is empty. Give a value, or leave the option out.")
    return names


def _count(text: str) -> int:
    if int(text) < 2:
        raise UsageError(f"--known {text} is too few: at least two known classes are needed.")
    return int(text)


def _seeds(given: Any) -> tuple[int, ...]:
    try:
        return tuple(dict.fromkeys(map(int, _names(given, "seeds"))))
    except ValueError:
        raise UsageError(f"Seeds are whole numbers, as in --seeds 0,1,2, not {given!r}.") from None
