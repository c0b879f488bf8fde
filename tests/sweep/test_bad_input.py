import subprocess
import sys

import pytest
import torch

from odgbench.engine import device, execute
from support.runs import quick_arguments, stored


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"method": "sodnet"}, "Did you mean 'sodgnet'"),
        ({"method": "sodgnet:nodsic"}, "Did you mean 'no_disc'"),
        ({"method": "missing.py:Thing"}, "no file missing.py"),
        ({"dataset": "ofice31"}, "Did you mean 'office31'"),
        ({"budget": "cpus"}, "Did you mean 'cpu'"),
        ({"score": "enrgy"}, "Did you mean 'energy'"),
        ({"score": "energy", "threshold": "native"}, "Use --threshold source95"),
        ({"select": "best"}, "Choose from: last, source_val, oracle"),
        ({"set": "stpes=3"}, "Did you mean 'steps'"),
        ({"set": "noise=1"}, "Unknown setting 'noise'"),
        ({"set": "sodgnet.lr=1"}, "Unknown method in this run"),
        ({"set": "lr"}, "Write [METHOD.]KEY=VALUE"),
        ({"set": "lr=-1"}, "Invalid lr=-1: Input should be greater than 0"),
        ({"set": "lr=nan"}, "finite number"),
        ({"set": "steps=1.5"}, "valid integer"),
        ({"set": "image_size=100000"}, "less than or equal to 1024"),
        ({"set": ["steps=5", "epochs=2"]}, "either steps or epochs"),
        ({"sweep": "lr=1e-3,oops"}, "Invalid lr=oops"),
        ({"seeds": "0,x"}, "Seeds are whole numbers"),
        ({"seeds": "-1"}, "Seeds are whole numbers"),
        ({"seeds": ","}, "--seeds is empty"),
        ({"device": "cuda:99"}, "no device 'cuda:99'"),
        ({"precision": "fp8"}, "Choose from: auto, fp32, bf16"),
        ({"jobs": 0}, "at least 1"),
        ({"slurm": "partition"}, "Write KEY=VALUE"),
        ({"slurm": "time=soon"}, "Cannot read the time limit"),
    ],
)
def test_one_clear_message_before_any_training(tree, cli, monkeypatch, changes, message):
    monkeypatch.setattr(execute, "train", lambda *given: pytest.fail("trained"))
    result = cli("run", *quick_arguments(tree, **changes))
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert not stored().failed


def test_a_results_folder_that_cannot_be_made(tree, cli, tmp_path):
    (tmp_path / "file").touch()
    result = cli("run", *quick_arguments(tree, results=tmp_path / "file" / "runs"))
    assert result.exit_code == 2
    assert "Cannot write to" in result.stderr
    assert "to do" not in result.stderr


def test_slurm_where_there_is_none(tree, cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = cli("run", *quick_arguments(tree, slurm="partition=gpu"))
    assert result.exit_code == 2
    assert "not on the PATH" in result.stderr


@pytest.mark.parametrize("arguments", ["--help", "--version", "list", "run --help", "cache"])
def test_light_commands_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-P", "-m", "odgbench", *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"torch", "pandas", "matplotlib"}


def test_list_shows_names_and_a_methods_settings(cli):
    assert all(name in cli("list").stdout for name in ("meada+cm", "toydigits", "table1"))
    described = cli("list", "SODG-Net").stdout
    assert "no_disc" in described
    assert next(line for line in described.splitlines() if line.startswith("batch_size")).split()[
        1:3
    ] == ["160", "32"]


def test_bfloat16_is_chosen_only_where_it_is_native(monkeypatch):
    for flags, expected in [("avx2 avx512f", "fp32"), ("avx2 avx512_bf16", "bf16")]:
        monkeypatch.setattr(device, "_cpu_info", lambda key, flags=flags: flags)
        assert device.choose_precision("auto", "cpu") == expected
    for capability, expected in [((7, 0), "fp32"), ((8, 0), "bf16")]:
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _, c=capability: c)
        assert device.choose_precision("auto", "cuda:0") == expected
