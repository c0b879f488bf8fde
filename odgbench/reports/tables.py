"""Which tables the options of `odgbench table` ask for."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from odgbench.errors import UsageError
from odgbench.metrics import METRICS
from odgbench.names import choose, fold, split_names
from odgbench.registry import DATASETS, METHODS
from odgbench.reports.interval import comparison_tables
from odgbench.reports.overview import overview
from odgbench.reports.results import Results
from odgbench.reports.selection import study_parts
from odgbench.reports.study_tables import View, study_tables
from odgbench.reports.table import Table
from odgbench.request import BUDGETS, Request
from odgbench.studies.catalogue import COST
from odgbench.studies.matching import matching, stored_label
from odgbench.studies.planning import is_benchmark
from odgbench.studies.study import load_study

Names = str | Sequence[str]


def listed(names: Names) -> tuple[str, ...]:
    """From a string with commas, or a list of such."""
    joined = names if isinstance(names, str) else ",".join(names)
    return tuple(split_names(joined))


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


def _as_run_takes(options: Request, results: Results) -> Request:
    """Tables name a folder without its path and a class without its file, but commands cannot."""
    runs = results.finished + results.failed

    def method(name: str) -> str:
        known = dict.fromkeys([*METHODS.names(), *(run.spec.method for run in runs)])
        if ".py" not in name and stored_label(name).partition(":")[0] not in map(fold, known):
            choose(name, known, "method")
        found = matching(runs, Request(methods=(name,)), exact=False) if ".py" not in name else []
        return next((run.origin.method for run in found if ".py:" in run.origin.method), name)

    def dataset(name: str) -> str:
        if is_benchmark(name) or Path(name).expanduser().is_dir():
            return name
        if not (found := matching(runs, Request(dataset=name), exact=False)):
            choose(name, sorted({*DATASETS.names(), *(r.spec.dataset for r in runs)}), "dataset")
        paths = (run.origin.dataset for run in found)
        return next((path for path in paths if matching(found, Request(dataset=path), False)), name)

    methods = tuple(map(method, options.methods))
    return replace(options, methods=methods, dataset=options.dataset and dataset(options.dataset))


def make_tables(name: str | None, results: Results, view: View, compare: Names = ()) -> list[Table]:
    if compare and (view.metrics or view.per_target):
        raise UsageError(
            "--compare gives hs over all targets: leave out --metrics and --per-target."
        )
    diagnostics = sorted({key for run in results.finished for key in run.diagnostics})
    metrics = (choose(metric, [*METRICS, COST, *diagnostics], "metric") for metric in view.metrics)
    view = replace(view, metrics=tuple(dict.fromkeys(metrics)))
    if name is None:
        results = narrowed(results, view.options)
        return comparison_tables(results, listed(compare)) if compare else overview(results, view)
    study = load_study(name)
    view = replace(view, options=_as_run_takes(view.options, results))
    if not compare:
        if tables := study_tables(study, results, view):
            return tables
        raise UsageError(f"No dataset of {name} has the source {', '.join(view.options.sources)}.")
    parts = study_parts(study, results, view.options)
    keys = {run.key for part in parts for run in part.results.finished}
    own = results.narrow(lambda records: [run for run in records if run.key in keys])
    return comparison_tables(own, listed(compare))
