"""Turning a run's scores, or its failure, into a record."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from statistics import fmean
from typing import Any

import numpy as np
import torch

from odgbench.engine.device import describe
from odgbench.engine.evaluate import Evaluation, Scored
from odgbench.engine.run import Run
from odgbench.metrics import closed_accuracy, compute_metrics, decisions
from odgbench.record import Predictions, Record


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def failure(run: Run, device: str, cause: str) -> Record:
    return _record(run, device, status="failed", error=cause)


def success(
    run: Run,
    device: str,
    scored: Mapping[str, Scored],
    evaluations: Sequence[Evaluation],
    seconds: float,
) -> Record:
    """There is an evaluation for each of the run's models; diagnostics are their means."""
    classes, targets = len(run.spec.known), list(scored.values())
    trainings = [each.training_notes for each in evaluations]
    figures = [training["diagnostics"] for training in trainings]
    rules = [(each.validation, each.result.threshold) for each in targets]
    for images, threshold in rules or [(evaluations[0].validation, evaluations[0].threshold)]:
        figures.append(_on_validation(images, threshold, classes))
    diagnostics = {
        name: fmean(each[name] for each in figures if name in each)
        for name in sorted({name for each in figures for name in each})
    }
    return _record(
        run,
        device,
        status="done",
        targets={name: each.result for name, each in scored.items()},
        pooled=_pooled(targets, classes) if targets else {},
        # JSON has no NaN or infinity.
        diagnostics={name: value for name, value in diagnostics.items() if math.isfinite(value)},
        loss_curve=trainings[0]["loss_curve"],
        train_seconds=round(sum(training["seconds"] for training in trainings), 2),
        evaluate_seconds=round(seconds, 2),
        has_tsne=run.tsne,
    )


def _pooled(targets: Sequence[Scored], classes: int) -> dict[str, float]:
    columns = zip(*(vars(each.target).values() for each in targets), strict=True)
    sizes = [len(each.target.labels) for each in targets]
    thresholds = np.repeat([each.result.threshold for each in targets], sizes)
    return compute_metrics(Predictions(*map(np.concatenate, columns)), classes, thresholds)


def _on_validation(images: Predictions, threshold: float, classes: int) -> dict[str, float]:
    rejected = decisions(images, classes, threshold) == classes
    return {
        "validation_closed_acc": closed_accuracy(images, classes),
        "validation_rejected_share": float(rejected.mean()),
    }


def _record(run: Run, device: str, **fields: Any) -> Record:
    return Record(
        key=run.spec.key,
        spec=run.spec,
        origin=run.origin,
        finished_at=now(),
        environment=describe(torch.device(device)),
        **fields,
    )
