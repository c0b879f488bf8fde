"""What a run keeps beside its weights, so that its model works without the training data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from odgbench.engine.pretrained import BackboneInfo
from odgbench.engine.tensorfile import load_tensors, save_tensors


@dataclass(frozen=True)
class Kit:
    step: int
    weights: str | None  # a checksum of those that all this was made with
    threshold: float  # by the run's rule, unless that reads a target's labels
    backbone: BackboneInfo
    method: str  # these two as `run` takes them from any folder
    dataset: str
    labels: NDArray[np.int64]  # these two are the source's, since a method's parts depend on them
    groups: NDArray[np.int64]
    fitted: dict[str, Tensor]

    def save(self, path: Path) -> None:
        tensors = {f"fitted/{name}": value for name, value in self.fitted.items()}
        tensors |= {"labels": torch.tensor(self.labels), "groups": torch.tensor(self.groups)}
        plain = ("step", "weights", "threshold", "method", "dataset")
        notes = {name: getattr(self, name) for name in plain}
        save_tensors(path, tensors, notes | {"backbone": self.backbone.model_dump()})

    @classmethod
    def load(cls, path: Path) -> Self | None:
        if not (loaded := load_tensors(path)):
            return None
        tensors, notes = loaded
        return cls(
            backbone=BackboneInfo(**notes.pop("backbone")),
            labels=tensors.pop("labels").numpy(),
            groups=tensors.pop("groups").numpy(),
            fitted={name.removeprefix("fitted/"): value for name, value in tensors.items()},
            **notes,
        )
