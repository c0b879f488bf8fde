import pytest
from click.testing import CliRunner

from odgbench.cli import main
from support.mirror import Mirror
from support.trees import make_tree


@pytest.fixture
def tree(tmp_path):
    return make_tree(tmp_path / "photos", per_class=4, size=16)


@pytest.fixture
def mirror(monkeypatch):
    server = Mirror()
    monkeypatch.setenv("ODGBENCH_MIRROR", server.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("odgbench.data.transfer.RETRY_PAUSES", (0, 0))
    yield server
    server.close()


@pytest.fixture
def odgbench():
    """Run a command in this process."""
    return lambda *args: CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
