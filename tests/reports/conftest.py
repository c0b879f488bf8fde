import csv
import io

import pytest
from click.testing import CliRunner

from odgbench.cli import main
from odgbench.paths import results_dir
from odgbench.store import Store


@pytest.fixture
def store():
    """The default results folder, which the commands read."""
    return Store(results_dir())


@pytest.fixture
def reference(tmp_path, monkeypatch):
    """Stands in for the project's own results, empty at first."""
    store = Store(tmp_path / "reference")
    monkeypatch.setattr(Store, "reference", classmethod(lambda _: store))
    return store


@pytest.fixture
def cli(reference):
    def invoke(*words, status=0):
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def csv_rows(cli):
    def read(*words):
        return list(csv.DictReader(io.StringIO(cli("table", *words, "--format", "csv").stdout)))

    return read


@pytest.fixture
def cells(cli):
    """The lines of a command's Markdown tables, as lists of cells."""

    def read(*words):
        lines = cli("table", *words, "--format", "markdown").stdout.replace("&emsp;", "")
        return [line[2:-2].split(" | ") for line in lines.splitlines() if line.startswith("| ")]

    return read
