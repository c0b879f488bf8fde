"""What `odgbench run` prints and returns."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from odgbench.metrics import METRICS
from odgbench.paths import results_dir
from odgbench.record import Record
from odgbench.reports.formats import render
from odgbench.reports.frame import panel_lines, to_frame
from odgbench.reports.grouping import make_panels
from odgbench.reports.notes import failure_tables
from odgbench.reports.panels import Panel
from odgbench.reports.results import read_results, results_option
from odgbench.reports.run_list import run_table, validation_lines
from odgbench.reports.scores import Layout, score_table
from odgbench.reports.study_tables import View, study_tables
from odgbench.request import Request
from odgbench.store import Store
from odgbench.studies.study import load_study

if TYPE_CHECKING:
    import pandas as pd

_METRICS = ("acc", "acc_k", "acc_u", "hs", "auroc", "oscr")


def tidy(records: Sequence[Record]) -> "pd.DataFrame":
    """One line for each method, source and metric of these finished runs."""
    scored = (line for panel in _panels(records) for line in panel_lines(panel, METRICS))
    return to_frame([*scored, *validation_lines(_unscored(records))])


def summarise(
    records: Sequence[Record], failed: Sequence[Record] = (), results: Path | None = None
) -> str:
    """The tables of one command's runs. `results` goes into the commands that retry failures."""
    tables = [
        score_table(panel.title, panel.spec.dataset, panel, Layout(_METRICS))
        for panel in _panels(records)
    ]
    if unscored := _unscored(records):
        tables.append(run_table("Models, with no target to score them on", unscored))
    return render(tables + failure_tables(failed, results_option(results_dir(results))), "text")


def summarise_study(name_or_file: str, store: Store, options: Request) -> str:
    """The study's tables, for the runs that these options ask for."""
    tables = study_tables(load_study(name_or_file), read_results(store), View(options))
    return render(tables, "text")


def _panels(records: Sequence[Record]) -> list[Panel]:
    """One command's runs. A run of its sweep may have been stored earlier, by a plain command."""
    origins = {run.spec.label: run.origin for run in records if run.origin.swept}
    return make_panels(
        run.model_copy(update={"origin": origins.get(run.spec.label, run.origin)})
        for run in records
        if run.targets
    )


def _unscored(records: Sequence[Record]) -> list[Record]:
    return [record for record in records if not record.targets]
