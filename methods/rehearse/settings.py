"""Rehearse's settings, and the ablations that they make."""

from typing import Literal

from odgbench import Method, setting

_inherited = Method.Settings.with_defaults


class RehearseSettings(Method.Settings):
    # Longer tuning on photos wears away the features that tell unknowns apart.
    steps: int | None = _inherited(
        "steps", 200, cpu=200, lenet=8000, lenet_cpu=3000, digits=1500, toy=500
    )
    optimizer: Literal["sgd", "adam"] = _inherited("optimizer", "sgd", digits="adam")
    lr: float = _inherited("lr", 1e-3, lenet=1e-3, toy=1e-3, digits=5e-4)
    weight_decay: float = _inherited("weight_decay", 5e-4, digits=0.0)
    freeze_bn: bool = _inherited("freeze_bn", True, digits=False)
    freeze_stem: bool = _inherited("freeze_stem", True, digits=False)
    freeze_backbone: bool = _inherited("freeze_backbone", False, non_resnet=True)

    subject: Literal["photos", "glyphs"] = setting(
        "photos",
        "what the images show, which picks the styles and the way to reject",
        lenet="glyphs",
        non_resnet="photos",
        digits="glyphs",
    )
    restyling: float = setting(
        1.0, "factor on each style's chance in training", ge=0, le=2, search=(0.5, 1.3)
    )
    unknowns: float = setting(
        0.5, "invented unknowns for each source image, on glyphs", ge=0, le=4, search=(0.5, 2)
    )
    twin: bool = setting(True, "also ask the pretrained classifier, on photos", post_hoc=True)
    twin_size: int | None = setting(
        None, "pixels that it sees; none for those it learnt on", ge=16, le=1024, post_hoc=True
    )
    rehearsals: int = setting(
        256, "restyled validation images that place the threshold", ge=1, post_hoc=True, smoke=16
    )
    strictness: float = setting(
        0.45,
        "the threshold's place, from rehearsed unknowns (0) to knowns (1)",
        ge=0,
        le=1,
        post_hoc=True,
        non_resnet=0.35,
        search=(0.6, 1.4),
    )

    @property
    def invents_unknowns(self) -> bool:
        return self.subject == "glyphs" and self.unknowns > 0

    def total_steps(self, source_images: int) -> int:
        # Prototypes of a frozen backbone need no training. The one step sets up the head.
        nothing_learns = self.freeze_backbone and not self.invents_unknowns
        return 1 if nothing_learns else super().total_steps(source_images)


VARIANTS: dict[str, dict[str, float]] = {
    "no_styles": {"restyling": 0},
    "no_unknowns": {"unknowns": 0},
    "no_tuning": {"freeze_backbone": True},
    "no_twin": {"twin": False},
    "small_twin": {"twin_size": 128},
}
