"""The commands that use trained models: `runs`, `predict` and `export`."""

import csv
import sys
from typing import Any

import click

from odgbench.cli.options import stacked
from odgbench.errors import UsageError
from odgbench.messages import count, say

_RUN_HELP = (
    "RUN is an id from `odgbench runs`, `latest`, a record's .json file, or names joined by "
    "slashes, as in rehearse/office31/seed1."
)
_results = click.option("--results", metavar="DIR", help="Default: $ODGBENCH_RESULTS, or ./runs.")
_run_options = stacked(
    _results,
    click.option("--target", metavar="DOMAIN", help="For a run with a model for each target."),
    click.option("--dataset", metavar="FOLDER", help="Where the run's own folder has moved."),
    click.option("--data", metavar="DIR", help="Where datasets are, if training data is needed."),
)


@click.command()
@_results
def runs(results: str | None) -> None:
    """List finished runs, with the ids that `predict` and `export` take."""
    from odgbench.reports.formats import render
    from odgbench.reports.run_list import run_table
    from odgbench.trained.finding import finished_runs

    if records := finished_runs(results):
        click.echo(render([run_table("Finished runs, oldest first", records)], "text"))
    else:
        say("There are no finished runs. Start with `odgbench run`, or check --results.")


@click.command(epilog=_RUN_HELP)
@click.argument("run")
@click.argument("images", nargs=-1, required=True)
@click.option(
    "--format",
    type=click.Choice(["text", "csv"], case_sensitive=False),
    default="text",
    show_default=True,
)
@_run_options
@click.option("--device", metavar="D", help="cpu, cuda, cuda:N or mps. Default: the fastest.")
def predict(run: str, images: tuple[str, ...], format: str, **options: Any) -> None:
    """Label image files or folders with a known class, or `unknown`."""
    from odgbench.data.folders import as_text
    from odgbench.reports.formats import inert, visible
    from odgbench.trained.api import answers

    found, unread = answers(run, images, **options), 0
    writer = csv.writer(sys.stdout, lineterminator="\n")
    if format == "csv":
        writer.writerow(["path", "label", "score", "threshold", "best"])
    for answer in found:
        path = answer.path if answer.path.isprintable() else as_text(answer.path)
        if answer.error:
            say(f"Cannot read {visible(path)}: {answer.error}.")
            unread += 1
        elif format == "csv":
            scores = answer.score, answer.threshold
            writer.writerow([inert(path), inert(answer.label), *scores, inert(answer.best)])
        else:
            click.echo(f"{visible(path)}\t{visible(answer.label)}\t{answer.score:z.4f}")
    if unread:
        raise UsageError(f"{count(unread, 'image')} could not be read. Any others are labelled.")


@click.command(epilog=_RUN_HELP)
@click.argument("run")
@click.option("--output", metavar="FILE", help="Default: ID.onnx.")
@_run_options
def export(run: str, **options: Any) -> None:
    """Write a run's model as ONNX, with its normalisation, threshold and class names."""
    from odgbench.trained import api

    click.echo(api.export(run, **options))


COMMANDS = [runs, predict, export]
