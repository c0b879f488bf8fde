"""OneRing-S (Yang et al., 2022): make "unknown" the runner-up for every source image."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from odgbench import Batch, Context, Method, setting


class OneRing(Method):
    class Settings(Method.Settings):
        steps: int | None = Method.Settings.with_defaults("steps", 4000)
        batch_size: int = Method.Settings.with_defaults("batch_size", 64, cpu=32, lenet=32)
        head_lr_factor: float = setting(
            1.0, "the head's lr over the backbone's", gt=0, search=(0.3, 3)
        )
        lr_decay: float = setting(0.75, "power of the lr's decay", ge=0, lenet=0.0)
        nesterov: bool = Method.Settings.with_defaults("nesterov", True)

    settings: Settings
    unknown_logit = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.head = nn.Linear(self.backbone.width, self.classes + 1, bias=False)
        self._rescale_head()
        labels = self.source.labels
        self._by_class, self._sizes = np.argsort(labels, kind="stable"), np.bincount(labels)

    def parameter_groups(self) -> list[dict[str, Any]]:
        head_lr = self.settings.lr * self.settings.head_lr_factor
        return [
            {"params": list(self.backbone.parameters())},
            {"params": list(self.head.parameters()), "lr": head_lr},
        ]

    def lr_factor(self, step: int) -> float:
        return math.pow(1 + 10 * step / self.total_steps, -self.settings.lr_decay)

    def batch(self, step: int) -> Batch:
        size = self.settings.batch_size
        classes = np.arange(step * size, (step + 1) * size) % self.classes
        starts = self._sizes.cumsum() - self._sizes
        places = starts[classes] + np.random.randint(self._sizes[classes])
        return self.source.augmented(self._by_class[places])

    def loss(self, batch: Batch) -> Tensor:
        return ring_loss(self(batch.images).logits, batch.labels)

    def after_step(self, step: int) -> None:
        self._rescale_head()

    def diagnose(self) -> dict[str, float]:
        runner_up = self.infer(self.context.validation).logits.topk(2).indices[:, 1]
        return {"unknown_runner_up_share": float((runner_up == self.classes).float().mean())}

    @torch.no_grad()
    def _rescale_head(self) -> None:
        self.head.weight.copy_(normalize(self.head.weight))


def ring_loss(logits: Tensor, labels: Tensor) -> Tensor:
    others = logits.scatter(1, labels[:, None], -math.inf)
    return cross_entropy(logits, labels) - others.log_softmax(1)[:, -1].mean()
