"""The stored runs that belong to a study."""

from collections import defaultdict
from dataclasses import dataclass, replace

from odgbench.names import fold
from odgbench.record import Record
from odgbench.reports.margins import is_margin
from odgbench.reports.panels import Panel, target_names
from odgbench.reports.results import Results
from odgbench.request import Request
from odgbench.spec import RunSpec
from odgbench.studies.matching import matching, stored_label
from odgbench.studies.planning import aim
from odgbench.studies.study import Study


@dataclass(frozen=True)
class Part:
    """A study's share of one dataset."""

    dataset: str
    requests: list[Request]
    results: Results
    declared: bool  # by the study or an option, not merely found among the runs

    @property
    def methods(self) -> list[str]:
        """As their runs are labelled, where they have any."""
        stored = {stored_label(run.spec.label): run.spec.label for run in self.results.finished}
        named = dict.fromkeys(name for request in self.requests for name in request.methods)
        return [stored.get(stored_label(name), name) for name in named]

    @property
    def sources(self) -> list[str]:
        """The sources that it is limited to, if any."""
        if not all(request.sources for request in self.requests):
            return []
        return list(dict.fromkeys(name for request in self.requests for name in request.sources))


def study_parts(study: Study, results: Results, options: Request) -> list[Part]:
    by_dataset = defaultdict(list)
    for request in aim(study, options):
        by_dataset[str(request.dataset)].append(request)
    parts = [_part(study, results, options, *each, True) for each in by_dataset.items()]
    if study.any_dataset and not options.dataset:
        stored = {run.spec.dataset for run in results.finished + results.failed}
        for name in sorted(stored):
            if fold(name) not in map(fold, by_dataset):
                requests = aim(study, replace(options, dataset=name))
                parts.append(_part(study, results, options, name, requests, False))
    return parts


def _part(
    study: Study,
    results: Results,
    options: Request,
    dataset: str,
    requests: list[Request],
    declared: bool,
) -> Part:
    def pick(records: list[Record]) -> list[Record]:
        if study.any_method and not options.methods:
            found = matching(records, replace(requests[0], methods=()), exact=False)
            # The margin grid has its own tables, and ranking it would select on the test set.
            return [run for run in found if not is_margin(run.spec.label)]
        return list(
            {
                run.key: run
                for request in requests
                for run in matching(records, request, exact=not study.any_method)
                if request.known or request.unknown or _has_split(study, run.spec)
            }.values()
        )

    return Part(dataset, requests, results.narrow(pick), declared)


def _has_split(study: Study, spec: RunSpec) -> bool:
    if study.layout == "known-classes":
        return is_split_by_count(spec)
    return study.any_method or spec.standard_split


def is_split_by_count(spec: RunSpec) -> bool:
    return max(spec.known) < min(spec.unknown)


def count_series(panels: list[Panel]) -> dict[str, list[Panel]]:
    """The panels that differ in the number of known classes alone, by title."""
    series = defaultdict(list)
    for panel in panels:
        spec = panel.spec
        classes = frozenset(spec.known + spec.unknown)
        tasks = frozenset((name, *target_names(task)) for name, task in panel.tasks.items())
        series[panel.setting, spec.backbone_weights, spec.engine_version, classes, tasks].append(
            panel
        )
    titles = [key[0] for key in series]
    return {
        title + f", series {titles[: index + 1].count(title)}" * (titles.count(title) > 1): each
        for index, (title, each) in enumerate(zip(titles, series.values(), strict=True))
    }
