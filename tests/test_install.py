"""The package as a user gets it."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import odgbench
from odgbench.store import Store
from support.runs import stored

ROOT = Path(__file__).parents[1]
SOURCES = ("odgbench", "methods", "datasets")


def test_the_wheel_holds_every_module_and_installs_only_odgbench(tmp_path):
    copy = tmp_path / "checkout"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "build", "runs", "*.egg-info"))
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=copy, check=True, capture_output=True)
    with zipfile.ZipFile(*copy.glob("dist/*.whl")) as wheel:
        names = set(wheel.namelist())
    assert {name.split("/")[0].split("-")[0] for name in names} == {"odgbench"}
    for source in SOURCES:
        prefix = "" if source == "odgbench" else "odgbench/"
        modules = {
            prefix + path.relative_to(ROOT).as_posix() for path in ROOT.glob(f"{source}/**/*.py")
        }
        assert modules <= names
    assert "odgbench/py.typed" in names
    records = [name for name in names if name.startswith("odgbench/reference/records/")]
    assert len(records) == len(list(ROOT.glob("results/records/**/*.json")))


def test_the_built_in_dataset_shows_learning_and_a_domain_gap():
    odgbench.run("erm", seeds=0)
    (record,) = stored().done
    at_home = record.diagnostics["validation_closed_acc"]
    assert at_home > 95
    assert all(50 < each.metrics["closed_acc"] < at_home - 5 for each in record.targets.values())


def test_the_reference_results_open_whole():
    store = Store.reference()
    contents = store.read_all()
    assert contents.done
    assert not contents.problems
    for record in contents.done:
        sizes = [len(each.scores) for each in store.arrays(record).targets.values()]
        assert sizes == [target.images for target in record.spec.targets]
        assert record.key == record.spec.key
