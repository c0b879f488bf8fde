"""A bare `odgbench table`: every run in at least one table, and no table without news."""

from dataclasses import replace

from odgbench.metrics import METRICS
from odgbench.reports.frame import panel_lines
from odgbench.reports.notes import failure_tables
from odgbench.reports.panels import Panel
from odgbench.reports.results import Results
from odgbench.reports.selection import Part, count_series, study_parts
from odgbench.reports.study_tables import StudyPart, View
from odgbench.reports.table import Table
from odgbench.request import Request
from odgbench.studies.catalogue import FURTHER_TABLES, LEADERBOARD, MAIN_TABLES
from odgbench.studies.study import load_study

_METRICS = ("acc", "acc_k", "acc_u", "hs")


def overview(results: Results, view: View) -> list[Table]:
    """`results` are already narrowed, so the view's options play no part."""
    plain = replace(view, options=Request(), not_run=False)
    wide = replace(plain, metrics=view.metrics or _METRICS)
    tables: list[Table] = []
    shown: set[str] = set()
    for names, how in ((MAIN_TABLES, wide), (FURTHER_TABLES, plain)):
        earlier = frozenset(shown)  # so that tables 5 and 6 both show their one set of runs
        for study in map(load_study, names):
            for part in study_parts(study, results, Request()):
                if all(run.key in earlier for run in part.results.finished):
                    continue
                panels = part.results.panels()
                if study.layout == "known-classes":
                    series = count_series(panels).values()
                    panels = [panel for each in series if len(each) > 1 for panel in each]
                else:
                    panels = [panel for panel in panels if not _keys(panel) <= earlier]
                tables += StudyPart(study, part, how).tables(panels)
                shown.update(*map(_keys, panels))
    leaderboard = load_study(LEADERBOARD)
    everything = StudyPart(leaderboard, Part("", [], results, declared=False), wide)
    panels = results.panels()
    tables += everything.tables([panel for panel in panels if not _keys(panel) <= shown])
    for table in tables:
        table.data = ()
    if tables:  # the tidy frame has no page to fit, so it holds every metric
        metrics = view.metrics or METRICS
        tables[0].data = (x for p in panels for x in panel_lines(p, metrics, view.per_target))
    return tables + failure_tables(results.failed, results.option)


def _keys(panel: Panel) -> set[str]:
    return {record.key for row in panel.rows for record in row.records}
