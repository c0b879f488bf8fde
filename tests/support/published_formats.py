"""Generated images, written as each dataset's publisher stores the real ones."""

import bz2
import gzip
import io
import tarfile
import zipfile
import zlib

import numpy as np
from PIL import Image


def encoded(pixels, kind="PNG"):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, kind)
    return stream.getvalue()


def noise(name, shape=(8, 8, 3)):
    return np.random.default_rng(zlib.crc32(name.encode())).integers(0, 256, shape, np.uint8)


def class_files(dataset, per_class=2):
    """Image bytes by (domain, class, file name)."""
    return {
        (domain, label, f"{number:05}.jpg"): encoded(noise(f"{domain}{label}{number}"), "JPEG")
        for domain in dataset.domains
        for label in dataset.classes
        for number in range(per_class)
    }


def laid_out(files, pattern, rename=None):
    """Those files by path, from a pattern such as 'top/{domain}/images/{label}/{name}'."""
    return {
        pattern.format(domain=(rename or {}).get(domain, domain), label=label, name=name): content
        for (domain, label, name), content in files.items()
    }


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def as_zip(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def as_tar(files, extra=()):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        for member in extra:
            archive.addfile(member)
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o4755
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


def as_parquet(images, labels, **columns):
    import pyarrow.parquet

    images = [{"bytes": image, "path": None} for image in images]
    stream = io.BytesIO()
    pyarrow.parquet.write_table(
        pyarrow.table({"image": images, "label": labels, **columns}), stream
    )
    return stream.getvalue()


def digits(domain, count=30):
    shape = {"mnist": (28, 28), "usps": (16, 16), "usps_train": (16, 16)}.get(domain, (32, 32, 3))
    return noise(domain, (count, *shape)), np.arange(count, dtype=np.uint8) % 10


def as_idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


def as_mat(images, labels):
    from scipy.io import savemat

    stream = io.BytesIO()
    savemat(stream, {"X": np.moveaxis(images, 0, -1), "y": np.where(labels, labels, 10)[:, None]})
    return stream.getvalue()


def as_libsvm(images, labels):
    lines = [
        f"{label + 1} " + " ".join(f"{i}:{v / 127.5 - 1:.6f}" for i, v in enumerate(image.flat, 1))
        for image, label in zip(images, labels, strict=True)
    ]
    return bz2.compress(" \n".join(lines).encode())


def as_torch(value):
    import torch

    stream = io.BytesIO()
    torch.save(value, stream)
    return gzip.compress(stream.getvalue())


def mnist_m_files():
    images, labels = digits("mnist_m")
    listing = "".join(f"{number:08}.png {label}\n" for number, label in enumerate(labels))
    files = {f"mnist_m/mnist_m_test/{n:08}.png": encoded(image) for n, image in enumerate(images)}
    extras = {"mnist_m/mnist_m_test/._00000000.png": b"\0\5\26\7"}
    return files | extras | {"mnist_m/mnist_m_test_labels.txt": listing.encode()}


def official_digit_files():
    images, labels = digits("mnist")
    return {
        "train-images-idx3-ubyte.gz": gzip.compress(as_idx(images)),
        "train-labels-idx1-ubyte.gz": gzip.compress(as_idx(labels)),
        "test_32x32.mat": as_mat(*digits("svhn")),
        "usps.t.bz2": as_libsvm(*digits("usps")),
        "usps.bz2": as_libsvm(*digits("usps_train")),
        "mnist_m.tar.gz": as_tar(mnist_m_files()),
        "synth_test_32x32.mat": as_mat(*digits("syn")),
    }


def fallback_digit_files():
    import h5py
    import torch

    usps = io.BytesIO()
    with h5py.File(usps, "w") as stored:
        for split, domain in (("test", "usps"), ("train", "usps_train")):
            images, labels = digits(domain)
            stored[f"{split}/data"] = images.reshape(-1, 256).astype(np.float32) / 255
            stored[f"{split}/target"] = labels.astype(np.int32)

    def table(domain):
        images, labels = digits(domain)
        return as_parquet(map(encoded, images), labels.tolist())

    return {
        "test-00000-of-00001.parquet": table("svhn"),
        "usps.h5": usps.getvalue(),
        "test-00000-of-00001-ba3ad971b105ff65.parquet": table("mnist_m"),
        "synth_test.pt.gz": as_torch(tuple(map(torch.from_numpy, digits("syn")))),
    }
