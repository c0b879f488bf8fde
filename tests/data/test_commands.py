import shutil

import numpy as np
from PIL import Image

from support import published_formats as published


def words(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_check_prints_counts_split_and_duplicates(odgbench, tree):
    for copy in ("a/cat/again.png", "b/cat/leaked.png"):
        shutil.copy(tree / "a/cat/000.png", tree / copy)
    shutil.copy(tree / "c/dog/000.png", tree / "c/fox/dog.png")
    result = odgbench("data", "check", tree, "--source", "a", "--known", "cat, dog")
    assert result.exit_code == 0
    assert {
        "cat known 5 5 4",
        "fox unknown 4 4 5",
        "all 17 17 17",
        "Source a: 7 training, 2 validation",
        "target c: 8 known, 9 unknown",
        f"{tree}/c/dog/000.png = {tree}/c/fox/dog.png",
        "No problems found.",
    } <= set(words(result))
    assert "Duplicates across domains" in result.stdout
    assert "Duplicates across classes" in result.stdout


def test_check_needs_no_split(odgbench, tree):
    result = odgbench("data", "check", tree)
    assert result.exit_code == 0
    assert "owl 4 4 4" in words(result)
    assert "--known" in result.stdout


def test_check_lists_every_problem_and_still_counts(odgbench, tree):
    published.write(tree, {"b/cat/bad.jpg": b"", "b/cat/[bold]notes.txt": b""})
    shutil.rmtree(tree / "a/dog")
    result = odgbench("data", "check", tree, "--known", "cat,dog")
    assert result.exit_code == 2
    assert "2 problems" in result.stderr
    assert "dog 0 4 4" in words(result)
    for expected in ("bad.jpg: it is empty", "[bold]notes.txt", "no images of the known class dog"):
        assert expected in result.stdout


def test_check_fetches_nothing(odgbench, mirror):
    result = odgbench("data", "check", "office-home")
    assert result.exit_code == 2
    assert "odgbench data download officehome" in result.stdout
    assert mirror.requests == []


def test_the_contact_sheet_shows_every_class_of_every_domain(odgbench, tmp_path):
    colours = {
        f"{d}/{c}": (40 * i, 90 * j, 7) for i, d in enumerate("ab") for j, c in enumerate("xyz")
    }
    files = {
        f"{f}/0.png": published.encoded(np.full((4, 4, 3), c, np.uint8)) for f, c in colours.items()
    }
    tree = published.write(tmp_path / "photos", files)
    assert odgbench("data", "check", tree, "--sheet", tmp_path / "sheet.png").exit_code == 0
    shown = {colour for _, colour in Image.open(tmp_path / "sheet.png").getcolors(10**6)}
    assert set(colours.values()) <= shown
    assert "End it in .png" in odgbench("data", "check", tree, "--sheet", "sheet.doc").stderr


def test_download_says_where_the_data_is_or_where_to_put_it(
    odgbench, mirror, tmp_path, monkeypatch
):
    from odgbench.datasets import digits

    mirror.files = published.official_digit_files()
    refused = odgbench("data", "download", "digits", "--targets", "usps")
    assert refused.exit_code == 2
    assert f"usps.t.bz2 in {tmp_path / 'data/digits/usps'}" in refused.stderr
    monkeypatch.setattr(digits, "DIGITS", mirror.pin(digits.DIGITS))
    result = odgbench("data", "download", "digits", "--targets", "usps")
    assert result.exit_code == 0
    assert words(result)[1] == f"usps: {tmp_path / 'data/digits/usps/usps.t.bz2'}"
    assert "CC BY-SA" in result.stderr


def test_check_fails_where_a_run_from_that_source_would(odgbench, tree):
    shutil.rmtree(tree / "a/owl")
    (tree / "b/cat").rename(tree / "b/cats")
    result = odgbench("data", "check", tree, "--source", "a")
    assert result.exit_code == 2
    assert "Problem: b has no images of the known class cat" in result.stdout


def test_check_offers_the_download_of_what_it_checked(odgbench, tmp_path):
    options = f"--targets usps_train --data {tmp_path / 'elsewhere'}"
    result = odgbench("data", "check", "digits", *options.split())
    assert f"`odgbench data download digits {options}`" in result.stdout


def test_going_without_the_source_takes_another(odgbench, tmp_path):
    files = {name: f for name, f in published.official_digit_files().items() if "idx" not in name}
    data = published.write(tmp_path / "digits", files)
    result = odgbench("data", "download", "digits", "--targets", "svhn,usps", "--data", data)
    assert "--targets svhn,usps and a --source among svhn, usps." in result.stderr
