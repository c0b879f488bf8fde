"""One model's folder in the cache: its weights and, while it trains, its checkpoint and pools."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from odgbench.cache import models_dir
from odgbench.engine.method import Method
from odgbench.engine.tensorfile import checksum, load_tensors, save_tensors
from odgbench.files import write_text


class ModelFolder:
    def __init__(self, training_key: str) -> None:
        self.path = models_dir() / training_key
        self.scratch = self.path / "unfinished"
        self.checkpoint = self.scratch / "checkpoint.safetensors"

    def save(self, step: int, method: Method, notes: Mapping[str, Any]) -> None:
        save_tensors(self._weights(step), method.state_dict(), notes)

    def holds(self, step: int) -> bool:
        return load_tensors(self._weights(step)) is not None

    def looks_finished(self) -> bool:
        """A guess that reads no file, for estimates."""
        return any(self.path.glob("step*")) and not self.scratch.exists()

    def load(self, step: int, method: Method) -> dict[str, Any]:
        """Put a step's weights into `method`, and return the notes saved with them."""
        loaded = load_tensors(self._weights(step))
        if loaded is None:
            raise FileNotFoundError(f"{self._weights(step)} was removed or damaged while in use")
        # A post-hoc method may have state of its own beside the weights that it reuses.
        method.load_state_dict(method.state_dict() | loaded[0])
        self.path.touch()
        return loaded[1]

    def kit(self, run_key: str) -> Path:
        return self.path / f"kit-{run_key}.safetensors"

    def fingerprint(self, step: int) -> str | None:
        loaded = load_tensors(self._weights(step))
        return checksum(loaded[0]) if loaded else None

    def checkpoint_step(self) -> int:
        loaded = load_tensors(self.checkpoint)
        return int(loaded[1]["history"]["step"]) if loaded else 0

    def drop_checkpoint(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)

    def clear(self) -> None:
        """Kits stay, as they fit again if training gives the same weights."""
        self.drop_checkpoint()
        for path in self.path.glob("step*"):
            path.unlink(missing_ok=True)

    def clear_once(self, request: str) -> None:
        """Clear for a --rerun, but not again when that same request is requeued."""
        marker = self.path / "rerun"
        if not marker.exists() or marker.read_text() != request:
            self.clear()
            write_text(marker, request)

    def _weights(self, step: int) -> Path:
        return self.path / f"step{step}.safetensors"
