"""Loading tasks in tests, and comparing them."""

from pathlib import Path

from odgbench.data.loading import load_tasks, open_dataset


def load(dataset, data="no-data", size=16, **options):
    if isinstance(dataset, str | Path):
        dataset = open_dataset(str(dataset))
    return load_tasks(dataset, size=size, data=Path(data), **options)


def load_own(folder, **options):
    """The task of a `make_tree` folder: from a, with cat and dog known."""
    (task,) = load(folder, **{"sources": ["a"], "known": ["cat", "dog"]} | options)
    return task


def pixels(images):
    return images.pixels()[images.rows]


def content(*tasks):
    """All that the engine can see of some tasks, in a form that `==` compares."""
    return [
        (
            task.known,
            task.unknown,
            [
                (each.spec, each.labels.tolist(), each.groups.tolist(), pixels(each).tobytes())
                for each in (task.source, *task.targets)
            ],
        )
        for task in tasks
    ]
