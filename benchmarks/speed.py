"""odgbench against the plain loop of plain.py, on Office-31. Run it on an idle machine.

    python benchmarks/speed.py DATA_FOLDER training|scoring|steps|study [options]

Machines drift, so the two sides take turns, and each ratio is the median over the rounds.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import torch
from plain import PlainBackbone
from torch import Tensor, nn

from odgbench import Method
from odgbench.engine.batches import Decoded
from odgbench.engine.device import choose_precision, prepare, seed_all
from odgbench.engine.loop import train
from odgbench.engine.models import ModelFolder
from odgbench.engine.run import Run
from odgbench.paths import cache_dir
from odgbench.request import Request
from odgbench.sweep.plan import Planner, resolve

STUDY = ("erm", "openmax", "sodgnet")
STEPPED = ("erm", "meada", "erm+cm", "onering", "osdap", "sodgnet", "rehearse")
PLAIN_STEPS = 30  # its rate is steady from the start
Call = tuple[str | nn.Module, Tensor, bool]  # a part, its input, and whether gradients are on


class Bench:
    def __init__(self, given: argparse.Namespace, scratch: Path) -> None:
        self.given, self.scratch = given, scratch
        self.device = torch.device(given.device)
        self.precision = choose_precision(given.precision, given.device)
        prepare(self.device)

    def build(self, method: str) -> tuple[Run, Method]:
        request = Request(
            (method,), "office31", seeds=(0,), budget="cpu", backbone=self.given.backbone
        )
        (run,) = Planner(self.given.data, self.precision).runs(resolve([request]))
        scratch = Path(tempfile.mkdtemp(dir=self.scratch))
        return run, run.build(run.task.targets[0], self.device, scratch, to_train=True)

    def plain(self, *options: object) -> dict[str, float]:
        script, given = Path(__file__).with_name("plain.py"), self.given
        words = [script, given.data / "office31", "--backbone", given.backbone, *options]
        command = [sys.executable, *map(str, words), "--device", given.device]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    def seconds(self, work: Callable[[], object]) -> float:
        started = time.perf_counter()
        work()
        torch.zeros(1, device=self.device).item()
        return time.perf_counter() - started

    def compare(self, name: str, ours: Callable[[], float]) -> None:
        pairs = [
            (self.plain("--steps", PLAIN_STEPS)[name], ours()) for _ in range(self.given.rounds)
        ]
        for theirs, mine in pairs:
            print(f"{name}, images/s: plain {theirs:.0f}, odgbench {mine:.0f} in {self.precision}")
        print(f"{name}: {median(mine / theirs for theirs, mine in pairs):.2f}x")

    def training(self) -> None:
        """A whole ERM run through the real loop, so that what it computes once is counted."""

        def rate() -> float:
            method = self.build("erm")[1]
            with patch.dict(os.environ, ODGBENCH_CACHE=str(method.context.scratch)):
                folder = ModelFolder("timed")
            seconds = self.seconds(lambda: train(method, folder, (), lambda share: None))
            return method.total_steps * method.settings.batch_size / seconds

        self.compare("training", rate)

    def scoring(self) -> None:
        def rate() -> float:
            run, method = self.build("erm")
            targets = [Decoded(each, self.device) for each in run.task.targets]
            seconds = self.seconds(lambda: [method.score(method.infer(t)) for t in targets])
            return sum(map(len, targets)) / seconds

        self.compare("scoring", rate)

    def steps(self) -> None:
        for name in STEPPED:
            print(f"{name}: {self._share_of_bare_speed(name):.0%} of its bare network passes")

    def _share_of_bare_speed(self, name: str) -> float:
        """Against stock layers given tensors of the same shapes, with no data or loss."""
        run, method = self.build(name)
        settings, backbone = method.settings, method.backbone
        if hasattr(settings, "round_steps"):  # ascent comes between steps, so it is kept short
            method.settings = settings.model_copy(update={"ascent_steps": 1, "round_images": 64})
        with torch.no_grad():
            for step in (0, *getattr(method, "round_steps", ())[:1]):
                method.train().before_step(step)
            for step in range(200):  # as it is once every image has been seen
                backbone.stem(method.source.draw(step, 32).images)
        optimizer, counter = method.optimizer(), iter(range(1, 10**6))

        def real() -> None:
            seed_all(self.device, step := next(counter))
            optimizer.zero_grad()
            method.loss(method.batch(step)).backward()
            optimizer.step()

        calls = _network_calls(method, real)
        stock = PlainBackbone(run.backbone, settings, "fp32").to(self.device).train()
        stock.to(memory_format=torch.channels_last)
        kind = torch.optim.Adam if settings.optimizer == "adam" else torch.optim.SGD
        momentum = {"momentum": settings.momentum} if kind is torch.optim.SGD else {}
        layers = [stock, *{each for each, _, _ in calls if isinstance(each, nn.Module)}]
        parameters = nn.ModuleList(layers).parameters()
        stock_optimizer = kind(parameters, 0.0, fused=True, **momentum)

        def bare() -> None:
            stock_optimizer.zero_grad()
            for part, inputs, with_gradients in calls:
                is_half = isinstance(part, str)
                reduced = is_half and self.precision == "bf16"
                with (
                    torch.autocast(self.device.type, torch.bfloat16, reduced),
                    torch.set_grad_enabled(with_gradients),
                ):
                    outputs = (getattr(stock, part) if is_half else part)(inputs)
                inputs.grad = None
                if outputs.requires_grad:
                    outputs.backward(outputs.detach())
            stock_optimizer.step()

        rounds = round(self.given.rounds / max(self.seconds(bare), self.seconds(real))) + 2
        return median(self.seconds(bare) / self.seconds(real) for _ in range(rounds))

    def study(self) -> None:
        """From an empty store and an empty cache, but for the pretrained weights."""
        given, cache = self.given, self.scratch / "cache"
        shutil.copytree(cache_dir() / "backbones", cache / "backbones")
        words = ["run", "--method", ",".join(STUDY), "--dataset", "office31", "--budget", "cpu"]
        words += ["--data", given.data, "--results", self.scratch / "runs", "--jobs", given.jobs]
        words += [
            "--backbone",
            given.backbone,
            "--device",
            given.device,
            "--precision",
            self.precision,
        ]
        command = [sys.executable, "-m", "odgbench", *map(str, words)]
        environment = os.environ | {"ODGBENCH_CACHE": str(cache)}
        ours = self.seconds(lambda: subprocess.run(command, check=True, env=environment))
        print(f"study: odgbench {ours:.0f} s for three seeds")
        plain = 0.0
        for seed in range(given.plain_seeds):
            for method in STUDY:
                seconds = self.seconds(partial(self.plain, "--method", method, "--seed", seed))
                print(f"study: plain {method}, seed {seed}, {seconds:.0f} s")
                plain += seconds * 3 / given.plain_seeds
        print(f"study: {plain / ours:.2f}x")


def _network_calls(method: Method, step: Callable[[], None]) -> list[Call]:
    """What a step passes to the backbone's halves, and to the method's own linear layers."""
    calls: list[Call] = []

    def noting(part: str | nn.Module, original: Callable[[Tensor], Tensor]) -> Any:
        def call(inputs: Tensor) -> Tensor:
            copy = inputs.detach()
            if copy.dim() == 4:
                copy = copy.contiguous(memory_format=torch.channels_last)
            calls.append((part, copy.requires_grad_(inputs.requires_grad), torch.is_grad_enabled()))
            return original(inputs)

        return call

    backbone = method.backbone
    with ExitStack() as stack:
        for half in ("stem", "rest"):
            stack.enter_context(patch.object(backbone, half, noting(half, getattr(backbone, half))))
        for layer in set(method.modules()) - set(backbone.modules()):
            if isinstance(layer, nn.Linear):
                stack.enter_context(patch.object(layer, "forward", noting(layer, layer.forward)))
        step()
    return calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds office31")
    parser.add_argument("parts", nargs="+", choices=["training", "scoring", "steps", "study"])
    parser.add_argument("--backbone", default="resnet18.tv_in1k")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--plain-seeds", type=int, default=3, help="fewer are scaled up to three")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in given.parts:
            getattr(Bench(given, Path(scratch)), part)()


if __name__ == "__main__":
    main()
