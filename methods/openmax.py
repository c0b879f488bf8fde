"""OpenMax (Bendale and Boult, 2016): move logit mass of outliers to an unknown class."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cosine_similarity

from odgbench import Outputs, known_margin, setting

from .erm import ERM


class OpenMax(ERM):
    class Settings(ERM.Settings):
        tail: int = setting(
            20, "largest distances fitted per class", ge=1, post_hoc=True, search=(0.25, 4)
        )
        ranks: int = setting(10, "top classes revised (R)", ge=1, post_hoc=True, search=(0.1, 1))

    settings: Settings
    reuses = "erm"
    fitted = ("means", "locations", "scales")

    def fit(self) -> None:
        logits = self.infer(self.source).logits.cpu().double()
        labels = torch.from_numpy(self.source.labels)
        correct = logits.argmax(1) == labels
        means, fits = [], []
        for label in range(self.classes):
            own = labels == label
            members = logits[own & correct if (own & correct).sum() >= 2 else own]
            means.append(members.mean(0))
            ordered = distance(members, means[-1]).sort().values
            fits.append(fit_tail(ordered[-self.settings.tail :].numpy()))
        self.means = torch.stack(means)
        self.locations, self.scales = torch.tensor(fits, dtype=torch.float64).T

    def classify(self, outputs: Outputs) -> Tensor:
        return self._revised(outputs)[:, :-1].argmax(1)

    def score(self, outputs: Outputs) -> Tensor:
        return known_margin(self._revised(outputs))

    def threshold(self) -> float:
        return 0.0

    def _revised(self, outputs: Outputs) -> Tensor:
        logits = outputs.logits.cpu().double()
        distances = torch.stack([distance(logits, mean) for mean in self.means], 1)
        weights = tail_cdf(distances, self.locations, self.scales)
        return revise(logits, weights, min(self.settings.ranks, self.classes))


def distance(logits: Tensor, mean: Tensor) -> Tensor:
    return (logits - mean).square().sum(1).sqrt() / 200 + 1 - cosine_similarity(logits, mean[None])


def fit_tail(tail: NDArray[np.float64]) -> tuple[float, float]:
    """The location and scale of a left-skewed Gumbel, which is what libMR's Weibull comes to."""
    from scipy.stats import gumbel_l

    low, spread = float(tail.min()), float(np.ptp(tail))
    if spread <= 1e-12:
        return float(tail.max()), 0.0
    # The solver's tolerances are absolute, so it is given a tail that spans 0 to 1.
    location, scale = gumbel_l.fit((tail - low) / spread)
    return low + spread * float(location), spread * float(scale)


def tail_cdf(distances: Tensor, locations: Tensor, scales: Tensor) -> Tensor:
    smooth = -torch.expm1(-((distances - locations) / scales).exp())
    return torch.where(scales > 0, smooth, distances > locations)


def revise(logits: Tensor, weights: Tensor, ranks: int) -> Tensor:
    rank = logits.argsort(1, descending=True).argsort(1)
    taken = logits * weights * (ranks - rank).clamp(min=0) / ranks
    return torch.cat([logits - taken, taken.sum(1, keepdim=True)], 1)
