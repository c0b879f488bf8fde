"""Bringing a stored run's model back: from the cache if it can, else from the run's data."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from odgbench import cache
from odgbench.data.loading import load_domains, open_dataset
from odgbench.data.task import ImageSet, NoPixels, Task
from odgbench.engine.device import choose_devices, prepare, seed_all
from odgbench.engine.evaluate import Evaluation
from odgbench.engine.execute import ensure_weights
from odgbench.engine.kit import Kit
from odgbench.engine.method import Method, Outputs
from odgbench.engine.models import ModelFolder
from odgbench.engine.plugins import find_method
from odgbench.engine.pretrained import BackboneInfo, find_backbone, stored_backbone
from odgbench.engine.run import Run
from odgbench.engine.scores import fit_score
from odgbench.errors import UsageError
from odgbench.locks import held
from odgbench.messages import say
from odgbench.names import choose
from odgbench.paths import PathLike, data_dir
from odgbench.record import Record
from odgbench.spec import DomainSpec
from odgbench.trained.finding import run_id


@dataclass(frozen=True)
class Model:
    record: Record
    method: Method
    score: Callable[[Outputs], Tensor]
    threshold: float

    @property
    def image_size(self) -> int:
        return self.method.settings.image_size


@dataclass(frozen=True)
class Restoration:
    """The options that `predict` and `export` share."""

    record: Record
    target: str | None = None
    dataset: PathLike | None = None
    data: PathLike | None = None
    device: str | None = None

    def model(self, precision: str | None = None) -> Model:
        """In the run's precision unless another is given."""
        device = torch.device(choose_devices(self.device)[0])
        prepare(device)
        folder = ModelFolder(self.record.spec.training_key(self._target))
        kit = Kit.load(folder.kit(self.record.key))
        if kit and kit.weights == folder.fingerprint(kit.step):
            try:
                return self._assemble(self._without_data(kit), kit, folder, device, precision)
            except NoPixels:
                pass
        run = self._with_data(kit)
        with held(cache.model_lock(folder.path.name), wait=True):
            if not (kit and kit.weights == folder.fingerprint(kit.step)):
                kit = self._remake(run, folder, device)
            return self._assemble(run, kit, folder, device, precision)

    @property
    def _target(self) -> DomainSpec:
        """The target whose model or threshold is meant, where those differ."""
        spec = self.record.spec
        targets = {target.name: target for target in spec.targets}
        if self.target:
            return targets[choose(self.target, targets, "target")]
        if len(targets) > 1 and (spec.uses_target or spec.threshold == "oracle"):
            raise UsageError(
                f"This run has a {'model' if spec.uses_target else 'threshold'} for each of its "
                f"targets. Choose one with --target: {', '.join(targets)}."
            )
        return (*spec.targets, spec.source)[0]

    @torch.no_grad()
    def _assemble(
        self, run: Run, kit: Kit, folder: ModelFolder, device: torch.device, precision: str | None
    ) -> Model:
        spec = run.spec.model_copy(update={"precision": precision or run.spec.precision})
        method = replace(run, spec=spec).build(self._images(run), device, folder.scratch).eval()
        folder.load(kit.step, method)
        for name, value in kit.fitted.items():
            setattr(method, name, value)
        if not kit.fitted:
            seed_all(device, spec.seed)
            method.fit()
        oracle = self.record.targets[self._target.name] if spec.threshold == "oracle" else None
        return Model(self.record, method, fit_score(spec.score, method), (oracle or kit).threshold)

    def _remake(self, run: Run, folder: ModelFolder, device: torch.device) -> Kit:
        # Selection is not repeated: the record says which checkpoint it chose.
        step = self.record.targets[self._target.name].step if self.record.targets else None
        notice = (
            f"The weights of run {run_id(self.record)} are not in the cache, so they are trained "
            "again. On other hardware or thread counts they may differ from those that were scored."
        )
        ensure_weights([run], folder.path.name, str(device), announce=lambda: say(notice))
        method = run.build(self._images(run), device, folder.scratch)
        evaluation = Evaluation(run.spec, method, folder, {})
        evaluation.score([], step)
        kit = run.kit(evaluation, folder)
        kit.save(folder.kit(self.record.key))
        return kit

    def _images(self, run: Run) -> ImageSet | None:
        return next((each for each in run.task.targets if each.spec == self._target), None)

    def _without_data(self, kit: Kit) -> Run:
        spec, rows = self.record.spec, np.arange(len(kit.labels))
        source = ImageSet(spec.source, kit.labels, kit.groups, None, rows)
        unread = np.zeros(self._target.images, np.int64)
        targets = (ImageSet(self._target, unread, unread, None, unread),) * spec.uses_target
        return self._run(kit.method, kit.backbone, source, targets)

    def _with_data(self, kit: Kit | None) -> Run:
        spec, origin = self.record.spec, self.record.origin
        backbone = kit.backbone if kit else stored_backbone(spec.backbone, spec.backbone_weights)
        try:
            backbone = backbone or find_backbone(origin.backbone)
        except UsageError as error:
            raise UsageError(
                f"Run {run_id(self.record)} needs its backbone, {origin.backbone}. If that has "
                "moved, give its `odgbench run` command again with the new path."
            ) from error
        if backbone.weights != spec.backbone_weights:
            raise UsageError(f"The weights of {origin.backbone} are no longer those of this run.")
        wanted = [spec.source, *[self._target] * spec.uses_target]
        named, size = str(self.dataset or (kit or origin).dataset), spec.settings["image_size"]
        assert isinstance(size, int)
        try:
            source, *targets = load_domains(
                open_dataset(named), spec, wanted, size, data_dir(self.data)
            )
        except UsageError as error:
            raise UsageError(
                f"Run {run_id(self.record)} needs its training images. {error} "
                "If they are elsewhere, give their folder with --dataset or --data."
            ) from None
        run = self._run((kit or origin).method, backbone, source, tuple(targets))
        return replace(run, origin=origin.model_copy(update={"dataset": named}))

    def _run(
        self, method: str, backbone: BackboneInfo, source: ImageSet, targets: tuple[ImageSet, ...]
    ) -> Run:
        spec = self.record.spec
        shared = set(Task.__annotations__) - {"source", "targets"}
        task = Task(
            **{name: getattr(spec, name) for name in shared}, source=source, targets=targets
        )
        run = Run(spec, self.record.origin, find_method(method), backbone, task, image_passes=0)
        if not run.has_planned_code():
            raise UsageError(
                f"{method} has changed since run {run_id(self.record)} was trained. "
                "Go back to that version, or train the run again."
            )
        return run
