"""What a folder's README and the HTML report both hold."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import fsum

from odgbench.messages import count, duration
from odgbench.record import Record
from odgbench.reports.commands import command, repeat
from odgbench.reports.notes import caveats, departures, marked
from odgbench.reports.panels import Panel, assignments
from odgbench.reports.results import Results
from odgbench.reports.scores import machine
from odgbench.reports.selection import study_parts, without_sweeps
from odgbench.reports.study_tables import View, study_tables
from odgbench.reports.table import Note, Table
from odgbench.request import Request
from odgbench.studies.catalogue import study_names
from odgbench.studies.study import load_study

LEGEND = (
    "Scores are percentages. hs is the harmonic mean of the accuracies on known classes (acc_k) "
    "and on unknown ones (acc_u). Bold marks the best of the rows that can fairly be compared. "
    "Lines named published hold the papers' figures, and all others were measured by these runs."
)
_LIBRARIES = ("odgbench", "torch", "timm", "python")


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    tables: list[Table]
    has_runs: bool


def sections(results: Results) -> list[Section]:
    usual = without_sweeps(results)
    found = []
    for name in study_names():
        study = load_study(name)
        own = usual if study.any_method else results
        has_runs = any(part.results.finished for part in study_parts(study, own, Request()))
        found.append(Section(name, study.title, study_tables(study, own, View()), has_runs))
    return found


def own_notes(results: Results) -> str:
    """What the folder's owner has to add, such as changes to the data that no check can see."""
    path = results.store.root / "NOTES.md"
    return path.read_text(encoding="utf-8", errors="replace").strip() if path.is_file() else ""


def conditions_table(results: Results) -> Table:
    """A line per panel on how it was run, above every way in which runs depart from the paper."""
    panels = results.panels()
    lines = [
        [
            str(number),
            panel.title,
            f"{len(runs := panel.records):,}",
            _distinct(str(run.spec.seed) for run in runs),
            _distinct(run.spec.precision for run in runs),
            duration(_training_seconds(runs)),
            _distinct((machine(run.environment) for run in runs), "; "),
        ]
        for number, panel in enumerate(panels, 1)
    ]
    runs = results.finished
    total = (
        f"{count(len(runs), 'run')}, which took {duration(_training_seconds(runs))} to train and "
        f"{duration(fsum(run.evaluate_seconds for run in runs))} to score."
    )
    departing: dict[str, list[int]] = {}
    for number, panel in enumerate(panels, 1):
        for text in departures(panel):
            departing.setdefault(text, []).append(number)
    notes = [Note(f"{total} Versions: {_versions(runs)}.")]
    notes += [Note(f"{_scope(rows, len(panels))}: {text}") for text, rows in departing.items()]
    header = "line", "conditions", "runs", "seeds", "precision", "training", "hardware"
    return Table("Conditions", [("", name) for name in header], 2, lines, notes)


def _scope(lines: list[int], total: int) -> str:
    if len(lines) == total:
        return "All runs"
    return f"Line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"


def recipe_table(panel: Panel, results: str | None) -> Table:
    """Each row's settings, machine and command."""
    lines = []
    for row in panel.rows:
        runs = row.records
        every_source = set(row.cells) == set(row.spec.standard_sources)
        sources = () if every_source else sorted(row.cells)
        verb, *options = repeat(row.first, {run.spec.seed for run in runs}, sources, panel)
        settings = (" ".join(assignments(r.spec.settings | r.spec.fit_settings)) for r in runs)
        machines = _distinct((machine(run.environment) for run in runs), "; ")
        lines.append(
            [
                marked(row),
                command([verb, "--method", row.first.origin.method], options, results=results),
                _distinct(settings, "; or "),
                f"{machines}; {_versions(runs)}",
            ]
        )
    header = "method", "command", "settings", "machine"
    return Table(panel.title, [("", name) for name in header], 1, lines, caveats(panel))


def _distinct(texts: Iterable[str], separator: str = ", ") -> str:
    return separator.join(sorted(set(texts), key=lambda text: (len(text), text)))


def _versions(runs: list[Record]) -> str:
    found = {
        name: _distinct((run.environment[name] for run in runs if name in run.environment), " or ")
        for name in _LIBRARIES
    }
    return ", ".join(f"{name} {versions}" for name, versions in found.items() if versions)


def _training_seconds(runs: list[Record]) -> float:
    """Counting a model once, however many runs scored it."""
    by_model = {run.spec.training_key(run.spec.targets[0]): run.train_seconds for run in runs}
    return fsum(by_model.values())
