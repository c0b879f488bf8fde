"""Figures that need the records alone."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter

from odgbench.reports.canvas import PALETTE, facets, legend_beside, line_style, marker, plain
from odgbench.reports.margins import Grid
from odgbench.reports.notes import marked
from odgbench.reports.panels import Panel, Row, Scope, target_names
from odgbench.reports.statistics import Estimate
from odgbench.studies.catalogue import COST

_PAPER_METRICS = ("acc", "hs")


def _heat_map(
    axis: Axes, values: Any, down: Sequence[str], across: Sequence[str], **scale: float
) -> None:
    sns.heatmap(
        np.array(values, dtype=float),
        ax=axis,
        cmap="viridis",
        cbar=False,
        annot=True,
        fmt=".1f",
        linewidths=1,
        yticklabels=[plain(name) for name in down],
        xticklabels=[plain(name, 14) for name in across],
        **scale,
    )
    axis.tick_params(labelrotation=0, length=0)


def _mean(found: Estimate | None) -> float:
    return found.mean if found else np.nan


def _hs(row: Row, scope: Scope) -> Estimate | None:
    return row.estimates(scope, ["hs"]).get("hs")


def margin_maps(grid: Grid, scope: Scope) -> Figure:
    mus, sigmas = grid.bands
    maps = {}
    for metric in _PAPER_METRICS:
        cells = [[(mu, sigma, scope, metric) for sigma in sigmas] for mu in mus]
        maps[f"{metric}, ours"] = [[_mean(grid.ours(*cell)) for cell in line] for line in cells]
        theirs = [[grid.theirs(*cell) for cell in line] for line in cells]
        if any(map(any, theirs)):
            values = [[figure.value if figure else np.nan for figure in line] for line in theirs]
            maps[f"{metric}, published"] = values
    figure, axes = facets(len(maps), (3.8, 3), 2)
    for axis, (title, values) in zip(axes, maps.items(), strict=True):
        _heat_map(axis, values, mus, sigmas)
        axis.set(title=title, xlabel="σ band", ylabel="μ band")
    return figure


def known_classes(panels: Sequence[Panel], scope: Scope) -> Figure:
    figure, axes = facets(len(_PAPER_METRICS), (3.6, 3), sharey=True)
    by_name: dict[str, list[Row]] = defaultdict(list)
    for row in (row for panel in panels for row in panel.rows if row.runs(scope)):
        by_name[marked(row)].append(row)
    for axis, metric in zip(axes, _PAPER_METRICS, strict=True):
        for index, (name, rows) in enumerate(by_name.items()):
            found = [row.estimates(scope, [metric])[metric] for row in rows]
            axis.errorbar(
                [len(row.spec.known) for row in rows],
                [each.mean for each in found],
                [each.sd or 0 for each in found],
                label=plain(name),
                marker=marker(index),
                **line_style(index),
            )
        counts = sorted({len(panel.spec.known) for panel in panels})
        axis.set(xlabel="known classes", ylabel=f"{metric} (%)", xticks=counts)
    legend_beside(figure, axes)
    return figure


def domains(panel: Panel) -> Figure:
    """Source by target for each row or, with one source, row by target."""
    targets = sorted({name for task in panel.tasks.values() for name in target_names(task)})
    sources = list(panel.tasks)

    def line(row: Row, source: str) -> list[float]:
        return [_mean(_hs(row, Scope(source, target))) for target in targets]

    if len(sources) == 1:
        names = [marked(row) for row in panel.rows]
        maps = [(f"source {sources[0]}", names, [line(row, sources[0]) for row in panel.rows])]
    else:
        maps = [(marked(row), sources, [line(row, name) for name in sources]) for row in panel.rows]
    every = np.array([values for _, _, values in maps])
    figure, axes = facets(len(maps), (1.2 + 0.85 * len(targets), 0.8 + 0.4 * every.shape[1]))
    for axis, (title, down, values) in zip(axes, maps, strict=True):
        _heat_map(axis, values, down, targets, vmin=np.nanmin(every), vmax=np.nanmax(every))
        axis.set(title=plain(title), xlabel="target", ylabel="source" * (len(sources) > 1))
    return figure


def loss_curves(rows: Sequence[Row], source: str) -> Figure:
    figure, axes = facets(len(rows), (2.8, 2.1), 4)
    seeds = sorted({seed for row in rows for seed in row.cells[source]})
    for axis, row in zip(axes, rows, strict=True):
        for seed, run in sorted(row.cells[source].items()):
            steps, losses = np.reshape(run.loss_curve, (-1, 2)).T
            look = {"marker": "." if len(steps) < 5 else "", **line_style(seeds.index(seed))}
            axis.plot(steps, losses, label=f"seed {seed}", **look)
        axis.set(title=plain(marked(row)), xlabel="step", ylabel="loss")
        axis.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
    legend_beside(figure, axes)
    return figure


def cost(rows: Sequence[Row], scope: Scope) -> Figure:
    figure, (axis,) = facets(1, (5.5, max(3.4, 0.2 * len(rows))))
    for index, row in enumerate(rows):
        found = row.estimates(scope, ["hs", COST])
        colour = PALETTE[index % len(PALETTE)]
        axis.errorbar(
            found[COST].mean,
            found["hs"].mean,
            found["hs"].sd,
            fmt=marker(index),
            color=colour,
            markerfacecolor="white" if row.spec.sees_targets else colour,
            markersize=7,
            label=plain(marked(row)),
        )
    seconds = [row.estimates(scope, [COST])[COST].mean for row in rows]
    if max(seconds) > 20 * min(seconds) > 0:
        axis.set_xscale("log")
        axis.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    else:
        axis.set_xlim(left=0)
    axis.set(xlabel="training time of one run (s)", ylabel="hs (%)")
    legend_beside(figure, [axis])
    return figure
