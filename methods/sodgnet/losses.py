"""SODG-Net's three losses."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from odgbench import entropy


def classification_loss(
    closed: Tensor, labels: Tensor, open_: Tensor, open_weight: float
) -> Tensor:
    """L_ce, from the logits of closed and open rows."""
    total = cross_entropy(closed, labels, reduction="sum")
    total = total - open_weight * open_.log_softmax(1)[:, -1].sum()
    return total / (len(closed) + open_weight * len(open_))


def discrimination_loss(closed: Tensor, open_: Tensor) -> Tensor:
    """L_disc: be sure of open rows, and keep closed rows far from the known-unknown boundary."""
    p = closed.softmax(1)
    return entropy(open_).mean() - (p[:, -1] - p[:, :-1].amax(1)).abs().mean()


def outside_band(distances: Tensor, low: float, high: float) -> Tensor:
    return torch.relu(low - distances) + torch.relu(distances - high)


def margin_loss(mu: Tensor, sigma: Tensor, bands: tuple[float, float, float, float]) -> Tensor:
    """L_sm, from the [2, n] distances of new statistics to those of the two images."""
    return (outside_band(mu, *bands[:2]) + outside_band(sigma, *bands[2:])).sum(0).mean()
