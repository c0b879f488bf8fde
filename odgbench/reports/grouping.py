"""Sorting runs into panels, rows and cells."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from odgbench.record import Record
from odgbench.reports.naming import name_panels, name_rows
from odgbench.reports.panels import Panel, Row, all_settings, has_standard_targets
from odgbench.spec import RunSpec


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
        name_rows(panel.rows)
    name_panels(panels)
    return sorted(panels, key=lambda p: (p.spec.dataset, len(p.spec.known), p.title))


def _conditions(spec: RunSpec) -> Hashable:
    split = spec.known, spec.unknown, spec.standard_split, spec.standard_sources
    backbone = spec.backbone, spec.backbone_weights
    return spec.dataset, split, backbone, spec.budget, spec.engine_version


def _treatment(spec: RunSpec) -> Hashable:
    method = spec.label, spec.method_version, spec.trainer, spec.uses_target
    settings = spec.tuning_trials or tuple(frozenset(each.items()) for each in all_settings(spec))
    return method, settings, spec.precision, spec.select, spec.score, spec.threshold


def _has_same_settings(row: Row, spec: RunSpec) -> bool:
    """False where tuning chose two winners for one source."""
    cell = row.cells.get(spec.source.name)
    return not cell or all_settings(next(iter(cell.values())).spec) == all_settings(spec)
