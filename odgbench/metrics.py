"""The protocol's metrics, as percentages. Label `classes` stands for every unknown class."""

import numpy as np
from numpy.typing import NDArray

from odgbench.record import Predictions

PROTOCOL_METRICS = (
    "acc",
    "acc_k",
    "acc_u",
    "hs",
    "acc_sample",
    "acc_k_sample",
    "hs_sample",
    "closed_acc",
    "auroc",
    "oscr",
    "hs_oracle",
)
# hs_source95 is hs with the threshold that accepts 95% of source validation.
METRICS = (*PROTOCOL_METRICS, "hs_source95")

Floats = NDArray[np.float64]


def compute_metrics(
    images: Predictions, classes: int, threshold: float | Floats
) -> dict[str, float]:
    """Every protocol metric, rejecting scores below `threshold` (one, or one per image)."""
    known = _known_mask(images, classes)
    correct = decisions(images, classes, threshold) == images.labels
    acc_k = float(_class_weights(images.labels[known]) @ correct[known])
    acc_u = float(correct[~known].mean())
    acc_k_sample = float(correct[known].mean())
    wins = _share_of_unknowns_below(images.scores[known], images.scores[~known])
    shares = {
        "acc": (classes * acc_k + acc_u) / (classes + 1),
        "acc_k": acc_k,
        "acc_u": acc_u,
        "hs": harmonic_mean(acc_k, acc_u),
        "acc_sample": correct.mean(),
        "acc_k_sample": acc_k_sample,
        "hs_sample": harmonic_mean(acc_k_sample, acc_u),
        "auroc": wins.mean(),
        "oscr": (wins * (images.best == images.labels)[known]).mean(),
    }
    return {name: 100 * float(share) for name, share in shares.items()} | {
        "closed_acc": closed_accuracy(images, classes),
        "hs_oracle": best_threshold(images, classes)[1],
    }


def decisions(images: Predictions, classes: int, threshold: float | Floats) -> NDArray[np.int64]:
    # In float64, or numpy would round the threshold to the scores' float32 first.
    return np.where(images.scores.astype(np.float64) < threshold, classes, images.best)


def closed_accuracy(images: Predictions, classes: int) -> float:
    known = images.labels < classes
    right = (images.best == images.labels)[known]
    return 100 * float(_class_weights(images.labels[known]) @ right)


def best_threshold(images: Predictions, classes: int) -> tuple[float, float]:
    """The threshold with the highest hs, and that hs. It reads the labels: an oracle."""
    known = _known_mask(images, classes)
    thresholds, rank = np.unique(images.scores, return_inverse=True)
    gains = _class_weights(images.labels[known]) * (images.best == images.labels)[known]
    acc_k = np.bincount(rank[known], gains, len(thresholds))[::-1].cumsum()[::-1]
    unknown_at = np.bincount(rank[~known], minlength=len(thresholds))
    acc_u = (unknown_at.cumsum() - unknown_at) / unknown_at.sum()
    hs = harmonic_mean(acc_k, acc_u)
    return float(thresholds[hs.argmax()]), 100 * float(hs.max())


def source95_threshold(validation: Predictions) -> float:
    return float(np.percentile(validation.scores.astype(np.float64), 5))


def harmonic_mean(a: float | Floats, b: float | Floats) -> Floats:
    return np.asarray(2 * a * b / np.maximum(a + b, np.finfo(np.float64).tiny))


def _known_mask(images: Predictions, classes: int) -> NDArray[np.bool_]:
    known = images.labels < classes
    if known.all() or not known.any():
        raise ValueError("Open-set metrics need both known and unknown images.")
    return known


def _class_weights(labels: NDArray[np.int64]) -> Floats:
    """Per-image weights under which every class that has images counts equally."""
    sizes = np.bincount(labels)
    return np.asarray(1 / (sizes[labels] * np.count_nonzero(sizes)))


def _share_of_unknowns_below(known: NDArray[np.float32], unknown: NDArray[np.float32]) -> Floats:
    ordered = np.sort(unknown)
    below, up_to = ordered.searchsorted(known, "left"), ordered.searchsorted(known, "right")
    return np.asarray((below + up_to) / (2 * len(ordered)))
