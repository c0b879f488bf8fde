"""Runs that may be averaged (a cell), and runs that may share a table (a panel).

A cell's runs differ in the seed alone. A row is one method, run one way, on each source. A panel
holds the rows that saw the same images, classes, backbone, budget and engine.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from odgbench.record import Record
from odgbench.reports.statistics import Estimate, estimate, mean
from odgbench.spec import RunSpec, Value, digest
from odgbench.studies.catalogue import COST

AVERAGE = "average"
POOLED = "pooled"


@dataclass(frozen=True)
class Scope:
    """Which runs of a row make a figure. None averages over all sources, or over their targets."""

    source: str | None = None
    target: str | None = None
    pooled: bool = False  # the images of a source's targets, scored as one set

    @property
    def source_name(self) -> str:
        return AVERAGE if self.source is None else self.source

    @property
    def target_name(self) -> str:
        return POOLED if self.pooled else AVERAGE if self.target is None else self.target

    @property
    def is_whole(self) -> bool:
        return self.target is None and not self.pooled

    def __str__(self) -> str:
        return self.source_name if self.is_whole else f"{self.source} → {self.target_name}"


@dataclass(eq=False)
class Row:
    first: Record
    reference: bool  # from the project's own results, not the user's
    cells: dict[str, dict[int, Record]] = field(default_factory=dict)  # by source, then seed
    name: str = ""  # tells it from the other rows of its panel
    swept: bool = False

    @property
    def spec(self) -> RunSpec:
        return self.first.spec

    @property
    def records(self) -> list[Record]:
        return [record for cell in self.cells.values() for record in cell.values()]

    @property
    def changed(self) -> Mapping[str, Value]:
        """What the user set. A tuned row has none: its winner may differ from source to source."""
        return {} if self.spec.tuning_trials else self.spec.changed

    def runs(self, scope: Scope) -> dict[int, list[Record]]:
        """By seed. An average takes only the seeds that every source has."""
        sources = self.spec.standard_sources if scope.source is None else (scope.source,)
        cells = [self.cells.get(source, {}) for source in sources]
        seeds = set.intersection(*map(set, cells)) if cells else set()
        return {seed: [cell[seed] for cell in cells] for seed in sorted(seeds)}

    def estimates(self, scope: Scope, metrics: Iterable[str]) -> dict[str, Estimate]:
        """The metrics that its runs hold, averaged over targets, then sources, then seeds."""
        by_seed = self.runs(scope).values()
        found = {}
        for metric in metrics if by_seed else ():
            try:
                values = [mean([metric_of(run, scope, metric) for run in runs]) for runs in by_seed]
            except KeyError:
                continue
            found[metric] = estimate(values)
        return found


@dataclass(eq=False)
class Panel:
    tasks: dict[str, RunSpec] = field(default_factory=dict)  # by source: a run with its data
    rows: list[Row] = field(default_factory=list)
    title: str = ""  # tells it from the other panels

    @property
    def spec(self) -> RunSpec:
        return self.rows[0].spec

    @property
    def setting(self) -> str:
        parts = [self.spec.dataset, self.spec.backbone, f"{self.spec.budget} budget"]
        return ", ".join(parts + ["reference results"] * all(row.reference for row in self.rows))

    @property
    def records(self) -> list[Record]:
        return [record for row in self.rows for record in row.records]

    def only(self, rows: Iterable[Row]) -> "Panel":
        return Panel(self.tasks, list(rows), self.title)

    @cached_property
    def sources(self) -> list[str]:
        return list(dict.fromkeys([*self.spec.standard_sources, *self.tasks]))

    @cached_property
    def data(self) -> str:
        """A short identity of its images."""
        domains = [each for task in self.tasks.values() for each in (task.source, *task.targets)]
        return digest(sorted({(each.fingerprint, each.notes) for each in domains}))[:6]

    @property
    def headline(self) -> Scope:
        """The average where a row has it, else the source that most rows have."""
        if len(self.tasks) > 1 and any(row.runs(Scope()) for row in self.rows):
            return Scope()
        return Scope(max(self.tasks, key=lambda name: sum(name in row.cells for row in self.rows)))

    def scopes(self, per_target: bool = False) -> list[Scope]:
        """Each source that has a run, then the average."""
        found = []
        for source in filter(self.tasks.__contains__, self.sources):
            if per_target:
                found += [Scope(source, target) for target in target_names(self.tasks[source])]
                found.append(Scope(source, pooled=True))
            found.append(Scope(source))
        return [*found, Scope()]

    @cached_property
    def contenders(self) -> set[Row]:
        """The rows that may be ranked: the largest set that was given the same treatment."""
        leagues = defaultdict(list)
        for row in self.rows:
            if not row.spec.sees_targets and not row.swept:
                spec = row.spec
                treatment = assignments(row.changed), spec.tuning_trials, spec.select
                leagues[treatment, spec.precision].append(row)
        return max(map(set, leagues.values()), key=len, default=set[Row]())

    def admits(self, spec: RunSpec) -> bool:
        if spec.source.name in self.tasks:
            return _task(self.tasks[spec.source.name]) == _task(spec)
        seen = {each.name: each.fingerprint for t in self.tasks.values() for each in t.targets}
        same_images = all(seen.get(t.name, t.fingerprint) == t.fingerprint for t in spec.targets)
        # One `--targets` must give every source's targets.
        named = {*seen, *target_names(spec)}
        tasks = *self.tasks.values(), spec
        return same_images and all(set(target_names(t)) == named - {t.source.name} for t in tasks)


def target_names(spec: RunSpec) -> list[str]:
    return [target.name for target in spec.targets]


def has_standard_targets(spec: RunSpec) -> bool:
    return set(target_names(spec)) == set(spec.standard_targets)


def assignments(settings: Mapping[str, Value]) -> tuple[str, ...]:
    """The settings as `--set` takes them."""
    return tuple(
        f"{key}={value if isinstance(value, str) else str(value).lower()}"
        for key, value in sorted(settings.items())
    )


def metric_of(record: Record, scope: Scope, metric: str) -> float:
    if metric == COST:
        return record.train_seconds
    if metric in record.diagnostics and metric not in record.pooled:
        return record.diagnostics[metric]
    if scope.pooled:
        return record.pooled[metric]
    if scope.target is not None:
        return record.targets[scope.target].metrics[metric]
    return mean([result.metrics[metric] for result in record.targets.values()])


def _task(spec: RunSpec) -> Hashable:
    targets = frozenset((each.name, each.fingerprint, each.notes) for each in spec.targets)
    return spec.source.fingerprint, spec.source.notes, targets, spec.standard_targets


def all_settings(spec: RunSpec) -> tuple[dict[str, Value], ...]:
    return spec.settings, spec.fit_settings, spec.changed
