"""PACS: seven classes as photos, art paintings, cartoons and sketches."""

from functools import partial

from odgbench import Dataset, Domain, Download, Format
from odgbench.data.addresses import github_archive, hugging_face
from odgbench.data.formats import read_parquet

_CLASSES = ("dog", "elephant", "giraffe", "guitar", "horse", "house", "person")
_TABLE = "train-00000-of-00001.parquet"
_PARQUET = Download(
    _TABLE,
    (hugging_face("flwrlabs/pacs", "394113073258ead631f617d2e13bb377c0715c4b", f"data/{_TABLE}"),),
    "sha256:4fc041ee92eec6043fe6e2859e8bdd138e5f958bc621afd153879812cbe65ff5",
    megabytes=191,
)
_COMMIT = "d586a6cf3db84896fb6cc465c7bf51bdaf6d65d8"
_GITHUB = Download(
    f"Homework3-PACS-{_COMMIT}.zip",
    (github_archive("MachineLearning2020/Homework3-PACS", _COMMIT),),
    None,
)


def _domain(name: str, images: int, known_images: int, faulty: tuple[str, ...] = ()) -> Domain:
    table = Format((_TABLE,), partial(read_parquet, classes=_CLASSES, domain=name), within="pacs")
    downloads = ((_PARQUET,), (_GITHUB,))
    return Domain(name, images, known_images, downloads, formats=(table,), faulty=faulty)


PACS = Dataset(
    name="pacs",
    title="PACS",
    parts=(
        _domain("art_painting", 2048, 1103),
        _domain("cartoon", 2344, 1327),
        _domain("photo", 1670, 759),
        _domain("sketch", 3929, 2873, faulty=("dog/n02103406_4068-1.png",)),
    ),
    known=_CLASSES[:4],
    unknown=_CLASSES[4:],
    folders=("kfold", "Homework3-PACS", "pacs_data"),
    terms="No licence is stated; assume research use only.",
    citation="Li, Yang, Song and Hospedales. Deeper, Broader and Artier Domain Generalization. "
    "ICCV 2017.",
)
