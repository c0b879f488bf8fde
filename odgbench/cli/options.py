"""Declaring options, and sharing them between commands."""

from collections.abc import Callable
from typing import Any

import click

from odgbench.errors import UsageError

Handler = Callable[..., None]
Option = Callable[[Handler], Handler]


def stacked(*options: Option) -> Option:
    """One decorator for several options, which `--help` lists in this order."""

    def decorate(handler: Handler) -> Handler:
        for option in reversed(options):
            handler = option(handler)
        return handler

    return decorate


def several(flag: str, absent: str | None = None, **details: Any) -> Option:
    """A list, given with commas or by repeating the option. Its value is the list with commas."""

    def join(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> str | None:
        return ",".join(values) if values else absent

    return click.option(flag, multiple=True, callback=join, **details)


def single(flag: str, absent: str | None = None, **details: Any) -> Option:
    """One value. Click would keep the last of two, and silently leave out what the first asked."""

    def only(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> str | None:
        if len(set(values)) > 1:
            given = " and ".join(map(repr, dict.fromkeys(values)))
            raise UsageError(f"{flag} was given as {given}. Give it once in each command.")
        return values[0] if values else absent

    return click.option(flag, multiple=True, callback=only, **details)
