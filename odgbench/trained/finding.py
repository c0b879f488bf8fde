"""From what a user calls a run to its record."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from odgbench.errors import UsageError
from odgbench.messages import say
from odgbench.names import choose, fold
from odgbench.paths import PathLike, results_dir
from odgbench.record import Record
from odgbench.reports.commands import command
from odgbench.reports.results import read_contents, results_option, results_root
from odgbench.store import Store, UnreadableResult, read_record

ID_LENGTH = 8
_MOST_LISTED = 10


def finished_runs(results: PathLike | None) -> list[Record]:
    """Oldest first."""
    contents = read_contents(Store(results_root(results)))
    return sorted(contents.done, key=lambda record: record.finished_at)


def find_run(run: PathLike, results: PathLike | None) -> Record:
    """`run` is an id, a record's file, `latest`, or names joined by slashes."""
    if str(run).endswith(".json"):
        return _from_file(Path(run).expanduser())
    records, text = finished_runs(results), str(run).strip()
    if not records:
        raise UsageError(
            f"There are no finished runs in {results_dir(results)}. "
            "Train one with `odgbench run`, or check --results."
        )
    if fold(text) == "latest":
        return _announced(records[-1])
    is_id = re.fullmatch("[0-9a-fA-F]{4,16}", text)
    found = [record for record in records if is_id and record.key.startswith(text.lower())]
    if is_id and not found and not any(fold(text) in map(fold, _names(r)) for r in records):
        raise UsageError(f"No run has the id {text}. `odgbench runs` lists them.")
    found = found or _named(records, text)
    if len(found) == 1:
        return found[0]
    if len({record.spec.model_dump_json(exclude={"seed"}) for record in found}) == 1:
        # Never the best seed, which would be a choice made on the targets.
        return _announced(min(found, key=lambda record: record.spec.seed))
    lines = [f"  {run_id(r)}  {finish_time(r)}  {describe(r)}" for r in found[-_MOST_LISTED:]]
    rest = ["`odgbench runs` lists them all."] * (len(found) > _MOST_LISTED)
    raise UsageError("\n".join([f"{text!r} fits {len(found)} runs. Give an id:", *lines, *rest]))


def run_id(record: Record) -> str:
    return record.key[:ID_LENGTH]


def finish_time(record: Record) -> str:
    """In this machine's time zone."""
    return f"{datetime.fromisoformat(record.finished_at).astimezone():%Y-%m-%d %H:%M}"


def options_of(record: Record) -> str:
    """What was changed from the defaults."""
    spec = record.spec
    rules = {"select": "last", "score": "native", "threshold": "native"}
    chosen = {name: getattr(spec, name) for name in rules if getattr(spec, name) != rules[name]}
    split = {} if spec.standard_split or not spec.unknown else {"known": len(spec.known)}
    tuned = {"tuning_trials": spec.tuning_trials} if spec.tuning_trials else {}
    return " ".join(f"{k}={v}" for k, v in (spec.changed | chosen | split | tuned).items())


def describe(record: Record) -> str:
    spec = record.spec
    parts = [spec.label, f"{spec.dataset}/{spec.source.name}", spec.backbone, spec.budget]
    return ", ".join(filter(None, [*parts, options_of(record), f"seed {spec.seed}"]))


def usage_hint(record: Record, results: Path) -> str:
    line = command(["predict", run_id(record), "IMAGES"], results=results_option(results))
    return f"To label images with {record.spec.label}, seed {record.spec.seed}: {line}"


def _from_file(path: Path) -> Record:
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    try:
        record = read_record(path)
    except UnreadableResult as problem:
        raise UsageError(str(problem)) from None
    if record.status != "done":
        raise UsageError(f"{path} records a run that failed: {record.error}")
    return record


def _names(record: Record) -> tuple[str, ...]:
    spec = record.spec
    return (
        spec.label,
        spec.dataset,
        spec.source.name,
        spec.backbone,
        spec.budget,
        f"seed{spec.seed}",
    )


def _named(records: Sequence[Record], text: str) -> list[Record]:
    found = list(records)
    for word in text.split("/"):
        valid = dict.fromkeys(name for record in found for name in _names(record))
        wanted = fold(choose(word, valid, "name for a run"))
        found = [record for record in found if wanted in map(fold, _names(record))]
    return found


def _announced(record: Record) -> Record:
    say(f"Using run {run_id(record)}: {describe(record)}.")
    return record
