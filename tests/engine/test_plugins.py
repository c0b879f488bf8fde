import re
import sys
from pathlib import Path

import pytest

from odgbench import UsageError
from odgbench.registry import METHODS
from odgbench.testing import check_method
from support.runs import finish, quick_arguments, quick_run, scores_in, start, stored

PAGE = Path(__file__).parents[2] / "docs" / "adding-a-method.md"
HEADER = "import torch\nfrom odgbench.methods.erm import ERM\n\nclass Mine(ERM):\n"


def write_plugin(folder, body="    pass\n"):
    (folder / "mine.py").write_text(HEADER + body)
    return f"{folder / 'mine.py'}:Mine"


@pytest.fixture
def register(tmp_path, monkeypatch):
    """Make the `mine` module of `tmp_path` look like another installed package."""

    def under(name):
        metadata = tmp_path / "mine-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(f"[odgbench.methods]\n{name} = mine:Mine\n")
        write_plugin(tmp_path)
        monkeypatch.syspath_prepend(tmp_path)

    yield under
    sys.modules.pop("mine", None)


def test_the_docs_page_works_as_written(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    blocks = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL))
    Path("logitnorm.py").write_text(blocks["logitnorm.py"])
    assert len(blocks["logitnorm.py"].splitlines()) <= 22
    test = {}
    exec(blocks["test_logitnorm.py"], test)
    test["test_contract"]()
    command = re.search(r"^odgbench (run .*)$", PAGE.read_text("utf-8"), re.MULTILINE)[1]
    result = cli(*command.split(), "--budget", "smoke", "--seeds", "0")
    assert result.exit_code == 0
    assert "LogitNorm" in result.stdout


def test_editing_the_file_makes_a_new_run_and_moving_it_does_not(tree, tmp_path):
    assert len(quick_run(tree, method=write_plugin(tmp_path), targets="b")) == 1
    assert len(quick_run(tree, method=write_plugin(tree), targets="b")) == 1
    edited = write_plugin(tmp_path, "    def loss(self, b):\n        return -super().loss(b)\n")
    assert len(quick_run(tree, method=edited, targets="b")) == 2
    assert len(set(scores_in().values())) == 2


def test_editing_a_helper_module_makes_a_new_run(tree, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    plugin = write_plugin(tmp_path, "    pass\nfrom my_losses import extra\n")
    for value in (1, 2):
        (tmp_path / "my_losses.py").write_text(f"def extra(): return {value}\n")
        assert finish(start("run", *quick_arguments(tree, method=plugin))).returncode == 0
    assert len(stored().done) == 2


def test_a_part_that_joins_the_loss_late_trains_under_sgd(tree, tmp_path):
    late = """
    def before_step(self, step):
        self.head.requires_grad_(step > 1)
"""
    assert quick_run(tree, method=write_plugin(tmp_path, late), set="optimizer=sgd")


def test_plugins_of_both_kinds_run_in_workers(tree, tmp_path, register):
    register("theirs")
    chatty = write_plugin(tree, "    def after_step(self, step):\n        print('hello')\n")
    records = quick_run(tree, method=["theirs", chatty], jobs=2)
    assert {record.spec.method for record in records} == {"theirs", "Mine"}


def test_a_name_registered_twice_is_an_error(register):
    register("SODG_Net")
    with pytest.raises(UsageError, match=r"registered twice.*package mine"):
        METHODS.names()


@pytest.mark.parametrize(
    ("body", "name", "message"),
    [
        ("    pass\n", "Mien", "Did you mean 'Mine'"),
        ("    oops(\n", "Mine", "cannot be imported: SyntaxError"),
        ("    pass\nclass Ada(ERM): pass\n", "Ada", "name of a registered method"),
    ],
)
def test_bad_plugin_files(tree, tmp_path, body, name, message):
    with pytest.raises(UsageError, match=message):
        quick_run(tree, method=write_plugin(tmp_path, body).removesuffix("Mine") + name)


LEAK = """
    def threshold(self):
        folder = self.context.scratch.parents[3] / "data" / "target"
        return float(sum(sum(path.read_bytes()) for path in folder.glob("a/*")))
"""
UNSAVED = """
    calls = 0
    def loss(self, batch):
        self.calls += 1
        return super().loss(batch) * self.calls
"""


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (LEAK, "leaks"),
        (UNSAVED, "does not resume"),
        ("    def score(self, o): return o.logits[:, 0] - o.logits.mean()", "depends on its batch"),
        ("    def score(self, o): return o.logits[:, 0] / 0", "not finite"),
        ("    def threshold(self): return __import__('time').time()", "not repeatable"),
    ],
    ids=lambda value: value if len(value) < 25 else "",
)
def test_check_method_catches_each_broken_promise(tmp_path, body, fault):
    with pytest.raises(AssertionError, match=fault):
        check_method(write_plugin(tmp_path, body))
