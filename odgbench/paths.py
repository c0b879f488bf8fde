"""Where data, the cache and results live."""

import os
from pathlib import Path

import platformdirs

PathLike = str | os.PathLike[str]


def _folder(given: PathLike | None, variable: str, default: PathLike) -> Path:
    return Path(given or os.environ.get(variable) or default).expanduser()


def data_dir(given: PathLike | None = None) -> Path:
    return _folder(given, "ODGBENCH_DATA", platformdirs.user_data_dir("odgbench"))


def cache_dir() -> Path:
    return _folder(None, "ODGBENCH_CACHE", platformdirs.user_cache_dir("odgbench")).absolute()


def results_dir(given: PathLike | None = None) -> Path:
    return _folder(given, "ODGBENCH_RESULTS", "runs")
