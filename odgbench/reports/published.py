"""The figures that the papers print, and when ours can be set against them."""

import csv
from collections import defaultdict
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from odgbench.reports.panels import Panel, Row, Scope, has_standard_targets

# What the built-in datasets train unless told otherwise, as the paper does.
BACKBONES = {
    **dict.fromkeys(("office31", "officehome", "pacs"), "resnet18.tv_in1k"),
    **dict.fromkeys(("digits", "toydigits"), "lenet"),
}
# SODG-Net's printed accuracies look like shares of images, not means over classes.
PER_SAMPLE = {"acc": "acc_sample", "hs": "hs_sample"}


class Published(NamedTuple):
    value: float
    paper: str


@cache
def _figures() -> dict[tuple[str, str, str], dict[str, Published]]:
    found: dict[tuple[str, str, str], dict[str, Published]] = defaultdict(dict)
    text = files("odgbench.reports").joinpath("published.csv").read_text(encoding="utf-8")
    for line in csv.DictReader(text.splitlines()):
        label = ":".join(filter(None, (line["method"], line["variant"])))
        cell = found[line["dataset"], line["source"], label]
        figure = Published(float(line["value"]), line["paper"])
        metric = line["metric"].removesuffix("_drop")
        if metric != line["metric"]:  # printed as points below the full method
            full = found[line["dataset"], line["source"], line["method"]][metric]
            figure = Published(round(full.value - figure.value, 2), figure.paper)
        cell[metric] = figure
    return dict(found)


@cache
def published_sources(dataset: str) -> tuple[str, ...]:
    """In the order of the paper's columns."""
    sources = (source for name, source, _ in _figures() if name == dataset)
    return tuple(source for source in dict.fromkeys(sources) if source != Scope().source_name)


def printed(dataset: str, label: str, scope: Scope) -> dict[str, Published]:
    """What the papers print for a method, by metric."""
    sources = published_sources(dataset)
    source = sources[0] if scope.source is None and len(sources) == 1 else scope.source_name
    return _figures().get((dataset, source, label), {}) if scope.is_whole else {}


def published_for(row: Row, scope: Scope) -> dict[str, Published]:
    """The same, for a row that is the published method on the published classes."""
    spec = row.spec
    as_published = spec.score == spec.threshold == "native" and not (row.swept and row.changed)
    return printed(spec.dataset, spec.label, scope) if as_published and spec.standard_split else {}


def is_comparable(panel: Panel, scope: Scope) -> bool:
    """Whether a difference from a published figure means anything."""
    spec = panel.spec
    tasks = [task for source, task in panel.tasks.items() if scope.source in (None, source)]
    same_task = spec.standard_split and all(map(has_standard_targets, tasks))
    return same_task and spec.backbone == BACKBONES.get(spec.dataset)


def looks_per_sample(row: Row) -> bool:
    return row.spec.method == "sodgnet"
