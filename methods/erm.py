"""Empirical risk minimisation: cross-entropy on the source, and rejection by entropy."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from odgbench import Batch, Method


class ERM(Method):
    def loss(self, batch: Batch) -> Tensor:
        return cross_entropy(self(batch.images).logits, batch.labels)
