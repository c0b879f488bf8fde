"""Examples of the unknown class: blended embeddings, or the images that the paper compares."""

import torch
from torch import Tensor, nn

from .settings import SODGSettings


class MixingBlock(nn.Module):
    def __init__(self, width: int, settings: SODGSettings) -> None:
        super().__init__()
        self._open_gradients = settings.open_gradients
        hidden, output = nn.Linear(2 * width, 512), nn.Linear(512, width)
        self.share = nn.Sequential(hidden, nn.ReLU(), nn.BatchNorm1d(512), output, nn.Sigmoid())
        # A random α stamps each pair of classes with a pattern that no real unknown carries.
        if settings.mixer_init == "even":
            nn.init.zeros_(output.weight)
            nn.init.zeros_(output.bias)

    def forward(self, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        """The blend, and the share of `a` in each of its dimensions."""
        if not self._open_gradients:
            a, b = a.detach(), b.detach()
        alpha = self.share(torch.cat([a, b], 1))
        return torch.lerp(b, a, alpha), alpha


def open_images(first: Tensor, other: Tensor, settings: SODGSettings) -> Tensor:
    if settings.open_samples == "pixel_mean":
        return (first + other) / 2
    side = first.shape[-1]
    places = torch.arange(side, device=first.device)
    if settings.open_samples == "half_join":
        return torch.where(places < side // 2, first, other)
    corner = torch.randint(side - settings.patch_size + 1, (2, len(first), 1), device=first.device)
    rows, columns = (places >= corner) & (places < corner + settings.patch_size)
    return torch.where(rows[:, None, :, None] & columns[:, None, None, :], other, first)
