"""A job: the runs that share a model, and so are carried out together."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from odgbench.engine.recording import failure
from odgbench.engine.run import Run
from odgbench.errors import UsageError
from odgbench.record import Record
from odgbench.spec import digest
from odgbench.store import NewerFormat, Store, UnreadableResult, read_record


@dataclass(frozen=True)
class Job:
    runs: tuple[Run, ...]
    results: Path
    stale_before: str = ""  # under --rerun, the time before which results do not count

    @property
    def training_keys(self) -> list[str]:
        return list(self.runs[0].targets_by_model())

    @cached_property  # the display asks for it at every step
    def key(self) -> str:
        return digest(self.training_keys)

    @property
    def title(self) -> str:
        others = len(self.runs) - 1
        return self.runs[0].title + (f" (and {others} more on its weights)" if others else "")

    @property
    def store(self) -> Store:
        return Store(self.results)

    def pending(self) -> list[Run]:
        return [run for run in self.runs if not self.finished(run)]

    def finished(self, run: Run) -> Record | None:
        record = self.scored(run)
        return record if record and (record.has_tsne or not run.tsne) else None

    def scored(self, run: Run) -> Record | None:
        """The run's stored result, which may still lack its t-SNE."""
        try:
            record = self.store.find(run.spec)
            if record is None or record.finished_at < self.stale_before:
                return None
            self.store.arrays(record)
        except NewerFormat as error:
            raise UsageError(str(error)) from None
        except UnreadableResult:
            return None
        return record

    def failure(self, run: Run, since: str = "") -> Record | None:
        try:
            record = read_record(self.store.path(run.spec, ".failed.json"))
        except UnreadableResult:
            return None
        return record if record.finished_at >= since else None

    def fail(self, runs: Iterable[Run], cause: str, device: str) -> None:
        for run in runs:
            self.store.save_failure(failure(run, device, cause))


def group_into_jobs(runs: Iterable[Run], results: Path, stale_before: str) -> list[Job]:
    grouped: dict[tuple[str, ...], list[Run]] = {}
    for run in runs:
        grouped.setdefault(tuple(run.targets_by_model()), []).append(run)
    return [Job(tuple(group), results.absolute(), stale_before) for group in grouped.values()]
