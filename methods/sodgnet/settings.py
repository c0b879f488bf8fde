"""SODG-Net's settings, and the variants that they make."""

from itertools import product
from typing import Literal

from odgbench import Method, setting

StyleName = Literal["learned", "mixstyle", "jin", "kundu", "luo"]
OpenName = Literal["mixed", "half_join", "pixel_mean", "patch"]


class SODGSettings(Method.Settings):
    steps: int | None = setting(
        None,
        "training steps; none to count in epochs",
        ge=1,
        cpu=300,
        lenet_cpu=2000,
        toy=300,
        smoke=6,
    )
    epochs: int = setting(50, "passes over the source, when steps is none", ge=1)
    batch_size: int = setting(160, "triplets a step", ge=2, cpu=32, smoke=8)
    optimizer: Literal["sgd", "adam"] = setting("sgd", "the optimiser", lenet_cpu="adam")
    lr: float = setting(1e-3, "learning rate", gt=0, lenet_cpu=1e-4, toy=3e-4, search=(0.2, 3))
    weight_decay: float = setting(0.0, "L2 penalty", ge=0, search=[0.0, 5e-4, 5e-3])

    style: StyleName = setting("learned", "what restyles the first image")
    open_samples: OpenName = setting("mixed", "what makes examples of the unknown class")
    disc_weight: float = setting(1.0, "weight of L_disc", ge=0)
    margin_weight: float = setting(1.0, "weight of L_sm", ge=0)
    open_weight: float = setting(1.0, "weight of open rows in L_ce", gt=0, search=(0.25, 4))
    noise: float = setting(1.0, "deviation of the style block's noise", ge=0, search=(0.1, 1))
    style_init: Literal["source", "random"] = setting(
        "source", "start new styles at the source's mean style, or as a new layer would"
    )
    mu_low: float = setting(1.5, "least distance of a new mean from the old", ge=0)
    mu_high: float = setting(3.5, "greatest distance of a new mean from the old", ge=0)
    sigma_low: float = setting(0.1, "least distance of a new deviation from the old", ge=0)
    sigma_high: float = setting(2.0, "greatest distance of a new deviation from the old", ge=0)
    partner_epochs: int = setting(5, "epochs between draws of the triplets", ge=1)
    patch_size: int = setting(30, "side of open_patch's patch, in pixels", ge=1)


_BANDS = [(0.1, 1), (1, 2), (2, 3), (3, 4), (4, 5)]

VARIANTS: dict[str, dict[str, float | str]] = {
    "no_disc": {"disc_weight": 0},
    "no_sm": {"margin_weight": 0},
    "no_disc_no_sm": {"disc_weight": 0, "margin_weight": 0},
    **{f"style_{name}": {"style": name} for name in ("mixstyle", "jin", "kundu", "luo")},
    **{f"open_{name}": {"open_samples": name} for name in ("half_join", "pixel_mean", "patch")},
    **{
        f"margin_mu_{a}-{b}_sigma_{c}-{d}": {
            "mu_low": a,
            "mu_high": b,
            "sigma_low": c,
            "sigma_high": d,
        }
        for (a, b), (c, d) in product(_BANDS, _BANDS)
    },
}
