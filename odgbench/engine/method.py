"""The interface that every method, built in or not, implements."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from odgbench import settings as common
from odgbench.engine.backbones import Backbone
from odgbench.engine.batches import Batch, Images
from odgbench.engine.pool import Pool
from odgbench.spec import Value

INFERENCE_BATCH = 32


@dataclass(frozen=True)
class Outputs:
    features: Tensor  # [n, backbone.width]
    logits: Tensor  # [n, C], or [n, C + 1] with the unknown class last


@dataclass(frozen=True)
class Context:
    """All that a method is handed. It holds no target label, and no target image unless asked."""

    settings: Any
    backbone: Backbone
    classes: int
    source: Images
    validation: Images
    target: Images | None
    seed: int
    device: torch.device
    scratch: Path


class Method(nn.Module):
    """A backbone and a linear head. A subclass gives `loss`; every other hook has a default.

    State that changes in training must be a parameter, a buffer, a pool or an entry of
    `diagnostics`: those are what a checkpoint keeps.
    """

    class Settings(common.Settings):
        pass

    version: ClassVar[int] = 1
    variants: ClassVar[
        Mapping[str, Mapping[str, Value]]
    ] = {}  # a name, and the settings it changes
    unknown_logit: ClassVar[bool] = False  # the head has a last output for the unknown class
    needs_stem: ClassVar[bool] = False  # it calls `backbone.stem` and `backbone.rest` apart
    needs_twin: ClassVar[bool] = False  # it calls `backbone.twin`, whose weights are fetched first
    needs_target: ClassVar[bool] = False  # it trains on unlabelled target images, and is marked
    reuses: ClassVar[str | None] = None  # the method whose weights a post-hoc method takes
    fitted: ClassVar[tuple[str, ...]] = ()  # the tensor attributes that hold all `fit` learns

    settings: Settings

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        self.settings = context.settings
        self.classes = context.classes
        self.source = context.source
        self.backbone = context.backbone
        self.head = nn.Linear(self.backbone.width, self.classes + self.unknown_logit).to(
            context.device
        )
        self.pools: list[Pool] = []
        self.diagnostics: dict[str, float] = {}

    # Planning

    @classmethod
    def check(cls, settings: Any, source_images: int) -> None:
        """Raise `UsageError` for a run that could not do the method's job."""

    @classmethod
    def image_passes(cls, settings: Any, source_images: int) -> float:
        """Roughly how many images go forward and back through the backbone, to estimate time."""
        return float(settings.total_steps(source_images) * settings.batch_size)

    # Training

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define loss(batch)")

    def batch(self, step: int) -> Batch:
        return self.source.draw(step, self.settings.batch_size)

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters())}]

    def optimizer(self) -> torch.optim.Optimizer:
        options: dict[str, Any] = {
            "lr": self.settings.lr,
            "weight_decay": self.settings.weight_decay,
            "fused": self.context.device.type != "mps",
        }
        if self.settings.optimizer == "adam":
            return torch.optim.Adam(self.parameter_groups(), **options)
        momentum = self.settings.momentum
        options |= {"momentum": momentum, "nesterov": self.settings.nesterov and momentum > 0}
        sgd = torch.optim.SGD(self.parameter_groups(), **options)
        # Fused SGD would fail on a parameter whose first gradient comes later than the others'.
        for group in sgd.param_groups:
            for parameter in group["params"]:
                sgd.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
        return sgd

    def lr_factor(self, step: int) -> float:
        return 1.0

    def before_step(self, step: int) -> None:
        """Work before a step's batch is drawn."""

    def after_step(self, step: int) -> None:
        """Work after a step's update."""

    def diagnose(self) -> dict[str, float]:
        """Figures that show whether training did its job, to be stored with the run."""
        return {}

    # Scoring

    def forward(self, images: Tensor) -> Outputs:
        features = self.backbone(images)
        return Outputs(features, self.head(features))

    def fit(self) -> None:
        """Work on source data once the weights are fixed, before any image is scored."""

    def classify(self, outputs: Outputs) -> Tensor:
        """The best known class of each image."""
        return outputs.logits[:, : self.classes].argmax(1)

    def score(self, outputs: Outputs) -> Tensor:
        """How surely each image is of a known class."""
        return known_margin(outputs.logits) if self.unknown_logit else -entropy(outputs.logits)

    def threshold(self) -> float:
        """The score below which an image is rejected."""
        return 0.0 if self.unknown_logit else -math.log(self.classes) / 2

    def synthetic_unknowns(self) -> Tensor | None:
        """Embeddings of the unknowns that the method makes up, for the t-SNE figure."""
        return None

    # Tools for subclasses

    @property
    def total_steps(self) -> int:
        return self.settings.total_steps(len(self.source))

    def new_pool(self) -> Pool:
        """An empty pool for generated images. Call this in `__init__`."""
        number, context = len(self.pools), self.context
        file, order = context.scratch / f"pool{number}.bin", (context.seed, 2 + number)
        self.pools.append(
            Pool(file, self.settings.image_size, context.device, self.settings.flip, order)
        )
        return self.pools[-1]

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Evaluation mode with no weight gradients. Gradients still reach the inputs."""
        was_training = self.training
        trainable = [parameter for parameter in self.parameters() if parameter.requires_grad]
        self.eval().requires_grad_(False)
        try:
            yield
        finally:
            self.train(was_training)
            for parameter in trainable:
                parameter.requires_grad_(True)

    def infer(self, images: Images) -> Outputs:
        """The outputs for all of `images`, without augmentation."""
        features, logits = [], []
        with self.frozen(), torch.no_grad():
            for indices in images.chunks(INFERENCE_BATCH):
                # Rounding varies with the batch's shape, so the last batch is padded.
                outputs = self(images.plain(np.resize(indices, INFERENCE_BATCH)).images)
                features.append(outputs.features[: len(indices)])
                logits.append(outputs.logits[: len(indices)])
        return Outputs(torch.cat(features), torch.cat(logits))

    def rejected_share(self, images: Images) -> float:
        return float((self.score(self.infer(images)) < self.threshold()).float().mean())


def entropy(logits: Tensor) -> Tensor:
    log_p = logits.log_softmax(1)
    return -(log_p.exp() * log_p).sum(1)


def known_margin(logits: Tensor) -> Tensor:
    """How far the best known class leads the unknown class, which is the last column."""
    return logits[:, :-1].amax(1) - logits[:, -1]
