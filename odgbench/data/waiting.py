"""What the data layer shows while it works or waits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from odgbench.messages import console, say


@contextmanager
def progress(title: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar on a terminal. A log gets the title alone."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    say(title)
    if not console().is_terminal:
        yield lambda amount: None
        return
    columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console(), transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda amount: bar.advance(task, amount)


@contextmanager
def locked(path: Path, work: str) -> Iterator[None]:
    """Hold a lock that the system frees if this process dies."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another process that is {work}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
