"""Names that tell each row, and each panel, from the others."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TypeVar

from odgbench.reports.panels import Panel, Row, all_settings, assignments
from odgbench.spec import RunSpec, Value, digest

Named = TypeVar("Named")


def name_rows(rows: list[Row]) -> None:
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
    for describe in (_version, _own_defaults, _settings_hash):
        for twins in _twins(rows, [row.name for row in rows]):
            specs = [row.spec for row in twins]
            details = [describe(spec, specs) for spec in specs]
            for row, detail in zip(twins, details, strict=True):
                row.name += f" [{detail}]" * (len(set(details)) > 1)
    rows.sort(key=lambda row: (row.reference, row.spec.label, _by_value(row.changed), row.name))


def _version(spec: RunSpec, _: list[RunSpec]) -> str:
    return f"version {spec.method_version[:8]}"


def _own_defaults(spec: RunSpec, twins: list[RunSpec]) -> str:
    """The settings in which it differs from its twins. A run from before a setting lacks it."""
    own, *all_values = ({**each.settings, **each.fit_settings} for each in (spec, *twins))
    shared = set.intersection(*(set(values.items()) for values in all_values))
    lacking = sorted({name for values in all_values for name in values} - set(own))
    differing = assignments(dict(own.items() - shared))
    return ", ".join([*differing, *(f"before {name}" for name in lacking)])


def _settings_hash(spec: RunSpec, _: list[RunSpec]) -> str:
    return f"settings {digest([spec.trainer, *all_settings(spec)])[:6]}"


def _by_value(settings: Mapping[str, Value]) -> list[tuple[str, float, str]]:
    """An order in which steps=20 comes before steps=100."""
    return sorted(
        (key, value if isinstance(value, int | float) else 0, str(value))
        for key, value in settings.items()
    )


def name_panels(panels: list[Panel]) -> None:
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
