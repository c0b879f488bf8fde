"""What `odgbench run` prints and returns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from odgbench.metrics import METRICS
from odgbench.record import Record
from odgbench.reports.formats import render
from odgbench.reports.frame import panel_lines, to_frame
from odgbench.reports.notes import failures
from odgbench.reports.panels import make_panels
from odgbench.reports.scores import Layout, score_table
from odgbench.reports.table import Table

if TYPE_CHECKING:
    import pandas as pd

_METRICS = ("acc", "acc_k", "acc_u", "hs", "auroc", "oscr")


def tidy(records: Sequence[Record]) -> "pd.DataFrame":
    """One line for each method, source and metric of these finished runs."""
    return to_frame(line for panel in make_panels(records) for line in panel_lines(panel, METRICS))


def summarise(records: Sequence[Record], failed: Sequence[Record] = ()) -> str:
    tables = [
        score_table(panel.title, panel.spec.dataset, panel, Layout(_METRICS))
        for panel in make_panels(records)
    ]
    tables += [Table("Failed runs", notes=failures(failed, None))] * bool(failed)
    return render(tables, "text")
