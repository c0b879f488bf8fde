"""The commands that read results: `table`, `plot` and `report`."""

from typing import Any

import click

from odgbench.cli.options import several, single, stacked
from odgbench.errors import UsageError
from odgbench.messages import say
from odgbench.request import BUDGETS
from odgbench.studies.catalogue import study_names

_folder = stacked(
    click.option("--results", metavar="DIR", help="The results folder. [default: ./runs]"),
    click.option("--reference", is_flag=True, help="Add the project's reference results."),
)
_filters = stacked(
    click.option("--method", metavar="NAME", multiple=True, help="Only this method. Repeatable."),
    single("--dataset", metavar="NAME", help="Only this dataset."),
    several("--source", metavar="A,B", absent="", help="Only these sources."),
    single("--budget", metavar="|".join(BUDGETS), help="Only this budget."),
    single("--backbone", metavar="NAME", help="Only this backbone."),
)


@click.command(epilog=f"Studies: {', '.join(study_names())}.")
@click.argument("name", required=False)
@_folder
@click.option(
    "--format",
    type=click.Choice(["text", "markdown", "latex", "csv"], case_sensitive=False),
    default="text",
    show_default=True,
)
@several("--metrics", metavar="A,B", absent="", help="The columns, as in acc_k,acc_u,hs.")
@click.option("--per-target", is_flag=True, help="Show each target, and their pooled images.")
@single("--compare", metavar="A,B", absent="", help="A 95% interval for hs of A minus B.")
@_filters
@click.option("--write", is_flag=True, help="Regenerate the folder's README, tables and figures.")
def table(
    name: str | None,
    results: str | None,
    reference: bool,
    format: str,
    metrics: str,
    per_target: bool,
    compare: str,
    write: bool,
    **given: Any,
) -> None:
    """Print tables of stored results.

    NAME is a study or a study's TOML file. Without it, every stored run is shown.
    """
    from odgbench.reports.formats import render, visible
    from odgbench.reports.results import open_results
    from odgbench.reports.study_tables import View
    from odgbench.reports.tables import filters, listed, make_tables

    if write:
        if any((name, reference, format != "text", metrics, per_target, compare, *given.values())):
            raise UsageError("--write makes every table in every format. Give it only --results.")
        from odgbench.reports.folder import write_folder

        click.echo("\n".join(map(str, write_folder(results))))
        return
    found = open_results(results, reference)
    tables = make_tables(name, found, View(filters(**given), listed(metrics), per_target), compare)
    if not tables:
        say(f"There are no runs in {found.store.root}. Start with `odgbench run`.")
    if format == "csv":  # which has no place for what is missing or failed
        for note in dict.fromkeys(note for each in tables for note in each.notes if note.command):
            say(visible(f"{note.text} {note.command}"))
    if output := render(tables, format):
        click.echo(output)


@click.command()
@click.argument("name")
@_folder
@click.option("--output", metavar="DIR", help="Where to save. [default: RESULTS/plots]")
@_filters
def plot(name: str, **options: Any) -> None:
    """Draw figures of stored results, as PNG and PDF.

    \b
    NAME is one of:
      tsne           target embeddings, and a method's synthetic unknowns
      known-classes  acc and hs against the number of known classes
      margins        acc and hs over SODG-Net's margin grid
      scores         known against unknown scores, with the threshold
      oscr           OSCR curves
      confusion      confusion matrices
      domains        hs by source and target
      loss           loss curves
      cost           hs against training time
      all            each of these that has runs
    """
    from odgbench.reports import api

    click.echo("\n".join(map(str, api.plot(name, **options))))


@click.command()
@_folder
@click.option("--output", metavar="FILE", help="Where to save. [default: RESULTS/report.html]")
def report(**options: Any) -> None:
    """Write all tables and figures as one HTML page."""
    from odgbench.reports import api

    click.echo(api.report(**options))


COMMANDS: list[click.Command] = [table, plot, report]
