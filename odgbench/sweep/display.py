"""One display for a whole sweep: bars on a terminal, plain lines in a log."""

import time
from collections.abc import Mapping
from statistics import fmean
from types import TracebackType
from typing import Self

from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn
from rich.table import Column

from odgbench.engine.job import Job
from odgbench.messages import console, duration, say

_SECONDS_BETWEEN_LINES = 60


class Display:
    def __init__(self, estimates: Mapping[str, float], workers: int | None) -> None:
        """`estimates` holds each job's seconds, by key. With no `workers`, no time is shown."""
        self._estimates, self._workers = estimates, workers
        self._shares = dict.fromkeys(estimates, 0.0)
        self._total, self._done, self._finished = sum(estimates.values()), 0.0, 0
        self._started = self._last_line = time.monotonic()
        self._bars = Progress(
            TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True)),
            BarColumn(bar_width=20),
            TaskProgressColumn(),
            TextColumn("{task.fields[left]}", table_column=Column(no_wrap=True)),
            console=console(),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=2,
            disable=not console().is_terminal,
        )
        self._overall = self._bars.add_task("All runs", total=self._total, left="")
        self._running: dict[str, TaskID] = {}

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def advance(self, job: Job, share: float) -> None:
        key = job.key
        if key not in self._running:
            self._running[key] = self._bars.add_task(job.title, total=1, left="")
        self._bars.update(self._running[key], completed=share)
        self._count(key, share)
        if self._bars.disable and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._line(f"{job.title}: {share:.0%} trained; {self._time_left()} in all")

    def finish(self, job: Job) -> None:
        if (bar := self._running.pop(job.key, None)) is not None:
            self._bars.remove_task(bar)
        self._count(job.key, 1)
        self._finished += 1
        for run in job.runs:
            if (record := job.finished(run)) and not record.targets:
                outcome = f"validation accuracy {record.diagnostics['validation_closed_acc']:.1f}"
            elif record:
                hs = fmean(target.metrics["hs"] for target in record.targets.values())
                outcome = f"hs {hs:.1f}" + (" (sees targets)" if run.spec.sees_targets else "")
            else:
                failure = job.failure(run)
                outcome = f"failed: {failure.error}" if failure else "its record was removed"
            self._line(f"[{self._finished}/{len(self._estimates)}] {run.title}: {outcome}")

    def _count(self, key: str, share: float) -> None:
        self._done += (share - self._shares[key]) * self._estimates[key]
        self._shares[key] = share
        self._bars.update(self._overall, completed=self._done, left=self._time_left())

    def _time_left(self) -> str:
        if not self._workers:
            return ""
        # The estimate sets the pace at first, and the measured pace takes over as work is done.
        prior = 0.02 * self._total
        pace = (time.monotonic() - self._started + prior / self._workers) / (self._done + prior)
        return f"about {duration((self._total - self._done) * pace)} left"

    def _line(self, text: str) -> None:
        self._last_line = time.monotonic()
        say(text)
