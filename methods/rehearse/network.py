"""Training under new styles, and the two ways of rejecting: by a class, or by prototypes."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from odgbench import Batch, Context, Method, Outputs, known_margin

from .prototypes import PrototypeHead, class_means, direction, lead, opinion, rehearsed_threshold
from .settings import VARIANTS, RehearseSettings
from .styles import STYLES, restyle
from .unknowns import invent

_WARM_UP = 0.05  # a share of training
_STARTING_IMAGES = 32  # of each class, for the head's first prototypes


class Rehearse(Method):
    Settings = RehearseSettings
    settings: RehearseSettings
    variants = VARIANTS
    needs_twin = True
    fitted = ("prototypes", "boundary")

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.invents, width = self.settings.invents_unknowns, self.backbone.width
        self.head: Any = (
            nn.Linear(width, self.classes + 1)
            if self.invents
            else PrototypeHead(width, self.classes)
        )
        wants_twin = self.settings.subject == "photos"
        self.twin = self.backbone.twin(self.settings.twin_size) if wants_twin else None
        self.prototypes, self.boundary = torch.zeros(0), torch.zeros(())

    @classmethod
    def image_passes(cls, settings: RehearseSettings, source_images: int) -> float:
        rows = 1 + settings.unknowns * settings.invents_unknowns
        return rows * super().image_passes(settings, source_images)

    def lr_factor(self, step: int) -> float:
        warmed = min(1, (step + 1) / (_WARM_UP * self.total_steps))
        return warmed * (1 + math.cos(math.pi * step / self.total_steps)) / 2

    def before_step(self, step: int) -> None:
        # A random head's first gradients would wreck the pretrained features.
        if step == 0 and not self.invents:
            with self.frozen(), torch.no_grad():
                for label in range(self.classes):
                    members = np.flatnonzero(self.source.labels == label)[:_STARTING_IMAGES]
                    features = direction(self.backbone(self.source.plain(members).images))
                    self.head.weight[label] = direction(features.mean(0, keepdim=True))[0]

    def batch(self, step: int) -> Batch:
        batch, settings = super().batch(step), self.settings
        if self.invents:
            batch += self._unknowns(math.ceil(settings.unknowns * settings.batch_size))
        styled = restyle(batch.images, STYLES[settings.subject], settings.restyling)
        return Batch(styled, batch.labels)

    def loss(self, batch: Batch) -> Tensor:
        return cross_entropy(self.head(self.backbone(batch.images)), batch.labels)

    def forward(self, images: Tensor) -> Outputs:
        features = self.backbone(images)
        if self.invents:
            return Outputs(features, self.head(features))
        parts = [direction(features)]
        if self.twin and self.settings.twin:
            parts.append(opinion(self.twin(images)))
        return Outputs(torch.cat(parts, 1) / math.sqrt(len(parts)), self.head(features))

    def fit(self) -> None:
        if self.invents:
            return
        embeddings = self.infer(self.source).features
        labels = torch.from_numpy(self.source.labels).to(embeddings.device)
        self.prototypes = class_means(embeddings, labels, self.classes)
        validation, similarities, truths = self.context.validation, [], []
        chosen = np.resize(np.random.permutation(len(validation)), self.settings.rehearsals)
        for part in np.array_split(chosen, math.ceil(len(chosen) / 32)):
            batch = validation.plain(part)
            # In 8 bits, as every real image is.
            images = (restyle(batch.images, STYLES[self.settings.subject]) * 255).round() / 255
            with self.frozen():
                similarities.append(self._similarities(self(images)))
            truths.append(batch.labels)
        rehearsal = torch.cat(similarities), torch.cat(truths)
        self.boundary = rehearsed_threshold(*rehearsal, self.settings.strictness)

    def classify(self, outputs: Outputs) -> Tensor:
        return super().classify(outputs) if self.invents else self._similarities(outputs).argmax(1)

    def score(self, outputs: Outputs) -> Tensor:
        return known_margin(outputs.logits) if self.invents else lead(self._similarities(outputs))

    def threshold(self) -> float:
        return float(self.boundary)

    def diagnose(self) -> dict[str, float]:
        if not self.invents:
            return {}
        rejected = self.score(self(self._unknowns(256).images)) < 0
        return {"unknown_rejected_share": float(rejected.float().mean())}

    def synthetic_unknowns(self) -> Tensor | None:
        return self.backbone(self._unknowns(256).images) if self.invents else None

    def _similarities(self, outputs: Outputs) -> Tensor:
        return outputs.features @ self.prototypes.to(outputs.features.device).T

    def _unknowns(self, count: int) -> Batch:
        labels = self.source.labels
        first, other = np.random.randint(len(labels), size=(2, count))
        while (same := labels[first] == labels[other]).any():
            other[same] = np.random.randint(len(labels), size=same.sum())
        a, b = self.source.plain(first), self.source.plain(other)
        # A mirror image is no unknown where training flips the known ones.
        images = invent(a.images, b.images, mirror=not self.settings.flip)
        return Batch(images, torch.full_like(a.labels, self.classes))
