"""A user's own <domain>/<class>/<image> folder, described as a dataset."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from odgbench.data.dataset import Dataset, Domain
from odgbench.data.folders import (
    as_text,
    entries,
    has_class_folders,
    is_folder,
    is_image,
    list_class_folders,
    walk,
)
from odgbench.errors import UsageError
from odgbench.messages import count, say
from odgbench.names import fold
from odgbench.registry import DATASETS


def describe_folder(folder: Path) -> Dataset:
    name = as_text(folder.resolve().name)
    if name in DATASETS:
        name += "-folder"  # or its runs would join that benchmark's tables
    root = folder.absolute()
    domains = domain_folders(root)
    if list(map(fold, domains)) == ["images"] and root not in domains.values():
        (inner,) = domains.values()
        if (within := domain_folders(inner)) and inner not in within.values():
            root, domains = inner, within
    if not domains:
        raise UsageError(
            f"{folder} holds no <domain>/<class>/<image> files. Arrange it like "
            f"{folder / 'studio' / 'cat' / '001.jpg'}, with a folder for each domain."
        )
    if root not in domains.values():
        _name_strays(root, list(domains.values()))
    labels = {path: list_class_folders(path).labels for path in domains.values()}
    spellings = Counter(label for each in labels.values() for label in dict.fromkeys(each.values()))
    classes: dict[str, str] = {}
    for spelling, _ in spellings.most_common():
        classes.setdefault(fold(spelling), spelling)
    for path, by_image in labels.items():
        _name_nested_classes(path, by_image, set(classes))
    return Dataset(
        name=name,
        title=name,
        parts=tuple(Domain(domain) for domain in sorted(domains, key=fold)),
        known=(),
        unknown=(),
        unused=tuple(sorted(classes.values(), key=fold)),
        root=root,
    )


def _name_strays(root: Path, domains: list[Path]) -> None:
    for path in (Path(entry.path) for entry in entries(root) if is_folder(entry)):
        if path in domains or not any(map(is_image, walk(path))):
            continue
        if len(domains) == 1:
            raise UsageError(
                f"{path} holds images, as a class would, but {domains[0]} holds folders, as a "
                "domain would. Arrange all as <class>/<image>, or all as <domain>/<class>/<image>."
            )
        say(f"Ignoring {path}: its images are in no class folder.")
    if loose := sum(is_image(entry.name) and not is_folder(entry) for entry in entries(root)):
        say(f"Ignoring {count(loose, 'image')} in {root}, outside any domain's folder.")


def _name_nested_classes(domain: Path, labels: dict[str, str], classes: set[str]) -> None:
    """In `extra/cat/`, cats are of the class `extra`, and so would be scored as unknown."""
    nested: dict[str, str] = {}
    for folder, label in {n.rpartition("/")[0]: label for n, label in labels.items()}.items():
        parts = [fold(as_text(part)) for part in folder.split("/")]
        if fold(label) in parts[:-1] and parts[-1] in classes - {fold(label)}:
            nested.setdefault(label, folder)
    for label, folder in nested.items():
        say(f"Note: {domain / folder} is named like a class, but its images count as {label}.")


def shared_classes(root: Path, domains: Iterable[str]) -> set[str]:
    """The classes that all these domains hold, as `fold` spells them."""
    folders = domain_folders(root)
    held = (set(list_class_folders(folders[name]).labels.values()) for name in domains)
    return set.intersection(*(set(map(fold, each)) for each in held))


def domain_folders(root: Path) -> dict[str, Path]:
    """A folder of <class>/<image> files is its own, only, domain."""
    found: dict[str, Path] = {}
    for entry in entries(root):
        path = Path(entry.path)
        if not path.exists():
            raise UsageError(f"{path} is a link to nothing. Repair or remove it.")
        if not is_folder(entry) or not has_class_folders(path):
            continue
        for other in found.values():
            if fold(other.name) == fold(path.name):
                raise UsageError(f"{other} and {path} name the same domain. Rename or merge them.")
        found[as_text(entry.name)] = path
    if not found and len(set(list_class_folders(root).labels.values())) > 1:
        return {as_text(root.resolve().name): root}
    return found
