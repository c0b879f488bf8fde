"""Getting hold of a dataset's domains."""

from pathlib import Path

from odgbench.data.dataset import Dataset
from odgbench.data.locate import Copy, locate
from odgbench.errors import UsageError


class DataMissing(UsageError):
    """Data would have to be fetched, and that was not allowed."""


def obtain(dataset: Dataset, data: Path, names: list[str], *, download: bool) -> dict[str, Copy]:
    copies = locate(dataset, data, names)
    if missing := [name for name in names if name not in copies]:
        raise (UsageError if download else DataMissing)(
            f"{dataset.title} lacks {', '.join(missing)} under {data}. Leave it out with --targets."
        )
    return copies
