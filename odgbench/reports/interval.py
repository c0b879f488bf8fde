"""A 95% interval for the hs difference of two methods, paired over seeds and images."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from odgbench.errors import UsageError
from odgbench.metrics import Floats, decisions, harmonic_mean
from odgbench.record import Record
from odgbench.reports.frame import tidy_lines
from odgbench.reports.notes import caveats, marked
from odgbench.reports.panels import Panel, Row, Scope, metric_of
from odgbench.reports.results import Results
from odgbench.reports.scores import signed
from odgbench.reports.statistics import Estimate, estimate, margin_of_error, mean
from odgbench.reports.table import Fields, Note, Table
from odgbench.store import UnreadableResult
from odgbench.studies.matching import stored_label

RESAMPLES = 1000
_NOTE = Note(
    "The interval adds two variances: of the difference from seed to seed, and of its mean over "
    f"{RESAMPLES:,} resamples of the target images, drawn within classes, the same for both."
)
_ONE_SEED = "needs two seeds"


def comparison_tables(results: Results, methods: Sequence[str]) -> list[Table]:
    if len(methods) != 2 or len(set(map(stored_label, methods))) != 2:
        raise UsageError("--compare takes two different methods, as in --compare sodgnet,erm.")
    tables = [table for panel in results.panels() if (table := _table(results, panel, methods))]
    if not tables:
        stored = ", ".join(sorted({run.spec.label for run in results.finished})) or "none"
        raise UsageError(
            f"{methods[0]!r} and {methods[1]!r} share no dataset, source, backbone, budget and "
            f"seed. Run them together first. The methods that have runs: {stored}."
        )
    return tables


def _table(results: Results, panel: Panel, methods: Sequence[str]) -> Table | None:
    firsts, seconds = (
        [row for row in panel.rows if stored_label(row.spec.label) == stored_label(name)]
        for name in methods
    )
    lines = []
    data: list[Fields] = []
    for first, second in ((first, second) for first in firsts for second in seconds):
        for scope in panel.scopes()[: None if len(panel.sources) > 1 else -1]:
            if not first.runs(scope).keys() & second.runs(scope).keys():
                continue
            found, margin = hs_difference(results, first, second, scope)
            low, high = found.mean - margin, found.mean + margin
            interval = _ONE_SEED if math.isinf(margin) else f"{signed(low)} to {signed(high)}"
            names = [marked(first), marked(second), str(scope)]
            lines.append([*names, str(found.seeds), signed(found.mean), interval])
            (line,) = tidy_lines(panel, first, scope, {"hs_difference": found})
            line["sees_targets"] = first.spec.sees_targets or second.spec.sees_targets
            line["versus"] = second.name
            line["low"], line["high"] = (None, None) if math.isinf(margin) else (low, high)
            data.append(line)
    header = "method", "minus", "source", "seeds", "hs difference", "95% interval"
    notes = [_NOTE, *caveats(panel.only(firsts + seconds))] if lines else []
    columns = [("", name) for name in header]
    return (
        Table(f"Difference in hs: {panel.title}", columns, 4, lines, notes, data) if lines else None
    )


def hs_difference(
    results: Results, first: Row, second: Row, scope: Scope
) -> tuple[Estimate, float]:
    """Over the seeds that both have, with half the width of its interval."""
    seeds = sorted(first.runs(scope).keys() & second.runs(scope).keys())
    sides = [(row, sign, row.runs(scope)) for row, sign in ((first, 1), (second, -1))]
    found = estimate(
        [
            sum(
                sign * mean([metric_of(run, scope, "hs") for run in runs[seed]])
                for _, sign, runs in sides
            )
            for seed in seeds
        ]
    )
    if len(seeds) == 1:
        return found, math.inf
    weighted = [
        (row, run, sign / len(seeds) / len(runs[seed]))
        for row, sign, runs in sides
        for seed in seeds
        for run in runs[seed]
    ]
    image_variance = float(_resampled_sum(results, weighted).var(ddof=1))
    return found, margin_of_error(
        (found.variance_of_mean, len(seeds) - 1), (image_variance, RESAMPLES - 1)
    )


def _resampled_sum(results: Results, weighted: list[tuple[Row, Record, float]]) -> Floats:
    """The weighted sum of the runs' hs, with one draw of a target's images for all of them."""
    classes = len(weighted[0][1].spec.known)
    labels: dict[str, NDArray[np.int64]] = {}
    correct, weights = defaultdict(list), defaultdict(list)
    for row, run, weight in weighted:
        try:
            targets = results.arrays(row, run).targets
        except UnreadableResult as error:
            advice = "An interval needs these per-image scores: make the run again with --rerun."
            raise UsageError(f"{error} {advice}") from error
        for name, images in targets.items():
            labels[name] = images.labels
            correct[name].append(
                decisions(images, classes, run.targets[name].threshold) == images.labels
            )
            weights[name].append(weight / len(targets))
    random = np.random.default_rng(0)
    total = np.zeros(RESAMPLES)
    for name in sorted(labels):
        outcomes = np.array(correct[name], dtype=np.float64).T
        *known, unknown = (
            _resampled_recall(outcomes[labels[name] == label], random)
            for label in np.unique(labels[name])
        )
        total += 100 * harmonic_mean(np.mean(known, axis=0), unknown) @ weights[name]
    return total


def _resampled_recall(outcomes: Floats, random: np.random.Generator) -> Floats:
    """From [images, runs] to [resamples, runs]. Images with like outcomes are drawn as one kind."""
    kinds, sizes = np.unique(outcomes, axis=0, return_counts=True)
    draws = random.multinomial(len(outcomes), sizes / len(outcomes), RESAMPLES)
    return np.asarray(draws @ kinds / len(outcomes))
