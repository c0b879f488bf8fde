"""The commands that get and inspect data: `data download` and `data check`."""

from collections import defaultdict
from pathlib import Path

import click

from odgbench.cli.options import several, single
from odgbench.errors import UsageError
from odgbench.messages import count, say
from odgbench.request import Request

_dataset = click.argument("name", metavar="NAME|FOLDER")
_data = click.option("--data", metavar="DIR", help="Where datasets are. Default: $ODGBENCH_DATA.")
_source = several("--source", metavar="A,B", help="Default: each of the dataset's sources.")
_targets = several("--targets", metavar="A,B", help="Default: every other domain.")


def _request(options: dict[str, str | None]) -> Request:
    """These options mean what they mean to `run`."""
    from odgbench.sweep.options import read_request

    return read_request(defaultdict(lambda: None, options))


@click.group("data")
def data_commands() -> None:
    """Fetch a dataset, or check one before training on it."""


@data_commands.command()
@_dataset
@_data
@_source
@_targets
def download(name: str, data: str | None, **options: str | None) -> None:
    """Fetch the domains that are missing, and print where each one is."""
    from odgbench.data.download import obtain
    from odgbench.data.loading import domains_of, open_dataset, pair_domains
    from odgbench.paths import data_dir

    dataset, request = open_dataset(name), _request(options)
    names = domains_of(pair_domains(dataset, request.sources, request.targets))
    for domain, copy in obtain(dataset, data_dir(data), names, download=True).items():
        click.echo(f"{domain}: {copy.path or 'generated'}")
    if dataset.citation:
        say(f"Please cite: {dataset.citation}")


@data_commands.command()
@_dataset
@_data
@_source
@_targets
@single("--known", metavar="A,B|N", help="The known classes, or how many.")
@single("--unknown", metavar="C,D", help="The unknown classes.")
@click.option("--sheet", metavar="FILE.png", type=Path, help="Save a contact sheet.")
def check(name: str, data: str | None, sheet: Path | None, **options: str | None) -> None:
    """Print image counts, the split, duplicates and problems. Nothing is fetched."""
    from odgbench.data.check import check_dataset
    from odgbench.data.loading import open_dataset
    from odgbench.data.sheet import save_sheet, sheet_format
    from odgbench.paths import data_dir

    if sheet:
        sheet_format(sheet)
    dataset, request = open_dataset(name), _request(options)
    findings = check_dataset(
        dataset,
        # The sizes that a run uses by default, so that it finds the images decoded.
        size=28 if dataset.backbone == "lenet" else 128,
        data=data_dir(data),
        sources=request.sources,
        targets=request.targets,
        known=request.known,
        unknown=request.unknown,
    )
    click.echo(findings.report)
    if sheet and findings.decoded:
        save_sheet(findings.decoded, sheet.expanduser())
        say(f"Saved {sheet}.")
    if findings.problems:
        raise UsageError(f"{count(len(findings.problems), 'problem')} would stop a run: see above.")


COMMANDS: list[click.Command] = [data_commands]
