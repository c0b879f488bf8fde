"""A renamed folder of images keeps the name under which its runs are stored."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from odgbench.data.task import Task
from odgbench.messages import say
from odgbench.registry import DATASETS
from odgbench.store import UnreadableResult, read_record


def under_stored_name(tasks: list[Task], results: Path) -> list[Task]:
    wanted = {(task.source.spec, *(target.spec for target in task.targets)) for task in tasks}
    registered, names = set(DATASETS.names()), set()
    for folder in (results / "records").glob("*/"):
        for path in folder.glob("*/*.json") if folder.name not in registered else ():
            with suppress(UnreadableResult):
                spec = read_record(path).spec
                if (spec.source, *spec.targets) in wanted:
                    names.add(spec.dataset)
                    break
    if not names or tasks[0].dataset in names:
        return tasks
    say(f"These images are those of the stored runs on {min(names)!r}, so they keep that name.")
    return [replace(task, dataset=min(names)) for task in tasks]
