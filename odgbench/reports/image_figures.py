"""Figures of the per-image arrays that lie beside the records."""

from collections.abc import Callable, Mapping

import numpy as np
import seaborn as sns
from matplotlib.figure import Figure

from odgbench.metrics import Floats, decisions
from odgbench.record import Arrays, Predictions, Record
from odgbench.reports.canvas import PALETTE, facets, legend_beside, line_style, marker, plain
from odgbench.reports.notes import marked
from odgbench.reports.panels import Row, target_names

Runs = Mapping[Row, Record]  # one run of each row, all on the same source
Load = Callable[[Row, Record], Arrays]

_MOST_ANNOTATED = 12
# Red and grey are kept for the unknowns.
_CLASS_COLOURS = [PALETTE[index] for index in (0, 1, 2, 4, 5, 6, 8, 9)]


def score_distributions(runs: Runs, load: Load) -> Figure:
    spec = next(iter(runs.values())).spec
    targets = target_names(spec)
    figure, axes = facets(len(runs) * len(targets), (3, 1.6), len(targets), sharex="row")
    places = iter(axes)
    for row, run in runs.items():
        found = load(row, run).targets
        scores = np.concatenate([each.scores for each in found.values()]).astype(np.float64)
        edges = np.histogram_bin_edges(scores[np.isfinite(scores)], 40)
        for target in targets:
            axis, images = next(places), found[target]
            known = images.labels < len(spec.known)
            for index, (label, chosen) in enumerate({"known": known, "unknown": ~known}.items()):
                look = {"element": "step", "alpha": 0.3, "label": label, **line_style(index)}
                sns.histplot(x=images.scores[chosen], bins=edges, stat="percent", ax=axis, **look)
            axis.axvline(run.targets[target].threshold, color="black", label="threshold")
            axis.set(title=plain(f"{marked(row)} on {target}", 38), ylabel="% of images")
    for axis in axes[-len(targets) :]:
        axis.set_xlabel("score (higher: more likely known)")
    legend_beside(figure, axes)
    return figure


def oscr_curve(images: Predictions, classes: int) -> tuple[Floats, Floats]:
    """As the threshold falls: the % of unknowns accepted, and of knowns accepted and right."""
    _, rank = np.unique(-images.scores, return_inverse=True)
    known = images.labels < classes
    accepted = np.bincount(rank, ~known).cumsum() / (~known).sum()
    right = np.bincount(rank, images.best == images.labels).cumsum() / known.sum()
    return 100 * np.append(0, accepted), 100 * np.append(0, right)


def oscr_curves(runs: Runs, load: Load) -> Figure:
    spec = next(iter(runs.values())).spec
    figure, axes = facets(len(spec.targets), (3.2, 3), 4)
    for index, (row, run) in enumerate(runs.items()):
        found = load(row, run).targets
        for axis, target in zip(axes, target_names(spec), strict=True):
            curve = oscr_curve(found[target], len(spec.known))
            axis.plot(*curve, label=plain(marked(row)), **line_style(index))
            axis.set(title=plain(target), xlim=(0, 100), ylim=(0, 100))
            axis.set(xlabel="unknowns accepted (%)", ylabel="knowns accepted and right (%)")
    legend_beside(figure, axes)
    return figure


def confusion(run: Record, arrays: Arrays) -> Floats:
    """The % of each true class that gets each answer, as a mean over the targets that have it."""
    classes = len(run.spec.known)
    counts = np.zeros((len(arrays.targets), classes + 1, classes + 1))
    for index, (target, images) in enumerate(arrays.targets.items()):
        answers = decisions(images, classes, run.targets[target].threshold)
        np.add.at(counts[index], (images.labels, answers), 1)
    shares = counts / np.ma.masked_equal(counts.sum(axis=2, keepdims=True), 0)
    return np.asarray(100 * shares.mean(axis=0).filled(np.nan))


def confusion_matrices(runs: Runs, load: Load) -> Figure:
    names = [plain(name) for name in (*next(iter(runs)).spec.known, "unknown")]
    side = 2.6 + 0.14 * len(names)
    figure, axes = facets(len(runs), (side, side))
    for axis, (row, run) in zip(axes, runs.items(), strict=True):
        sns.heatmap(
            confusion(run, load(row, run)),
            ax=axis,
            vmin=0,
            vmax=100,
            cmap="Blues",
            cbar=False,
            square=True,
            annot=len(names) <= _MOST_ANNOTATED,
            fmt=".0f",
            annot_kws={"size": 7},
            xticklabels=names,
            yticklabels=names,
        )
        axis.tick_params("x", labelrotation=90)
        axis.tick_params("y", labelrotation=0)
        axis.set(title=plain(marked(row)), xlabel="answer", ylabel="true class")
    figure.colorbar(axes[0].collections[0], ax=axes, shrink=0.6, label="% of the true class")
    return figure


def tsne(runs: Runs, load: Load) -> Figure:
    figure, axes = facets(len(runs), (4.4, 4))
    for axis, (row, run) in zip(axes, runs.items(), strict=True):
        projection, known = load(row, run).tsne, run.spec.known
        assert projection is not None
        kinds = [(len(known), "real unknown", "0.75", ".")]
        for index, name in enumerate(known):
            colour = _CLASS_COLOURS[index % len(_CLASS_COLOURS)]
            kinds.append((index, plain(name) if len(known) <= 20 else "", colour, marker(index)))
        kinds.append((len(known) + 1, "synthetic unknown", "red", "x"))
        for label, name, colour, shape in kinds:
            x, y = projection.points[projection.labels == label].T
            if len(x):
                axis.scatter(x, y, s=12, color=colour, marker=shape, lw=0.6, alpha=0.8, label=name)
        axis.set(title=plain(marked(row)), xticks=[], yticks=[])
    legend_beside(figure, axes)
    return figure
