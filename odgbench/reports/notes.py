"""What a reader must be told under a table or figure."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from odgbench.messages import count
from odgbench.record import Record
from odgbench.reports.commands import Words, command, repeat
from odgbench.reports.panels import Panel, Row, assignments, has_standard_targets, target_names
from odgbench.reports.published import BACKBONES, published_sources
from odgbench.reports.table import Note, Table
from odgbench.spec import RunSpec

SEES_TARGETS = Note("† Target images or labels shaped this result, so it is never ranked.")
SWEPT = Note("‡ Part of a sweep. Picking the best target score is selection on the test set.")
_ADAPTED = Note("The style_ variants are our adaptations: the paper does not describe its own.")
_CPU = "The cpu budget is shorter than the paper's training."
_SMOKE = "The smoke budget trains for a few steps only: these scores mean nothing."
_MOST_NAMED = 4


def marked(row: Row) -> str:
    return row.name + " †" * row.spec.sees_targets + " ‡" * row.swept


def some(names: Iterable[str], most: int = _MOST_NAMED) -> str:
    listed = list(dict.fromkeys(names))
    if len(listed) <= most + 1:
        return ", ".join(listed)
    return f"{', '.join(listed[:most])} and {len(listed) - most:,} more"


def caveats(*panels: Panel) -> list[Note]:
    """The marks on their rows, and how their data and training differ from the protocol's."""
    rows = [row for panel in panels for row in panel.rows]
    notes = [SEES_TARGETS] * any(row.spec.sees_targets for row in rows)
    notes += [SWEPT] * any(row.swept for row in rows)
    notes += [_ADAPTED] * any(row.spec.label.startswith("sodgnet:style_") for row in rows)
    return notes + list(map(Note, dict.fromkeys(t for p in panels for t in departures(p))))


def departures(panel: Panel) -> list[str]:
    spec = panel.spec
    has_published = bool(published_sources(spec.dataset))
    unlike = ": not comparable with published figures." if has_published else "."
    texts = [_SMOKE] * (spec.budget == "smoke") + [_CPU] * (spec.budget == "cpu" and has_published)
    if has_published and not spec.standard_split:
        texts.append(f"The class split is not the standard one{unlike}")
    if has_published and spec.backbone != BACKBONES[spec.dataset]:
        texts.append(f"The paper's backbone is {BACKBONES[spec.dataset]}{unlike}")
    domains = []
    for source, task in panel.tasks.items():
        domains += [task.source, *task.targets]
        if not has_standard_targets(task):
            used, usual = ", ".join(target_names(task)), ", ".join(task.standard_targets)
            texts.append(f"Source {source} is scored on {used}, in place of {usual}{unlike}")
    notes = sorted({note for domain in domains for note in domain.notes})
    return texts + [f"Data: {' '.join(notes)}"] * bool(notes)


class Gap(NamedTuple):
    row: Row
    sources: tuple[str, ...]
    seeds: list[int]

    def __str__(self) -> str:
        return f"{self.row.name} on {some(self.sources)} ({_seeds(self.seeds)})"


def find_gaps(panel: Panel, seeds: set[int], sources: Sequence[str] = ()) -> list[Gap]:
    """The user's rows that lack one of these seeds on some source."""
    targets = {name for task in panel.tasks.values() for name in target_names(task)}
    is_standard = all(map(has_standard_targets, panel.tasks.values()))
    found = []
    for row in _latest_versions(panel):
        lacking = {
            name: gap
            for name in sources or dict.fromkeys([*panel.spec.standard_sources, *sorted(row.cells)])
            # The only target cannot also be a source.
            if (is_standard or targets != {name}) and (gap := seeds - set(row.cells.get(name, ())))
        }
        if lacking:
            found.append(Gap(row, tuple(lacking), sorted(set.union(*lacking.values()))))
    return found


def _latest_versions(panel: Panel) -> list[Row]:
    """The user's rows, less those of earlier code or defaults: no command adds to them."""
    rows = [row for row in panel.rows if not row.reference]
    runs = sorted((run for row in rows for run in row.records), key=lambda run: run.finished_at)
    versions = {run.spec.label: run.spec.method_version for run in runs}
    settings = {_asked_for(run.spec): run.spec.settings for run in runs}
    return [
        row
        for row in rows
        if row.spec.method_version == versions[row.spec.label]
        # A tuned row's settings differ from source to source.
        and (row.spec.tuning_trials or row.spec.settings == settings[_asked_for(row.spec)])
    ]


def _asked_for(spec: RunSpec) -> Hashable:
    return spec.label, assignments(spec.changed), spec.tuning_trials


def gap_notes(panel: Panel, gaps: Iterable[Gap], results: str | None) -> list[Note]:
    by_command: dict[Words, list[tuple[Record, str]]] = defaultdict(list)
    for gap in gaps:
        first = gap.row.first
        named = () if set(gap.sources) == set(first.spec.standard_sources) else gap.sources
        by_command[repeat(first, gap.seeds, named, panel)].append((first, str(gap)))
    return _offers("Missing", by_command, results)


def _seeds(seeds: Sequence[int]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"


def failure_tables(failed: Iterable[Record], results: str | None) -> list[Table]:
    """The failed runs, their causes and how to try again, if there are any."""
    alike: dict[tuple[str, str, Words], list[Record]] = defaultdict(list)
    for record in sorted(failed, key=lambda run: (run.spec.label, run.spec.seed, run.key)):
        alike[record.origin.method, record.spec.source.name, repeat(record, (), ())].append(record)
    by_command: dict[Words, list[tuple[Record, str]]] = defaultdict(list)
    for (_, source, _), records in alike.items():
        first, seeds = records[0], sorted({record.spec.seed for record in records})
        cause = first.error.strip().partition("\n")[0][:200].removesuffix(".")
        where = f"{first.spec.dataset} {source} ({_seeds(seeds)})"
        what = f"{first.spec.label} on {where}: {cause}"
        by_command[repeat(first, seeds, [source])].append((first, what))
    notes = _offers("Failed", by_command, results)
    return [Table("Failed runs, which no table counts", notes=notes)] * bool(notes)


def _offers(
    heading: str, by_command: dict[Words, list[tuple[Record, str]]], results: str | None
) -> list[Note]:
    notes = []
    for (verb, *options), runs in list(by_command.items())[:_MOST_NAMED]:
        methods = dict.fromkeys(record.origin.method for record, _ in runs)
        named = [word for method in methods for word in ("--method", method)]
        text = f"{heading}: {some(what for _, what in runs)}. To run:"
        notes.append(Note(text, command([verb], named, options, results=results)))
    if rest := sum(map(len, list(by_command.values())[_MOST_NAMED:])):
        notes.append(
            Note(f"{heading}: runs of {count(rest, 'more row')}, named once those are done.")
        )
    return notes
