"""Which figures a set of results can give."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from odgbench.errors import UsageError
from odgbench.files import atomic
from odgbench.messages import say
from odgbench.names import choose
from odgbench.paths import PathLike
from odgbench.reports import image_figures, metric_figures
from odgbench.reports.canvas import Plot, images
from odgbench.reports.formats import visible
from odgbench.reports.margins import GRID_NOTE, grids, is_margin
from odgbench.reports.notes import caveats, some
from odgbench.reports.panels import Panel, Row, Scope
from odgbench.reports.published import published_for
from odgbench.reports.results import Results
from odgbench.reports.scores import cost_note
from odgbench.reports.selection import numbered, study_parts, sweeps, without_sweeps
from odgbench.reports.table import Note
from odgbench.reports.tables import narrowed
from odgbench.request import Request
from odgbench.store import UnreadableResult
from odgbench.studies.study import load_study

DESCRIPTIONS = {
    "tsne": "t-SNE of target embeddings",
    "known-classes": "Scores by the number of known classes",
    "margins": "SODG-Net's margin grid",
    "cost": "hs against training time",
    "domains": "hs by source and target",
    "scores": "Known and unknown scores",
    "oscr": "OSCR curves",
    "confusion": "Confusion matrices",
    "loss": "Training loss",
}
_STUDIES = {"tsne": "tsne", "known-classes": "known-classes", "margins": "table6"}
_OF_IMAGES: dict[str, Callable[[image_figures.Runs, image_figures.Load], Figure]] = {
    "tsne": image_figures.tsne,
    "scores": image_figures.score_distributions,
    "oscr": image_figures.oscr_curves,
    "confusion": image_figures.confusion_matrices,
}
_MOST_ROWS = 16


def save_figures(
    name: str, results: Results, options: Request, output: PathLike | None
) -> list[Path]:
    kind = choose(
        "margins" if name in ("table5", "table6") else name, [*DESCRIPTIONS, "all"], "figure"
    )
    kinds = DESCRIPTIONS if kind == "all" else [kind]
    plots = find_plots(narrowed(results, options), kinds, sources=options.sources)
    if not plots:
        study = f" --study {_STUDIES[kind]}" if kind in _STUDIES else ""
        raise UsageError(f"No stored run gives this figure. Start with `odgbench run{study}`.")
    folder = Path(output).expanduser() if output else results.store.root / "plots"
    paths = []
    for plot, by_format in drawn(plots, ("png", "pdf")):
        for format, content in by_format.items():
            paths.append(path := folder / f"{plot.name}.{format}")
            write_bytes(path, content)
    if not paths:
        raise UsageError("This figure needs per-image scores. Make its runs again with --rerun.")
    return paths


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def drawn(
    plots: Iterable[Plot], formats: Sequence[str], comment: Callable[[Plot], str] = lambda _: ""
) -> Iterator[tuple[Plot, dict[str, bytes]]]:
    for plot in plots:
        try:
            yield plot, images(plot, formats, comment(plot))
        except UnreadableResult as problem:
            say(visible(f"Skipped the figure {plot.name}: {problem}"))


def find_plots(
    results: Results,
    kinds: Iterable[str] = DESCRIPTIONS,
    every_source: bool = True,
    sources: tuple[str, ...] = (),
) -> list[Plot]:
    """`sources` take the place of the known-classes study's own."""
    # The two sweeps have figures of their own, and would crowd the others.
    usual = without_sweeps(results).narrow(
        lambda runs: [run for run in runs if not is_margin(run.spec.label)]
    )
    panels = usual.panels() or results.panels()
    plots: list[Plot] = []
    for kind in kinds:
        if kind == "margins":
            plots += _margins(results)
        elif kind == "known-classes":
            plots += _known_classes(results, sources)
        elif kind in ("cost", "domains"):
            plots += (_of_panel(kind, panel) for panel in panels)
        else:
            for panel in panels:
                found = [_of_source(kind, panel, source, results) for source in panel.tasks]
                plots += [plot for plot in found if plot][: None if every_source else 1]
    words = (re.findall("[a-z0-9]+", f"{plot.kind} {plot.subject}".lower()) for plot in plots)
    names = numbered(["-".join(each)[:120] for each in words], "_{}")
    return [replace(plot, name=name) for plot, name in zip(plots, names, strict=True)]


def _plot(
    kind: str, subject: str, remark: str, notes: list[Note], draw: Callable[[], Figure]
) -> Plot:
    return Plot(kind, subject, DESCRIPTIONS[kind], [Note(remark), *notes], draw)


def _seeds(rows: Iterable[Row], *scopes: Scope, bars: bool = False) -> str:
    counts = sorted({len(row.runs(scope)) for row in rows for scope in scopes} - {0})
    if counts == [1]:
        return "One seed."
    return f"Means over {' or '.join(map(str, counts))} seeds." + " Bars: SD." * bars


def _few(panel: Panel, rows: list[Row]) -> tuple[list[Row], list[Note]]:
    """As many rows as a figure has room for, methods before their variants, and their notes."""
    by_priority = sorted(rows, key=lambda row: row.name != row.spec.method)
    kept = [row for row in rows if row in by_priority[:_MOST_ROWS]]
    rest = some(row.name for row in by_priority[_MOST_ROWS:])
    left_out = [Note(f"Left out for room: {rest}. Choose with --method.")] * bool(rest)
    return kept, caveats(panel.only(kept)) + left_out


def _of_panel(kind: str, panel: Panel) -> Plot:
    if kind == "domains":
        rows, notes = _few(panel, panel.rows)
        remark = _seeds(rows, *map(Scope, panel.tasks))
        return _plot(
            kind, panel.title, remark, notes, partial(metric_figures.domains, panel.only(rows))
        )
    scope = panel.headline
    rows, notes = _few(panel, [row for row in panel.rows if row.runs(scope)])
    remark = f"Source: {scope}. {_seeds(rows, scope, bars=True)} {cost_note(panel.only(rows))}"
    return _plot(kind, panel.title, remark, notes, partial(metric_figures.cost, rows, scope))


def _of_source(kind: str, panel: Panel, source: str, results: Results) -> Plot | None:
    runs = {}
    for row in panel.rows:
        cell = row.cells.get(source, {})
        if seeds := [seed for seed, run in cell.items() if run.has_tsne or kind != "tsne"]:
            runs[row] = cell[min(seeds)]
    # An installed copy has no arrays for its reference results.
    if kind in _OF_IMAGES and results.done:
        runs = {row: run for row, run in runs.items() if not row.reference}
    if not runs:
        return None
    rows, notes = _few(panel, list(runs))
    subject = f"{panel.title}, source {source}"
    if kind == "loss":
        remark = "Each method has its own loss, so their values do not compare."
        return _plot(
            kind, subject, remark, notes, partial(metric_figures.loss_curves, rows, source)
        )
    runs = {row: runs[row] for row in rows}
    remark = (
        f"One run of each: seed {' or '.join(sorted({str(r.spec.seed) for r in runs.values()}))}."
    )
    remark += " Mean over the targets." * (kind == "confusion")
    return _plot(kind, subject, remark, notes, partial(_OF_IMAGES[kind], runs, results.arrays))


def _margins(results: Results) -> Iterator[Plot]:
    for part in study_parts(load_study(_STUDIES["margins"]), results, Request()):
        for panel in part.results.panels():
            scope = panel.headline
            for grid in grids(panel.spec.dataset, panel, part.methods):
                if not (rows := [row for row in grid.rows.values() if row.runs(scope)]):
                    continue
                papers = {f.paper for row in rows for f in published_for(row, scope).values()}
                remark = f"Source: {scope}. {_seeds(rows, scope)}"
                remark += " Blank cells are not run." * (len(rows) < len(grid.labels))
                remark += " Each map has its own colour scale."
                notes = [Note(f"Published: {paper}.") for paper in sorted(papers)]
                notes += [GRID_NOTE, *caveats(panel.only(rows))]
                draw = partial(metric_figures.margin_maps, grid, scope)
                yield _plot("margins", panel.title + grid.treatment, remark, notes, draw)


def _known_classes(results: Results, sources: tuple[str, ...]) -> Iterator[Plot]:
    for title, panels in sweeps(results, sources).items():
        scope = panels[0].headline
        rows = [row for panel in panels for row in panel.rows]
        remark = f"Source: {scope}. {_seeds(rows, scope, bars=True)}"
        draw = partial(metric_figures.known_classes, panels, scope)
        yield _plot("known-classes", title, remark, caveats(*panels), draw)
