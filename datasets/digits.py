"""Digits: from the first 10,000 of MNIST to the test splits of SVHN, USPS, MNIST-M and SYN."""

from functools import partial

from odgbench import Dataset, Domain, Download, Format
from odgbench.data import formats
from odgbench.data.addresses import drive, hugging_face

_CLASSES = tuple("0123456789")
_read_parquet = partial(formats.read_parquet, classes=_CLASSES)


def _download(url: str, checksum: str | None, megabytes: float | None = None) -> Download:
    return Download(url.rpartition("/")[2], (url,), checksum, megabytes)


def _dassl(domain: str, split: str) -> Format:
    note = "images from Dassl's Digit-Five, not the official files"
    return Format((f"{domain}/{split}_images",), formats.read_labelled_names, "digit5", note)


def _tllib(domain: str, split: str) -> Format:
    files = (f"image_list/{domain}_{split}.txt", f"{domain}_{split}_image")
    return Format(files, formats.read_list, note="images from TLlib's copy, not the official files")


_MNIST_HOST = "https://ossci-datasets.s3.amazonaws.com/mnist"
_IDX = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte")
_MNIST = Domain(
    "mnist",
    images=10_000,
    first=10_000,
    class_folders=False,
    downloads=(
        (
            _download(f"{_MNIST_HOST}/{_IDX[0]}.gz", "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873", 10),
            _download(f"{_MNIST_HOST}/{_IDX[1]}.gz", "md5:d53e105ee54ea40749a09fcbcd1e9432", 0.03),
        ),
    ),
    formats=(
        Format((f"{_IDX[0]}.gz", f"{_IDX[1]}.gz"), formats.read_idx),
        Format(_IDX, formats.read_idx),
        Format(("train-images.idx3-ubyte", "train-labels.idx1-ubyte"), formats.read_idx),
        _dassl("mnist", "train"),
        _tllib("mnist", "train"),
    ),
)

_SVHN_MAT = _download(
    "http://ufldl.stanford.edu/housenumbers/test_32x32.mat",
    "md5:eb5a983be6a315427106f1b164d9cef3",
    64,
)
_SVHN_TABLE = _download(
    hugging_face("ufldl-stanford/svhn", "main", "cropped_digits/test-00000-of-00001.parquet"), None
)
_SVHN = Domain(
    "svhn",
    images=26_032,
    class_folders=False,
    downloads=((_SVHN_MAT,), (_SVHN_TABLE,)),
    formats=(
        Format((_SVHN_MAT.name,), formats.read_mat),
        Format((_SVHN_TABLE.name,), _read_parquet, within="svhn"),
        _dassl("svhn", "test"),
    ),
)

_USPS_HDF5 = _download(
    "https://raw.githubusercontent.com/niuers/Learning-From-Data-A-Short-Course/"
    "879a698b960e5867f7c2b11f8938fa89c3d21839/data/usps.h5",
    "sha256:734f88c541104a956d88be2c95d03b4a463ffd74ccc2ba9c80841fb98e3fcb36",
    3,
)


def _usps(name: str, split: str, images: int, file: str, md5: str, megabytes: float) -> Domain:
    address = f"https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/multiclass/{file}"
    return Domain(
        name,
        images=images,
        class_folders=False,
        spare=split == "train",
        downloads=((_download(address, f"md5:{md5}", megabytes),), (_USPS_HDF5,)),
        formats=(
            Format((file,), formats.read_usps_libsvm),
            Format((_USPS_HDF5.name,), partial(formats.read_usps_hdf5, split=split)),
            _dassl("usps", split),
            _tllib("usps", split),
        ),
    )


_MNIST_M_ARCHIVE = Download(
    "mnist_m.tar.gz",
    (drive("0B_tExHiYS-0veklUZHFYT19KYjg", "0-DE7ivVVSn8PwP9fdHvSUfA"),),
    "sha256:022d6584383f38fce6f53ca1387dcac9a51986cee5e4d231544546ec103501a6",
)
_MNIST_M_TABLE = _download(
    hugging_face(
        "Mike0307/MNIST-M",
        "bca0c963fd95756a36b8fbcff13417770310ffb6",
        "data/test-00000-of-00001-ba3ad971b105ff65.parquet",
    ),
    None,
)
_MNIST_M = Domain(
    "mnist_m",
    images=9001,
    class_folders=False,
    downloads=((_MNIST_M_ARCHIVE,), (_MNIST_M_TABLE,)),
    formats=(
        Format(("mnist_m_test_labels.txt", "mnist_m_test"), formats.read_list),
        Format((_MNIST_M_TABLE.name,), _read_parquet),
        _dassl("mnist_m", "test"),
    ),
)

_SYN_MAT = _download(
    "https://media.githubusercontent.com/media/domainadaptation/datasets/"
    "91ff02225a73db330883843bc41ee3aca59a19d9/synth/synth_test_32x32.mat",
    "sha256:6285fe9a1c6f27b379a47263907a37899b59ce86948fd343a5b904435cde5bcc",
    18,
)
_SYN_TENSORS = _download(
    "https://github.com/liyxi/synthetic-digits/releases/download/data/synth_test.pt.gz",
    "md5:669d94c04d1c91552103e9aded0ee625",
)
# No count: the official one is unconfirmed.
_SYN = Domain(
    "syn",
    class_folders=False,
    downloads=((_SYN_MAT,), (_SYN_TENSORS,)),
    formats=(
        Format((_SYN_MAT.name,), formats.read_mat),
        Format((_SYN_TENSORS.name,), formats.read_torch),
        _dassl("syn", "test"),
    ),
)

DIGITS = Dataset(
    name="digits",
    title="Digits",
    parts=(
        _MNIST,
        _SVHN,
        _usps("usps", "test", 2007, "usps.t.bz2", "8ea070ee2aca1ac39742fdd1ef5ed118", 2),
        _MNIST_M,
        _SYN,
        _usps("usps_train", "train", 7291, "usps.bz2", "ec16c51db3855ca6c91edd34d0e9b197", 7),
    ),
    sources=("mnist",),
    known=_CLASSES[:5],
    unknown=_CLASSES[5:],
    folders=("synth", "SynthDigits", "cropped_digits", "digit5"),
    backbone="lenet",
    flip=False,
    terms="MNIST: CC BY-SA 3.0. SVHN: non-commercial use only. SYN: CC BY 4.0. "
    "USPS and MNIST-M state no licence; assume research use only.",
    citation="MNIST: LeCun et al. 1998. SVHN: Netzer et al. 2011. USPS: Hull 1994. "
    "MNIST-M and SYN: Ganin and Lempitsky 2015.",
)
