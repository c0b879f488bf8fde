"""Running what a plan lacks, wherever the user asked, and collecting the records."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from odgbench import cache
from odgbench.engine.device import choose_devices
from odgbench.engine.execute import execute
from odgbench.engine.job import Job, group_into_jobs
from odgbench.engine.pretrained import LENET, pretrained_classifier, weights_file
from odgbench.engine.recording import now
from odgbench.engine.run import Run
from odgbench.errors import UsageError
from odgbench.files import write_text
from odgbench.locks import Busy
from odgbench.messages import count, duration, say
from odgbench.record import Record
from odgbench.spec import digest
from odgbench.sweep.estimate import estimate_seconds

_LEAST_FREE_BYTES = 20e6
_LONG_SECONDS = 3600


@dataclass(frozen=True)
class Placement:
    """Where runs are carried out."""

    devices: Sequence[str]
    workers: int = 1
    slurm: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Outcome:
    done: list[Record] = field(default_factory=list)
    failed: list[Record] = field(default_factory=list)


def run_all(runs: Sequence[Run], results: Path, placement: Placement, rerun: bool) -> Outcome:
    jobs = group_into_jobs(runs, results, _stale_before(runs, results, rerun))
    pending = _pending(jobs)
    if pending:
        _check_room(results, cache.models_dir())
        if rerun:
            write_text(_rerun_note(runs, results), jobs[0].stale_before)
        cache.models_limit()
        _fetch_weights([run for job in pending for run in job.runs if run.backbone != LENET])
        _carry_out(pending, len(runs), placement)
    else:
        say(f"Nothing to train: {_already_done(len(runs))} in {results}. --rerun trains again.")
    if rerun:
        _rerun_note(runs, results).unlink(missing_ok=True)
    outcome = Outcome()
    for job in jobs:
        for run in job.runs:
            if record := job.finished(run):
                outcome.done.append(record)
            elif record := job.failure(run):
                outcome.failed.append(record)
    return outcome


def preview(
    runs: Sequence[Run], results: Path, placement: Placement, rerun: bool
) -> tuple[list[bool], str]:
    """Whether each run is done, and a line on how long the others would take."""
    pending = _pending(group_into_jobs(runs, results, _stale_before(runs, results, rerun)))
    to_do = {run.spec.key for job in pending for run in job.runs}
    if placement.slurm:
        placement = replace(placement, devices=choose_devices(None))
    estimates = estimate_seconds(pending, placement.devices[0])
    line = _forecast(pending, len(runs), estimates, placement)
    return [run.spec.key not in to_do for run in runs], line


def _fetch_weights(runs: Sequence[Run]) -> None:
    """Here, since a cluster's nodes may have no internet."""
    for backbone in {run.backbone for run in runs}:
        weights_file(backbone)
    for backbone in {run.backbone for run in runs if run.method.load().needs_twin}:
        pretrained_classifier(backbone)


def _stale_before(runs: Sequence[Run], results: Path, rerun: bool) -> str:
    """An interrupted --rerun keeps its starting time, so that the same command carries on."""
    if not rerun:
        return ""
    note = _rerun_note(runs, results)
    return note.read_text() if note.exists() else now()


def _rerun_note(runs: Sequence[Run], results: Path) -> Path:
    return results / ".locks" / f"rerun-{digest(sorted(run.spec.key for run in runs))}"


def _pending(jobs: Sequence[Job]) -> list[Job]:
    return [replace(job, runs=tuple(runs)) for job in jobs if (runs := job.pending())]


def _carry_out(jobs: Sequence[Job], planned: int, placement: Placement) -> None:
    from odgbench.sweep.display import Display

    if placement.slurm:
        from odgbench.sweep.slurm import run_on_slurm

        estimates = [1.0] * len(jobs)
    else:
        estimates = estimate_seconds(jobs, placement.devices[0])
        say(_forecast(jobs, planned, estimates, placement))
    by_key = {job.key: seconds for job, seconds in zip(jobs, estimates, strict=True)}
    with Display(by_key, None if placement.slurm else _speed_up(placement)) as display:
        if placement.slurm:
            run_on_slurm(jobs, placement.slurm, placement.devices[0], display)
        elif placement.workers > 1:
            from odgbench.sweep.workers import run_in_workers

            run_in_workers(jobs, placement.devices, placement.workers, display)
        else:
            queue = [(job, False) for job in jobs]
            for job, wait in queue:
                if wait and job.pending():
                    say(f"Waiting for another command, which is running {job.title}.")
                try:
                    execute(job, placement.devices[0], partial(display.advance, job), wait=wait)
                except Busy:
                    queue.append((job, True))
                else:
                    display.finish(job)


def _speed_up(placement: Placement) -> int:
    """Workers on one device share it, so only more devices make a sweep much shorter."""
    return min(placement.workers, len(placement.devices))


def _forecast(
    jobs: Sequence[Job], planned: int, estimates: Sequence[float], placement: Placement
) -> str:
    if not jobs:
        return f"Nothing to train: {_already_done(planned)}."
    runs = [run for job in jobs for run in job.runs]
    seconds = sum(estimates) / _speed_up(placement)
    where = f"{', '.join(placement.devices[: placement.workers])} in {runs[0].spec.precision}"
    line = f"{count(len(runs), 'run')} to do, {planned - len(runs)} already done: "
    line += f"about {duration(seconds)} on {'this machine, ' if placement.slurm else ''}{where}."
    if seconds > _LONG_SECONDS and any(run.spec.budget == "paper" for run in runs):
        line += " For a much shorter recipe, add --budget cpu."
    return line


def _already_done(runs: int) -> str:
    return "the run is already done" if runs == 1 else f"all {runs} runs are already done"


def _check_room(*folders: Path) -> None:
    for folder in folders:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
                probe.write(b"\0")
        except OSError as error:
            raise UsageError(
                f"Cannot write to {folder}: {error.strerror}. "
                "Choose another folder with --results or ODGBENCH_CACHE."
            ) from None
        if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
            raise UsageError(f"The disk that holds {folder} is full. Free some space first.")
