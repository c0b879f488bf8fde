"""SODG-Net's margin grid: μ bands down, σ bands across."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from odgbench.reports.notes import caveats, marked
from odgbench.reports.panels import Panel, Row, Scope
from odgbench.reports.published import PER_SAMPLE, Published, is_comparable, printed, published_for
from odgbench.reports.scores import NOT_RUN, PER_SAMPLE_NOTE, beside, published_note, show
from odgbench.reports.statistics import Estimate
from odgbench.reports.table import Aside, Note, Table

GRID_NOTE = Note("Picking the best cell of this grid is selection on the test set.")
_BANDS = re.compile(r"margin_mu_(.+)_sigma_(.+)$")


@dataclass(frozen=True)
class Grid:
    dataset: str
    labels: dict[tuple[str, str], str]  # by μ band and σ band
    panel: Panel | None
    rows: dict[str, Row]  # by label
    treatment: str = ""  # how its rows were run, where that is not the usual way

    @property
    def bands(self) -> tuple[list[str], list[str]]:
        mus, sigmas = zip(*self.labels, strict=True)
        return list(dict.fromkeys(mus)), list(dict.fromkeys(sigmas))

    def ours(self, mu: str, sigma: str, scope: Scope, metric: str) -> Estimate | None:
        row = self.rows.get(self.labels.get((mu, sigma), ""))
        return row.estimates(scope, [metric]).get(metric) if row else None

    def theirs(self, mu: str, sigma: str, scope: Scope, metric: str) -> Published | None:
        label = self.labels.get((mu, sigma), "")
        if label in self.rows:
            return published_for(self.rows[label], scope).get(metric)
        standard = self.panel is None or self.panel.spec.standard_split
        return printed(self.dataset, label, scope).get(metric) if standard else None


def is_margin(label: str) -> bool:
    return bool(_BANDS.search(label))


def grids(dataset: str, panel: Panel | None, methods: Sequence[str]) -> list[Grid]:
    """One for each way in which the grid was run."""
    labels = {(m[1], m[2]): label for label in methods if (m := _BANDS.search(label))}
    by_treatment: dict[tuple[str, str], dict[str, Row]] = defaultdict(dict)
    for row in panel.rows if panel else ():
        treatment = marked(row).removeprefix(row.spec.label)
        by_treatment[treatment, row.spec.method_version][row.spec.label] = row
    found = [Grid(dataset, labels, panel, rows, name) for (name, _), rows in by_treatment.items()]
    return found or [Grid(dataset, labels, None, {})]


def grid_table(title: str, grid: Grid, scope: Scope, metric: str) -> Table:
    mus, sigmas = grid.bands
    comparable = grid.panel is not None and is_comparable(grid.panel, scope)
    seeds = {len(row.runs(scope)) for row in grid.rows.values()} - {0}
    lines: list[list[str]] = []
    papers: set[str] = set()

    def cell(found: Estimate | None) -> str:
        return show(found) + f" (n={found.seeds})" * (len(seeds) > 1) if found else NOT_RUN

    for mu in mus:
        theirs = [grid.theirs(mu, sigma, scope, metric) for sigma in sigmas]
        papers |= {figure.paper for figure in theirs if figure}
        families = {f"μ {mu}": metric}
        if (
            metric in PER_SAMPLE
            and any(theirs)
            and any(grid.ours(mu, s, scope, metric) for s in sigmas)
        ):
            families[Aside("ours, per sample")] = PER_SAMPLE[metric]
        for name, family in families.items():
            ours = [grid.ours(mu, sigma, scope, family) for sigma in sigmas]
            lines.append([name, *map(cell, ours)])
            published = [beside(*pair, comparable) for pair in zip(theirs, ours, strict=True)]
            lines += [[Aside("published"), *published]] * any(theirs)
    notes = [GRID_NOTE, *published_note(papers)]
    if grid.panel and seeds:
        spread = f"Mean ± SD over {'n' if len(seeds) > 1 else max(seeds)} seeds."
        notes.insert(0, Note(f"{'One seed.' if seeds == {1} else spread} Source: {scope}."))
        notes += [PER_SAMPLE_NOTE] * bool(papers) + caveats(grid.panel)
    columns = [("", metric), *(("", f"σ {sigma}") for sigma in sigmas)]
    return Table(title + grid.treatment, columns, 1, lines, notes)
