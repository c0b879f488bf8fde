import os
import shutil
import subprocess
import sys

import pytest

from odgbench.data import images
from odgbench.errors import UsageError
from support.published_formats import encoded, noise
from support.tasks import content, load_own

pytestmark = pytest.mark.usefixtures("empty_cache")

# Stops in the middle of a build until its input is closed.
PAUSED_BUILD = """
import sys
from odgbench.data import images
from odgbench.data.loading import load_tasks, open_dataset
decode = images.decode
def pause(path, size):
    if path.match("a/dog/000.png"):
        print("paused", flush=True)
        sys.stdin.read()
    return decode(path, size)
images.decode = pause
load_tasks(open_dataset(sys.argv[1]), size=16, data=None, sources=["a"], known=2)
"""


def start_build(tree):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", PAUSED_BUILD, tree], text=True, **pipes)


@pytest.fixture
def decodes(monkeypatch):
    """The files decoded so far."""
    seen, decode = [], images.decode
    monkeypatch.setattr(
        images, "decode", lambda path, size: seen.append(path) or decode(path, size)
    )
    return seen


def test_each_image_is_decoded_once_even_if_its_folder_moves(tree, decodes):
    first = load_own(tree)
    assert len(decodes) == 48
    again = load_own(tree.rename(tree.with_name("moved")))
    assert len(decodes) == 48
    assert content(again) == content(first)


def test_only_what_changed_is_decoded_again(tree, decodes, tmp_path):
    fingerprints = [load_own(tree).source.spec.fingerprint]
    decodes.clear()
    added = tree / "a/cat/0.bmp"
    added.write_bytes(encoded(noise("first"), "BMP"))
    fingerprints.append(load_own(tree).source.spec.fingerprint)
    status = added.stat()
    added.write_bytes(encoded(noise("second"), "BMP"))
    os.utime(added, ns=(status.st_atime_ns, status.st_mtime_ns))
    fingerprints.append(load_own(tree).source.spec.fingerprint)
    (tree / "a/dog/001.png").unlink()
    edited = load_own(tree)
    assert len({*fingerprints, edited.source.spec.fingerprint}) == 4
    assert decodes == [added, added]
    assert content(edited) == content(load_own(shutil.copytree(tree, tmp_path / "fresh")))


def test_edits_do_not_pile_up_but_spare_a_running_command(tree, empty_cache):
    for number in range(5):
        running = load_own(tree)
        before = content(running)
        if number % 2:
            tree = tree.rename(tree.with_name(f"moved{number}"))
        (tree / f"a/cat/new{number}.png").write_bytes(encoded(noise(str(number))))
        load_own(tree)
        assert content(running) == before
    assert len(list(empty_cache.rglob("*.npy"))) == 4


def flip(stored, place):
    changed = bytearray(stored)
    changed[place] ^= 0x10
    return changed


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: b"",
        lambda stored: stored[: len(stored) // 2],
        lambda stored: bytes(len(stored)),
        lambda stored: flip(stored, 20),
        lambda stored: flip(stored, 5000),
        lambda stored: flip(stored, -100),
    ],
)
def test_a_damaged_entry_is_rebuilt(tree, damage):
    source = load_own(tree).source
    whole = source.file.read_bytes()
    source.file.write_bytes(damage(whole))
    assert load_own(tree).source.file.read_bytes() == whole


def test_a_killed_build_leaves_nothing_behind(tree, empty_cache):
    with start_build(tree) as build:
        assert build.stdout.readline() == "paused\n"
        build.kill()
    assert list(empty_cache.rglob("*.partial"))
    assert not list(empty_cache.rglob("*.npy"))
    assert load_own(tree).source.spec.images == 8
    assert not list(empty_cache.rglob("*.partial"))


def test_two_processes_share_one_build(tree, decodes):
    with start_build(tree) as first:
        assert first.stdout.readline() == "paused\n"
        with start_build(tree) as second:
            assert "Waiting for another process" in second.stderr.readline()
            said = first.communicate()[1] + second.communicate()[1]
    assert (first.returncode, second.returncode) == (0, 0)
    assert said.count("Decoding") == 3
    load_own(tree)
    assert decodes == []


def test_a_cache_that_cannot_fit_is_refused_before_decoding(tree, decodes):
    with pytest.raises(UsageError, match="GB free"):
        load_own(tree, size=10**7)
    assert decodes == []


def test_a_warm_load_imports_no_heavy_library(tree):
    load_own(tree)
    code = f"""
import sys
from odgbench.data.loading import load_tasks, open_dataset
for name in ("office31", "officehome", "pacs", "digits", "toydigits"):
    open_dataset(name)
load_tasks(open_dataset({str(tree)!r}), size=16, data=None, known=2)
print(*sys.modules)
"""
    imported = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "numpy" in imported
    assert not imported & {"torch", "PIL", "scipy", "pooch", "sklearn", "pyarrow", "matplotlib"}
