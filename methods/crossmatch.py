"""CrossMatch (Zhu and Li, ICLR 2022): one-vs-all heads, and unknowns made by ascent."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, logsigmoid, one_hot

from odgbench import Batch, Context, Outputs, setting

from .ada import ADA, MEADA
from .ascent import Ascent


@dataclass(frozen=True)
class WithUnknowns(Batch):
    unknowns: Tensor


class ADACrossMatch(ADA):
    class Settings(ADA.Settings):
        consistency_weight: float = setting(0.1, "weight of L_ccr (α)", ge=0, search=(0.1, 10))
        unknown_travel: float = setting(
            1.0,
            "RMS length of the path to an unknown, in pixel range",
            gt=0,
            lenet=3.0,
            search=(0.3, 3),
        )
        unknown_goal: Literal["no_class", "not_own_class"] = setting(
            "no_class",
            "where the ascent leads; the paper's J_unk is not_own_class",
            lenet="not_own_class",
            earlier="not_own_class",
        )
        unknown_distance_factor: float = setting(
            0.1, "factor on γ in the ascent to an unknown", ge=0, lenet=1.0, earlier=1.0
        )
        zero_heads: bool = setting(
            True, "start the one-vs-all heads at zero", lenet=False, earlier=False
        )
        vote: bool = setting(False, "reject by the one-vs-all heads, not entropy", post_hoc=True)

    settings: Settings
    variants = {"vote": {"vote": True}}  # noqa: RUF012

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.one_vs_all = nn.Linear(self.backbone.width, 2 * self.classes)
        if self.settings.zero_heads:
            # Among many random heads one always says yes, and L_ova then erases the features.
            for parameter in self.one_vs_all.parameters():
                nn.init.zeros_(parameter)
        self.unknowns = self.new_pool()

    @classmethod
    def image_passes(cls, settings: ADA.Settings, source_images: int) -> float:
        total = settings.total_steps(source_images)
        doubled = total - min(settings.round_steps(source_images), default=total)
        return super().image_passes(settings, source_images) + doubled * settings.batch_size

    @classmethod
    def ascended_images(cls, settings: ADA.Settings, source_images: int) -> int:
        unknowns = settings.rounds * settings.round_size(source_images)
        return super().ascended_images(settings, source_images) + unknowns

    def log_odds(self, outputs: Outputs) -> Tensor:
        """ln(q / (1 - q)) for each class, where q is its own head's "yes"."""
        yes, no = self.one_vs_all(outputs.features).chunk(2, 1)
        return torch.sub(yes, no)

    def before_step(self, step: int) -> None:
        super().before_step(step)
        if step in self.round_steps:
            pool, start = self.unknowns, len(self.unknowns)
            weight = self.settings.distance_weight * self.settings.unknown_distance_factor
            settings = self.settings.model_copy(update={"distance_weight": weight})
            ascent = Ascent(self, settings, self.strangeness, self.even_step, self.refusal)
            figures = ascent.round([self.source], pool)
            with self.frozen(), torch.no_grad():
                newest = self(pool.plain(np.arange(start, len(pool))[:64]).images)
                figures["max_q"] = float((-self.refusal(newest)).sigmoid().mean())
            self.diagnostics |= {f"unknown_{name}": value for name, value in figures.items()}

    def strangeness(self, outputs: Outputs, labels: Tensor) -> Tensor:
        odds = self.log_odds(outputs)
        if self.settings.unknown_goal == "not_own_class":
            return unknown_objective(odds, labels)
        # J_unk's own-class term has no bound, and on a ResNet it outweighs the other heads' claims.
        return logsigmoid(-odds).sum(1)

    def refusal(self, outputs: Outputs) -> Tensor:
        """How firmly all heads say no. J_unk alone would carry images on into another class."""
        return -self.log_odds(outputs).amax(1)

    def even_step(self, gradient: Tensor) -> Tensor:
        """A step of fixed length: a confident image has too little gradient to move otherwise."""
        length = self.settings.unknown_travel / self.settings.ascent_steps
        direction = gradient / gradient.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-30)
        size = direction.square().mean((1, 2, 3), keepdim=True).sqrt()
        return length * direction / size.clamp(min=1e-30)

    def batch(self, step: int) -> Batch:
        batch = super().batch(step)
        if not len(self.unknowns):
            return batch
        unknowns = self.unknowns.draw(step, self.settings.batch_size).images
        return WithUnknowns(batch.images, batch.labels, unknowns)

    def loss(self, batch: Batch) -> Tensor:
        count, unknowns = len(batch), [batch.unknowns] if isinstance(batch, WithUnknowns) else []
        outputs = self(torch.cat([batch.images, *unknowns]))
        logits, odds = outputs.logits, self.log_odds(outputs)
        loss = cross_entropy(logits[:count], batch.labels) + ova_loss(odds[:count], batch.labels)
        if not unknowns:
            return loss
        consistency = consistency_loss(odds[count:], logits[count:])
        return loss + entropy_loss(odds[count:]) + self.settings.consistency_weight * consistency

    def diagnose(self) -> dict[str, float]:
        if not len(self.unknowns):
            return {}
        sets = {"unknown": self.unknowns, "source": self.source}
        return {f"{name}_rejected_share": self.rejected_share(each) for name, each in sets.items()}

    def score(self, outputs: Outputs) -> Tensor:
        if not self.settings.vote:
            return super().score(outputs)
        return self.log_odds(outputs).gather(1, self.classify(outputs)[:, None])[:, 0]

    def threshold(self) -> float:
        return 0.0 if self.settings.vote else super().threshold()


class CrossMatch(ADACrossMatch):
    grows_labelled_pool = False


class MEADACrossMatch(ADACrossMatch):
    class Settings(MEADA.Settings, ADACrossMatch.Settings):
        pass


def ova_loss(odds: Tensor, labels: Tensor) -> Tensor:
    """L_ova: the own head says yes, and the most tempted other head says no."""
    own = one_hot(labels, odds.shape[1]).bool()
    hardest = odds.masked_fill(own, -math.inf).amax(1)
    return -(logsigmoid((odds * own).sum(1)) + logsigmoid(-hardest)).mean()


def entropy_loss(odds: Tensor) -> Tensor:
    """L_ent: every head makes up its mind."""
    q = odds.sigmoid()
    return -(q * logsigmoid(odds) + (1 - q) * logsigmoid(-odds)).sum(1).mean()


def consistency_loss(odds: Tensor, logits: Tensor) -> Tensor:
    """L_ccr: the two kinds of head agree."""
    return 2 * (odds.sigmoid() - logits.softmax(1)).square().sum(1).mean()


def unknown_objective(odds: Tensor, labels: Tensor) -> Tensor:
    """J_unk before its distance penalty: highest where no head claims the image."""
    own = one_hot(labels, odds.shape[1]).bool()
    return torch.where(own, -logsigmoid(odds), logsigmoid(-odds)).sum(1)
