"""Readers for the files in which datasets are published. Each imports its library when called."""

import gzip
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from odgbench.data.dataset import Sample
from odgbench.data.folders import is_image, walk
from odgbench.names import fold


def read_idx(images: Path, labels: Path) -> Iterator[Sample]:
    """MNIST's pair of files, gzipped or not."""
    return _numbered(_idx_array(images), _idx_array(labels))


def _idx_array(path: Path) -> NDArray[np.uint8]:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def read_mat(path: Path) -> Iterator[Sample]:
    """SVHN's MATLAB layout, which may store digit 0 as 10."""
    from scipy.io import loadmat

    stored = loadmat(path)
    return _numbered(np.moveaxis(stored["X"], -1, 0), stored["y"].ravel() % 10)


def read_usps_libsvm(path: Path) -> Iterator[Sample]:
    from sklearn.datasets import load_svmlight_file

    values, labels = load_svmlight_file(str(path), n_features=256, zero_based=False)
    return _numbered(_usps_pixels((values.toarray() + 1) / 2), labels - 1)


def read_usps_hdf5(path: Path, split: str) -> Iterator[Sample]:
    import h5py

    with h5py.File(path, "r") as stored:
        return _numbered(_usps_pixels(stored[split]["data"][:]), stored[split]["target"][:])


def _usps_pixels(shares: NDArray[np.floating[Any]]) -> NDArray[np.uint8]:
    # Rounded first, so that float32 and text give the same grey where a value lies halfway.
    greys = np.rint(shares.astype(np.float64).round(4) * 255)
    return np.asarray(greys, np.uint8).reshape(-1, 16, 16)


def read_torch(path: Path) -> Iterator[Sample]:
    """A gzipped pair of tensors: uint8 images and their labels."""
    import torch

    with gzip.open(path) as stream:
        images, labels = torch.load(stream, map_location="cpu", weights_only=True)  # type: ignore[arg-type]
    return _numbered(images.numpy(), labels.numpy() % 10)


def read_list(listing: Path, folder: Path) -> Iterator[Sample]:
    """Lines of `file label`. A file's path may start with the folder's name."""
    for line in listing.read_text(encoding="utf-8-sig").splitlines():
        if line.strip():
            name, label = line.rsplit(maxsplit=1)
            yield Sample(folder / name.removeprefix(f"{folder.name}/"), label)


def read_labelled_names(folder: Path) -> Iterator[Sample]:
    """Files named NUMBER_LABEL."""
    for name in filter(is_image, walk(folder)):
        yield Sample(folder / name, Path(name).stem.split("_")[1])


def read_parquet(path: Path, classes: Sequence[str], domain: str | None = None) -> Iterator[Sample]:
    """A Hugging Face table, with the columns image, label and, if one is asked for, domain."""
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as table:
        for batch in table.iter_batches(batch_size=256):
            for row in batch.to_pylist():
                if domain is None or fold(row["domain"]) == fold(domain):
                    yield Sample(row["image"]["bytes"], classes[row["label"]])


def _numbered(images: NDArray[np.uint8], labels: NDArray[Any]) -> Iterator[Sample]:
    if images.dtype != np.uint8 or images.shape[3:] not in ((), (3,)) or images.ndim < 3:
        raise ValueError(f"its images are {images.dtype} {images.shape}, not 8-bit grey or RGB")
    return (Sample(image, str(int(label))) for image, label in zip(images, labels, strict=True))
