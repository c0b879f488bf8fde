"""Our adaptations of the style methods that the paper compares its style block with."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss, softplus

from odgbench import entropy

from .settings import SODGSettings
from .style import Restyled, Scene, Styler, restyle, style_of


class MixStyle(Styler):
    """Zhou et al.: interpolate towards the style of another image in the batch."""

    def forward(self, scene: Scene) -> Restyled:
        if torch.rand(()) < 0.5:
            return Restyled(scene.first)
        own = style_of(scene.first.detach())
        share = torch.distributions.Beta(0.1, 0.1).sample((len(own), 1)).to(own.device)
        partner = own[torch.randperm(len(own), device=own.device)]
        return Restyled(restyle(scene.first, own, torch.lerp(partner, own, share)))


class Restitution(Styler):
    """Jin et al.: remove style from every image, then give back the part that helps."""

    def __init__(self, channels: int, classes: int, settings: SODGSettings) -> None:
        super().__init__(channels, classes, settings)
        self.normalise = nn.InstanceNorm2d(channels, affine=True)
        self.gate = nn.Sequential(
            nn.Linear(channels, 4), nn.ReLU(), nn.Linear(4, channels), nn.Sigmoid()
        )
        self.classifier = nn.Linear(channels, classes)

    def passing(self, maps: Tensor) -> Tensor:
        return self._split(maps.float())[1].to(maps.dtype)

    def forward(self, scene: Scene) -> Restyled:
        parts = self._split(scene.first.float())
        plain, useful, useless = (entropy(self.classifier(p.mean((2, 3)))).mean() for p in parts)
        loss = 0.01 * (softplus(useful - plain) + softplus(plain - useless))
        return Restyled(parts[1].to(scene.first.dtype), loss)

    def _split(self, maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        plain = self.normalise(maps)
        residual = maps - plain
        kept = self.gate(residual.mean((2, 3)))[:, :, None, None] * residual
        return plain, plain + kept, maps - kept


class StyleTransfer(Styler):
    """Kundu et al.: take the third image's feature statistics, or its low Fourier amplitudes."""

    def forward(self, scene: Scene) -> Restyled:
        first, triplets = scene.first, scene.triplets
        by_statistics = restyle(first, style_of(first), style_of(scene.other.detach()))
        by_fourier = scene.backbone.stem(swap_amplitudes(triplets.images, triplets.other.images))
        choice = torch.rand(len(first), 1, 1, 1, device=first.device) < 0.5
        return Restyled(torch.where(choice, by_statistics, by_fourier))


def swap_amplitudes(images: Tensor, donors: Tensor) -> Tensor:
    if images.is_mps:  # older releases of torch have no complex angle there
        return swap_amplitudes(images.cpu(), donors.cpu()).to(images.device)
    side = images.shape[-1]
    steps = torch.arange(side, device=images.device)
    low = torch.minimum(steps, side - steps) <= max(1, side // 20)
    spectrum = torch.fft.fft2(images)
    amplitude = torch.where(low[:, None] & low, torch.fft.fft2(donors).abs(), spectrum.abs())
    swapped: Tensor = torch.fft.ifft2(torch.polar(amplitude, spectrum.angle())).real
    return swapped.clamp(0, 1)


class StyleMining(Styler):
    """Luo et al.: sample a style from a VAE, after one step towards a harder one."""

    _LATENT = 32

    def __init__(self, channels: int, classes: int, settings: SODGSettings) -> None:
        super().__init__(channels, classes, settings)
        self.encoder = nn.Sequential(
            nn.Linear(2 * channels, 64), nn.ReLU(), nn.Linear(64, 2 * self._LATENT)
        )
        self.decoder = nn.Sequential(
            nn.Linear(self._LATENT, 64), nn.ReLU(), nn.Linear(64, 2 * channels), nn.Softplus()
        )

    def forward(self, scene: Scene) -> Restyled:
        own = style_of(scene.first)
        mean, log_variance = self.encoder(own.detach()).chunk(2, 1)
        latent = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(1).mean() / 2
        loss = mse_loss(self.decoder(latent), own.detach()) + 0.01 * divergence
        return Restyled(restyle(scene.first, own, self._mine(scene, own.detach())), loss)

    def _mine(self, scene: Scene, own: Tensor) -> Tensor:
        latent = torch.randn(len(own), self._LATENT, device=own.device, requires_grad=True)
        with torch.enable_grad():
            logits = scene.classify(restyle(scene.first.detach(), own, self.decoder(latent)))
            loss = cross_entropy(logits, scene.triplets.labels)
            (gradient,) = torch.autograd.grad(loss, latent)
        with torch.no_grad():
            mined: Tensor = self.decoder(latent + 20 / loss.clamp(min=0.1) * gradient)
        return mined
