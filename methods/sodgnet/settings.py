"""SODG-Net's settings, and the variants that they make."""

from itertools import product
from typing import Literal

from odgbench import Method, setting

StyleName = Literal["learned", "mixstyle", "jin", "kundu", "luo"]
OpenName = Literal["mixed", "half_join", "pixel_mean", "patch"]
_inherited = Method.Settings.with_defaults


class SODGSettings(Method.Settings):
    steps: int | None = _inherited("steps", None, lenet=None, toy=500)
    epochs: int = _inherited("epochs", 50)
    batch_size: int = _inherited("batch_size", 160, cpu=32)
    optimizer: Literal["sgd", "adam"] = _inherited("optimizer", "sgd", lenet="sgd")
    lr: float = _inherited("lr", 1e-3, lenet=1e-3, lenet_cpu=3e-3, toy=5e-3)
    weight_decay: float = _inherited("weight_decay", 0.0)

    style: StyleName = setting("learned", "what restyles the first image")
    open_samples: OpenName = setting("mixed", "what makes examples of the unknown class")
    disc_weight: float = setting(1.0, "weight of L_disc", ge=0)
    disc_delay: float = setting(
        0.0, "share of training before L_disc starts", ge=0, lt=1, lenet=0.5
    )
    margin_weight: float = setting(1.0, "weight of L_sm", ge=0)
    open_weight: float = setting(
        1.0,
        "weight of open rows in L_ce",
        gt=0,
        lenet=1.5,
        lenet_cpu=2.0,
        toy=1.5,
        search=(0.5, 1.5),
    )
    noise: float = setting(1.0, "deviation of the style block's noise", ge=0, search=(0.1, 1))
    style_init: Literal["source", "random"] = setting(
        "source", "start new styles at the source's mean style, or as a new layer would"
    )
    mixer_init: Literal["even", "random"] = setting(
        "even", "start the mixing block at α = 1/2, or as a new layer would"
    )
    open_gradients: bool = setting(
        True, "let blended rows train the backbone", lenet=False, search=[True, False]
    )
    mu_low: float = setting(1.5, "least distance of a new mean from the old", ge=0)
    mu_high: float = setting(3.5, "greatest distance of a new mean from the old", ge=0)
    sigma_low: float = setting(0.1, "least distance of a new deviation from the old", ge=0)
    sigma_high: float = setting(2.0, "greatest distance of a new deviation from the old", ge=0)
    partner_epochs: int = setting(5, "epochs between draws of the triplets", ge=1)
    patch_size: int = setting(30, "side of open_patch's patch, in pixels", ge=1)


_BANDS = [(0.1, 1), (1, 2), (2, 3), (3, 4), (4, 5)]

VARIANTS: dict[str, dict[str, float | str]] = {
    "literal": {
        "style_init": "random",
        "mixer_init": "random",
        "open_gradients": True,
        "disc_delay": 0,
        "open_weight": 1,
    },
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
