"""Whether a stored run is one that a request asks for, told without loading methods or data."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from odgbench.names import fold
from odgbench.record import Record
from odgbench.request import Request
from odgbench.spec import RunSpec, Value
from odgbench.studies.planning import is_benchmark, plain_label

_fold = cache(fold)


def matching(records: Iterable[Record], request: Request, exact: bool = True) -> list[Record]:
    """The runs that have what the request gives.

    With `exact`, they must also be scored in the usual way wherever it says nothing, and be no
    part of a sweep that it does not ask for.
    """
    dataset = _stored_dataset(request.dataset) if request.dataset else None
    methods = {stored_label(name) for name in request.methods}
    return [
        record
        for record in records
        if (dataset is None or _fold(record.spec.dataset) == dataset)
        and (not methods or stored_label(record.spec.label) in methods)
        and _has_options(record, request)
        and (not exact or _is_usual(record, request))
    ]


@cache
def stored_label(name: str) -> str:
    """The form in which a named method equals a stored one. A file's is stored as its class."""
    return plain_label(name.rpartition(".py:")[2])


def _stored_dataset(name: str) -> str:
    folder = name if is_benchmark(name) else Path(name).expanduser().resolve().name
    # A folder that is named after a benchmark is stored with this suffix.
    return fold(folder) + "folder" * (is_benchmark(folder) and not is_benchmark(name))


def _same_names(given: Iterable[str], stored: Iterable[str]) -> bool:
    return set(map(_fold, given)) == set(map(_fold, stored))


def _has_options(record: Record, request: Request) -> bool:
    spec, known = record.spec, request.known
    choices = (
        (request.budget, spec.budget),
        (request.select, spec.select),
        (request.score, spec.score),
        (request.threshold, spec.threshold),
    )
    backbones = spec.backbone, spec.backbone.partition(".")[0], record.origin.backbone
    # A source is never its own target, so it drops out of a list that names it.
    targets = [name for name in request.targets if _fold(name) != _fold(spec.source.name)]
    return (
        all(given is None or _fold(given) == _fold(stored) for given, stored in choices)
        and (not request.backbone or request.backbone in backbones)
        and (not request.seeds or spec.seed in request.seeds)
        and (not request.sources or _fold(spec.source.name) in map(_fold, request.sources))
        and (not targets or _same_names(targets, (each.name for each in spec.targets)))
        and (not known or _has_known(spec, known))
        and (not request.unknown or _same_names(request.unknown, spec.unknown))
        and (not (request.settings or request.sweeps) or _has_settings(spec, request))
    )


def _has_known(spec: RunSpec, known: int | tuple[str, ...]) -> bool:
    return len(spec.known) == known if isinstance(known, int) else _same_names(known, spec.known)


def _has_settings(spec: RunSpec, request: Request) -> bool:
    named = spec.label, spec.method, spec.trainer.partition("@")[0]
    allowed = {}
    for texts in (request.settings, request.sweeps):
        # As in planning: one that names the method wins, and otherwise the later one.
        for text in sorted(texts, key=lambda text: "." in text.partition("=")[0]):
            name, _, value = text.partition("=")
            method, _, key = name.rpartition(".")
            if not method or stored_label(method) in map(stored_label, named):
                allowed[_fold(key)] = value.split(",") if texts is request.sweeps else [value]
    return all(
        any(_spells(text, value) for text in allowed[_fold(key)])
        for key, value in (spec.settings | spec.fit_settings).items()
        if _fold(key) in allowed
    )


def _spells(text: str, value: Value) -> bool:
    text = text.strip().lower()
    if isinstance(value, bool):
        return value == (text in ("1", "true", "t", "yes", "y", "on"))
    try:
        return float(text) == value or text == str(value).lower()
    except ValueError:
        return _fold(text) == _fold(str(value))


def _is_usual(record: Record, request: Request) -> bool:
    spec = record.spec
    in_sweep = any(key in spec.changed for key in record.origin.swept)
    own_threshold = spec.threshold == ("native" if spec.score == "native" else "source95")
    return (
        (bool(request.select) or spec.select == "last")
        and (bool(request.score) or spec.score == "native")
        and (bool(request.threshold) or own_threshold)
        and (bool(request.sweeps or request.settings) or not in_sweep)
    )
