"""Carrying out a job: train its model once, then score and store each of its runs."""

import errno
import gc
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import torch

from odgbench import cache
from odgbench.data.split import split_source
from odgbench.engine.device import prepare
from odgbench.engine.evaluate import Evaluation, OutputCache, Scored, candidate_steps
from odgbench.engine.job import Job
from odgbench.engine.loop import Diverged, train
from odgbench.engine.memo import save_shared_memos
from odgbench.engine.models import ModelFolder
from odgbench.engine.recording import now, success
from odgbench.engine.run import Run
from odgbench.engine.tsne import project
from odgbench.errors import UsageError
from odgbench.files import PARTIAL_SUFFIX
from odgbench.locks import held
from odgbench.messages import say
from odgbench.record import Arrays
from odgbench.store import UnreadableResult, read_record

Progress = Callable[[float], None]
_STORAGE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


def execute(job: Job, device: str, progress: Progress, *, wait: bool = True) -> None:
    """Carry out what is left of a job, recording each run as done or failed.

    Without `wait`, this raises `locks.Busy` when another process has the job.
    """
    with ExitStack() as stack:
        stack.enter_context(held(job.results / ".locks" / job.key, wait=wait))
        for key in sorted(job.training_keys):
            stack.enter_context(held(cache.model_lock(key), wait=wait))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        if runs := job.pending():
            try:
                _train_and_score(job, runs, device, progress)
                save_shared_memos()
            except OSError as error:
                raise UsageError(
                    f"Cannot write to {job.results} or {cache.models_dir()}: {error.strerror}. "
                    "Free some space and run the same command; nothing stored was harmed."
                ) from error
    gc.collect()
    cache.trim_models(keep=job.training_keys)


def _train_and_score(job: Job, runs: list[Run], device: str, progress: Progress) -> None:
    prepare(torch.device(device))
    _drop_partial_files(job)
    keys = job.training_keys
    with _recording_failure(job, runs, device):
        if not all(run.has_planned_code() for run in runs):
            raise UsageError("its code changed after it was planned. Give the command again.")
        for index, key in enumerate(keys):
            _ready_model(job, runs, key, device, _share_of(progress, index, len(keys)))
        outputs: dict[str, OutputCache] = {key: {} for key in keys}
        for run in runs:
            with _recording_failure(job, [run], device):
                _score(job, run, device, outputs)


def ensure_weights(
    runs: list[Run],
    key: str,
    device: str,
    progress: Progress = lambda share: None,
    *,
    announce: Callable[[], None],
) -> bool:
    """Train the runs' model, unless the cache has it. Returns whether it had.

    `announce` is called before training when the final weights are missing.
    """
    run, folder = runs[0], ModelFolder(key)
    settings = run.method.trainer().load().Settings.stored(run.spec.settings)
    total = settings.total_steps(len(split_source(run.task.source, run.spec.seed)[0]))
    keep = {step for each in runs for step in candidate_steps(each.spec.select, total)}
    missing = [step for step in keep if not folder.holds(step)]
    if not missing:
        folder.drop_checkpoint()
        return True
    if total not in missing:
        say(f"Training {run.title} again, to keep the checkpoints that --select chooses from.")
    else:
        announce()
    if min(missing) <= folder.checkpoint_step():
        folder.drop_checkpoint()
    folder.scratch.mkdir(parents=True, exist_ok=True)
    target = next(iter(run.targets_by_model()[key]), None)
    method = run.build(target, torch.device(device), folder.scratch, to_train=True)
    try:
        train(method, folder, keep, progress)
    except Diverged:
        folder.clear()
        raise
    return False


def _ready_model(job: Job, runs: list[Run], key: str, device: str, progress: Progress) -> None:
    title = runs[0].title

    def announce() -> None:
        if not job.stale_before and _was_trained(job, runs[0], key):
            say(f"The weights for {title} have left the cache, so they are trained again.")

    if job.stale_before:
        ModelFolder(key).clear_once(job.stale_before)
    if ensure_weights(runs, key, device, progress, announce=announce):
        say(f"Using the cached weights for {title}.")


def _was_trained(job: Job, run: Run, key: str) -> bool:
    """Whether a stored run of this source and seed used the model."""
    path = job.store.path(run.spec, "")
    for sibling in path.parent.parent.glob(f"*/{path.name.removesuffix(run.spec.key)}*.json"):
        with suppress(UnreadableResult):
            record = read_record(sibling)
            if record.status == "done" and key in map(
                record.spec.training_key, record.spec.targets or [record.spec.source]
            ):
                return True
    return False


def _score(job: Job, run: Run, device: str, outputs: dict[str, OutputCache]) -> None:
    started = time.monotonic()
    scored: dict[str, Scored] = {}
    evaluations, projection = [], None
    for key, targets in run.targets_by_model().items():
        folder = ModelFolder(key)
        method = run.build(next(iter(targets), None), torch.device(device), folder.scratch)
        evaluation = Evaluation(run.spec, method, folder, outputs[key])
        scored |= evaluation.score(targets)
        run.kit(evaluation, folder).save(folder.kit(run.spec.key))
        evaluations.append(evaluation)
        if run.tsne and projection is None:
            projection = project(method, scored.values())
    # Only the t-SNE was lacking. Scores made now could round differently from the stored ones.
    if stored := job.scored(run):
        record = stored.model_copy(update={"has_tsne": True, "finished_at": now()})
        job.store.save(record, replace(job.store.arrays(stored), tsne=projection))
        return
    arrays = Arrays(
        {name: each.target for name, each in scored.items()},
        {name: each.validation for name, each in scored.items()},
        projection,
    )
    job.store.save(success(run, device, scored, evaluations, time.monotonic() - started), arrays)


def _share_of(progress: Progress, index: int, parts: int) -> Progress:
    return lambda done: progress((index + done) / parts)


def _drop_partial_files(job: Job) -> None:
    """Remove what a killed process was writing. The job's locks mean that nobody else is."""
    pattern = f"*{PARTIAL_SUFFIX}"
    found = [path for key in job.training_keys for path in ModelFolder(key).path.rglob(pattern)]
    for run in job.runs:
        stem = job.store.path(run.spec, "")
        found += stem.parent.glob(f".{stem.name}{pattern}")
    for path in found:
        path.unlink(missing_ok=True)


@contextmanager
def _recording_failure(job: Job, runs: list[Run], device: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _STORAGE_ERRORS:
            raise  # it would fail every other run too
        job.fail(runs, _cause(error), device)


def _cause(error: Exception) -> str:
    if isinstance(error, Diverged | UsageError):
        return str(error)
    if isinstance(error, MemoryError | torch.cuda.OutOfMemoryError) or "allocate" in str(error):
        return "out of memory. Lower batch_size, image_size or --jobs."
    frames, library = traceback.extract_tb(error.__traceback__), Path(torch.__file__).parent
    frame = next(each for each in frames[::-1] if not Path(each.filename).is_relative_to(library))
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"
