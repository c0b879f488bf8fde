"""What the data layer shows while it works or waits."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from odgbench.messages import console, say

_LOG_SECONDS = 30


@contextmanager
def progress(title: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar on a terminal. A log gets a line now and then."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    say(title)
    if not console().is_terminal:
        yield _logger(total)
        return
    columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console(), transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda amount: bar.advance(task, amount)


def _logger(total: float) -> Callable[[float], None]:
    done, said_at = 0.0, time.monotonic()

    def advance(amount: float) -> None:
        nonlocal done, said_at
        done += amount
        if done and time.monotonic() - said_at > _LOG_SECONDS:
            said_at = time.monotonic()
            say(f"  {done / total:.0%}")

    return advance


@contextmanager
def locked(path: Path, work: str) -> Iterator[None]:
    """Hold a lock, and say so if that takes waiting."""
    from odgbench.locks import Busy, held

    with ExitStack() as stack:
        try:
            stack.enter_context(held(path, wait=False))
        except Busy:
            say(f"Waiting for another process that is {work}.")
            stack.enter_context(held(path, wait=True))
        yield
