"""`--jobs`: a pool of freshly started interpreters.

Unlike multiprocessing's, they never import the user's main script, and the death of one (most
often for lack of memory) fails its own job alone.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch

from odgbench.engine.job import Job
from odgbench.errors import UsageError
from odgbench.messages import say
from odgbench.sweep.display import Display

Events = queue.Queue[tuple["_Worker", str, Any]]


class _Worker:
    job: Job

    def __init__(self, device: str, threads: int, events: Events) -> None:
        self.device = device
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "odgbench.sweep.worker", device],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ
            | dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS"], str(threads))
            | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C reaches the parent alone, which ends the workers
        )
        threading.Thread(target=self._listen, args=(events,), daemon=True).start()

    def start(self, job: Job, wait: bool) -> None:
        assert self.process.stdin
        self.job = job
        with suppress(BrokenPipeError):  # its death arrives as an event
            # Pickled twice, so that the worker can read it before it has imported torch.
            pickle.dump(pickle.dumps((job, wait)), self.process.stdin)
            self.process.stdin.flush()

    def stop(self) -> None:
        assert self.process.stdin
        self.process.kill()
        self.process.wait()
        with suppress(BrokenPipeError):
            self.process.stdin.close()

    def _listen(self, events: Events) -> None:
        assert self.process.stdout
        with self.process.stdout as stream, suppress(EOFError, pickle.UnpicklingError):
            while True:
                kind, value = pickle.load(stream)
                events.put((self, kind, value))
        events.put((self, "died", self.process.wait()))


def run_in_workers(
    jobs: Sequence[Job], devices: Sequence[str], count: int, display: Display
) -> None:
    count = min(count, len(jobs))
    threads = max(1, torch.get_num_threads() // count)
    waiting = deque((job, False) for job in jobs)
    events: Events = queue.Queue()
    busy: set[_Worker] = set()

    def hire(device: str) -> None:
        worker = _Worker(device, threads, events)
        busy.add(worker)
        worker.start(*waiting.popleft())

    try:
        for index in range(count):
            hire(devices[index % len(devices)])
        while busy:
            worker, kind, value = events.get()
            if worker not in busy:
                continue
            if kind == "progress":
                display.advance(worker.job, value)
                continue
            if kind == "message":
                say(value)
                continue
            if kind == "error":
                raise UsageError(value)
            if kind == "died":
                worker.job.fail(worker.job.pending(), _death(value), worker.device)
            if kind == "busy":
                waiting.append((worker.job, True))
            else:
                display.finish(worker.job)
            if waiting and kind != "died":
                worker.start(*waiting.popleft())
                continue
            busy.remove(worker)
            worker.stop()
            if waiting:
                hire(worker.device)
    finally:
        for worker in busy:
            worker.stop()


def _death(status: int) -> str:
    if status == -9:
        return "its process was killed, most likely for lack of memory. Lower --jobs or batch_size."
    return f"its process ended with status {status}."
