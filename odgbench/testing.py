"""The contract tests that every built-in method passes, for the author of a new one."""

import inspect
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from odgbench.engine.batches import Decoded
from odgbench.engine.execute import execute
from odgbench.engine.job import Job
from odgbench.engine.method import Method
from odgbench.engine.models import ModelFolder
from odgbench.record import Record
from odgbench.registry import METHODS
from odgbench.request import Request
from odgbench.sweep.options import read_pairs
from odgbench.sweep.plan import Planner, resolve

_CLASSES = ("a", "b", "c", "unknown")
_CPU = torch.device("cpu")


def check_method(
    method: str | type[Method], *, backbone: str = "lenet", set: Mapping[str, Any] | None = None
) -> None:
    """Raise `AssertionError` unless the method keeps the contract, on tiny generated data.

    It must run, give finite scores, score each image apart from its batch, repeat itself, resume
    from a checkpoint, and keep its weights and threshold when the target changes. `method` is a
    class, or what `--method` takes.
    """
    with tempfile.TemporaryDirectory() as folder:
        bench = _Bench(Path(folder), _name(method), backbone, read_pairs(set))
        first = bench.trial("first")
        first.check_batch_independence()
        first.require_same(bench.trial("again"), "is not repeatable")
        resumed = bench.trial("resumed", interrupted=True)
        first.require_same(resumed, "does not resume exactly; keep changing state in buffers")
        # A method that declares its need for target images is held to ignoring their labels.
        new_images = not first.record.spec.uses_target
        other = bench.trial("other", new_images=new_images, new_labels=True)
        first.require_same(other, "leaks: it depends on the target", scores=False)


@dataclass(frozen=True)
class _Trial:
    job: Job
    record: Record
    method: Method

    def require_same(self, other: "_Trial", fault: str, *, scores: bool = True) -> None:
        weights, others = self.method.state_dict(), other.method.state_dict()
        differing = [name for name in weights if not torch.equal(weights[name], others[name])]
        if self.record.targets["target"].threshold != other.record.targets["target"].threshold:
            differing.append("the threshold")
        if scores and not np.array_equal(self._stored_scores(), other._stored_scores()):
            differing.append("the scores")
        if differing:
            raise AssertionError(f"{self.record.spec.label} {fault} ({differing[0]} changed).")

    @torch.no_grad()
    def check_batch_independence(self) -> None:
        def scores(subset: slice) -> Tensor:
            images = Decoded(self.job.runs[0].task.targets[0], _CPU, subset=subset, labelled=False)
            return self.method.score(self.method.infer(images))

        self.method.fit()
        together = scores(slice(None))
        for subset in (slice(3, 4), slice(5, None, 2)):
            if not torch.allclose(scores(subset), together[subset], rtol=1e-4, atol=1e-6):
                raise AssertionError(f"{self.record.spec.label}: a score depends on its batch.")

    def _stored_scores(self) -> Any:
        return self.job.store.arrays(self.record).targets["target"].scores


@dataclass(frozen=True)
class _Bench:
    root: Path
    method: str
    backbone: str
    settings: tuple[str, ...]

    def trial(
        self,
        name: str,
        *,
        interrupted: bool = False,
        new_images: bool = False,
        new_labels: bool = False,
    ) -> _Trial:
        """Train and score from nothing, with an empty cache."""
        folder = self.root / name
        _write_domain(folder / "data" / "source", 0, shuffle=False)
        _write_domain(folder / "data" / "target", 1 + new_images, shuffle=new_labels)
        request = Request(
            methods=(self.method,),
            dataset=str(folder / "data"),
            sources=("source",),
            known=_CLASSES[:-1],
            seeds=(0,),
            budget="smoke",
            backbone=self.backbone,
            settings=("image_size=32", *self.settings),
        )
        with patch.dict(os.environ, ODGBENCH_CACHE=str(folder / "cache")):
            (run,) = Planner(folder, "fp32").runs(resolve([request]))
            job = Job((run,), folder / "results")
            if interrupted:
                with patch.dict(os.environ, ODGBENCH_CHECKPOINT_SECONDS="0"), suppress(_Interrupt):
                    execute(job, "cpu", _interrupt_half_way)
            execute(job, "cpu", lambda share: None)
            if failure := job.failure(run):
                raise AssertionError(f"{run.spec.label} failed: {failure.error}")
            record, model = job.finished(run), ModelFolder(job.training_keys[0])
            assert record
            trained = run.build(run.task.targets[0], _CPU, model.scratch, to_train=False).eval()
            model.load(trained.total_steps, trained)
        return _Trial(job, record, trained)


class _Interrupt(BaseException):
    pass


def _interrupt_half_way(share: float) -> None:
    if share >= 0.5:
        raise _Interrupt


def _write_domain(folder: Path, seed: int, *, shuffle: bool) -> None:
    generator = np.random.default_rng(seed)
    labels = np.arange(40) % len(_CLASSES)
    images = generator.integers(128, size=(len(labels), 32, 32, 3), dtype=np.uint8)
    filed_under = generator.permutation(labels) if shuffle else labels
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        image[8 * label : 8 * label + 8] += 127
        path = folder / _CLASSES[filed_under[index]] / f"{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)


def _name(method: str | type[Method]) -> str:
    if isinstance(method, str):
        return method
    for name, entry in METHODS.entries().items():
        if entry.attr == method.__name__ and entry.load() is method:
            return name
    return f"{inspect.getfile(method)}:{method.__name__}"
