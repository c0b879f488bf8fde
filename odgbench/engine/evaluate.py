"""Scoring a trained model on its targets. Only here are target labels read."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import torch

from odgbench.data.task import ImageSet
from odgbench.engine.batches import Decoded, Images, Indices
from odgbench.engine.device import seed_all
from odgbench.engine.loop import Diverged, spaced_steps
from odgbench.engine.method import Method, Outputs
from odgbench.engine.models import ModelFolder
from odgbench.engine.scores import fit_score
from odgbench.metrics import best_threshold, closed_accuracy, compute_metrics, source95_threshold
from odgbench.record import Predictions, TargetResult
from odgbench.spec import RunSpec, digest

_CANDIDATE_CHECKPOINTS = 10

# One model's outputs by method, step and domain, shared by runs that only score them otherwise.
OutputCache = dict[tuple[str, int, str], Outputs]


@dataclass(frozen=True)
class Scored:
    result: TargetResult
    target: Predictions
    validation: Predictions
    outputs: Outputs


def candidate_steps(select: str, total: int) -> list[int]:
    return [total] if select == "last" else spaced_steps(total, _CANDIDATE_CHECKPOINTS)


class Evaluation:
    """One run's view of one model."""

    def __init__(
        self, spec: RunSpec, method: Method, folder: ModelFolder, cache: OutputCache
    ) -> None:
        self._spec, self.method, self._folder, self._cache = spec, method.eval(), folder, cache
        self.step = method.total_steps
        self.training_notes: dict[str, Any] = folder.load(self.step, method)

    @torch.no_grad()
    def score(self, targets: list[ImageSet], step: int | None = None) -> dict[str, Scored]:
        """Score the targets with `step` or the selected checkpoint, which is left loaded."""
        steps = [step] if step else candidate_steps(self._spec.select, self.method.total_steps)
        # Reversed, since `max` keeps the first of equals and ties go to the latest.
        chosen = max(steps[::-1], key=lambda s: self._merit(s, targets)) if steps[1:] else steps[0]
        self._restore(chosen)
        return {target.spec.name: self._score_target(target) for target in targets}

    def _merit(self, step: int, targets: list[ImageSet]) -> float:
        self._restore(step)
        if self._spec.select == "source_val":
            merit = closed_accuracy(self.validation, self.method.classes)
        else:
            merit = fmean(self._score_target(target).result.metrics["hs"] for target in targets)
        for key in [key for key in self._cache if key[1] == step != self.method.total_steps]:
            del self._cache[key]
        return merit

    def _restore(self, step: int) -> None:
        method = self.method
        if self._spec.select != "last":
            self._folder.load(step, method)
        self.step = step
        seed_all(method.context.device, self._spec.seed)
        method.fit()
        self._score = fit_score(self._spec.score, method)
        validation = method.context.validation
        self.validation = self._predict(self._outputs("", validation), validation.labels)
        native = self._spec.threshold == "native"
        self._source95 = source95_threshold(self.validation)
        self.threshold = float(method.threshold()) if native else self._source95

    def _score_target(self, target: ImageSet) -> Scored:
        classes = self.method.classes
        images = Decoded(target, self.method.context.device, labelled=False)
        outputs = self._outputs(target.spec.fingerprint, images)
        predictions = self._predict(outputs, target.labels)
        oracle = self._spec.threshold == "oracle"
        threshold = best_threshold(predictions, classes)[0] if oracle else self.threshold
        metrics = compute_metrics(predictions, classes, threshold)
        metrics["hs_source95"] = compute_metrics(predictions, classes, self._source95)["hs"]
        result = TargetResult(metrics=metrics, threshold=threshold, step=self.step)
        return Scored(result, predictions, self.validation, outputs)

    def _outputs(self, domain: str, images: Images) -> Outputs:
        spec = self._spec
        key = (digest([spec.method, spec.method_version, spec.fit_settings]), self.step, domain)
        if key not in self._cache:
            self._cache[key] = self.method.infer(images)
        return self._cache[key]

    def _predict(self, outputs: Outputs, labels: Indices) -> Predictions:
        best = self.method.classify(outputs).cpu().numpy().astype(np.int64)
        scores = self._score(outputs).float().cpu().numpy()
        if scores.shape != labels.shape or best.shape != labels.shape:
            raise ValueError("score() and classify() must each return one value per image")
        if not 0 <= best.min() <= best.max() < self.method.classes:
            raise ValueError("classify() must return known classes; score() rejects images")
        if not np.isfinite(scores).all() or not math.isfinite(self.method.threshold()):
            raise Diverged("some scores or the threshold are not finite.")
        return Predictions(labels, best, scores)
