"""The tidy frame: one line per cell, with everything that tells it from another."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from odgbench.reports.panels import Panel, Row, Scope, assignments, target_names
from odgbench.reports.published import (
    PER_SAMPLE,
    is_comparable,
    looks_per_sample,
    published_for,
)
from odgbench.reports.statistics import Estimate
from odgbench.reports.table import Fields
from odgbench.spec import digest

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = (
    *("dataset", "method", "variant", "backbone", "budget", "source", "metric"),
    *("mean", "std", "seeds", "published", "difference", "published_in", "sees_targets"),
    *("target", "targets", "split", "known_classes", "settings", "swept", "tuning_trials"),
    *("select", "score", "threshold", "precision", "reference", "identity", "data_notes"),
)
ORACLE_METRIC = "hs_oracle"


def tidy_lines(panel: Panel, row: Row, scope: Scope, found: dict[str, Estimate]) -> list[Fields]:
    if not found:
        return []
    spec = row.spec
    runs = next(iter(row.runs(scope).values()))
    domains = [each for run in runs for each in (run.spec.source, *run.spec.targets)]
    all_but_seed = [run.spec.model_dump_json(exclude={"seed"}) for run in runs]
    shared: Fields = {
        "dataset": spec.dataset,
        "method": spec.method,
        "variant": spec.variant,
        "backbone": spec.backbone,
        "budget": spec.budget,
        "source": scope.source_name,
        "target": scope.target_name,
        "targets": " ".join(sorted({name for run in runs for name in target_names(run.spec)})),
        "split": "standard" if spec.standard_split else " ".join(spec.known),
        "known_classes": len(spec.known),
        "settings": " ".join(assignments(row.changed if len(runs) > 1 else runs[0].spec.changed)),
        "swept": row.swept,
        "tuning_trials": spec.tuning_trials,
        "select": spec.select,
        "score": spec.score,
        "threshold": spec.threshold,
        "precision": spec.precision,
        "reference": row.reference,
        "identity": digest(all_but_seed),
        "data_notes": " ".join(sorted({note for each in domains for note in each.notes})),
    }
    figures = published_for(row, scope)
    if looks_per_sample(row):
        figures = figures | {PER_SAMPLE[m]: figures[m] for m in PER_SAMPLE if m in figures}
    comparable = is_comparable(panel, scope)
    lines = []
    for metric, ours in found.items():
        line = shared | {"metric": metric, "mean": ours.mean, "std": ours.sd, "seeds": ours.seeds}
        line["sees_targets"] = spec.sees_targets or metric == ORACLE_METRIC
        if figure := figures.get(metric):
            line |= {"published": figure.value, "published_in": figure.paper}
            line["difference"] = ours.mean - figure.value if comparable else None
        lines.append(line)
    return lines


def panel_lines(panel: Panel, metrics: Sequence[str], per_target: bool = False) -> Iterator[Fields]:
    for scope in panel.scopes(per_target):
        for row in panel.rows:
            yield from tidy_lines(panel, row, scope, row.estimates(scope, metrics))


def distinct(lines: Iterable[Fields]) -> list[Fields]:
    """Without the repeats that come from tables which share runs."""
    cell = "identity", "reference", "source", "target", "metric", "versus"
    return list({tuple(map(line.get, cell)): line for line in lines}.values())


def columns_of(lines: Sequence[Fields]) -> list[str]:
    return list(dict.fromkeys([*COLUMNS, *(lines[0] if lines else ())]))


def to_frame(lines: Iterable[Fields]) -> "pd.DataFrame":
    import pandas as pd

    data = distinct(lines)
    numbers = dict.fromkeys(("mean", "std", "published", "difference"), float)
    return pd.DataFrame(data, columns=columns_of(data)).astype(numbers)
