"""`run` and `tune` for Python, with the options of the commands."""

import inspect
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from odgbench.paths import PathLike

if TYPE_CHECKING:
    import pandas as pd

Names = str | Iterable[str] | None
Pairs = str | Iterable[str] | Mapping[str, Any] | None


def run(
    method: Names = None,
    dataset: PathLike | None = None,
    *,
    study: PathLike | None = None,
    source: Names = None,
    targets: Names = None,
    known: Names | int = None,
    unknown: Names = None,
    seeds: Iterable[int] | int | str | None = None,
    budget: str | None = None,
    backbone: str | None = None,
    set: Pairs = None,
    sweep: Pairs = None,
    select: str | None = None,
    score: str | None = None,
    threshold: str | None = None,
    device: str | None = None,
    precision: str = "auto",
    data: PathLike | None = None,
    results: PathLike | None = None,
    jobs: int = 1,
    slurm: Pairs = None,
    dry_run: bool = False,
    rerun: bool = False,
) -> "pd.DataFrame":
    """Run what is not done yet, and return the tidy table of all the runs asked for.

    With `dry_run`, return one row per run with its status. Raises `UsageError` for bad input,
    and `RunsFailed`, which carries the other runs' results, when a run fails.
    """
    options = dict(locals())
    from odgbench.sweep.command import Command

    return Command.from_options(options).run().frame()


def tune(
    method: Names, dataset: PathLike | None = None, *, trials: int = 20, **options: Any
) -> "pd.DataFrame":
    """Search each method's settings on the source alone, then run the winners on the targets.

    `options` are those of `run`, less `study` and `sweep`.
    """
    from odgbench.sweep.command import Command

    bound = inspect.signature(run).bind(method, dataset, **options)
    bound.apply_defaults()
    return Command.from_options(bound.arguments).tune(trials).frame()
