"""Which tables the options of `odgbench table` ask for."""

from collections.abc import Sequence
from dataclasses import replace

from odgbench.errors import UsageError
from odgbench.metrics import METRICS
from odgbench.names import choose
from odgbench.reports.interval import comparison_tables
from odgbench.reports.overview import overview
from odgbench.reports.results import Results
from odgbench.reports.selection import study_parts
from odgbench.reports.study_tables import View, study_tables
from odgbench.reports.table import Table
from odgbench.request import BUDGETS, Request
from odgbench.studies.catalogue import COST
from odgbench.studies.matching import matching
from odgbench.studies.study import load_study

Names = str | Sequence[str]


def listed(names: Names) -> tuple[str, ...]:
    """From a string with commas, or a list of such."""
    joined = names if isinstance(names, str) else ",".join(names)
    return tuple(filter(None, map(str.strip, joined.split(","))))


def filters(
    method: Names = (),
    dataset: str | None = None,
    budget: str | None = None,
    backbone: str | None = None,
    source: Names = (),
) -> Request:
    return Request(
        methods=listed(method),
        dataset=dataset,
        sources=listed(source),
        budget=choose(budget, BUDGETS, "budget") if budget else None,
        backbone=backbone,
    )


def narrowed(results: Results, options: Request) -> Results:
    if options == Request():
        return results
    found = results.narrow(lambda records: matching(records, options, exact=False))
    if results.finished and not (found.finished or found.failed):
        stored = {
            "datasets": {run.spec.dataset for run in results.finished},
            "methods": {run.spec.method for run in results.finished},
            "sources": {run.spec.source.name for run in results.finished},
            "budgets": {run.spec.budget for run in results.finished},
            "backbones": {run.spec.backbone for run in results.finished},
        }
        have = "; ".join(f"{kind} {', '.join(sorted(names))}" for kind, names in stored.items())
        raise UsageError(f"No run matches these options. There are runs of the {have}.")
    return found


def make_tables(name: str | None, results: Results, view: View, compare: Names = ()) -> list[Table]:
    diagnostics = sorted({key for run in results.finished for key in run.diagnostics})
    metrics = (choose(metric, [*METRICS, COST, *diagnostics], "metric") for metric in view.metrics)
    view = replace(view, metrics=tuple(dict.fromkeys(metrics)))
    if name is None:
        results = narrowed(results, view.options)
        return comparison_tables(results, listed(compare)) if compare else overview(results, view)
    study = load_study(name)
    if not compare:
        return study_tables(study, results, view)
    parts = study_parts(study, results, view.options)
    keys = {run.key for part in parts for run in part.results.finished}
    own = results.narrow(lambda records: [run for run in records if run.key in keys])
    return comparison_tables(own, listed(compare))
