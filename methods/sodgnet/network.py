"""The network, its training step and its diagnostics."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize

from odgbench import Batch, Context, Method, Outputs, UsageError, known_margin

from .comparators import MixStyle, Restitution, StyleMining, StyleTransfer
from .losses import classification_loss, discrimination_loss
from .open_samples import MixingBlock, open_images
from .settings import VARIANTS, SODGSettings
from .style import Restyled, Scene, StyleBlock, Styler, restyle, style_of
from .triplets import Indices, Partners, Triplets

_STYLERS: dict[str, type[Styler]] = {
    "learned": StyleBlock,
    "mixstyle": MixStyle,
    "jin": Restitution,
    "kundu": StyleTransfer,
    "luo": StyleMining,
}
_MOST_DIAGNOSED = 1024


@dataclass(frozen=True)
class Rows:
    closed: Tensor  # embeddings of the first images, of their restyled copies, and of the third
    open: Tensor  # of the plain open samples, then of the restyled ones
    maps: Tensor  # the first images' own
    restyled: Restyled
    alpha: Tensor | None


class SODGNet(Method):
    Settings = SODGSettings
    settings: SODGSettings
    variants = VARIANTS
    unknown_logit = True
    needs_stem = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        settings = self.settings
        self.styler = _STYLERS[settings.style](self.backbone.stem_width, self.classes, settings)
        mixed = settings.open_samples == "mixed"
        self.mixer = MixingBlock(self.backbone.width, settings) if mixed else None
        self._partners = Partners(self.source.labels, context.seed)
        self._disc_weight = settings.disc_weight

    @classmethod
    def check(cls, settings: SODGSettings, source_images: int) -> None:
        if settings.mu_low > settings.mu_high or settings.sigma_low > settings.sigma_high:
            raise UsageError("mu_low and sigma_low may not exceed mu_high and sigma_high.")
        if settings.open_samples == "patch" and settings.patch_size >= settings.image_size:
            raise UsageError(
                f"a {settings.patch_size}-pixel patch does not fit a {settings.image_size}-pixel "
                "image. Lower patch_size, or use a dataset of photos."
            )

    @classmethod
    def image_passes(cls, settings: SODGSettings, source_images: int) -> float:
        rows = 3 + 2 * (settings.open_samples != "mixed") + 0.6 * (settings.style == "luo")
        return rows * super().image_passes(settings, source_images)

    def forward(self, images: Tensor) -> Outputs:
        features = self.backbone.rest(self.styler.passing(self.backbone.stem(images)))
        return Outputs(features, self.head(features))

    def before_step(self, step: int) -> None:
        # An untrained network calls everything unknown, and L_disc would hold it there.
        started = step >= self.settings.disc_delay * self.total_steps
        self._disc_weight = self.settings.disc_weight * started
        if step == 0:
            with self.frozen(), torch.no_grad():
                self.styler.calibrate(style_of(self.backbone.stem(self.source.draw(0, 64).images)))

    def batch(self, step: int) -> Triplets:
        indices, epochs = self.source.shuffled(step, self.settings.batch_size)
        return self._triplets(indices, epochs // self.settings.partner_epochs)

    def loss(self, batch: Batch) -> Tensor:
        assert isinstance(batch, Triplets)
        rows = self.rows(batch)
        closed, open_ = self.head(rows.closed), self.head(rows.open)
        labels = torch.cat([batch.labels, batch.labels, batch.other.labels])
        return (
            classification_loss(closed, labels, open_, self.settings.open_weight)
            + self._disc_weight * discrimination_loss(closed, open_)
            + rows.restyled.loss
        )

    def rows(self, triplets: Triplets) -> Rows:
        images = [triplets.images, triplets.other.images]
        if self.mixer is None:
            images.append(open_images(images[0], images[1], self.settings))
        first, other, *built = self.backbone.stem(torch.cat(images)).split(len(triplets))
        restyled = self.styler(Scene(triplets, first, other, self.backbone, self._classify_maps))
        maps = [self.styler.passing(first), restyled.maps, self.styler.passing(other)]
        for each in built:
            maps += [self.styler.passing(each), restyle(each, style_of(each), style_of(maps[1]))]
        embeddings, count = self.backbone.rest(torch.cat(maps)), len(triplets)
        closed, open_, alpha = embeddings[: 3 * count], embeddings[3 * count :], None
        if self.mixer:
            open_, alpha = self.mixer(closed[: 2 * count], closed[2 * count :].repeat(2, 1))
        return Rows(closed, open_, first, restyled, alpha)

    def diagnose(self) -> dict[str, float]:
        figures: dict[str, list[Tensor]] = {}
        closed, open_ = [], []
        for rows in self._source_rows():
            count = len(rows.maps)
            closed.append(normalize(rows.closed[:count]))
            open_.append(normalize(rows.open[:count]))
            old, new = style_of(rows.maps).chunk(2, 1), style_of(rows.restyled.maps).chunk(2, 1)
            measured = rows.restyled.figures() | {
                "cos_dist_mu": 1 - cosine_similarity(old[0], new[0]),
                "cos_dist_sigma": 1 - cosine_similarity(old[1], new[1]),
                "cos_dist_open": 1 - cosine_similarity(closed[-1], open_[-1]),
                "closed_rejected_share": known_margin(self.head(rows.closed)) < 0,
                "open_rejected_share": known_margin(self.head(rows.open)) < 0,
            }
            if rows.alpha is not None:
                measured |= {"alpha_mean": rows.alpha, "alpha_spread": rows.alpha.std(1)}
            for name, values in measured.items():
                figures.setdefault(name, []).append(values.float().flatten())
        all_pairs = 1 - torch.cat(closed).mean(0) @ torch.cat(open_).mean(0)
        means = {name: float(torch.cat(values).mean()) for name, values in figures.items()}
        return means | {"cos_dist_open_all_pairs": float(all_pairs)}

    def synthetic_unknowns(self) -> Tensor:
        return torch.cat([rows.open for rows in self._source_rows()])

    def _source_rows(self) -> Iterator[Rows]:
        indices = self.source.shuffled(0, min(len(self.source), _MOST_DIAGNOSED))[0]
        for part in np.array_split(indices, -(-len(indices) // 32)):
            yield self.rows(self._triplets(part, np.zeros_like(part)))

    def _triplets(self, indices: Indices, periods: Indices) -> Triplets:
        chosen = (indices, *self._partners.of(indices, periods))
        first, same, other = map(self.source.augmented, chosen)
        return Triplets(first.images, first.labels, same, other)

    def _classify_maps(self, maps: Tensor) -> Tensor:
        # A probe: it must not count towards BatchNorm's statistics.
        with self.frozen():
            logits: Tensor = self.head(self.backbone.rest(maps))
        return logits
