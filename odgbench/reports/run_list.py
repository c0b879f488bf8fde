"""Runs listed one by one, which is the only table for a run that has no target."""

from collections.abc import Iterator, Sequence

from odgbench.record import Record
from odgbench.reports.table import Fields, Note, Table
from odgbench.trained.api import RUN_COLUMNS, run_line
from odgbench.trained.finding import options_of


def run_table(title: str, records: Sequence[Record]) -> Table:
    headers = [*RUN_COLUMNS[:-2], "val_acc", "val_rejected"]
    lines = []
    for record in records:
        *names, hs, accuracy, rejected = run_line(record)
        figures = (hs, accuracy, None if rejected is None else 100 * rejected)
        lines.append([*map(str, names), *("" if x is None else f"{x:.2f}" for x in figures)])
    used = [index for index in range(len(headers)) if any(line[index] for line in lines)]
    note = "val_acc is closed_acc on held-out source images, and val_rejected their share rejected."
    return Table(
        title,
        [("", headers[index]) for index in used],
        len(used),
        [[line[index] for index in used] for line in lines],
        [Note(note)],
    )


def validation_lines(records: Sequence[Record]) -> Iterator[Fields]:
    """Lines of the tidy frame, one for each run and validation figure."""
    for record in records:
        spec = record.spec
        named = spec.model_dump(include={"dataset", "method", "variant", "backbone", "budget"})
        named |= {"source": spec.source.name, "settings": options_of(record), "seeds": 1}
        for metric in RUN_COLUMNS[-2:]:
            figure: Fields = {"metric": metric, "mean": record.diagnostics[metric]}
            yield named | figure | {"identity": record.key, "sees_targets": False}
