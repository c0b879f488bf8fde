"""The commands that train: `run` and `tune`."""

from typing import Any

import click

from odgbench import request
from odgbench.cli.options import several, single, stacked


def _one_of(names: tuple[str, ...]) -> str:
    return "|".join(names)


_OPTIONS = [
    several(
        "--method",
        metavar="NAME",
        help="NAME, NAME:VARIANT or FILE.py:CLASS. Repeatable. Default: erm and sodgnet.",
    ),
    single(
        "--dataset",
        metavar="NAME|FOLDER",
        help="A dataset, or a folder of <domain>/<class>/<image>. Default: toydigits.",
    ),
    several("--source", metavar="A,B", help="Default: each of the dataset's sources."),
    several("--targets", metavar="A,B", help="Default: every other domain."),
    single("--known", metavar="A,B|N", help="The known classes, or how many."),
    single("--unknown", metavar="C,D", help="Default: all that are not known."),
    several("--seeds", metavar="0,1,2", help="The seeds, not their number. Default: 0,1,2."),
    single("--budget", metavar=_one_of(request.BUDGETS), help="Default: paper."),
    single("--backbone", metavar="NAME", help="lenet, or a pretrained timm model."),
    click.option(
        "--set",
        multiple=True,
        metavar="[METHOD.]KEY=VALUE",
        help="Change a setting; `odgbench list METHOD` shows them. Repeatable.",
    ),
    single("--select", metavar=_one_of(request.SELECTIONS), help="Default: last."),
    single("--score", metavar="NAME", help=f"One of {', '.join(request.SCORES)}."),
    single(
        "--threshold",
        metavar=_one_of(request.THRESHOLDS),
        help="Default: native, or source95 with --score.",
    ),
    click.option("--device", metavar="D", help="cpu, cuda, cuda:N or mps. Default: the fastest."),
    click.option(
        "--precision",
        default="auto",
        metavar=_one_of(request.PRECISIONS),
        help="auto is bf16 where the hardware has it.",
    ),
    click.option("--data", metavar="DIR", help="Where datasets are. Default: $ODGBENCH_DATA."),
    click.option("--results", metavar="DIR", help="Default: $ODGBENCH_RESULTS, or ./runs."),
    click.option("--jobs", type=int, default=1, metavar="N", help="Runs at the same time."),
    click.option(
        "--slurm",
        multiple=True,
        metavar="KEY=VALUE",
        help="Submit to Slurm with this sbatch option. Repeatable.",
    ),
    click.option("--dry-run", is_flag=True, help="List the runs and estimate the time."),
    click.option("--rerun", is_flag=True, help="Train again what is already done."),
]


_run_options = stacked(*_OPTIONS)


def _carry_out(options: dict[str, Any], trials: int | None = None) -> None:
    from odgbench.sweep.command import Command

    command = Command.from_options({"study": None, "sweep": None} | options)
    result = command.run() if trials is None else command.tune(trials)
    click.echo(result.text())
    result.check()


@click.command()
@_run_options
@single("--study", metavar="NAME|FILE.toml", help="Run what a table or figure lacks.")
@click.option("--sweep", multiple=True, metavar="KEY=V1,V2", help="Run a grid. Repeatable.")
def run(**options: Any) -> None:
    """Train and score methods, then print their table.

    Finished runs are kept, and an interrupted command carries on where it stopped.
    """
    _carry_out(options)


@click.command()
@_run_options
@click.option("--trials", type=int, default=20, show_default=True, help="For each method.")
def tune(trials: int, **options: Any) -> None:
    """Search settings on the source alone, then run the winners on the targets."""
    _carry_out(options, trials)


COMMANDS = [run, tune]
