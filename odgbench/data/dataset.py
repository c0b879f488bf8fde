"""What a dataset declares. It only describes data: finding and decoding it is the engine's job."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Sample(NamedTuple):
    image: "Path | bytes | NDArray[np.uint8]"  # a file, its bytes, or [H, W] or [H, W, 3] pixels
    label: str  # the class name


@dataclass(frozen=True)
class Format:
    """A way to store a domain, other than as class folders."""

    files: tuple[str, ...]  # files or folders that lie side by side; none for generated images
    read: Callable[..., Iterable[Sample]]  # called with their paths
    within: str = ""  # a folder that must be on their path, where the names alone say too little
    note: str = ""  # how such a copy differs from the official one


@dataclass(frozen=True)
class Download:
    """One file, with its addresses in order of preference. A zip or tar archive is unpacked."""

    name: str
    urls: tuple[str, ...]
    checksum: str | None  # "sha256:..." or "md5:..."; without one, the images are counted instead
    megabytes: float | None = None
    note: str = ""  # how its images differ from the official ones


@dataclass(frozen=True)
class Domain:
    name: str
    images: int | None = None  # in the official release
    known_images: int | None = None  # of those, in the dataset's known classes
    # Alternatives, in order of preference. Each is a set of files that gives the whole domain.
    downloads: tuple[tuple[Download, ...], ...] = ()
    formats: tuple[Format, ...] = ()
    class_folders: bool = True  # it may be stored as <domain>/<class>/<image>
    first: int | None = None  # use only this many images from the start of a format
    faulty: tuple[str, ...] = ()  # <class>/<image> files to leave out of a copy that breaks them
    spare: bool = False  # used only when asked for by name


@dataclass(frozen=True)
class Dataset:
    name: str
    title: str
    parts: tuple[Domain, ...]
    known: tuple[str, ...]
    unknown: tuple[str, ...]
    unused: tuple[str, ...] = ()  # classes that only `--known` and `--unknown` bring in
    sources: tuple[str, ...] = ()  # filled with every domain when left empty
    folders: tuple[str, ...] = ()  # other names of the folders on the way to its domains
    backbone: str = "resnet18.tv_in1k"
    flip: bool = True  # a mirrored image keeps its class
    toy: bool = False  # trains with a short recipe
    terms: str = ""
    citation: str = ""
    version: int = 1  # raise it when a format's `read` changes, to refresh the cache
    root: Path | None = None  # set for a user's own folder, which declares no split

    def __post_init__(self) -> None:
        if not self.sources:
            object.__setattr__(self, "sources", self.domains)

    @property
    def domains(self) -> tuple[str, ...]:
        return tuple(part.name for part in self.parts if not part.spare)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.known + self.unknown + self.unused

    def part(self, name: str) -> Domain:
        return next(part for part in self.parts if part.name == name)
