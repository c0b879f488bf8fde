"""OSDAP, or OSBP (Saito et al., 2018). It adapts to the unlabelled images that it is tested on."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from odgbench import Batch, Context, Method, Outputs, UsageError, setting


class OSDAP(Method):
    class Settings(Method.Settings):
        boundary: float = setting(
            0.5, "the head's goal for p(unknown) (t)", gt=0, lt=1, search=(0.5, 1.5)
        )
        reversal: float = setting(0.1, "scale of the reversed gradient", gt=0, search=(0.1, 3))
        bottleneck: int = setting(
            256, "width of a normalised layer before the head; 0 for none", ge=0, le=8192, earlier=0
        )

    settings: Settings
    unknown_logit = True
    needs_target = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.bottleneck = nn.Sequential()
        if width := self.settings.bottleneck:
            # The reversed loss has no upper bound, so unnormalised features grow to raise it.
            layers = nn.Linear(self.backbone.width, width), nn.BatchNorm1d(width), nn.ReLU()
            self.bottleneck.extend(layers)
            self.head = nn.Linear(width, self.classes + 1)

    @classmethod
    def check(cls, settings: Settings, source_images: int) -> None:
        if settings.freeze_backbone:
            raise UsageError("it adapts the backbone to the target, so that cannot be frozen.")

    @classmethod
    def image_passes(cls, settings: Settings, source_images: int) -> float:
        return 2 * super().image_passes(settings, source_images)

    def forward(self, images: Tensor) -> Outputs:
        features = self.bottleneck(self.backbone(images))
        return Outputs(features, self.head(features))

    def batch(self, step: int) -> Batch:
        assert self.context.target is not None
        return super().batch(step) + self.context.target.draw(step, self.settings.batch_size)

    def loss(self, batch: Batch) -> Tensor:
        source, target = map(self.bottleneck, self.backbone(batch.images).chunk(2))
        loss = cross_entropy(self.head(source), batch.labels[: len(source)])
        logits = self.head(reverse_gradient(target, self.settings.reversal))
        return loss + boundary_loss(logits, self.settings.boundary)

    def diagnose(self) -> dict[str, float]:
        assert self.context.target is not None
        return {"target_rejected_share": self.rejected_share(self.context.target)}


def reverse_gradient(features: Tensor, scale: float) -> Tensor:
    return features.detach() + scale * (features.detach() - features)


def boundary_loss(logits: Tensor, boundary: float) -> Tensor:
    """L_adv: least when the unknown class has probability `boundary`."""
    log_p = logits.log_softmax(1)
    return -torch.lerp(log_p[:, :-1].logsumexp(1), log_p[:, -1], boundary).mean()
