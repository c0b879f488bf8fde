"""What is stored about one run."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from odgbench.spec import Frozen, RunSpec

FORMAT_VERSION = 1


class TargetResult(Frozen):
    metrics: dict[str, float]  # percentages, under the names in `metrics.METRICS`
    threshold: float  # an image is rejected when its score is below this
    step: int  # of the selected checkpoint


class Origin(Frozen):
    """How the method, dataset and backbone were named, so that a report can give the command."""

    method: str
    dataset: str
    backbone: str
    swept: tuple[str, ...] = ()  # the settings that `--sweep` varied


class Record(Frozen):
    format_version: int = FORMAT_VERSION
    key: str
    status: Literal["done", "failed"]
    error: str = ""
    spec: RunSpec
    origin: Origin
    targets: dict[str, TargetResult] = {}
    pooled: dict[str, float] = {}  # the metrics over all targets' images together
    diagnostics: dict[str, float] = {}
    loss_curve: tuple[tuple[int, float], ...] = ()  # a step, and the mean loss since the last one
    train_seconds: float = 0  # what its weights cost, even where another run trained them
    evaluate_seconds: float = 0
    has_tsne: bool = False
    finished_at: str  # UTC, ISO 8601
    environment: dict[str, str]  # hardware and library versions


@dataclass(frozen=True)
class Predictions:
    """One entry per image, in an order that depends on the images alone."""

    labels: NDArray[np.int64]  # 0..C-1, or C for any unknown class
    best: NDArray[np.int64]  # the best known class
    scores: NDArray[np.float32]  # higher means more likely known


@dataclass(frozen=True)
class Projection:
    """t-SNE coordinates of target embeddings, and of the method's synthetic unknowns."""

    points: NDArray[np.float32]
    labels: NDArray[np.int64]  # 0..C-1, C for a real unknown, C+1 for a synthetic one


@dataclass(frozen=True)
class Arrays:
    """The per-image results that lie beside a record."""

    targets: dict[str, Predictions]
    validation: dict[str, Predictions]  # by target, since OSDAP has one model for each
    tsne: Projection | None = None
