"""The data layer through `odgbench run`."""

import csv
import io
import re
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

from odgbench.datasets import officehome
from odgbench.store import Store
from support.published_formats import as_zip, class_files, encoded, laid_out, noise, write
from support.tasks import load
from support.trees import make_tree

QUICK = ("--method", "erm", "--seeds", "0", "--budget", "smoke", "--backbone", "lenet")
TOP = "OfficeHomeDataset_10072016"


@pytest.fixture
def records(tmp_path):
    return lambda: Store(tmp_path / "runs").read_all().done


@pytest.fixture
def serve_officehome(mirror, monkeypatch):
    def serve(files):
        mirror.files[f"{TOP}.zip"] = as_zip(files)
        monkeypatch.setattr(officehome, "OFFICEHOME", mirror.pin(officehome.OFFICEHOME))

    return serve


def test_officehome_runs_from_download_to_table(odgbench, serve_officehome, records):
    names = {"art": "Art", "clipart": "Clipart", "product": "Product", "real_world": "Real World"}
    files = class_files(officehome.OFFICEHOME)
    serve_officehome(laid_out(files, TOP + "/{domain}/{label}/{name}", names))
    result = odgbench("run", "--dataset", "Office-Home", *QUICK)
    assert result.exit_code == 0
    assert "about 1,132 MB" in result.stderr
    assert "art has 130 images, not the official 2,427." in result.stdout
    assert all(record.spec.source.notes for record in records())
    rows = csv.DictReader(io.StringIO(odgbench("table", "--format", "csv").stdout))
    assert {row["source"] for row in rows} == {*names, "average"}


def test_officehome_with_its_real_file_names(
    odgbench, serve_officehome, records, real_data, tmp_path
):
    lists = list(real_data.glob("office_home_lists/*.txt"))
    if not lists:
        pytest.skip("needs Office-Home's file lists in office_home_lists/")
    names = [line.split()[0] for path in lists for line in path.read_text().splitlines()]
    paths = [f"{TOP}/{name.replace('Real_World', 'Real World')}" for name in names]
    serve_officehome({path: encoded(noise(path), "JPEG") for path in paths})
    result = odgbench("run", "--dataset", "officehome", "--source", "art", *QUICK)
    assert result.exit_code == 0
    assert "official" not in result.output
    (record,) = records()
    assert [target.images for target in record.spec.targets] == [4365, 4439, 4357]
    tasks = load("officehome", tmp_path / "data", size=28, download=False)
    assert [task.source.spec.images for task in tasks] == [743, 1116, 1077, 1203]


def test_a_run_follows_the_images_and_not_their_place(odgbench, tree, records, tmp_path):
    def run(folder):
        return odgbench("run", "--dataset", folder, "--source", "a", "--known", "cat,dog", *QUICK)

    table = run(tree).stdout
    moved = shutil.copytree(tree, tmp_path / "elsewhere" / tree.name)
    write(moved, {"a/cat/.DS_Store": b"", "b/dog/notes.txt": b""})
    assert run(moved).stdout == table
    assert len(records()) == 1
    write(moved, {"a/cat/new.png": encoded(noise("new")), "c/owl/broken.jpg": b""})
    refused = run(moved)
    assert (refused.exit_code, len(records())) == (2, 1)
    assert "broken.jpg" in refused.stderr
    (moved / "c/owl/broken.jpg").unlink()
    assert (run(moved).exit_code, len(records())) == (0, 2)


def test_the_page_on_adding_a_dataset_works(odgbench, mirror, records, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/adding-a-dataset.md").read_text(encoding="utf-8")
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    ((group, entries),) = tomllib.loads(blocks["toml"])["project"]["entry-points"].items()
    package = {
        "leaves.py": blocks["python"],
        "leaves-1.dist-info/METADATA": "Name: leaves\nVersion: 1\n",
        "leaves-1.dist-info/entry_points.txt": f"[{group}]\nleaves = {entries['leaves']}\n",
    }
    monkeypatch.syspath_prepend(
        write(tmp_path / "site", {n: t.encode() for n, t in package.items()})
    )
    classes = ("ash", "birch", "elm", "oak")
    tree = make_tree(tmp_path / "leaves", ("lab", "field"), classes)
    scans = io.BytesIO()
    np.savez(scans, images=noise("scans", (12, 8, 8)), labels=classes * 3)
    mirror.files = {
        "leaves-v1.zip": as_zip(
            {str(p.relative_to(tree)): p.read_bytes() for p in tree.rglob("*.png")}
        ),
        "leaf-scans.npz": scans.getvalue(),
    }
    for command in blocks["console"].splitlines():
        result = odgbench(*command.split()[1:])
        assert result.exit_code == 0, result.output
    (record,) = records()
    assert [(t.name, t.images, t.notes) for t in record.spec.targets] == [
        ("field", 32, ()),
        ("scan", 12, ()),
    ]
