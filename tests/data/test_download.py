import os
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from odgbench.data.archives import BadArchive, unpack
from odgbench.data.download import obtain
from odgbench.data.images import decode
from odgbench.data.loading import DataMissing, open_dataset
from odgbench.errors import UsageError
from support import published_formats as published
from support.published_formats import as_tar, as_zip, class_files, laid_out, write
from support.tasks import content, load, pixels

OFFICE31, PACS, DIGITS = map(open_dataset, ("office31", "pacs", "digits"))
(ARCHIVE,), (GITHUB,) = OFFICE31.parts[0].downloads
ALL_DIGITS = [part.name for part in DIGITS.parts[1:]]


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture(scope="module")
def office_files():
    return class_files(OFFICE31)


@pytest.fixture
def office31(mirror, office_files):
    mirror.files[ARCHIVE.name] = as_tar(laid_out(office_files, "{domain}/images/{label}/{name}"))
    return mirror.pin(OFFICE31)


def test_what_is_missing_is_announced_and_fetched_once(office31, mirror, data, capsys):
    with pytest.raises(DataMissing, match=f"To fetch: {ARCHIVE.name}"):
        load(office31, data, download=False)
    with pytest.raises(UsageError, match="Did you mean 'mug'"):
        load(office31, data, known=["bike", "mugg"])
    assert not data.exists()
    assert load(office31, data)[0].source.spec.images == 20
    said = capsys.readouterr().err
    assert said.index(OFFICE31.terms) < said.index("Downloading")
    load(office31, data)
    assert mirror.requests == [ARCHIVE.name]
    assert [path.name for path in data.glob("*/*")] == ["domain_adaptation_images"]


@pytest.mark.parametrize(
    ("fault", "cause", "attempts"),
    [
        (404, "answered 404", 1),
        (503, "answered 503", 3),
        ("page", "a web page", 1),
        ("cut", "connection failed", 3),
        ("cut silently", "checksum is wrong", 1),
    ],
)
def test_a_failed_download_leaves_nothing(office31, mirror, data, fault, cause, attempts):
    mirror.faults[ARCHIVE.name] = [fault] * 9
    with pytest.raises(UsageError, match=cause) as error:
        load(office31, data)
    assert f"Put {ARCHIVE.name} in {data / 'office31'}" in str(error.value)
    assert mirror.requests.count(ARCHIVE.name) == attempts
    assert list(data.iterdir()) == []


def test_passing_faults_are_retried(office31, mirror, data):
    mirror.faults[ARCHIVE.name] = [503, "cut"]
    assert load(office31, data)[0].source.spec.images == 20
    assert mirror.requests == [ARCHIVE.name] * 3


def test_the_next_address_is_tried(office31, mirror, data, monkeypatch):
    (file,) = office31.parts[0].downloads[0]
    file = replace(file, urls=(f"{mirror.url}/gone", f"{mirror.url}/page", *file.urls))
    parts = tuple(replace(part, downloads=((file,),)) for part in office31.parts)
    mirror.files["page"], mirror.faults["page"] = b"", ["page"]
    monkeypatch.delenv("ODGBENCH_MIRROR")
    load(replace(office31, parts=parts), data)
    assert mirror.requests == ["gone", "page", ARCHIVE.name]


def test_a_mirror_may_be_a_folder(office31, mirror, data, tmp_path, monkeypatch):
    monkeypatch.setenv("ODGBENCH_MIRROR", "somewhere")
    with pytest.raises(UsageError, match="must start with http"):
        load(office31, data)
    monkeypatch.setenv("ODGBENCH_MIRROR", write(tmp_path / "my mirror", mirror.files).as_uri())
    assert load(office31, data)[0].source.spec.images == 20
    assert mirror.requests == []


def test_a_fallback_is_checked_by_reading_it_and_marked(mirror, office_files, data):
    pattern = f"{Path(GITHUB.name).stem}/data/Office31/{{domain}}/images/{{label}}/{{name}}"
    mirror.files[GITHUB.name] = as_zip(laid_out(office_files, pattern))
    mirror.faults[GITHUB.name] = ["page", "cut silently"]
    for cause in ("a web page", "is cut off"):
        with pytest.raises(UsageError, match=cause):
            load(OFFICE31, data)
        assert list(data.iterdir()) == []
    (task,) = load(OFFICE31, data)
    assert "dslr has images shrunk to at most 300 pixels." in task.targets[0].spec.notes
    assert not any("shrunk" in note for note in task.source.spec.notes)


def test_an_archive_put_there_by_hand_is_unpacked_and_kept(office31, mirror, data, capsys):
    write(data / "office31", mirror.files)
    assert load(OFFICE31, data)[0].source.spec.images == 20
    assert "does not have the published checksum" in capsys.readouterr().err
    assert (data / "office31" / ARCHIVE.name).exists()
    assert mirror.requests == []


def test_a_data_folder_that_cannot_be_written_is_named(office31, mirror, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="cannot be written to"):
        load(office31, tmp_path / "file/data")
    assert mirror.requests == []


def test_commands_that_start_together_fetch_once(office31, mirror, data):
    with ThreadPoolExecutor() as pool:
        found = list(pool.map(lambda _: obtain(office31, data, ["dslr"], download=True), "ab"))
    assert found[0]["dslr"].stamps == found[1]["dslr"].stamps
    assert mirror.requests == [ARCHIVE.name]


def test_a_killed_download_is_cleared_by_the_next(office31, mirror, data):
    mirror.faults[ARCHIVE.name] = ["stall"]
    command = [sys.executable, "-m", "odgbench", "data", "download", "office31"]
    with subprocess.Popen(command) as download:
        while not mirror.requests and download.poll() is None:
            time.sleep(0.01)
        download.kill()
    assert [path.suffix for path in data.iterdir()] == [".partial"]
    load(office31, data)
    assert [path.name for path in data.iterdir()] == ["office31"]


def test_pacs_from_parquet_equals_pacs_from_folders(mirror, data, tmp_path):
    files = class_files(PACS)
    mirror.files["train-00000-of-00001.parquet"] = published.as_parquet(
        list(files.values())[::-1],
        [sorted(PACS.classes).index(label) for _, label, _ in files][::-1],
        domain=[domain for domain, _, _ in files][::-1],
    )
    folders = write(tmp_path / "folders", laid_out(files, "PACS/{domain}/{label}/{name}"))
    assert content(*load(mirror.pin(PACS), data)) == content(*load(PACS, folders))
    assert len(mirror.requests) == 1


@pytest.mark.parametrize("fallback", [False, True])
def test_digits_arrive_intact_in_every_format(mirror, data, fallback):
    mirror.files = published.official_digit_files()
    if fallback:
        mnist = {name: file for name, file in mirror.files.items() if "idx" in name}
        mirror.files = mnist | published.fallback_digit_files()
    (task,) = load(mirror.pin(DIGITS), data, targets=ALL_DIGITS, known=9)
    assert set(mirror.files) <= set(mirror.requests)
    for images in (task.source, *task.targets):
        written = zip(*published.digits(images.spec.name), strict=True)
        expected = {decode(image, 16)[1].tobytes(): label for image, label in written}
        assert len(images.labels) == (27 if images is task.source else 30)
        assert [expected[image.tobytes()] for image in pixels(images)] == images.labels.tolist()


def test_a_missing_target_stops_the_run_unless_it_is_left_out(mirror, data):
    mirror.files = published.official_digit_files()
    del mirror.files["synth_test_32x32.mat"]
    with pytest.raises(UsageError, match=r"lacks syn\..*--targets svhn,usps,mnist_m\."):
        load(mirror.pin(DIGITS), data)
    (task,) = load(DIGITS, data, targets=["svhn", "usps", "mnist_m"], download=False)
    assert "syn" in task.standard_targets


def test_a_pickle_cannot_run_code(mirror, data, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    mirror.files["synth_test.pt.gz"] = published.as_torch((Payload(), np.zeros(1)))
    with pytest.raises(UsageError, match=r"synth_test\.pt\.gz: it is damaged"):
        obtain(mirror.pin(DIGITS), data, ["syn"], download=True)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("name", "pack"), [("x.zip", as_zip), ("x.tar.gz", as_tar)])
@pytest.mark.parametrize("path", ["../escaped", "a/../../escaped", "..\\escaped", "{}/escaped"])
def test_archives_cannot_write_outside_their_folder(tmp_path, name, pack, path):
    write(tmp_path, {name: pack({path.format(tmp_path): b"x"})})
    with pytest.raises(BadArchive, match="outside its folder"):
        unpack(tmp_path / name, tmp_path / "unpacked")
    assert not list(tmp_path.rglob("*escaped"))


def test_links_and_permissions_are_not_unpacked(tmp_path):
    link = tarfile.TarInfo("out")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
    write(tmp_path, {"x.tar.gz": as_tar({"out/tool": b"x"}, extra=[link])})
    unpack(tmp_path / "x.tar.gz", tmp_path / "unpacked")
    assert not (tmp_path / "tool").exists()
    assert not (tmp_path / "unpacked/out/tool").stat().st_mode & 0o7111
