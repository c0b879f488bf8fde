"""From a study and a command's options to what must be run."""

import math
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from odgbench.errors import UsageError
from odgbench.names import choose, fold
from odgbench.registry import DATASETS
from odgbench.request import Request

if TYPE_CHECKING:
    from odgbench.studies.study import Study

_OVERRIDDEN = (
    *("sources", "targets", "known", "unknown", "seeds"),
    *("budget", "backbone", "select", "score", "threshold", "tsne"),
)


def study_requests(name_or_file: str, options: Request) -> list[Request]:
    """A study's runs, narrowed or re-aimed by the options that were given."""
    from odgbench.studies.study import load_study

    study = load_study(name_or_file)
    requests = _having_domains(aim(study, options), options)
    if study.layout != "known-classes":
        return requests
    return [
        replace(request, known=known)
        for request in requests
        for known in ([request.known] if request.known else _counts_for(request))
    ]


def aim(study: "Study", options: Request) -> list[Request]:
    """A method or dataset that the study has narrows it. Any other takes the place of its own."""
    requests = [runs.request(dataset) for runs in study.runs for dataset in runs.datasets]
    if options.dataset:
        own = [each for each in requests if _same_dataset(str(each.dataset), options.dataset)]
        requests = own or [
            replace(each, dataset=options.dataset, sources=(), targets=(), known=(), unknown=())
            for each in requests
        ]
    if options.methods:
        labels = list(dict.fromkeys(method for each in requests for method in each.methods))
        own_methods = {name: _named_by(name, labels) for name in options.methods}
        others = [name for name, own in own_methods.items() if not own]
        if others and study.fixed_methods:
            choose(others[0], labels, f"method in {study.name}")
        wanted = {label for own in own_methods.values() for label in own}
        requests = [
            replace(each, methods=methods)
            for each in requests
            if (methods := (*filter(wanted.__contains__, each.methods), *others))
        ]
    given = {name: value for name in _OVERRIDDEN if (value := getattr(options, name))}
    aimed = (
        replace(
            each,
            settings=each.settings + options.settings,
            sweeps=each.sweeps + options.sweeps,
            **given,
        )
        for each in requests
    )
    return list(dict.fromkeys(aimed))


def within_domains(request: Request) -> Request | None:
    """Less the sources and targets that its dataset lacks; None if that leaves none of either."""
    has = set(map(fold, _domains(str(request.dataset))))
    sources = tuple(name for name in request.sources if fold(name) in has)
    targets = tuple(name for name in request.targets if fold(name) in has)
    fits = bool(sources) == bool(request.sources) and bool(targets) == bool(request.targets)
    return replace(request, sources=sources, targets=targets) if fits else None


@cache
def is_benchmark(dataset: str) -> bool:
    """As against a user's own folder, which has no usual split or sources."""
    return dataset in DATASETS


def plain_label(name: str) -> str:
    """The form in which two spellings of a method are equal."""
    method, colon, variant = fold(name).removesuffix(":full").partition(":")
    return ("erm+cm" if method == "crossmatch" else method) + colon + variant


def known_counts(classes: int) -> range:
    """Up to six even steps that leave two classes unknown: 10 to 60 of Office-Home's 65."""
    step = math.ceil(classes / 7)
    return range(max(step, 2), max(classes - 1, 3), step)


def _named_by(name: str, labels: list[str]) -> list[str]:
    """The method itself or, where a study has only its variants, those."""
    wanted = plain_label(name)
    exact = [label for label in labels if plain_label(label) == wanted]
    return exact or [label for label in labels if plain_label(label).startswith(f"{wanted}:")]


def _same_dataset(first: str, second: str) -> bool:
    if is_benchmark(first) or is_benchmark(second):
        return fold(first) == fold(second)
    return Path(first).expanduser().resolve() == Path(second).expanduser().resolve()


def _counts_for(request: Request) -> range:
    from odgbench.data.loading import open_dataset, pair_domains
    from odgbench.data.own import shared_classes

    dataset = open_dataset(str(request.dataset))
    classes = len(dataset.classes)
    if dataset.root:  # whose sources may lack some of its classes
        sources = pair_domains(dataset, request.sources, request.targets)
        classes = min(classes, len(shared_classes(dataset.root, sources)) + 2)
    return known_counts(classes)


def _domains(dataset: str) -> list[str]:
    from odgbench.data.loading import open_dataset

    return [part.name for part in open_dataset(dataset).parts]


def _having_domains(requests: list[Request], options: Request) -> list[Request]:
    """In a study of several datasets, `--source` and `--targets` apply to those that have them."""
    names = {str(request.dataset) for request in requests}
    if len(names) == 1 or not (options.sources or options.targets):
        return requests
    domains = dict.fromkeys(domain for name in sorted(names) for domain in _domains(name))
    for domain in (*options.sources, *options.targets):
        choose(domain, domains, "domain")
    if kept := list(filter(None, map(within_domains, requests))):
        return kept
    raise UsageError("No dataset of this study has both that source and those targets.")
