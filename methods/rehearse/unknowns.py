"""Glyphs of no known class, made from known ones."""

import torch
from torch import Tensor

from .styles import uniform


def invent(first: Tensor, other: Tensor, *, mirror: bool) -> Tensor:
    """A third each of joined halves, quarter turns and flips. `other` is of other classes."""
    side = first.shape[-1]
    places, cut = torch.arange(side, device=first.device), side * uniform(first, 0.4, 0.6)
    halves = torch.where(_either(places[:, None] < cut, places < cut), first, other)
    turns = _either(first.rot90(1, (2, 3)), first.rot90(-1, (2, 3)))
    flips = _either(first.flip(2), first.flip(2, 3))
    if mirror:
        flips = _either(first.flip(3), flips, 1 / 3)
    return _either(halves, _either(turns, flips), 1 / 3)


def _either(a: Tensor, b: Tensor, chance: float = 0.5) -> Tensor:
    return torch.where(torch.rand(len(a), 1, 1, 1, device=a.device) < chance, a, b)
