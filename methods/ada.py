"""ADA (Volpi et al., 2018) and MEADA (Zhao et al., 2020): training on adversarial images too."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from odgbench import Batch, Context, Outputs, entropy, setting

from .ascent import ASCENT_BATCH, Ascent, AscentSettings
from .erm import ERM

_ASCENT_PASSES = 2 / 3  # an ascent step needs no weight gradients


class ADA(ERM):
    class Settings(AscentSettings):
        entropy_weight: float = setting(0.0, "reward for an uncertain prediction (η)", ge=0)

    settings: Settings
    grows_labelled_pool = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.adversarial = self.new_pool()
        self.round_steps = self.settings.round_steps(len(self.source))

    @classmethod
    def check(cls, settings: Settings, source_images: int) -> None:
        settings.check_rounds(source_images)

    @classmethod
    def image_passes(cls, settings: Settings, source_images: int) -> float:
        ascents = cls.ascended_images(settings, source_images) * settings.ascent_steps
        return super().image_passes(settings, source_images) + _ASCENT_PASSES * ascents

    @classmethod
    def ascended_images(cls, settings: Settings, source_images: int) -> int:
        sizes = [settings.round_size(source_images * 2**k) for k in range(settings.rounds)]
        return sum(sizes) * cls.grows_labelled_pool

    def before_step(self, step: int) -> None:
        if step in self.round_steps and self.grows_labelled_pool:
            ascent = Ascent(self, self.settings, self.hardness, self.plain_step)
            figures = ascent.round([self.source, self.adversarial], self.adversarial)
            self.diagnostics |= {f"ascent_{name}": value for name, value in figures.items()}

    def hardness(self, outputs: Outputs, labels: Tensor) -> Tensor:
        mistake = cross_entropy(outputs.logits, labels, reduction="none")
        return mistake + self.settings.entropy_weight * entropy(outputs.logits)

    def plain_step(self, gradient: Tensor) -> Tensor:
        # Always over 32, so that an image's step does not depend on the size of its batch.
        step = self.settings.ascent_lr / ASCENT_BATCH * gradient
        # A step on the normalised image moves its pixels std² times as far.
        return step if self.settings.ascent_space == "pixels" else step * self.backbone.std**2

    def batch(self, step: int) -> Batch:
        made, size = len(self.adversarial), self.settings.batch_size
        if not made:
            return super().batch(step)
        # Capped rounds make few images, which are then drawn as often as the originals.
        share = 0.5 if self.settings.round_images else made / (made + len(self.source))
        count = min(round(share * size), size - 1)
        return self.source.draw(step, size - count) + self.adversarial.draw(step, count)


class MEADA(ADA):
    class Settings(ADA.Settings):
        entropy_weight: float = setting(
            10.0, "reward for an uncertain prediction (η)", ge=0, search=(0.1, 3)
        )
