"""`odgbench list`."""

import click

from odgbench import request


@click.command("list")
@click.argument("method", required=False)
def list_names(method: str | None) -> None:
    """List methods, datasets and studies, or one METHOD's variants and settings."""
    if method:
        _describe(method)
        return
    from odgbench.registry import DATASETS, METHODS
    from odgbench.studies import study_names

    groups = {
        "Methods": METHODS.names(),
        "Datasets": DATASETS.names(),
        "Studies": study_names(),
        "Budgets": list(request.BUDGETS),
        "Selections": list(request.SELECTIONS),
        "Scores": list(request.SCORES),
        "Thresholds": list(request.THRESHOLDS),
    }
    for title, names in groups.items():
        _echo_names(title, names)
    click.echo("\n`odgbench list METHOD` shows a method's variants and settings.")


def _describe(name: str) -> None:
    from tabulate import tabulate

    from odgbench.engine.plugins import find_method
    from odgbench.settings import recipes_for

    ref = find_method(name)
    method = ref.load()
    columns = {
        f"{budget}{' lenet' * lenet}": method.Settings.resolve(
            recipes_for(budget, lenet=lenet, toy=False),
            {"image_size": 28, "flip": False} if lenet else {},
            method.variants.get(ref.variant, {}),
        ).model_dump()
        for lenet in (False, True)
        for budget in ("paper", "cpu")
    }
    rows = [
        [key, *(str(values[key]).lower() for values in columns.values()), info.description]
        for key, info in method.Settings.model_fields.items()
    ]
    click.echo(tabulate(rows, ["setting", *columns, "meaning"], disable_numparse=True))
    if method.variants:
        click.echo()
        _echo_names("Variants", list(method.variants))


def _echo_names(title: str, names: list[str]) -> None:
    import textwrap

    line = f"{title + ':':<12}{', '.join(names)}"
    click.echo(textwrap.fill(line, 100, subsequent_indent=" " * 12, break_on_hyphens=False))


COMMANDS = [list_names]
