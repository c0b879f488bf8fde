"""Comparing embeddings with one prototype for each class."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

_SHARPNESS = 12


def direction(features: Tensor) -> Tensor:
    """Centred and of unit length, so that a dot product is a correlation."""
    return normalize(features - features.mean(1, keepdim=True))


def opinion(logits: Tensor) -> Tensor:
    """The pretrained classes that an image suggests, however faintly it does."""
    return direction((direction(logits) * logits.shape[1] ** 0.5).exp())


def class_means(embeddings: Tensor, labels: Tensor, classes: int) -> Tensor:
    return normalize(one_hot(labels, classes).T.to(embeddings) @ embeddings)


class PrototypeHead(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(classes, width))

    def forward(self, features: Tensor) -> Tensor:
        return _SHARPNESS * direction(features) @ normalize(self.weight).T


def lead(similarities: Tensor) -> Tensor:
    """The best class's lead over the others' mean. A new style lowers all, and so cancels."""
    best, others = similarities.amax(1), similarities.shape[1] - 1
    return best - (similarities.sum(1) - best) / others if others else torch.zeros_like(best)


def rehearsed_threshold(similarities: Tensor, labels: Tensor, strictness: float) -> Tensor:
    """Between the scores of known images with their own class taken away, and with it there."""
    own = one_hot(labels, similarities.shape[1]).bool()
    as_unknown = similarities[~own].view(len(labels), -1)
    return torch.lerp(lead(as_unknown).mean(), lead(similarities).mean(), strictness)
