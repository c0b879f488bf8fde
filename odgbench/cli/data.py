"""The commands that get and inspect data: `data download` and `data check`."""

from pathlib import Path

import click

from odgbench.errors import UsageError
from odgbench.messages import count, say

_dataset = click.argument("name", metavar="NAME|FOLDER")
_data = click.option("--data", metavar="DIR", help="Where datasets are kept. [env: ODGBENCH_DATA]")
_sources = click.option(
    "--source", "sources", metavar="DOMAIN", multiple=True, help="The domain to train on."
)
_targets = click.option("--targets", metavar="A,B", default="", help="The domains to test on.")


def _names(*texts: str) -> list[str]:
    return [name.strip() for text in texts for name in text.split(",") if name.strip()]


@click.group("data")
def data_commands() -> None:
    """Fetch a dataset, or check one before training on it."""


@data_commands.command()
@_dataset
@_data
@_sources
@_targets
def download(name: str, data: str | None, sources: tuple[str, ...], targets: str) -> None:
    """Fetch the domains that are missing, and print where each one is."""
    from odgbench.data.download import obtain
    from odgbench.data.loading import domains_of, open_dataset, pair_domains
    from odgbench.paths import data_dir

    dataset = open_dataset(name)
    names = domains_of(pair_domains(dataset, _names(*sources), _names(targets)))
    for domain, copy in obtain(dataset, data_dir(data), names, download=True).items():
        click.echo(f"{domain}: {copy.path or 'generated'}")
    if dataset.citation:
        say(f"Please cite: {dataset.citation}")


@data_commands.command()
@_dataset
@_data
@_sources
@_targets
@click.option("--known", metavar="A,B|N", default="", help="The known classes, or how many.")
@click.option("--unknown", metavar="C,D", default="", help="The unknown classes.")
@click.option("--sheet", metavar="FILE.png", type=Path, help="Save a contact sheet.")
def check(
    name: str,
    data: str | None,
    sources: tuple[str, ...],
    targets: str,
    known: str,
    unknown: str,
    sheet: Path | None,
) -> None:
    """Print image counts, the split, duplicates and problems. Nothing is fetched."""
    from odgbench.data.check import check_dataset
    from odgbench.data.loading import open_dataset
    from odgbench.data.sheet import save_sheet, sheet_format
    from odgbench.paths import data_dir

    if sheet:
        sheet_format(sheet)
    dataset = open_dataset(name)
    findings = check_dataset(
        dataset,
        # The sizes that a run uses by default, so that it finds the images decoded.
        size=28 if dataset.backbone == "lenet" else 128,
        data=data_dir(data),
        sources=_names(*sources),
        targets=_names(targets),
        known=int(known) if known.strip().isdecimal() else _names(known),
        unknown=_names(unknown),
    )
    click.echo(findings.report)
    if sheet and findings.decoded:
        save_sheet(findings.decoded, sheet.expanduser())
        say(f"Saved {sheet}.")
    if findings.problems:
        raise UsageError(f"{count(len(findings.problems), 'problem')} would stop a run: see above.")


COMMANDS: list[click.Command] = [data_commands]
