"""`--slurm`: the plan as a job array. It is followed through squeue, which needs no accounting."""

import getpass
import os
import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from odgbench.engine.device import choose_precision
from odgbench.engine.execute import execute
from odgbench.engine.job import Job
from odgbench.engine.recording import now
from odgbench.errors import UsageError
from odgbench.files import write_text
from odgbench.locks import held
from odgbench.messages import count, say
from odgbench.sweep.display import Display
from odgbench.sweep.runner import Placement

_DEFAULT_MINUTES = "60"
_MOST_REQUEUES = 100
_LARGEST_ARRAY = 1000  # Slurm's default limit
_LONGEST_POLL_SECONDS = 30


def place_on_slurm(
    pairs: Sequence[str], options: Mapping[str, Any], precision: str
) -> tuple[Placement, str]:
    """Check the options, and settle the device and precision that compute nodes will use."""
    sbatch = {"time": _DEFAULT_MINUTES}
    for pair in pairs:
        if not (match := re.fullmatch(r"(?:--)?([a-z][a-z_-]*)=([^\r\n]+)", pair)):
            raise UsageError(f"Cannot read {pair!r}. Write KEY=VALUE, as in --slurm partition=gpu.")
        sbatch[match[1].replace("_", "-")] = match[2]
    minutes(sbatch["time"])
    if options["jobs"] > 1:
        raise UsageError("--jobs is for this machine. With --slurm, every job runs apart already.")
    if not options["dry_run"] and not all(map(shutil.which, ["sbatch", "squeue", "srun"])):
        raise UsageError(
            "--slurm needs Slurm's sbatch, squeue and srun, which are not on the PATH. "
            "Run it on a cluster's login node, or use --jobs here."
        )
    asked = [value for key, value in sbatch.items() if key.startswith("gpus")]
    gpus = any(value != "0" for value in asked) or "gpu" in sbatch.get("gres", "")
    device = "cuda:0" if gpus else "cpu"
    if options["device"] not in (None, "auto", device, device[:4]):
        raise UsageError("With --slurm, ask for a GPU with --slurm gpus=1, not with --device.")
    if precision == "auto" and gpus and not torch.cuda.is_available():
        say("The nodes' GPUs cannot be seen from here, so runs use fp32. See --precision bf16.")
        precision = "fp32"
    return Placement([device], slurm=sbatch), choose_precision(precision, device)


def minutes(limit: str) -> float:
    """Read one of sbatch's forms: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S."""
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", limit):
        raise UsageError(f"Cannot read the time limit {limit!r}. Give minutes, or H:M:S.")
    days, _, clock = limit.rpartition("-")
    parts = clock.split(":")
    units = (60, 1, 1 / 60) if days or len(parts) == 3 else (1, 1 / 60)
    return 1440 * int(days or 0) + sum(int(p) * u for p, u in zip(parts, units, strict=False))


@dataclass(frozen=True)
class _Task:
    job: Job
    device: str
    checkpoint_seconds: float

    def __call__(self) -> None:
        os.environ.setdefault("ODGBENCH_CHECKPOINT_SECONDS", str(self.checkpoint_seconds))
        torch.set_num_threads(int(os.environ.get("SLURM_CPUS_PER_TASK", 1)))
        execute(self.job, self.device, lambda share: None)

    def checkpoint(self) -> Any:
        """Asks submitit to requeue the task as it is. It resumes from its own checkpoint."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def run_on_slurm(
    jobs: Sequence[Job], sbatch: Mapping[str, str], device: str, display: Display
) -> None:
    folder, started = jobs[0].results / ".slurm", now()
    with held(folder / "submit.lock", wait=True):
        queued = _queued()
        if queued is None:
            raise UsageError("Slurm does not answer: squeue failed. Check the cluster with sinfo.")
        new = [job for job in jobs if not _ids(job, folder) <= queued]
        if len(new) < len(jobs):
            say(f"Following {count(len(jobs) - len(new), 'job')} that Slurm has already.")
        for start in range(0, len(new), _LARGEST_ARRAY):
            _submit(new[start : start + _LARGEST_ARRAY], sbatch, device, folder)
        left = [(job, _ids(job, folder)) for job in jobs]
    say(f"Logs are in {folder}. Jobs go on after Ctrl-C, and this command picks them up again.")
    pause = 1.0
    while left:
        time.sleep(pause)
        pause = min(1.1 * pause, _LONGEST_POLL_SECONDS)
        if (queued := _queued()) is None:
            continue
        for job, ids in left:
            if not ids & queued:
                silent = [run for run in job.pending() if not job.failure(run, since=started)]
                cause = f"Slurm ended job {min(ids)} before it finished. See its log in .slurm."
                job.fail(silent, cause, "cpu")
                display.finish(job)
        left = [(job, ids) for job, ids in left if ids & queued]


def _submit(jobs: Sequence[Job], sbatch: Mapping[str, str], device: str, folder: Path) -> None:
    import submitit
    from submitit.core.utils import FailedJobError

    limit = max(1, round(minutes(sbatch["time"])))
    # A short time limit must still leave room for checkpoints before the warning signal.
    seconds = min(120, 60 * limit // 8)
    executor = submitit.SlurmExecutor(folder, max_num_timeout=_MOST_REQUEUES)
    others = {key: value for key, value in sbatch.items() if key != "time"}
    executor.update_parameters(
        job_name="odgbench",
        time=limit,
        signal_delay_s=min(90, seconds),
        ntasks_per_node=1,
        stderr_to_stdout=True,
        wckey=None,
        additional_parameters={"requeue": True} | others,
    )
    try:
        with executor.batch():
            submitted = [executor.submit(_Task(job, device, seconds)) for job in jobs]
    except FailedJobError as error:
        raise UsageError(f"Slurm refused the jobs: {error}. Check the --slurm options.") from None
    for job, handle in zip(jobs, submitted, strict=True):
        for run in job.runs:
            write_text(folder / "submitted" / run.spec.key, handle.job_id)
    say(f"Submitted {count(len(jobs), 'job')} as {submitted[0].job_id.partition('_')[0]}.")


def _ids(job: Job, folder: Path) -> set[str]:
    """The Slurm jobs to which the runs were last given."""
    notes = [folder / "submitted" / run.spec.key for run in job.runs]
    return {note.read_text() if note.exists() else "" for note in notes}


def _queued() -> set[str] | None:
    """This user's waiting and running jobs, or None if Slurm does not answer."""
    command = ["squeue", "--noheader", "--array", "--format=%i", f"--user={getpass.getuser()}"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if answer.returncode else set(answer.stdout.split())
