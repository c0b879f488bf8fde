"""A study's tables, with what is missing from them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from statistics import mode
from typing import Any

from odgbench.errors import UsageError
from odgbench.names import fold
from odgbench.reports.commands import command, conditions_of, options_of, treatment_of
from odgbench.reports.frame import panel_lines
from odgbench.reports.margins import grid_table, grids, is_margin
from odgbench.reports.notes import failure_tables, find_gaps, gap_notes, some
from odgbench.reports.panels import Panel, Scope
from odgbench.reports.published import BACKBONES, PER_SAMPLE, published_sources
from odgbench.reports.results import Results
from odgbench.reports.scores import Layout, score_table, split_note
from odgbench.reports.selection import Part, count_series, study_parts
from odgbench.reports.table import Fields, Note, Table
from odgbench.request import DEFAULT_SEEDS, Request
from odgbench.studies.matching import matching, stored_label
from odgbench.studies.planning import is_benchmark, known_counts
from odgbench.studies.study import Study


@dataclass(frozen=True)
class View:
    """The options of `odgbench table`."""

    options: Request = field(default_factory=Request)
    metrics: tuple[str, ...] = ()
    per_target: bool = False
    not_run: bool = True  # give lines, and whole tables, to what has no run


def study_tables(study: Study, results: Results, view: View) -> list[Table]:
    parts = study_parts(study, results, view.options)
    has_runs = any(part.results.finished for part in parts)
    tables = []
    for part in parts:
        panels = part.results.panels()
        tables += StudyPart(study, part, view).tables(panels)
        if not (view.not_run and part.declared) or (study.any_method and has_runs):
            continue
        begun = {request for panel in panels for request in part.requests_for(panel)}
        if waiting := [request for request in part.requests if request not in begun]:
            tables += StudyPart(study, replace(part, requests=waiting), view).empty_tables()
    failed = [run for part in parts for run in part.results.failed]
    return tables + failure_tables(failed, results.option)


@dataclass(frozen=True)
class StudyPart:
    study: Study
    part: Part
    view: View

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.view.metrics or self.study.metrics + self.study.diagnostics

    def tables(self, panels: list[Panel]) -> list[Table]:
        if self.study.layout == "known-classes":
            return [self._by_count(*each) for each in count_series(panels).items()]
        tables = []
        for panel in panels:
            *_, last = made = self._draw(panel.title, panel)
            last.data = self._data(panel)
            for table in made:
                table.notes += chain(*self._missing(panel))
            tables += made
        return tables

    def empty_tables(self) -> list[Table]:
        """Only the published figures, if the study has any, and the command that runs it."""
        dataset = self.part.dataset
        tables = self._draw(dataset, None) if published_sources(dataset) else []
        if self.study.layout == "known-classes" or not self.study.published or not tables:
            tables = [Table(f"{self.study.title}: {dataset}")]
        for table in tables:
            table.notes.append(Note("Not run. To run it:", self._command()))
        return tables

    def _draw(self, title: str, panel: Panel | None) -> list[Table]:
        study, methods = self.study, self.part.methods
        title = f"{study.title}: {title}"
        dataset = panel.spec.dataset if panel else self.part.dataset
        if study.layout == "margins":
            if not all(map(is_margin, methods)):
                raise UsageError("The margins layout takes only sodgnet:margin_... methods.")
            scopes = panel.scopes(self.view.per_target)[:-1] if panel else [Scope()]
            scopes += [Scope()] * bool(panel and len(panel.tasks) > 1)
            tables = [
                grid_table(title, grid, scope, metric)
                for grid in grids(dataset, panel, methods)
                for scope in scopes
                for metric in self.metrics
            ]
        else:
            is_list = study.layout == "scores" and not study.any_method
            layout = Layout(
                self.metrics,
                per_target=self.view.per_target,
                across=is_list,
                ranked=study.layout == "ranking",
                brief=study.any_method,
                published=study.published,
                order=tuple(methods),
                absent=self._absent(panel) if self.view.not_run and is_list else (),
                sources=tuple(self.part.sources),
            )
            tables = [score_table(title, dataset, panel, layout)]
        for table in tables:
            table.notes[:0] = [Note(study.note)] * bool(study.note)
        return tables

    def _by_count(self, title: str, panels: list[Panel]) -> Table:
        """The tables of all numbers of known classes as one."""
        merged = Table(f"{self.study.title}: {title}")
        counts = [len(panel.spec.known) for panel in panels]
        for panel, known in zip(panels, counts, strict=True):
            (table,) = self._draw(title, panel)
            label = (
                panel.title.removeprefix(f"{title}, ") if counts.count(known) > 1 else str(known)
            )
            merged.columns, merged.labels = [("", "known"), *table.columns], table.labels + 1
            merged.lines += [["" if i else label, *line] for i, line in enumerate(table.lines)]
            merged.notes += [note for note in table.notes if note != split_note(panel)]
        first = panels[0]
        # A folder's counts depend on what its sources hold, which no record says.
        classes = len(first.spec.known) + len(first.spec.unknown)
        expected = known_counts(classes) if is_benchmark(first.spec.dataset) else counts
        own, by_study = zip(*map(self._missing, panels), strict=True)
        merged.notes += chain(*own)
        lacking = [
            str(known)
            for known in ([] if self.view.options.known else expected)
            if known not in counts or by_study[counts.index(known)]
        ]
        if lacking:
            seeds = tuple(sorted(set().union(*map(self._seeds, panels))))
            started = {run.spec.seed for panel in panels for run in panel.records}
            unstarted = some(str(seed) for seed in seeds if seed not in started)
            text = f"Runs are missing with {some(lacking, 6)} known classes"
            text += f" (seeds not run: {unstarted})" * bool(unstarted) + ". To run them:"
            merged.notes.append(Note(text, self._command(first, known=(), unknown=(), seeds=seeds)))
        merged.notes = list(dict.fromkeys(merged.notes))
        merged.data = chain.from_iterable(map(self._data, panels))
        return merged

    def _absent(self, panel: Panel | None) -> tuple[str, ...]:
        """The methods with no run here, each with the options that the study gives it."""
        records = panel.records if panel else []
        absent = []
        for request in self.part.requests_for(panel) if panel else self.part.requests:
            found = matching(records, request, exact=not self.study.any_method)
            present = {stored_label(run.spec.label) for run in found}
            options = " ".join(options_of(treatment_of(request)))
            absent += [
                f"{name} ({options})" if options else name
                for name in request.methods
                if stored_label(name) not in present
            ]
        return tuple(dict.fromkeys(absent))

    def _sources(self, panel: Panel) -> list[str]:
        """Those that the panel should have, if not the dataset's usual ones."""
        if wanted := set(map(fold, self.part.sources)):
            return [name for name in panel.sources if fold(name) in wanted]
        is_listed = any(self.part.dataset in runs.datasets for runs in self.study.runs)
        # Not every domain of a folder can be a source, so expect those that have been one.
        return [] if is_listed or is_benchmark(panel.spec.dataset) else list(panel.tasks)

    def _seeds(self, panel: Panel) -> set[int]:
        """Those that every row should have."""
        seeds = {run.spec.seed for row in panel.rows if not row.reference for run in row.records}
        if not seeds or (self.view.not_run and not self.study.any_method):
            seeds |= {seed for each in self.part.requests for seed in each.seeds or DEFAULT_SEEDS}
        return seeds

    def _missing(self, panel: Panel) -> tuple[list[Note], list[Note]]:
        """The gaps that need commands of their own, and those that the study's command fills."""
        study, sources, seeds = self.study, self._sources(panel), self._seeds(panel)
        methods = self.part.methods
        gaps = find_gaps(panel, seeds, sources)
        plain = [
            gap
            for gap in ([] if study.any_method else gaps)
            if gap.row.name == gap.row.spec.label in methods
            and set(gap.sources) <= set(sources or panel.spec.standard_sources)
        ]
        spec = panel.spec
        # On another backbone, some methods cannot run, and the rest may need other settings.
        is_usual = spec.standard_split and spec.backbone == BACKBONES.get(
            spec.dataset, spec.backbone
        )
        is_expected = self.part.declared and is_usual
        absent = self._absent(panel) if is_expected or not study.any_method else ()
        texts = [f"Not run: {some(absent)}."] * bool(absent)
        texts += [f"Missing: {some(map(str, plain), 2)}."] * bool(plain)
        notes = gap_notes(
            panel, [gap for gap in gaps if gap not in plain], self.part.results.option
        )
        if not texts:
            return notes, []
        offer = self._command(panel, seeds=tuple(sorted(seeds)))
        return notes, [Note(f"{' '.join(texts)} To run them:", offer)]

    def _command(self, panel: Panel | None = None, **changes: Any) -> str:
        """The study with the view's options, under the panel's conditions."""
        part = self.part
        given = {name: value for name, value in vars(self.view.options).items() if value}
        # Less the domains of other datasets.
        given |= {n: getattr(part.requests[0], n) for n in ("sources", "targets") if n in given}
        given["dataset"] = part.dataset
        request, precision = Request(**given), []
        if panel:
            # A filter, or a stored folder's name, can be short for what `run` takes.
            given.pop("backbone", None)
            if not (part.declared and Path(part.dataset).expanduser().is_dir()):
                del given["dataset"]
            if not part.sources:
                given["sources"] = tuple(self._sources(panel))
            request = replace(conditions_of(panel.rows[0].first, panel), **changes | given)
            if own := [row.spec.precision for row in panel.rows if not row.reference]:
                precision = ["--precision", mode(own)]
        study = ["run", "--study", self.study.name]
        return command(study, options_of(request), precision, results=part.results.option)

    def _data(self, panel: Panel) -> Iterator[Fields]:
        metrics = list(self.metrics)
        if self.study.published and not self.view.metrics:
            metrics += [PER_SAMPLE[metric] for metric in self.metrics if metric in PER_SAMPLE]
        return panel_lines(panel, metrics, self.view.per_target)
