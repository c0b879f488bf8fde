"""Real signals, real processes, real limits."""

import resource
import signal
from pathlib import Path

import pytest

import odgbench
from odgbench import cache
from odgbench.locks import held
from odgbench.sweep.display import Display
from support.pausing import steps_run, unbroken_scores
from support.runs import (
    finish,
    quick_arguments,
    quick_options,
    quick_run,
    scores_in,
    start,
    stored,
    wait_for,
)

FAILING = """
import os, torch
from odgbench.methods.erm import ERM

class Raises(ERM):
    def loss(self, batch):
        return 1 / 0

class Greedy(ERM):
    def loss(self, batch):
        return torch.empty(2**50)

class Killed(ERM):
    def loss(self, batch):
        os.kill(os.getpid(), 9)
"""


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().rpartition(")")[2].split()[0] != "Z"


@pytest.mark.parametrize(
    ("sign", "jobs"),
    [(signal.SIGINT, 1), (signal.SIGTERM, 2), (signal.SIGKILL, 2)],
    ids=["ctrl-c", "term", "kill"],
)
def test_an_interrupted_command_resumes_exactly(tree, tmp_path, pausing, empty_cache, sign, jobs):
    options = pausing | {"seeds": ",".join(map(str, range(jobs)))}
    (tmp_path / "pause").touch()
    process = start(
        "run",
        *quick_arguments(tree, **options, jobs=jobs),
        # A shell that runs the tests in the background would pass on its own deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(lambda: len(list(tmp_path.glob("paused-*"))) == jobs)
    process.send_signal(sign)
    result = finish(process)
    assert result.returncode == (-9 if sign == signal.SIGKILL else 130)
    assert "Traceback" not in result.stderr
    pids = [path.name.removeprefix("paused-") for path in tmp_path.glob("paused-*")]
    wait_for(lambda: not any(map(is_running, pids)), seconds=10)
    assert (stored().done, stored().failed, stored().problems) == ([], [], [])

    (tmp_path / "pause").unlink()
    (tmp_path / "steps").unlink()
    quick_run(tree, **options)
    assert steps_run(tmp_path) == [f"{seed} {step}" for seed in range(jobs) for step in (4, 5, 6)]
    left = {path.name for path in empty_cache.glob("models/*/*") if path.name[:4] != "kit-"}
    assert left == {"step7.safetensors"}
    assert scores_in() == unbroken_scores(tree, tmp_path, options)


@pytest.mark.parametrize("damaged", ["checkpoint.safetensors", "pool0.bin"])
def test_a_damaged_checkpoint_starts_the_run_again(tree, tmp_path, pausing, empty_cache, damaged):
    def interrupt(share):
        if share > 0.6:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Display, "advance", lambda self, job, share: interrupt(share))
        with pytest.raises(KeyboardInterrupt):
            quick_run(tree, **pausing)
    (file,) = empty_cache.rglob(damaged)
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0xFF
    file.write_bytes(content)
    quick_run(tree, **pausing)
    assert steps_run(tmp_path).count("0 0") == 2
    assert scores_in() == unbroken_scores(tree, tmp_path, pausing)


def test_an_interrupted_rerun_carries_on(tree, tmp_path, pausing, monkeypatch):
    def interrupt(self, job):
        raise KeyboardInterrupt

    options = pausing | {"seeds": "0,1", "rerun": True}
    quick_run(tree, **options)
    with monkeypatch.context() as patch:
        patch.setattr(Display, "finish", interrupt)
        with pytest.raises(KeyboardInterrupt):
            quick_run(tree, **options)
    quick_run(tree, **options)
    assert (steps_run(tmp_path).count("0 0"), steps_run(tmp_path).count("1 0")) == (2, 2)


def test_two_commands_train_each_run_once(tree, tmp_path, pausing):
    (tmp_path / "pause").touch()
    arguments = quick_arguments(tree, **pausing, seeds="0,1,2")
    processes = [start("run", *arguments) for _ in range(2)]
    wait_for(lambda: len(list(tmp_path.glob("paused-*"))) == 2)
    (tmp_path / "pause").unlink()
    first, second = map(finish, processes)
    assert (first.returncode, second.returncode) == (0, 0)
    assert first.stdout == second.stdout
    assert sorted(steps_run(tmp_path)) == [
        f"{seed} {step}" for seed in range(3) for step in range(7)
    ]


def test_failed_runs_are_recorded_kept_out_and_tried_again(tree, tmp_path, cli):
    (tmp_path / "failing.py").write_text(FAILING)
    failing = [f"{tmp_path / 'failing.py'}:{name}" for name in ("Raises", "Greedy")]
    options = {"method": [*failing, "onering", "erm"], "set": "onering.lr=1e6"}
    assert cli("run", *quick_arguments(tree, **options)).exit_code == 1
    first = {record.spec.method: record for record in stored().failed}
    assert "ZeroDivisionError: division by zero (failing.py, line 7)" in first["Raises"].error
    assert "out of memory" in first["Greedy"].error
    assert "diverged" in first["onering"].error
    with pytest.raises(odgbench.RunsFailed) as raised:
        odgbench.run(**quick_options(tree, **options))
    assert set(raised.value.results["method"]) == {"erm"}
    assert all(each.finished_at > first[each.spec.method].finished_at for each in stored().failed)


def test_a_killed_worker_fails_its_own_run_alone(tree, tmp_path):
    (tmp_path / "failing.py").write_text(FAILING)
    with pytest.raises(odgbench.RunsFailed, match="lack of memory"):
        quick_run(tree, method=[f"{tmp_path / 'failing.py'}:Killed", "erm", "onering"], jobs=2)
    assert {record.spec.method for record in stored().done} == {"erm", "onering"}


def test_a_write_that_fails_stops_the_command_and_harms_nothing(tree, empty_cache):
    quick_run(tree)
    before = scores_in()
    result = finish(
        start(
            "run",
            *quick_arguments(tree, seeds="0,1,2"),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
        )
    )
    assert result.returncode == 2
    assert "Cannot write to" in result.stderr
    assert "Traceback" not in result.stderr
    assert (scores_in(), stored().failed) == (before, [])
    assert not list(empty_cache.rglob("*.partial"))


def test_the_cache_keeps_to_its_limit_and_can_be_cleared(tree, empty_cache, monkeypatch, cli):
    monkeypatch.setenv("ODGBENCH_CACHE_GB", "0.03")
    records = quick_run(tree, seeds=range(4))
    kept = sorted(path.name for path in empty_cache.glob("models/*"))
    assert kept == sorted(r.spec.training_key(r.spec.source) for r in records if r.spec.seed > 1)
    assert "26.9 MB  trained weights" in cli("cache").stdout

    with held(cache.model_lock(kept[0]), wait=False):
        assert cli("cache", "--clear").exit_code == 2
        assert [path.name for path in empty_cache.glob("models/*")] == kept[:1]
    (empty_cache / "mine.txt").touch()
    assert "0.0 MB  in all" in cli("cache", "--clear").stdout
    assert (empty_cache / "mine.txt").exists()
    assert len(stored().done) == 4
