"""The commands that a report offers, for runs that are missing or failed."""

import shlex
from collections.abc import Iterable, Sequence

from odgbench.names import join_names
from odgbench.record import Record
from odgbench.reports.panels import Panel, assignments, has_standard_targets, target_names
from odgbench.reports.published import BACKBONES
from odgbench.request import DEFAULT_BUDGET, DEFAULT_SEEDS, Request

Words = tuple[str, ...]


def command(*parts: Iterable[str], results: str | None = None) -> str:
    words = [word for part in parts for word in part]
    return shlex.join(["odgbench", *words, *_option("results", results)])


def options_of(request: Request) -> Words:
    """A request as the options of `odgbench run`, less those that change nothing."""
    known = request.known
    return (
        *_option("method", *request.methods),
        *_option("dataset", request.dataset),
        *_option("source", join_names(request.sources)),
        *_option("targets", join_names(request.targets)),
        *_option("known", str(known) if isinstance(known, int) else join_names(known)),
        *_option("unknown", join_names(request.unknown)),
        *_option("seeds", ",".join(map(str, request.seeds)) * (request.seeds != DEFAULT_SEEDS)),
        *_option("budget", request.budget if request.budget != DEFAULT_BUDGET else None),
        *_option("backbone", request.backbone),
        *_option("set", *request.settings),
        *_option("sweep", *request.sweeps),
        *_option("select", request.select),
        *_option("score", request.score),
        *_option("threshold", request.threshold),
    )


def conditions_of(record: Record, panel: Panel | None = None) -> Request:
    """What puts another method in the same panel as this run."""
    spec = record.spec
    tasks = panel.tasks.values() if panel else [spec]
    targets = dict.fromkeys(name for task in tasks for name in target_names(task))
    usual = spec.backbone == BACKBONES.get(spec.dataset)
    return Request(
        dataset=record.origin.dataset,
        targets=() if all(map(has_standard_targets, tasks)) else tuple(targets),
        known=() if spec.standard_split else spec.known,
        unknown=() if spec.standard_split else spec.unknown,
        budget=spec.budget,
        backbone=None if usual else record.origin.backbone,
    )


def treatment_of(request: Request) -> Request:
    """What tells its rows from other rows of the same methods."""
    names = "settings", "sweeps", "select", "score", "threshold"
    return Request(**{name: getattr(request, name) for name in names})


def repeat(
    record: Record, seeds: Iterable[int], sources: Sequence[str], panel: Panel | None = None
) -> Words:
    """The verb and options, but for `--method`, that make runs like this one."""
    spec, trials = record.spec, record.spec.tuning_trials
    treatment = Request(
        sources=tuple(sources),
        seeds=tuple(sorted(seeds)),
        settings=() if trials else assignments(spec.changed),
        select=None if spec.select == "last" else spec.select,
        score=None if spec.score == "native" else spec.score,
        threshold=None if spec.score == spec.threshold == "native" else spec.threshold,
    )
    verb = ("tune", "--trials", str(trials)) if trials else ("run",)
    options = (*options_of(conditions_of(record, panel)), *options_of(treatment))
    return (*verb, *options, "--precision", spec.precision)


def _option(name: str, *values: str | None) -> Words:
    return tuple(word for value in values if value for word in (f"--{name}", value))
