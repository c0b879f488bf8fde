"""Quick runs on a tiny folder, in this process or as a user's command."""

import os
import subprocess
import sys
import time
from pathlib import Path

import torch

import odgbench
from odgbench.request import Request
from odgbench.store import Store
from odgbench.sweep.plan import Planner, resolve

KNOWN = ("cat", "dog", "fox")
RESNET = "resnet18.tv_in1k"
COMMAND = [sys.executable, "-P", "-m", "odgbench"]


def quick_options(tree, **changes):
    defaults = {"method": "erm", "source": "a", "known": KNOWN, "seeds": 0, "budget": "smoke"}
    return defaults | {"dataset": tree, "backbone": "lenet", "precision": "fp32"} | changes


def quick_run(tree, **changes):
    """Run in this process, and return the finished records in its results folder."""
    odgbench.run(**quick_options(tree, **changes))
    return stored(changes.get("results")).done


def quick_arguments(tree, **changes):
    arguments = []
    for name, value in quick_options(tree, **changes).items():
        for each in value if isinstance(value, list) else [value]:
            arguments += [f"--{name}", ",".join(each) if isinstance(each, tuple) else str(each)]
    return arguments


def store_at(results=None):
    return Store(Path(results or os.environ["ODGBENCH_RESULTS"]))


def stored(results=None):
    return store_at(results).read_all()


def scores_in(results=None):
    """Every stored score, by run and target, for exact comparison."""
    store = store_at(results)
    return {
        (record.key, name): predictions.scores.tobytes()
        for record in store.read_all().done
        for name, predictions in store.arrays(record).targets.items()
    }


def plan(tree, method="erm", *settings, **changes):
    fields = {"dataset": str(tree), "sources": ("a",), "known": KNOWN, "seeds": (0,)}
    fields |= {"budget": "smoke", "backbone": "lenet", "settings": settings} | changes
    return Planner(Path(tree), "fp32").runs(resolve([Request(methods=(method,), **fields)]))


def build(tree, method="erm", *settings, **changes):
    """An untrained method, as the loop would get it."""
    (run,) = plan(tree, method, *settings, **changes)
    return run.build(run.task.targets[0], torch.device("cpu"), Path(tree).parent, to_train=True)


def start(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes, **options)


def finish(process):
    out, err = process.communicate(timeout=300)
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return found
