"""Means over seeds, and whether a lead stands out from their noise."""

import math
from collections.abc import Collection
from typing import NamedTuple


class Estimate(NamedTuple):
    mean: float
    sd: float | None  # one seed shows no spread
    seeds: int

    @property
    def variance_of_mean(self) -> float:
        return math.inf if self.sd is None else self.sd**2 / self.seeds


def mean(values: Collection[float]) -> float:
    # An exact sum, so that the order in which runs were read cannot change a digit.
    return math.fsum(values) / len(values)


def estimate(values: Collection[float]) -> Estimate:
    centre, seeds = mean(values), len(values)
    squares = math.fsum((value - centre) ** 2 for value in values)
    return Estimate(centre, math.sqrt(squares / (seeds - 1)) if seeds > 1 else None, seeds)


def margin_of_error(*parts: tuple[float, float]) -> float:
    """Half the 95% interval of a sum of independent parts, each a variance and its degrees of
    freedom (Welch and Satterthwaite)."""
    from scipy.special import stdtrit

    variance = sum(part for part, _ in parts)
    if variance in (0, math.inf):
        return variance
    freedom = 1 / sum((part / variance) ** 2 / degrees for part, degrees in parts)
    return float(stdtrit(freedom, 0.975)) * math.sqrt(variance)


def leads_clearly(best: Estimate, other: Estimate) -> bool:
    """Welch's two-sided test at 5%. A single seed never leads, or trails, clearly."""
    parts = [(each.variance_of_mean, each.seeds - 1) for each in (best, other)]
    return best.mean - other.mean > margin_of_error(*parts)
