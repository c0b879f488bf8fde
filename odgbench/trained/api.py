"""`runs`, `predict` and `export`, for Python and the command line alike."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from odgbench.errors import UsageError
from odgbench.paths import PathLike
from odgbench.record import Record
from odgbench.trained.finding import find_run, finish_time, finished_runs, options_of, run_id

if TYPE_CHECKING:
    import pandas as pd

    from odgbench.trained.labelling import Answer

RUN_COLUMNS = (
    *("id", "method", "dataset", "source", "seed", "backbone", "budget", "options", "finished"),
    *("hs", "validation_closed_acc", "validation_rejected_share"),
)


def runs(*, results: PathLike | None = None) -> "pd.DataFrame":
    """One row for each finished run, oldest first, with the id that `predict` takes."""
    import pandas as pd

    return pd.DataFrame(map(run_line, finished_runs(results)), columns=RUN_COLUMNS)


def run_line(record: Record) -> list[Any]:
    spec, scores = record.spec, [each.metrics["hs"] for each in record.targets.values()]
    return [
        *(run_id(record), spec.label, spec.dataset, spec.source.name, spec.seed, spec.backbone),
        *(spec.budget, options_of(record), finish_time(record)),
        fmean(scores) if scores else None,
        *map(record.diagnostics.get, RUN_COLUMNS[-2:]),
    ]


def predict(
    run: PathLike,
    images: PathLike | Iterable[PathLike],
    *,
    results: PathLike | None = None,
    target: str | None = None,
    dataset: PathLike | None = None,
    data: PathLike | None = None,
    device: str | None = None,
) -> "pd.DataFrame":
    """Label image files, or folders of them: a row each of path, label, score, threshold and best.

    Raises `UsageError` for an image that cannot be read.
    """
    import pandas as pd

    options = {"target": target, "dataset": dataset, "data": data, "device": device}
    rows = []
    for answer in answers(run, images, results, **options):
        if answer.error:
            raise UsageError(f"Cannot read {answer.path}: {answer.error}. Replace or remove it.")
        rows.append(vars(answer))
    return pd.DataFrame(rows).drop(columns="error")


def answers(
    run: PathLike, images: PathLike | Iterable[PathLike], results: PathLike | None, **options: Any
) -> Iterator["Answer"]:
    from odgbench.trained.labelling import image_files, label_files

    record = find_run(run, results)
    paths = image_files([images] if isinstance(images, str | os.PathLike) else images)
    from odgbench.trained.restoring import Restoration

    return label_files(Restoration(record, **options).model(), paths)


def export(
    run: PathLike,
    output: PathLike | None = None,
    *,
    results: PathLike | None = None,
    target: str | None = None,
    dataset: PathLike | None = None,
    data: PathLike | None = None,
) -> Path:
    """Write a run's model as one ONNX file, by default ID.onnx, and return its path."""
    record = find_run(run, results)
    name = "-".join(filter(None, [run_id(record), target and Path(target).name]))
    path = Path(output or f"{name}.onnx").expanduser()
    if path.is_dir() or str(output).endswith(("/", os.sep)):
        path /= f"{name}.onnx"
    if path.exists() and path.suffix.lower() != ".onnx":
        raise UsageError(f"{path} exists and is no .onnx file, so it is not replaced.")
    from odgbench.trained.onnx_file import require_onnx, write_onnx
    from odgbench.trained.restoring import Restoration

    require_onnx()
    write_onnx(Restoration(record, target, dataset, data, "cpu").model("fp32"), path)
    return path
