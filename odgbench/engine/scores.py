"""Post-hoc scores. Each works on any trained model, and is higher for known images."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize

from odgbench.engine.method import Method, Outputs, entropy

Score = Callable[[Tensor], Tensor]
_ROWS_AT_ONCE = 256


def log_top_probability(logits: Tensor) -> Tensor:
    """It ranks images as the probability does, but confident ones do not all round to 1."""
    ordered = logits.sort(1, descending=True).values
    return -(ordered[:, 1:] - ordered[:, :1]).exp().sum(1).log1p()


def knn(train: Tensor, labels: Tensor) -> Score:
    bank, k = normalize(train), min(5, len(train))

    def score(features: Tensor) -> Tensor:
        nearest = _squared_distances(normalize(features), bank).topk(k, largest=False).values
        return -nearest[:, -1].sqrt()

    return score


def mahalanobis(train: Tensor, labels: Tensor) -> Score:
    means = torch.stack([train[labels == label].mean(0) for label in labels.unique()])
    centred = train - means[labels]
    covariance = centred.T @ centred / len(train)
    # With one image a class there is no spread at all, and the distance becomes Euclidean.
    variance = float(covariance.diagonal().mean()) or 1.0
    covariance = 0.9 * covariance + 0.1 * variance * torch.eye(len(covariance))
    whiten = torch.linalg.inv(torch.linalg.cholesky(covariance)).T
    centres = means @ whiten
    return lambda features: -_squared_distances(features @ whiten, centres).amin(1)


def _squared_distances(rows: Tensor, others: Tensor) -> Tensor:
    """Written out, since ONNX has no counterpart of torch.cdist."""
    return (
        rows.square().sum(1, keepdim=True) + others.square().sum(1) - 2 * rows @ others.T
    ).relu()


FROM_LOGITS: dict[str, Score] = {
    "msp": log_top_probability,
    "entropy": lambda logits: -entropy(logits),
    "maxlogit": lambda logits: logits.amax(1),
    "energy": lambda logits: logits.logsumexp(1),
}
FROM_FEATURES = {"knn": knn, "mahalanobis": mahalanobis}


def fit_score(name: str, method: Method) -> Callable[[Outputs], Tensor]:
    if name == "native":
        return method.score
    if name in FROM_LOGITS:
        return lambda outputs: FROM_LOGITS[name](outputs.logits[:, : method.classes].cpu().double())
    train = method.infer(method.source).features.cpu().double()
    score = FROM_FEATURES[name](train, torch.from_numpy(method.source.labels))

    def in_parts(outputs: Outputs) -> Tensor:
        whole = torch.compiler.is_compiling()  # an exported graph takes any number of rows
        parts = [outputs.features] if whole else outputs.features.split(_ROWS_AT_ONCE)
        return torch.cat([score(rows.cpu().double()) for rows in parts])

    return in_parts
