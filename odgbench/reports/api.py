"""`table`, `plot` and `report`: the Python twins of the commands."""

from pathlib import Path
from typing import TYPE_CHECKING

from odgbench.paths import PathLike
from odgbench.reports.frame import to_frame
from odgbench.reports.results import open_results
from odgbench.reports.study_tables import View
from odgbench.reports.tables import Names, filters, listed, make_tables

if TYPE_CHECKING:
    import pandas as pd


def table(
    name: PathLike | None = None,
    *,
    results: PathLike | None = None,
    metrics: Names = (),
    method: Names = (),
    dataset: str | None = None,
    source: Names = (),
    budget: str | None = None,
    backbone: str | None = None,
    per_target: bool = False,
    compare: Names = (),
    reference: bool = False,
    write: bool = False,
) -> "pd.DataFrame":
    """The tidy frame of a study, or of every run. `write` also regenerates the folder's files."""
    if write:
        from odgbench.reports.folder import write_folder

        write_folder(results)
    view = View(filters(method, dataset, budget, backbone, source), listed(metrics), per_target)
    study = None if name is None else str(name)
    tables = make_tables(study, open_results(results, reference), view, compare)
    return to_frame(line for each in tables for line in each.data)


def plot(
    name: str,
    *,
    results: PathLike | None = None,
    output: PathLike | None = None,
    method: Names = (),
    dataset: str | None = None,
    source: Names = (),
    budget: str | None = None,
    backbone: str | None = None,
    reference: bool = False,
) -> list[Path]:
    """Draw one kind of figure, or `all`, as PNG and PDF. Returns the files."""
    from odgbench.reports.gallery import save_figures

    options = filters(method, dataset, budget, backbone, source)
    return save_figures(name, open_results(results, reference), options, output)


def report(
    *, results: PathLike | None = None, output: PathLike | None = None, reference: bool = False
) -> Path:
    """Write the tables and figures as one self-contained HTML page. Returns the file."""
    from odgbench.reports.page import write_page

    return write_page(open_results(results, reference), output)
