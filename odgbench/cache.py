"""The size of the cache folder, and keeping it within bounds."""

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from odgbench.errors import UsageError
from odgbench.locks import Busy, held
from odgbench.paths import cache_dir

# Only these are ever removed: ODGBENCH_CACHE may name a folder that holds other things.
PARTS = {
    "models": "trained weights and checkpoints",
    "images": "decoded images",
    "backbones": "pretrained weights",
    "features": "features of frozen backbones",
    "trials": "tuning trials",
    "speeds": "this machine's measured speed",
}
_DEFAULT_LIMIT_GB = 20


def models_dir() -> Path:
    return cache_dir() / "models"


def model_lock(training_key: str) -> Path:
    return cache_dir() / "locks" / training_key


def models_limit() -> float:
    """In bytes."""
    text = os.environ.get("ODGBENCH_CACHE_GB") or str(_DEFAULT_LIMIT_GB)
    try:
        return float(text) * 1e9
    except ValueError:
        raise UsageError(f"ODGBENCH_CACHE_GB must be a number, not {text!r}.") from None


def size_of(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_size if path.is_file() else 0
    return total


def trim_models(keep: Collection[str]) -> None:
    """Remove the least recently used models until the rest fit the limit."""
    models = []
    for folder in _model_folders():
        with suppress(FileNotFoundError):
            models.append((folder.stat().st_mtime, size_of(folder), folder))
    excess = sum(size for _, size, _ in models) - models_limit()
    for _, size, folder in sorted(models):
        if excess > 0 and folder.name not in keep and _remove_model(folder):
            excess -= size


def clear() -> None:
    if not all([_remove_model(folder) for folder in _model_folders()]):  # noqa: C419
        raise UsageError(
            "A run is using the cache. Only idle models were removed; try again later."
        )
    for part in PARTS:
        with suppress(FileNotFoundError):
            shutil.rmtree(cache_dir() / part)


def _model_folders() -> list[Path]:
    return list(models_dir().glob("[0-9a-f]" * 16))


def _remove_model(folder: Path) -> bool:
    try:
        with held(model_lock(folder.name), wait=False):
            shutil.rmtree(folder, ignore_errors=True)
    except Busy:
        return False
    return True
