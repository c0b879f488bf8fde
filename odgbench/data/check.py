"""A report on a dataset as it lies on disk, to read before training on it."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tabulate import tabulate

from odgbench.data.assembly import make_tasks
from odgbench.data.cache import Decoded, load_decoded
from odgbench.data.dataset import Dataset
from odgbench.data.download import describe_missing
from odgbench.data.loading import domains_of, pair_domains
from odgbench.data.locate import Copy, locate
from odgbench.data.notes import copy_notes, describe_ignored, describe_unreadable
from odgbench.data.split import split_source
from odgbench.data.task import Task
from odgbench.errors import UsageError
from odgbench.messages import count
from odgbench.names import fold
from odgbench.paths import data_dir

_MOST_DUPLICATES = 10
_NEEDS_A_SPLIT = "No problems found in the files. A run needs --source or --known: see above."


@dataclass(frozen=True)
class Findings:
    report: str
    problems: list[str]  # what would stop a run
    decoded: dict[str, Decoded]


def check_dataset(
    dataset: Dataset,
    *,
    size: int,
    data: Path,
    sources: Sequence[str] = (),
    targets: Sequence[str] = (),
    known: Sequence[str] | int = (),
    unknown: Sequence[str] = (),
) -> Findings:
    """Takes the options of `load_tasks`, but fetches nothing and carries on past problems."""
    problems: list[str] = []
    remarks: list[str] = []
    pairs = pair_domains(dataset, sources, targets)
    copies = locate(dataset, data, domains_of(pairs))
    if missing := [dataset.part(name) for name in domains_of(pairs) if name not in copies]:
        words = ["odgbench", "data", "download", dataset.name]
        words += ["--source", ",".join(sources)] * bool(sources)
        words += ["--targets", ",".join(targets)] * bool(targets)
        words += ["--data", str(data)] * (data != data_dir())
        advice = f"Run `{shlex.join(words)}`, or point --data at a copy."
        problems.append(f"{describe_missing(dataset, data, missing)} {advice}")
    decoded = {name: load_decoded(copy, size) for name, copy in copies.items()}
    if unreadable := describe_unreadable(copies, decoded):
        problems.append(unreadable)
    at_hand = {s: tuple(t for t in pairs[s] if t in copies) for s in pairs if s in copies}
    tasks = []
    try:
        tasks = make_tasks(dataset, at_hand, copies, decoded, known, unknown)
    except UsageError as error:
        # A folder declares no split, so there may be none to check yet.
        undecided = dataset.root and not (sources or targets or known or unknown)
        (remarks if undecided else problems).append(str(error))
    notes = [note for name in copies for note in copy_notes(dataset, copies[name], decoded[name])]
    notes += [note for task in tasks for target in task.targets for note in target.spec.notes]
    sections = [
        "\n".join([dataset.title, *(f"  {n}: {c.path or 'generated'}" for n, c in copies.items())]),
        _counts(dataset, decoded, tasks) if decoded else "",
        "\n".join([*map(_split, tasks), *remarks]),
        _duplicates(copies, decoded) if decoded else "",
        "\n".join(f"Note: {note}" for note in dict.fromkeys(notes)),
        describe_ignored(copies),
        *(f"Problem: {problem}" for problem in problems),
        "" if problems else _NEEDS_A_SPLIT if remarks else "No problems found.",
    ]
    return Findings("\n\n".join(filter(None, sections)), problems, decoded)


def _counts(dataset: Dataset, decoded: dict[str, Decoded], tasks: list[Task]) -> str:
    names = {fold(name): name for name in sorted(dataset.classes, key=fold)}
    totals: dict[str, Counter[str]] = {domain: Counter() for domain in decoded}
    for domain, images in decoded.items():
        for label, number in images.class_counts().items():
            totals[domain][names.setdefault(fold(label), label)] += number
    roles = dict.fromkeys(names.values(), "unused" if tasks else "")
    for task in tasks[:1]:
        roles |= dict.fromkeys(task.known, "known") | dict.fromkeys(task.unknown, "unknown")
    rows = [
        [name, role, *(f"{t[name]:,}" for t in totals.values())] for name, role in roles.items()
    ]
    rows.append(["all", "", *(f"{total.total():,}" for total in totals.values())])
    alignment = ["left", "left", *["right"] * len(decoded)]
    return tabulate(rows, ["class", "role", *decoded], disable_numparse=True, colalign=alignment)


def _split(task: Task) -> str:
    train, validation = split_source(task.source, seed=0)
    lines = [
        f"Source {task.source.spec.name}: {len(train):,} training, {len(validation):,} validation"
    ]
    if not task.targets and len(task.standard_sources) == 1 and not task.standard_targets:
        lines.append("  There is one domain only, so runs make models to use, and no scores.")
    for target in task.targets:
        known = int((target.labels < len(task.known)).sum())
        unknown = len(target.labels) - known
        lines.append(f"  target {target.spec.name}: {known:,} known, {unknown:,} unknown")
    return "\n".join(lines)


def _duplicates(copies: dict[str, Copy], decoded: dict[str, Decoded]) -> str:
    alike: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for domain, images in decoded.items():
        for row, digest in enumerate(images.digests):
            if digest:
                alike[digest].append((domain, row))
    kinds: dict[str, list[str]] = defaultdict(list)
    for group in (group for group in alike.values() if len(group) > 1):
        if len({domain for domain, _ in group}) > 1:
            kind = "across domains, where a model may be tested on what it trained on"
        elif len({fold(decoded[domain].labels[row]) for domain, row in group}) > 1:
            kind = "across classes, where one label must be wrong"
        else:
            kind = "within a class, which the validation split keeps together"
        kinds[kind].append(" = ".join(copies[d].where(decoded[d].names[row]) for d, row in group))
    lines = []
    for kind, groups in sorted(kinds.items()):
        lines.append(f"Duplicates {kind}: {count(len(groups), 'group')}")
        lines += [f"  {group}" for group in groups[:_MOST_DUPLICATES]]
        if len(groups) > _MOST_DUPLICATES:
            lines.append(f"  and {len(groups) - _MOST_DUPLICATES:,} more")
    return "\n".join(lines) or "No duplicates."
