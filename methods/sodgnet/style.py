"""Feature statistics as style, and the block that invents new ones."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from odgbench import Backbone

from .losses import margin_loss, outside_band
from .settings import SODGSettings
from .triplets import Triplets

EPSILON = 1e-6


def style_of(maps: Tensor) -> Tensor:
    """Each image's channel means, followed by its channel deviations."""
    maps = maps.float()
    mu = maps.mean((2, 3), keepdim=True)
    sigma = ((maps - mu).square().mean((2, 3), keepdim=True) + EPSILON).sqrt()
    return torch.cat([mu, sigma], 1).flatten(1)


def restyle(maps: Tensor, old: Tensor, new: Tensor) -> Tensor:
    mu, sigma = old[:, :, None, None].chunk(2, 1)
    new_mu, new_sigma = new[:, :, None, None].chunk(2, 1)
    scale = new_sigma / (sigma + EPSILON)
    return torch.addcmul(new_mu - mu * scale, maps.float(), scale).to(maps.dtype)


@dataclass(frozen=True)
class Scene:
    """What a styler may use."""

    triplets: Triplets
    first: Tensor  # the stem's maps of the first images
    other: Tensor  # and of the third
    backbone: Backbone
    classify: Callable[[Tensor], Tensor]  # from the stem's maps to logits


@dataclass(frozen=True)
class Restyled:
    maps: Tensor
    loss: Tensor | float = 0.0
    figures: Callable[[], dict[str, Tensor]] = dict  # diagnostics, on demand


class Styler(nn.Module):
    """Called on a `Scene`, it gives the first images' maps in a new style."""

    def __init__(self, channels: int, classes: int, settings: SODGSettings) -> None:
        super().__init__()
        self.settings = settings

    def calibrate(self, styles: Tensor) -> None:
        """See some source styles before training starts."""

    def passing(self, maps: Tensor) -> Tensor:
        """What becomes of maps that are not restyled, in training and at test time."""
        return maps


class StyleBlock(Styler):
    def __init__(self, channels: int, classes: int, settings: SODGSettings) -> None:
        super().__init__(channels, classes, settings)
        self.hidden = nn.Linear(4 * channels, 3 * channels)
        self.output = nn.Linear(3 * channels, 2 * channels)

    def calibrate(self, styles: Tensor) -> None:
        # From a random start, the last ReLU blanks half of the channels and never revives them.
        if self.settings.style_init == "source":
            self.output.bias.copy_(styles.mean(0))
            self.output.weight.mul_(styles.mean(0)[:, None])

    def forward(self, scene: Scene) -> Restyled:
        settings, own = self.settings, style_of(scene.first)
        with torch.no_grad():
            olds = torch.stack([own, style_of(scene.backbone.stem(scene.triplets.same.images))])
        inputs = torch.cat([olds[0], olds[1]], 1)
        new = self.output(self.hidden(inputs + settings.noise * torch.randn_like(inputs)).relu())
        new = new.relu()
        mu, sigma = (torch.linalg.vector_norm(half, dim=2) for half in (new - olds).chunk(2, 2))
        bands = (settings.mu_low, settings.mu_high, settings.sigma_low, settings.sigma_high)
        return Restyled(
            restyle(scene.first, own, new),
            settings.margin_weight * margin_loss(mu, sigma, bands),
            lambda: {
                "mu_distance": mu,
                "sigma_distance": sigma,
                "mu_in_band_share": outside_band(mu, *bands[:2]) == 0,
                "sigma_in_band_share": outside_band(sigma, *bands[2:]) == 0,
                "sigma_zero_share": new.chunk(2, 1)[1] == 0,
            },
        )
