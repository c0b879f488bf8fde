"""A worker process: jobs come in on stdin and events go out on stdout, both pickled."""

import os
import pickle
import queue
import sys
import threading
import time
from typing import IO, Any

from odgbench.errors import UsageError
from odgbench.locks import Busy
from odgbench.messages import console

_SECONDS_BETWEEN_UPDATES = 0.25


class _Events:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._updated = stream, 0.0

    def send(self, kind: str, value: object = None) -> None:
        pickle.dump((kind, value), self._stream)
        self._stream.flush()

    def progress(self, share: float) -> None:
        if time.monotonic() - self._updated > _SECONDS_BETWEEN_UPDATES:
            self._updated = time.monotonic()
            self.send("progress", share)

    # With these two it serves as the console's file, so that messages do not break the display.
    def write(self, text: str) -> None:
        if text.strip():
            self.send("message", text.rstrip())

    def flush(self) -> None:
        pass


def _receive(stream: IO[bytes], inbox: "queue.Queue[bytes]") -> None:
    try:
        while True:
            inbox.put(pickle.load(stream))
    finally:
        # The pipe closes however the parent ends, so no worker is ever left behind.
        os._exit(0)


def main(device: str) -> None:
    inbox: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=_receive, args=(os.fdopen(os.dup(0), "rb"), inbox), daemon=True).start()
    events: Any = _Events(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # a method's own prints must not land among the events
    console().file = events
    from odgbench.engine.execute import execute

    while True:
        job, wait = pickle.loads(inbox.get())
        try:
            execute(job, device, events.progress, wait=wait)
            events.send("finished")
        except Busy:
            events.send("busy")
        except (UsageError, OSError) as error:
            events.send("error", str(error))


if __name__ == "__main__":
    main(sys.argv[1])
