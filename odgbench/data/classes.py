"""Deciding which classes are known and which unknown."""

from collections.abc import Sequence
from dataclasses import dataclass

from odgbench.data.dataset import Dataset
from odgbench.errors import UsageError
from odgbench.names import choose, fold


@dataclass(frozen=True)
class ClassSplit:
    known: tuple[str, ...]
    unknown: tuple[str, ...]
    standard: bool  # as the dataset declares
    implied: bool  # nobody named the unknown classes: they are whatever other folders there are

    def labels(self, names: Sequence[str]) -> list[int]:
        """The label of each class name, however it is spelled; -1 for a class left out."""
        table = dict.fromkeys(map(fold, self.unknown), len(self.known))
        table |= {fold(name): label for label, name in enumerate(self.known)}
        by_spelling = {name: table.get(fold(name), -1) for name in set(names)}
        return [by_spelling[name] for name in names]


def split_classes(
    dataset: Dataset, known: Sequence[str] | int, unknown: Sequence[str], trainable: Sequence[str]
) -> ClassSplit:
    """`trainable` holds the classes from which a count, or a folder's default, is taken."""
    rejected = {choose(name, dataset.classes, "class") for name in unknown}
    candidates = sorted(set(trainable) - rejected, key=fold)
    if isinstance(known, int):
        if not 2 <= known <= len(candidates):
            raise UsageError(
                f"--known {known} asks for that many classes, but it takes at least 2 and there "
                f"are {len(candidates)} to train on. Give another count, or class names."
            )
        accepted = set(candidates[:known])
    elif known:
        accepted = {choose(name, dataset.classes, "class") for name in known}
    else:
        accepted = set(dataset.known or candidates) - rejected
    if both := accepted & rejected:
        raise UsageError(
            f"{', '.join(sorted(both))} cannot be both known and unknown. "
            "Change --known or --unknown."
        )
    if len(accepted) < 2:
        raise UsageError(
            f"Training needs at least two known classes, and has {', '.join(accepted) or 'none'}. "
            "Name two or more that the source holds, as in --known cat,dog."
        )
    if not rejected:
        rejected = set(dataset.classes if known or dataset.root else dataset.unknown) - accepted
    if not rejected and len(dataset.parts) > 1:
        raise UsageError(
            f"All {len(accepted)} classes are known, which leaves none to be unknown. "
            "Choose some of them with --known, by name or by a count."
        )
    if (accepted, rejected) == (set(dataset.known), set(dataset.unknown)):
        return ClassSplit(dataset.known, dataset.unknown, standard=True, implied=False)
    # Sorted, so that the order in which names are typed makes no new run.
    return ClassSplit(
        tuple(sorted(accepted, key=fold)),
        tuple(sorted(rejected, key=fold)),
        standard=False,
        implied=not unknown and dataset.root is not None,
    )
