"""A benchmark suite for single-source open-domain generalization."""

from importlib import import_module
from typing import TYPE_CHECKING

from odgbench.errors import RunsFailed, UsageError
from odgbench.version import __version__

if TYPE_CHECKING:
    from odgbench.api import run, tune
    from odgbench.data.dataset import Dataset, Domain, Download, Format, Sample
    from odgbench.engine.backbones import Backbone
    from odgbench.engine.batches import Batch, Images
    from odgbench.engine.method import Context, Method, Outputs, entropy, known_margin
    from odgbench.engine.pool import Pool
    from odgbench.reports.api import plot, report, table
    from odgbench.settings import Settings, setting
    from odgbench.trained.api import export, predict, runs

# Imported on first use, so that `--help` and tables never wait for torch.
_HOMES = {
    "Backbone": "engine.backbones",
    "Batch": "engine.batches",
    "Context": "engine.method",
    "Dataset": "data.dataset",
    "Domain": "data.dataset",
    "Download": "data.dataset",
    "Format": "data.dataset",
    "Images": "engine.batches",
    "Method": "engine.method",
    "Outputs": "engine.method",
    "Pool": "engine.pool",
    "Sample": "data.dataset",
    "Settings": "settings",
    "entropy": "engine.method",
    "export": "trained.api",
    "known_margin": "engine.method",
    "plot": "reports.api",
    "predict": "trained.api",
    "report": "reports.api",
    "run": "api",
    "runs": "trained.api",
    "setting": "settings",
    "table": "reports.api",
    "tune": "api",
}

__all__ = [
    "Backbone",
    "Batch",
    "Context",
    "Dataset",
    "Domain",
    "Download",
    "Format",
    "Images",
    "Method",
    "Outputs",
    "Pool",
    "RunsFailed",
    "Sample",
    "Settings",
    "UsageError",
    "__version__",
    "entropy",
    "export",
    "known_margin",
    "plot",
    "predict",
    "report",
    "run",
    "runs",
    "setting",
    "table",
    "tune",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'odgbench' has no attribute {name!r}")
        return getattr(import_module(f"odgbench.{_HOMES[name]}"), name)
