"""The stored runs that belong to a study."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache

from odgbench.names import fold
from odgbench.record import Record
from odgbench.reports.margins import is_margin
from odgbench.reports.panels import Panel, target_names
from odgbench.reports.results import Results
from odgbench.request import Request
from odgbench.spec import RunSpec
from odgbench.studies.matching import matching, stored_label
from odgbench.studies.planning import aim, is_benchmark, within_domains
from odgbench.studies.study import Study, load_study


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

    def only_methods(self, names: tuple[str, ...]) -> "Part":
        """Expecting runs of no other methods, if any are named."""
        wanted = set(map(stored_label, names))
        requests = [
            replace(each, methods=tuple(m for m in each.methods if stored_label(m) in wanted))
            for each in self.requests
        ]
        return replace(self, requests=requests) if names else self

    def requests_for(self, panel: Panel) -> list[Request]:
        """Those whose runs would join this panel."""
        return [
            each
            for each in self.requests
            if matching(
                [panel.rows[0].first],
                Request(known=each.known, budget=each.budget, backbone=each.backbone),
                exact=False,
            )
        ]

    @property
    def sources(self) -> list[str]:
        """The sources that it is limited to, if any."""
        if not all(request.sources for request in self.requests):
            return []
        return list(dict.fromkeys(name for request in self.requests for name in request.sources))


def study_parts(study: Study, results: Results, options: Request) -> list[Part]:
    by_dataset: dict[str, list[Request]] = {}
    for request in aim(study, options):
        requests = by_dataset.setdefault(name := str(request.dataset), [])
        # A folder need not be at hand, so its domains cannot be looked up.
        narrow = (options.sources or options.targets) and is_benchmark(name)
        if fitting := (within_domains(request) if narrow else request):
            requests.append(fitting)
    parts = [_part(study, results, options, *each, True) for each in by_dataset.items() if each[1]]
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
        if study.layout == "known-classes":
            return _by_count(records, requests, options)
        if study.any_method and not options.methods:
            found = matching(records, replace(requests[0], methods=()), exact=False)
            # The margin grid has its own tables, and ranking it would select on the test set.
            return [run for run in found if not is_margin(run.spec.label)]
        by_key = {
            run.key: run
            for request in requests
            for run in matching(records, request, exact=not study.any_method)
            if request.known or request.unknown or study.any_method or not _is_resplit(run.spec)
        }
        # They have a table of their own, and would add a nearly empty one to every other.
        if not (study.any_method or any(request.backbone for request in requests)):
            for request in _stronger_requests():
                for run in matching(list(by_key.values()), request):
                    del by_key[run.key]
        return list(by_key.values())

    return Part(dataset, requests, results.narrow(pick), declared)


@cache
def _stronger_requests() -> list[Request]:
    return aim(load_study("stronger"), Request())


def _is_resplit(spec: RunSpec) -> bool:
    return not spec.standard_split and is_benchmark(spec.dataset)


def _by_count(records: list[Record], requests: list[Request], options: Request) -> list[Record]:
    """The runs whose first classes are the known ones, of any method that left the usual split."""
    runs = matching(records, replace(requests[0], methods=options.methods))
    splits = {run.spec.known for run in runs}
    ever_known = {name for known in splits for name in known}
    # A count passes over the classes that a folder's source lacks, which no run can know.
    skips = len(splits) > 1 and not is_benchmark(str(requests[0].dataset))

    def has_first_classes(spec: RunSpec) -> bool:
        last = max(map(fold, spec.known))
        return all(fold(name) > last for name in spec.unknown if name in ever_known or not skips)

    found = [run for run in runs if has_first_classes(run.spec)]
    resplit = {run.spec.label for run in found if options.known or not run.spec.standard_split}
    return [run for run in found if run.spec.label in resplit]


def count_series(panels: list[Panel]) -> dict[str, list[Panel]]:
    """The panels that differ in the number of known classes alone, by title."""
    series = defaultdict(list)
    for panel in panels:
        spec = panel.spec
        model = panel.setting, spec.backbone_weights, spec.engine_version
        tasks = frozenset((name, *target_names(task)) for name, task in panel.tasks.items())
        series[model, frozenset(spec.known + spec.unknown), tasks].append(panel)
    ordered = sorted(series.values(), key=len, reverse=True)
    titles = numbered([each[0].setting for each in ordered], ", series {}")
    return dict(zip(titles, ordered, strict=True))


def sweeps(results: Results, sources: tuple[str, ...] = ()) -> dict[str, list[Panel]]:
    """The series that have two or more splits besides the usual one."""
    parts = study_parts(load_study("known-classes"), results, Request(sources=sources))
    return {
        title: panels
        for part in parts
        for title, panels in count_series(part.results.panels()).items()
        if sum(not panel.spec.standard_split for panel in panels) > 1
    }


def without_sweeps(results: Results) -> Results:
    """Less the extra splits of a known-class sweep, each of which would get tables of its own."""
    panels = (panel for series in sweeps(results).values() for panel in series)
    keys = {run.key for panel in panels if not panel.spec.standard_split for run in panel.records}
    return results.narrow(lambda runs: [run for run in runs if run.key not in keys])


def numbered(names: list[str], suffix: str) -> list[str]:
    """With a number on each repeat."""
    repeats = (names[: index + 1].count(name) for index, name in enumerate(names))
    return [name + suffix.format(n) * (n > 1) for name, n in zip(names, repeats, strict=True)]
