"""Gradient ascent on images, and the schedule of its rounds. ADA and CrossMatch share them."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from odgbench import Batch, Images, Method, Outputs, Pool, UsageError, setting

Objective = Callable[[Outputs, Tensor], Tensor]  # from outputs and labels, one value per image
ASCENT_BATCH = 32


class AscentSettings(Method.Settings):
    rounds: int = setting(3, "rounds of ascent (K)", ge=0, le=10, cpu=2)
    round_gap: float = setting(
        1.0, "time before each round, in round_unit", gt=0, cpu=0.2, lenet=100.0, lenet_cpu=0.2
    )
    round_unit: Literal["epochs", "steps", "training"] = setting(
        "epochs", "the unit of round_gap", cpu="training", lenet="steps", lenet_cpu="training"
    )
    round_images: int | None = setting(
        None, "most images a round; none for all", ge=1, cpu=256, lenet_cpu=2048, toy=256, smoke=8
    )
    ascent_steps: int = setting(
        50, "steps of each ascent (T)", ge=1, cpu=10, lenet=15, lenet_cpu=10, smoke=2
    )
    ascent_lr: float = setting(50.0, "size of an ascent step (λ)", gt=0, lenet=1.0, search=(0.2, 5))
    ascent_space: Literal["normalised", "pixels"] = setting(
        "normalised", "the form of the image in which steps are taken", lenet="pixels"
    )
    distance_weight: float = setting(
        10.0, "penalty on moving the embedding (γ)", ge=0, lenet=1.0, search=(0.1, 10)
    )

    def round_steps(self, source_images: int) -> list[int]:
        unit = {
            "epochs": self.epoch_steps(source_images),
            "steps": 1,
            "training": self.total_steps(source_images),
        }[self.round_unit]
        return [max(1, round(k * self.round_gap * unit)) for k in range(1, self.rounds + 1)]

    def round_size(self, available: int) -> int:
        return min(available, self.round_images or available)

    def check_rounds(self, source_images: int) -> None:
        steps, total = self.round_steps(source_images), self.total_steps(source_images)
        if steps and (steps[-1] >= total or len(set(steps)) < len(steps)):
            raise UsageError(
                f"its rounds fall at steps {', '.join(map(str, steps))}, which do not all fit "
                f"into {total} steps of training. Raise steps, or lower rounds or round_gap."
            )


def ascend(
    method: Method, settings: AscentSettings, objective: Objective, batch: Batch, rate: float
) -> Batch:
    """Move images uphill on the objective, less the distance that their embeddings move."""
    # A step on the normalised image moves its pixels std² times as far.
    scale = method.backbone.std.square() if settings.ascent_space == "normalised" else 1.0
    images, anchor = batch.images, None
    with method.frozen(), torch.enable_grad():
        for _ in range(settings.ascent_steps):
            images = images.detach().requires_grad_()
            outputs = method(images)
            anchor = outputs.features.detach() if anchor is None else anchor
            value = penalised(objective, outputs, batch.labels, anchor, settings)
            # Always over 32, so that an image's step does not depend on the size of its batch.
            (gradient,) = torch.autograd.grad(value.sum() / ASCENT_BATCH, images)
            images = images + rate * scale * gradient
    return Batch(images.detach().clamp(0, 1), batch.labels)


def penalised(
    objective: Objective, outputs: Outputs, labels: Tensor, anchor: Tensor, settings: AscentSettings
) -> Tensor:
    distance = (outputs.features - anchor).square().mean(1)
    return objective(outputs, labels) - settings.distance_weight * distance


def run_round(
    method: Method,
    settings: AscentSettings,
    objective: Objective,
    rate: float,
    origins: list[Images],
    pool: Pool,
) -> dict[str, float]:
    """Add ascended copies of images from `origins` to `pool`, and measure the first batch."""
    offsets = np.cumsum([0, *map(len, origins)])
    chosen = np.random.permutation(offsets[-1])[: settings.round_size(offsets[-1])]

    def originals(start: int) -> Batch:
        part = chosen[start : start + ASCENT_BATCH]
        owners = np.searchsorted(offsets, part, "right") - 1
        batches = [origins[i].plain(part[owners == i] - offsets[i]) for i in np.unique(owners)]
        return sum(batches[1:], batches[0])

    def ascended(start: int) -> Batch:
        return ascend(method, settings, objective, originals(start), rate)

    first_row = len(pool)
    for start in range(0, len(chosen), ASCENT_BATCH):
        pool.extend(min(ASCENT_BATCH, len(chosen) - start), partial(ascended, start))
    old = originals(0)
    new = pool.plain(first_row + np.arange(len(old)))
    with method.frozen(), torch.no_grad():
        before, after = method(old.images), method(new.images)
        values = [
            penalised(objective, o, old.labels, before.features, settings) for o in (before, after)
        ]
    return {
        "objective_gain": float((values[1] - values[0]).mean()),
        "pixel_change": float((new.images - old.images).abs().mean()),
    }
