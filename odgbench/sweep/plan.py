"""Expanding requests into runs. All bad input is refused here, before any training."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from odgbench import request as options
from odgbench.data.dataset import Dataset
from odgbench.data.loading import load_tasks, open_dataset
from odgbench.data.split import split_source
from odgbench.data.task import Task
from odgbench.engine.plugins import MethodRef, find_method
from odgbench.engine.pretrained import LENET, BackboneInfo, find_backbone
from odgbench.engine.run import Run
from odgbench.errors import UsageError
from odgbench.names import choose
from odgbench.record import Origin
from odgbench.request import Request
from odgbench.settings import Settings, recipes_for
from odgbench.spec import ENGINE_VERSION, RunSpec
from odgbench.sweep.assignments import grid, read_assignments
from odgbench.sweep.renamed import under_stored_name


@dataclass(frozen=True)
class Setup:
    """A method with its settings resolved: all of a run but the data and the seed."""

    request: Request  # with its defaults filled in
    dataset: Dataset
    method: MethodRef
    backbone: BackboneInfo
    settings: Settings
    defaults: Settings
    pinned: frozenset[str]  # the settings that the user or the variant gave
    origin: Origin
    tuning_trials: int = 0


class Planner:
    def __init__(
        self, data: Path, precision: str, results: Path | None = None, *, download: bool = True
    ) -> None:
        self._data, self._precision, self._download = data, precision, download
        self._results = results
        self._tasks: dict[object, list[Task]] = {}

    def runs(self, setups: Iterable[Setup]) -> list[Run]:
        unique: dict[str, Run] = {}
        for setup in setups:
            for task in self.tasks(setup):
                for seed in setup.request.seeds:
                    run = self.run(setup, task, seed)
                    if run.tsne or run.spec.key not in unique:
                        unique[run.spec.key] = run
        # Seed by seed, so that a sweep cut short has a first result for every row.
        return sorted(unique.values(), key=lambda run: run.spec.seed)

    def tasks(self, setup: Setup) -> list[Task]:
        request, size = setup.request, setup.settings.image_size
        split = {
            name: getattr(request, name) for name in ("sources", "targets", "known", "unknown")
        }
        key = (request.dataset, size, *split.values())
        if key not in self._tasks:
            tasks = load_tasks(
                setup.dataset, size=size, data=self._data, download=self._download, **split
            )
            if setup.dataset.root and self._results:
                tasks = under_stored_name(tasks, self._results)
            self._tasks[key] = tasks
        return self._tasks[key]

    def run(self, setup: Setup, task: Task, seed: int) -> Run:
        method, trainer, request = setup.method.load(), setup.method.trainer(), setup.request
        trained_as = trainer.load()
        reads_targets = trained_as.needs_target or "oracle" in (request.select, request.threshold)
        if not task.targets and (reads_targets or request.tsne):
            raise UsageError(
                f"{task.dataset} has one domain only, but OSDAP, oracle rules and t-SNE need a "
                "target. Add a second domain's folder."
            )
        source_images = len(split_source(task.source, seed)[0])
        try:
            method.check(setup.settings, source_images)
        except UsageError as error:
            raise UsageError(f"{setup.method.name}: {error}") from None
        settings, fit_settings = setup.settings.partition()
        # What a post-hoc method adds to its trainer's settings cannot shape the weights.
        for name in [name for name in settings if name not in trained_as.Settings.model_fields]:
            fit_settings[name] = settings.pop(name)
        defaults, values = (s.model_dump(mode="json") for s in (setup.defaults, setup.settings))
        spec = RunSpec(
            engine_version=ENGINE_VERSION,
            method=setup.method.name,
            variant=setup.method.variant,
            method_version=setup.method.version(),
            trainer=f"{trainer.name}@{trainer.version()}",
            uses_target=trained_as.needs_target,
            settings=settings,
            fit_settings=fit_settings,
            changed={k: v for k, v in values.items() if v != defaults[k]},
            tuning_trials=setup.tuning_trials,
            backbone=setup.backbone.name,
            backbone_weights=setup.backbone.weights,
            precision=self._precision,
            dataset=task.dataset,
            known=task.known,
            unknown=task.unknown,
            standard_split=task.standard_split,
            standard_sources=task.standard_sources,
            standard_targets=task.standard_targets,
            source=task.source.spec,
            targets=tuple(target.spec for target in task.targets),
            seed=seed,
            **{name: getattr(request, name) for name in ("budget", "select", "score", "threshold")},
        )
        passes = method.image_passes(setup.settings, source_images)
        return Run(spec, setup.origin, setup.method, setup.backbone, task, passes, request.tsne)


def resolve(requests: Iterable[Request]) -> list[Setup]:
    """Look up every name and check every value. This reads no images."""
    filled = [_with_defaults(request) for request in requests]
    methods = {name: find_method(name) for request in filled for name in request.methods}
    return [setup for request in filled for setup in _setups(request, methods)]


def _with_defaults(request: Request) -> Request:
    score = choose(request.score or "native", options.SCORES, "score")
    rule = request.threshold or ("native" if score == "native" else "source95")
    threshold = choose(rule, options.THRESHOLDS, "threshold rule")
    if threshold == "native" != score:
        raise UsageError(
            f"A method's native threshold does not fit the {score} score. Use --threshold source95."
        )
    if any(not 0 <= seed < 2**32 for seed in request.seeds):
        raise UsageError("Seeds are whole numbers from 0 to 4294967295, as in --seeds 0,1,2.")
    return replace(
        request,
        methods=request.methods or options.DEFAULT_METHODS,
        dataset=request.dataset or options.DEFAULT_DATASET,
        seeds=request.seeds or options.DEFAULT_SEEDS,
        budget=choose(request.budget or options.DEFAULT_BUDGET, options.BUDGETS, "budget"),
        select=choose(request.select or "last", options.SELECTIONS, "selection"),
        score=score,
        threshold=threshold,
    )


def _setups(request: Request, methods: dict[str, MethodRef]) -> Iterator[Setup]:
    assert request.dataset
    assert request.budget
    assignments = read_assignments(request.settings, request.sweeps, list(methods.values()))
    dataset = open_dataset(request.dataset)
    backbone = find_backbone(request.backbone or dataset.backbone)
    recipes = recipes_for(
        request.budget,
        lenet=backbone == LENET,
        toy=dataset.toy,
        non_resnet=not backbone.has_stem,
        digits=dataset.backbone == LENET.name,
    )
    given = {"image_size": backbone.usual_size, "flip": dataset.flip}
    for name in request.methods:
        ref = methods[name]
        method = ref.load()
        variant = method.variants.get(ref.variant, {})
        defaults = method.Settings.resolve(recipes, given, variant)
        for values, swept in grid(assignments, ref):
            settings = method.Settings.resolve(recipes, given, variant, values)
            _check_backbone(ref, backbone, settings)
            named = backbone.origin or backbone.name
            origin = Origin(method=name, dataset=request.dataset, backbone=named, swept=swept)
            pinned = frozenset({**variant, **values})
            yield Setup(request, dataset, ref, backbone, settings, defaults, pinned, origin)


def _check_backbone(method: MethodRef, backbone: BackboneInfo, settings: Settings) -> None:
    if method.load().needs_stem and not backbone.has_stem:
        raise UsageError(
            f"{method.name} would use the backbone's first stage alone, and {backbone.name} "
            "cannot be split there. Use lenet or one of timm's ResNets."
        )
    if settings.freeze_backbone and backbone == LENET:
        raise UsageError("lenet starts from random weights, so freeze_backbone needs another.")
