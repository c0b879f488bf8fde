"""A planned run, and building its method."""

from dataclasses import dataclass
from pathlib import Path

import torch

from odgbench.data.split import split_source
from odgbench.data.task import ImageSet, Task
from odgbench.engine.backbones import Backbone
from odgbench.engine.batches import Decoded
from odgbench.engine.device import memory_format, seed_all
from odgbench.engine.evaluate import Evaluation
from odgbench.engine.kit import Kit
from odgbench.engine.method import Context, Method
from odgbench.engine.models import ModelFolder
from odgbench.engine.plugins import MethodRef
from odgbench.engine.pretrained import BackboneInfo
from odgbench.record import Origin
from odgbench.registry import DATASETS
from odgbench.spec import ENGINE_VERSION, RunSpec


@dataclass(frozen=True)
class Run:
    """All that a process needs to carry out a spec."""

    spec: RunSpec
    origin: Origin
    method: MethodRef
    backbone: BackboneInfo
    task: Task
    image_passes: float  # the method's estimate for one model
    tsne: bool = False

    @property
    def title(self) -> str:
        spec = self.spec
        changed = "".join(f" {name}={value}" for name, value in spec.changed.items())
        split = "" if spec.standard_split else f" ({len(spec.known)} known)"
        return f"{spec.label}{changed}, {spec.dataset}/{spec.source.name}{split}, seed {spec.seed}"

    def has_planned_code(self) -> bool:
        """A queued job imports its code later than the command that planned it."""
        planned = (self.spec.engine_version, self.spec.method_version)
        return planned == (ENGINE_VERSION, self.method.version())

    def targets_by_model(self) -> dict[str, list[ImageSet]]:
        """The targets under each training key: one key, unless the method sees its target."""
        grouped: dict[str, list[ImageSet]] = {}
        for target in self.task.targets:
            grouped.setdefault(self.spec.training_key(target.spec), []).append(target)
        return grouped or {self.spec.training_key(self.spec.source): []}

    def kit(self, evaluation: Evaluation, folder: ModelFolder) -> Kit:
        method, ref, dataset = evaluation.method, self.method, self.origin.dataset
        if dataset not in DATASETS:
            dataset = str(Path(dataset).expanduser().absolute())
        # A subclass with a `fit` of its own may learn more than its parent lists.
        lineage = (vars(each) for each in type(method).__mro__)
        names = next(each for each in lineage if "fit" in each or "fitted" in each).get(
            "fitted", ()
        )
        return Kit(
            step=evaluation.step,
            weights=folder.fingerprint(evaluation.step),
            threshold=evaluation.threshold,
            backbone=self.backbone,
            method=":".join(map(str, filter(None, [ref.file, ref.name, ref.variant]))),
            dataset=dataset,
            labels=self.task.source.labels,
            groups=self.task.source.groups,
            fitted={name: getattr(method, name) for name in names},
        )

    def build(
        self,
        target: ImageSet | None,
        device: torch.device,
        scratch: Path,
        *,
        to_train: bool = False,
    ) -> Method:
        """An untrained method. This is the one place where data is handed to one."""
        spec, source = self.spec, self.task.source
        method = (self.method.trainer() if to_train else self.method).load()
        # Training gets the defaults of post-hoc settings, so those cannot shape the weights.
        settings = method.Settings.stored(
            spec.settings if to_train else spec.settings | spec.fit_settings
        )
        train, validation = split_source(source, spec.seed)
        unlabelled = None
        if spec.uses_target and target:
            order = (spec.seed, 1)
            unlabelled = Decoded(target, device, labelled=False, flip=settings.flip, order=order)
        seed_all(device, spec.seed)
        context = Context(
            settings=settings,
            backbone=Backbone(self.backbone, settings, spec.precision).to(device),
            classes=len(spec.known),
            source=Decoded(source, device, subset=train, flip=settings.flip, order=(spec.seed, 0)),
            validation=Decoded(source, device, subset=validation),
            target=unlabelled,
            seed=spec.seed,
            device=device,
            scratch=scratch,
        )
        return method(context).to(device).to(memory_format=memory_format(device))
