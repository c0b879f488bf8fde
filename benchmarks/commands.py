"""Wall time and peak memory of odgbench's commands, on Linux. Run it on an idle machine.

    python benchmarks/commands.py DATA_FOLDER start|data|reports|predict|memory ...

DATA_FOLDER holds office31 and PACS. Python's figures leave out the imports.
"""

import argparse
import contextlib
import io
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import odgbench
from odgbench.paths import cache_dir
from odgbench.store import Store

COMMAND = [sys.executable, "-m", "odgbench"]
OFFICE = ["run", "--method", "erm", "--dataset", "office31", "--budget", "cpu"]
STOP_AT_FIRST_STEP = """
import os, random
from odgbench.cli import main

calls = iter([random.seed, lambda *_: os._exit(0)])
random.seed = lambda *given: next(calls)(*given)  # once to build the method, then for each step
main()
"""


def measure(
    name: str,
    words: list[object],
    repeats: int = 1,
    call: Callable[[], object] | None = None,
    warm: bool = False,
) -> None:
    """`call` is the same work from Python. With `warm` it is made once untimed, for its imports."""
    seconds, peak = [], 0
    for _ in range(repeats):
        started = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(list(map(str, words)), **quiet)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit(f"Failed: {' '.join(map(str, words))}")
        seconds.append(time.perf_counter() - started)
        peak = max(peak, usage.ru_maxrss)
    line = f"{name}: {median(seconds):.2f} s"
    # A child's peak starts at this process's, so a smaller one cannot be seen.
    if peak > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        line += f", {peak * 1024 / 1e9:.2f} GB"
    if call:
        with contextlib.redirect_stderr(io.StringIO()):
            if warm:
                call()
            started = time.perf_counter()
            call()
        line += f"; from Python {time.perf_counter() - started:.2f} s"
    print(line, flush=True)


def start(data: Path) -> None:
    subprocess.run([*COMMAND, *OFFICE, "--set", "steps=1"], capture_output=True, check=True)
    measure("import torch", [sys.executable, "-c", "import os, torch; os._exit(0)"], 5)
    measure("--help", [*COMMAND, "--help"], 5)
    measure("to the first step", [sys.executable, "-c", STOP_AT_FIRST_STEP, *OFFICE], 5)
    measure("a finished command", [*COMMAND, *OFFICE, "--set", "steps=1"], 5)


def data(root: Path) -> None:
    images = sorted((root / "PACS").resolve().glob("**/*.*g"))
    for size in (100, 41_100):  # the second is ten times Office-31
        folder = Path(f"linked{size}")
        for number in range(size):
            image = images[number * 97 % len(images)]
            link = folder.joinpath(*image.parts[-3:-1], f"{number}{image.suffix}")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(image)
        for state in ("cold", "warm"):
            measure(f"data check, {size} images, {state}", [*COMMAND, "data", "check", folder])


def reports(data: Path) -> None:
    reference = Store.reference()
    records = reference.read_all().done
    few = [run for run in records if (run.spec.dataset, run.spec.label) == ("office31", "sodgnet")]
    for name, runs, copies in (("few", few, 1), ("many", records, 10)):
        store = Store(Path(name))
        for run in runs:
            arrays = reference.arrays(run)
            for copy in range(copies):
                spec = run.spec.model_copy(update={"seed": run.spec.seed + 3 * copy})
                store.save(run.model_copy(update={"spec": spec, "key": spec.key}), arrays)
        for verb, words in (("table", []), ("plot", ["scores"]), ("report", [])):
            call = partial(getattr(odgbench, verb), *words, results=name)
            title = f"{verb}, {copies * len(runs)} runs"
            measure(
                title, [*COMMAND, verb, *words, "--results", name], call=call, warm=name == "few"
            )


def predict(data: Path) -> None:
    words = [*COMMAND, *OFFICE, "--seeds", "0", "--set", "steps=2"]
    subprocess.run(words, capture_output=True, check=True)
    one = next((data / "PACS").glob("**/*.jpg"))
    for name, images in (("one image", one), ("PACS", data / "PACS")):
        call = partial(odgbench.predict, "latest", images)
        measure(
            f"predict, {name}",
            [*COMMAND, "predict", "latest", images],
            call=call,
            warm=images == one,
        )
    measure("export", [*COMMAND, "export", "latest"])


def memory(data: Path) -> None:
    """The largest run, until nearly all of its stem's maps are kept."""
    words = ["run", "--method", "sodgnet", "--dataset", "pacs", "--source", "sketch", "--seeds", 0]
    for precision, steps in (("bf16", 30), ("fp32", 14)):
        options = ["--targets", "photo", "--precision", precision, "--set", f"steps={steps}"]
        measure(f"SODG-Net's paper batches, {precision}", [*COMMAND, *words, *options])


def main() -> None:
    parts = {part.__name__: part for part in (start, data, reports, predict, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    given = parser.parse_args()
    root = given.data.resolve()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        with contextlib.suppress(FileNotFoundError):
            shutil.copytree(cache_dir() / "backbones", "cache/backbones")
        folders = {"DATA": root, "CACHE": Path(scratch, "cache"), "RESULTS": Path(scratch, "runs")}
        os.environ.update({f"ODGBENCH_{name}": str(path) for name, path in folders.items()})
        for part in given.parts:
            parts[part](root)


if __name__ == "__main__":
    main()
