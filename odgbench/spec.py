"""The frozen description of one run, and its two identities."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict

# Raise this when a change to the engine alters any run's scores; tests/test_pinned.py notices.
ENGINE_VERSION = 1

Value = bool | int | float | str | None


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class DomainSpec(Frozen):
    name: str
    fingerprint: str  # of the images that the run uses, and their labels
    images: int
    notes: tuple[str, ...] = ()  # how this copy differs from the official one


class RunSpec(Frozen):
    """One method, trained on one source with one seed, and scored on that source's targets."""

    engine_version: int
    method: str
    variant: str  # empty for a method as it comes
    method_version: str
    trainer: str  # whose weights it uses, as NAME@VERSION: ERM's for OpenMax, else its own
    uses_target: bool  # trains on unlabelled target images, with one model per target

    budget: str
    settings: dict[str, Value]  # all that shape the weights
    fit_settings: dict[str, Value]  # those of a post-hoc step
    changed: dict[str, Value]  # the settings that differ from the variant's defaults
    tuning_trials: int  # 0 unless `odgbench tune` chose the changed settings

    backbone: str
    backbone_weights: str  # a hash; empty when trained from scratch
    precision: str

    dataset: str
    known: tuple[str, ...]
    unknown: tuple[str, ...]
    standard_split: bool  # the classes are those that the dataset declares
    standard_sources: tuple[str, ...]  # the sources that an average over sources needs
    standard_targets: tuple[str, ...]  # what this source is scored on unless told otherwise
    source: DomainSpec
    targets: tuple[DomainSpec, ...]
    seed: int

    select: str
    score: str
    threshold: str

    @property
    def label(self) -> str:
        return f"{self.method}:{self.variant}" if self.variant else self.method

    @property
    def sees_targets(self) -> bool:
        """Whether target images or labels shaped the result, which bars it from any ranking."""
        return self.uses_target or "oracle" in (self.select, self.threshold)

    @property
    def key(self) -> str:
        """The evaluation key: equal for two runs exactly when one can stand for the other."""
        # The fingerprints say what the data is; a folder's name is only a label.
        return digest(self.model_dump(exclude={"dataset"}))

    def training_key(self, target: DomainSpec) -> str:
        """The identity of the model that scores `target`: all that shapes its weights."""
        return digest(
            [
                self.engine_version,
                self.trainer,
                self.settings,
                self.backbone,
                self.backbone_weights,
                self.precision,
                len(self.known),
                self.source.fingerprint,
                target.fingerprint if self.uses_target else None,
                self.seed,
            ]
        )


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
