"""Typed settings, with each default, range and search space declared in one place."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, cast

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from odgbench.errors import UsageError
from odgbench.names import choose
from odgbench.spec import Value

# The recipes that may override a default. Where several apply, the first one wins.
RECIPES = ("smoke", "toy", "lenet_cpu", "lenet", "non_resnet", "digits", "cpu")

Search = tuple[float, float] | list[Value]


@dataclass(frozen=True)
class Declaration:
    recipes: Mapping[str, Value] = field(default_factory=dict)
    search: Search | None = None
    post_hoc: bool = False
    earlier: Value = None


def setting(
    default: Value,
    help: str = "",
    *,
    ge: float | None = None,
    gt: float | None = None,
    le: float | None = None,
    lt: float | None = None,
    search: Search | None = None,
    post_hoc: bool = False,
    earlier: Value = None,
    **recipes: Value,
) -> Any:
    """Declare a setting.

    `recipes` give other defaults, as in `cpu=300`. `search` is what `odgbench tune` draws from:
    a list of values, or a (low, high) pair of factors on the default. A `post_hoc` setting
    cannot shape the weights, so changing it trains nothing. `earlier` is the value that gives the
    behaviour from before the setting existed. A run's identity leaves that value out.
    """
    for name in recipes:
        if name not in RECIPES:
            raise TypeError(f"setting() got {name!r}; the recipes are {', '.join(RECIPES)}")
    info: Any = Field(default, description=help, ge=ge, gt=gt, le=le, lt=lt)
    info.metadata.append(Declaration(recipes, search, post_hoc, earlier))
    return info


def recipes_for(
    budget: str, *, lenet: bool, toy: bool, non_resnet: bool = False, digits: bool = False
) -> list[str]:
    """`digits` says that the dataset's own backbone is LeNet."""
    short = toy or budget != "paper"
    applies = (
        budget == "smoke",
        toy,
        lenet and short,
        lenet,
        non_resnet,
        digits and not lenet,
        short,
    )
    return [name for name, applied in zip(RECIPES, applies, strict=True) if applied]


class Settings(BaseModel):
    """The settings that all methods share."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    steps: int | None = setting(
        None,
        "training steps; none to count in epochs",
        ge=1,
        cpu=300,
        lenet=10_000,
        lenet_cpu=2000,
        toy=300,
        smoke=6,
    )
    epochs: int = setting(30, "passes over the source, when steps is none", ge=1)
    batch_size: int = setting(32, "source images a step", ge=2, smoke=8)
    optimizer: Literal["sgd", "adam"] = setting("sgd", "the optimiser", lenet="adam")
    lr: float = setting(1e-3, "learning rate", gt=0, lenet=1e-4, toy=3e-4, search=(0.2, 3))
    momentum: float = setting(0.9, "SGD's momentum", ge=0, lt=1)
    nesterov: bool = setting(False, "use Nesterov's form of momentum")
    weight_decay: float = setting(5e-4, "L2 penalty", ge=0, lenet=0.0, search=[0.0, 5e-4, 5e-3])
    freeze_bn: bool = setting(True, "keep the backbone's BatchNorm statistics as pretrained")
    freeze_stem: bool = setting(True, "do not train a ResNet's first stage", lenet=False)
    freeze_backbone: bool = setting(
        False, "train none of it, and compute its features once", earlier=False
    )
    image_size: int = setting(128, "pixels a side; the default is the backbone's", ge=16, le=1024)
    flip: bool = setting(True, "flip training images at random; the default is the dataset's")

    def total_steps(self, source_images: int) -> int:
        return self.steps or self.epochs * self.epoch_steps(source_images)

    def epoch_steps(self, source_images: int) -> int:
        return math.ceil(source_images / self.batch_size)

    @classmethod
    def declaration(cls, name: str) -> Declaration:
        found = [each for each in cls.model_fields[name].metadata if isinstance(each, Declaration)]
        return found[0] if found else Declaration()

    @classmethod
    def with_defaults(cls, name: str, default: Value, **recipes: Value) -> Any:
        """An inherited setting under a new default. It keeps the recipes that are not given."""
        inherited, declared = cls.model_fields[name], cls.declaration(name)
        info = setting(default, inherited.description or "", **cast(Any, recipes))
        info.metadata = [each for each in inherited.metadata if each is not declared]
        info.metadata.append(replace(declared, recipes={**declared.recipes, **recipes}))
        return info

    @classmethod
    def resolve(cls, recipes: Sequence[str], *layers: Mapping[str, Value]) -> Self:
        """The defaults under `recipes`, with each layer of values laid over the one before."""
        values: dict[str, Value] = {}
        for name in cls.model_fields:
            declared = cls.declaration(name).recipes
            if recipe := next((each for each in recipes if each in declared), None):
                values[name] = declared[recipe]
        for layer in layers:
            named = {choose(key, cls.model_fields, "setting"): v for key, v in layer.items()}
            if "epochs" in named:
                if named.get("steps") is not None:
                    raise UsageError("Set either steps or epochs, not both.")
                values["steps"] = None
            values |= named
        return cls.checked(values)

    @classmethod
    def checked(cls, values: Mapping[str, Value]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            given = f"{problem['loc'][0]}={problem['input']}" if problem["loc"] else "settings"
            raise UsageError(f"Invalid {given}: {problem['msg']}.") from None

    @classmethod
    def stored(cls, values: Mapping[str, Value]) -> Self:
        """The settings of a run's spec, which omits those at their earlier value."""
        return cls.model_validate({**cls._earlier(), **values})

    @classmethod
    def _earlier(cls) -> dict[str, Value]:
        values = {name: cls.declaration(name).earlier for name in cls.model_fields}
        return {name: value for name, value in values.items() if value is not None}

    def partition(self) -> tuple[dict[str, Value], dict[str, Value]]:
        """The values that shape the weights, and the post-hoc ones."""
        unused = {name for name, value in self._earlier().items() if getattr(self, name) == value}
        values = self.model_dump(mode="json", exclude=unused)
        post_hoc = {name: v for name, v in values.items() if self.declaration(name).post_hoc}
        return {name: v for name, v in values.items() if name not in post_hoc}, post_hoc
