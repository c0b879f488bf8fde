"""A bare `odgbench table`: every run in at least one table, and no table without news."""

from collections.abc import Iterator
from dataclasses import replace

from odgbench.metrics import METRICS
from odgbench.reports.frame import panel_lines
from odgbench.reports.margins import is_margin
from odgbench.reports.notes import failure_tables
from odgbench.reports.panels import Panel
from odgbench.reports.results import Results
from odgbench.reports.selection import Part, study_parts, sweeps
from odgbench.reports.study_tables import StudyPart, View
from odgbench.reports.table import Fields, Table
from odgbench.request import Request
from odgbench.studies.catalogue import FURTHER_TABLES, LEADERBOARD, MAIN_TABLES
from odgbench.studies.study import load_study

_METRICS = ("acc", "acc_k", "acc_u", "hs")


def overview(results: Results, view: View) -> list[Table]:
    """`results` are already narrowed. What the options left out is not reported as missing."""
    sources = Request(sources=view.options.sources)
    plain = replace(view, options=sources, not_run=False)
    wide = replace(plain, metrics=view.metrics or _METRICS)
    tables: list[Table] = []
    shown: set[str] = set()
    for names, how in ((MAIN_TABLES, wide), (FURTHER_TABLES, plain)):
        earlier = frozenset(shown)  # so that tables 5 and 6 both show their one set of runs
        for study in map(load_study, names):
            for part in study_parts(study, results, sources):
                if all(run.key in earlier for run in part.results.finished):
                    continue
                if study.layout == "known-classes":
                    series = sweeps(part.results, sources.sources).values()
                    panels = [panel for each in series for panel in each]
                else:
                    panels = [
                        panel for panel in part.results.panels() if not _keys(panel) <= earlier
                    ]
                expected = part.only_methods(view.options.methods)
                tables += StudyPart(study, expected, how).tables(panels)
                shown.update(*map(_keys, panels))
    leaderboard = load_study(LEADERBOARD)
    everything = StudyPart(leaderboard, Part("", [sources], results, declared=False), wide)
    rest = results.narrow(
        lambda runs: [run for run in runs if not (run.key in shown and is_margin(run.spec.label))]
    )
    tables += everything.tables([panel for panel in rest.panels() if not _keys(panel) <= shown])
    for table in tables:
        table.data = ()
    if tables:  # the tidy frame has no page to fit, so it holds every metric
        tables[0].data = _every_line(results, view)
    return tables + failure_tables(results.failed, results.option)


def _every_line(results: Results, view: View) -> Iterator[Fields]:
    for panel in results.panels():
        yield from panel_lines(panel, view.metrics or METRICS, view.per_target)


def _keys(panel: Panel) -> set[str]:
    return {record.key for record in panel.records}
