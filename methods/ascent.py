"""Gradient ascent on images, and the schedule of its rounds. ADA and CrossMatch share them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from odgbench import Batch, Images, Method, Outputs, Pool, UsageError, setting

ASCENT_BATCH = 32


class AscentSettings(Method.Settings):
    rounds: int = setting(3, "rounds of ascent (K)", ge=0, le=10, cpu=2)
    round_gap: float = setting(
        1.0,
        "time before each round, in round_unit",
        gt=0,
        le=1e9,
        cpu=0.2,
        lenet=100.0,
        lenet_cpu=0.2,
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
        1.0, "penalty on moving the embedding (γ)", ge=0, search=(0.1, 3)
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


@dataclass(frozen=True)
class Ascent:
    """Moves images uphill on an objective, less the distance that their embeddings move."""

    method: Method
    settings: AscentSettings
    objective: Callable[[Outputs, Tensor], Tensor]  # from outputs and labels, a value per image
    step: Callable[[Tensor], Tensor]  # from the gradient of those values, the change in pixels
    # With this, each image is taken from the point of its path where it is highest, not the end.
    merit: Callable[[Outputs], Tensor] | None = None

    def __call__(self, batch: Batch) -> Batch:
        images, anchor, path, merits = batch.images, None, [], []
        with self.method.frozen(), torch.enable_grad():
            for _ in range(self.settings.ascent_steps):
                outputs = self.method(images := images.detach().requires_grad_())
                anchor = outputs.features.detach() if anchor is None else anchor
                if self.merit:
                    path.append(images.detach())
                    merits.append(self.merit(outputs).detach())
                value = self.value(outputs, batch.labels, anchor)
                images = images + self.step(torch.autograd.grad(value.sum(), images)[0])
            images = images.detach()
            if self.merit:
                best = torch.stack([*merits[1:], self.merit(self.method(images))]).argmax(0)
                images = torch.stack([*path[1:], images])[best, torch.arange(len(batch))]
        return Batch(images.clamp(0, 1), batch.labels)

    def value(self, outputs: Outputs, labels: Tensor, anchor: Tensor) -> Tensor:
        distance = (outputs.features - anchor).square().mean(1)
        return self.objective(outputs, labels) - self.settings.distance_weight * distance

    def round(self, origins: list[Images], pool: Pool) -> dict[str, float]:
        """Add ascended copies of images from `origins` to `pool`, and measure the first batch."""
        offsets = np.cumsum([0, *map(len, origins)])
        chosen = np.random.permutation(offsets[-1])[: self.settings.round_size(offsets[-1])]

        def originals(start: int) -> Batch:
            part = chosen[start : start + ASCENT_BATCH]
            owners = np.searchsorted(offsets, part, "right") - 1
            batches = [origins[i].plain(part[owners == i] - offsets[i]) for i in np.unique(owners)]
            joined: Batch = reduce(Batch.__add__, batches)
            return joined

        def ascended(start: int) -> Batch:
            return self(originals(start))

        first_row = len(pool)
        for start in range(0, len(chosen), ASCENT_BATCH):
            pool.extend(min(ASCENT_BATCH, len(chosen) - start), partial(ascended, start))
        old = originals(0)
        return self.measure(old, pool.plain(first_row + np.arange(len(old))))

    def measure(self, old: Batch, new: Batch) -> dict[str, float]:
        with self.method.frozen(), torch.no_grad():
            before, after = self.method(old.images), self.method(new.images)
            start, end = (self.value(each, old.labels, before.features) for each in (before, after))
        return {
            "objective_gain": float((end - start).mean()),
            "pixel_change": float((new.images - old.images).abs().mean()),
        }
