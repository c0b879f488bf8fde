"""Sorting runs into what may be averaged (a cell), and what may share a table (a panel).

A cell's runs differ in the seed alone. A row is one method, run one way, on each source. A panel
holds the rows that saw the same images, classes, backbone, budget and engine.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from odgbench.record import Record
from odgbench.reports.statistics import Estimate, estimate, mean
from odgbench.spec import RunSpec, Value, digest
from odgbench.studies.catalogue import COST

AVERAGE = "average"
POOLED = "pooled"

Named = TypeVar("Named")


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


def make_panels(records: Iterable[Record], reference: Iterable[Record] = ()) -> list[Panel]:
    """Group finished runs. The result does not depend on their order."""
    runs = [(run, False) for run in records] + [(run, True) for run in reference]
    runs.sort(key=lambda run: (not has_standard_targets(run[0].spec), run[1], run[0].key))
    by_conditions: dict[Hashable, list[Panel]] = defaultdict(list)
    by_treatment: dict[Hashable, list[Row]] = defaultdict(list)
    for record, is_reference in runs:
        spec, source = record.spec, record.spec.source.name
        alike = by_conditions[_conditions(spec)]
        panel = next((each for each in alike if each.admits(spec)), None)
        if panel is None:
            alike.append(panel := Panel())
        panel.tasks.setdefault(source, spec)
        rows = by_treatment[panel, is_reference, _treatment(spec)]
        row = next((each for each in rows if _has_same_settings(each, spec)), None)
        if row is None:
            rows.append(row := Row(record, is_reference))
            panel.rows.append(row)
        row.cells.setdefault(source, {})[spec.seed] = record
    panels = [panel for alike in by_conditions.values() for panel in alike]
    for panel in panels:
        panel.tasks = dict(sorted(panel.tasks.items()))
        _name_rows(panel.rows)
    _name_panels(panels)
    return sorted(panels, key=lambda p: (p.spec.dataset, len(p.spec.known), p.title))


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


def _conditions(spec: RunSpec) -> Hashable:
    split = spec.known, spec.unknown, spec.standard_split, spec.standard_sources
    backbone = spec.backbone, spec.backbone_weights
    return spec.dataset, split, backbone, spec.budget, spec.engine_version


def _task(spec: RunSpec) -> Hashable:
    targets = frozenset((each.name, each.fingerprint, each.notes) for each in spec.targets)
    return spec.source.fingerprint, spec.source.notes, targets, spec.standard_targets


def _treatment(spec: RunSpec) -> Hashable:
    method = spec.label, spec.method_version, spec.trainer, spec.uses_target
    settings = spec.tuning_trials or tuple(frozenset(each.items()) for each in _settings(spec))
    return method, settings, spec.precision, spec.select, spec.score, spec.threshold


def _settings(spec: RunSpec) -> tuple[dict[str, Value], ...]:
    return spec.settings, spec.fit_settings, spec.changed


def _has_same_settings(row: Row, spec: RunSpec) -> bool:
    """False where tuning chose two winners for one source."""
    cell = row.cells.get(spec.source.name)
    return not cell or _settings(next(iter(cell.values())).spec) == _settings(spec)


def _name_rows(rows: list[Row]) -> None:
    has_own = not all(row.reference for row in rows)
    precisions = {row.spec.precision for row in rows}
    # Away from the rest of its sweep, the run at the default values is the ordinary run.
    in_sweep = {row: any(run.origin.swept for run in row.records) for row in rows}
    swept_methods = {row.spec.label for row in rows if in_sweep[row] and row.changed}
    for row in rows:
        spec = row.spec
        row.swept = spec.label in swept_methods and in_sweep[row]
        details = [*assignments(row.changed)]
        details += [f"tuned, {spec.tuning_trials} trials"] * bool(spec.tuning_trials)
        details += [f"select {spec.select}"] * (spec.select != "last")
        details += [f"score {spec.score}"] * (spec.score != "native")
        details += [f"threshold {spec.threshold}"] * (spec.threshold != "native")
        details += [spec.precision] * (len(precisions) > 1) + ["reference"] * (
            row.reference and has_own
        )
        row.name = f"{spec.label} ({', '.join(details)})" if details else spec.label
    for twins in _twins(rows, [row.name for row in rows]):
        for row in twins:
            row.name += f" [version {row.spec.method_version[:8]}]"
    for twins in _twins(rows, [row.name for row in rows]):
        for row in twins:
            row.name += f" [settings {digest([row.spec.trainer, *_settings(row.spec)])[:6]}]"
    rows.sort(key=lambda row: (row.reference, row.spec.label, _by_value(row.changed), row.name))


def _by_value(settings: Mapping[str, Value]) -> list[tuple[str, float, str]]:
    """An order in which steps=20 comes before steps=100."""
    return sorted(
        (key, value if isinstance(value, int | float) else 0, str(value))
        for key, value in settings.items()
    )


def _name_panels(panels: list[Panel]) -> None:
    for panel in panels:
        spec = panel.spec
        split = f", {len(spec.known)} known classes" * (not spec.standard_split)
        panel.title = panel.setting + split
    for twins in _twins(panels, [panel.title for panel in panels]):
        facts = {
            "engine": [str(panel.spec.engine_version) for panel in twins],
            "weights": [panel.spec.backbone_weights[:6] for panel in twins],
            "split": [digest([panel.spec.known, panel.spec.unknown])[:6] for panel in twins],
            "data": [panel.data for panel in twins],
        }
        for fact, values in facts.items():
            for panel, value in zip(twins, values, strict=True):
                panel.title += f", {fact} {value}" * (len(set(values)) > 1)


def _twins(items: list[Named], names: list[str]) -> list[list[Named]]:
    by_name = defaultdict(list)
    for item, name in zip(items, names, strict=True):
        by_name[name].append(item)
    return [group for group in by_name.values() if len(group) > 1]
