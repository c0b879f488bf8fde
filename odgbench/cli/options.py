"""Sharing options between commands."""

from collections.abc import Callable

Handler = Callable[..., None]


def stacked(*options: Callable[[Handler], Handler]) -> Callable[[Handler], Handler]:
    """One decorator for several options, which `--help` lists in this order."""

    def decorate(handler: Handler) -> Handler:
        for option in reversed(options):
            handler = option(handler)
        return handler

    return decorate
