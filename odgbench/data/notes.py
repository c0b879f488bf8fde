"""Sentences on what is wrong with a copy of a dataset, or unusual about it."""

from odgbench.data.cache import Decoded
from odgbench.data.dataset import Dataset
from odgbench.data.locate import Copy, unpacked_name
from odgbench.messages import count
from odgbench.names import fold


def copy_notes(dataset: Dataset, copy: Copy, decoded: Decoded) -> list[str]:
    """How a copy differs from the official release."""
    domain, counts = copy.domain, decoded.class_counts()
    known, declared = set(map(fold, dataset.known)), set(map(fold, dataset.classes))
    known_images = sum(number for label, number in counts.items() if fold(label) in known)
    notes = [copy.note] if copy.note else []
    if domain.images not in (None, counts.total()):
        notes.append(f"{count(counts.total(), 'image')}, not the official {domain.images:,}")
    elif domain.known_images not in (None, known_images):
        found = count(known_images, "image")
        notes.append(f"{found} of the known classes, not the official {domain.known_images:,}")
    if foreign := sorted(label for label in counts if fold(label) not in declared):
        notes.append(f"classes that are not {dataset.title}'s, left out: {', '.join(foreign)}")
    if skipped := [name for name in decoded.unreadable if name in domain.faulty]:
        notes.append(f"{count(len(skipped), 'faulty image')}, left out")
    for files in domain.downloads:
        notes += [
            file.note
            for file in files
            if file.note and copy.path and (unpacked_name(file) or file.name) in copy.path.parts
        ]
    return [f"{domain.name} has {note}." for note in notes]


def describe_unreadable(copies: dict[str, Copy], decoded: dict[str, Decoded]) -> str:
    lines = [
        f"  {copy.where(name)}: {cause}"
        for domain, copy in copies.items()
        for name, cause in decoded[domain].unreadable.items()
        if name not in copy.domain.faulty
    ]
    advice = "Remove them, or save them again as JPEG or PNG."
    heading = f"{count(len(lines), 'image')} cannot be read:"
    return "\n".join([heading, *lines, advice]) if lines else ""


def describe_ignored(copies: dict[str, Copy], most: int | None = None) -> str:
    paths = [copy.where(name) for copy in copies.values() for name in copy.ignored]
    heading = f"Ignoring {count(len(paths), 'file')} (not an image, or in no class folder):"
    more = ["  and others, which `odgbench data check` lists"] if paths[:most] != paths else []
    return "\n".join([heading, *(f"  {path}" for path in paths[:most]), *more]) if paths else ""
