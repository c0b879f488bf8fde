"""Turning a run's scores, or its failure, into a record."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from statistics import fmean
from typing import Any

import numpy as np
import torch

from odgbench.engine.device import describe
from odgbench.engine.evaluate import Scored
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
    trainings: Sequence[Mapping[str, Any]],
    seconds: float,
) -> Record:
    """`trainings` holds the notes of each of the run's models; diagnostics are their means."""
    classes, targets = len(run.spec.known), list(scored.values())
    columns = zip(*(vars(each.target).values() for each in targets), strict=True)
    pooled = Predictions(*map(np.concatenate, columns))
    sizes = [len(each.target.labels) for each in targets]
    thresholds = np.repeat([each.result.threshold for each in targets], sizes)
    figures = [training["diagnostics"] for training in trainings]
    figures += [_on_validation(each, classes) for each in targets]
    diagnostics = {
        name: fmean(each[name] for each in figures if name in each)
        for name in sorted({name for each in figures for name in each})
    }
    return _record(
        run,
        device,
        status="done",
        targets={name: each.result for name, each in scored.items()},
        pooled=compute_metrics(pooled, classes, thresholds),
        # JSON has no NaN or infinity.
        diagnostics={name: value for name, value in diagnostics.items() if math.isfinite(value)},
        loss_curve=trainings[0]["loss_curve"],
        train_seconds=round(sum(training["seconds"] for training in trainings), 2),
        evaluate_seconds=round(seconds, 2),
        has_tsne=run.tsne,
    )


def _on_validation(scored: Scored, classes: int) -> dict[str, float]:
    rejected = decisions(scored.validation, classes, scored.result.threshold) == classes
    return {
        "validation_closed_acc": closed_accuracy(scored.validation, classes),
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
