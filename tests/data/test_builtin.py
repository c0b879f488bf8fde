import gzip
import shutil
from dataclasses import replace

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from odgbench.data.loading import open_dataset
from odgbench.data.split import split_source
from odgbench.errors import UsageError
from odgbench.registry import DATASETS
from support import published_formats as published
from support.published_formats import class_files, digits, encoded, laid_out, write
from support.tasks import content, load, pixels

REAL_WORLD = {"art": "Art", "clipart": "Clipart", "product": "Product", "real_world": "Real World"}
PLAIN = "{domain}/{label}/{name}"


def counts(task):
    """Known and unknown images, by domain."""
    return {
        images.spec.name: tuple(np.bincount(images.labels == len(task.known), minlength=2))
        for images in (task.source, *task.targets)
    }


@pytest.mark.parametrize("name", DATASETS.names())
def test_every_declaration_is_complete(name):
    dataset = open_dataset(name)
    assert all([dataset.title, dataset.terms, dataset.citation, dataset.known, dataset.unknown])
    assert len(set(dataset.classes)) == len(dataset.classes)
    assert set(dataset.sources) <= set(dataset.domains)
    for part in dataset.parts:
        assert dataset.toy or all(file.checksum for file in part.downloads[0])


def test_the_splits_are_the_protocols():
    sizes = {"office31": (10, 11), "officehome": (15, 50), "pacs": (4, 3), "digits": (5, 5)}
    datasets = {name: open_dataset(name) for name in sizes}
    assert {name: (len(d.known), len(d.unknown)) for name, d in datasets.items()} == sizes
    assert datasets["officehome"].classes[14:16] == ("Curtains", "Desk_Lamp")


@pytest.mark.parametrize(
    ("name", "pattern", "rename"),
    [
        ("office31", "domain_adaptation_images/{domain}/images/{label}/{name}", None),
        ("office31", "Office-31/Original_images/{domain}/images/{label}/{name}", None),
        ("office31", "{domain}/images/{label}/{name}", None),
        ("officehome", f"OfficeHomeDataset_10072016/{PLAIN}", REAL_WORLD),
        ("officehome", f"office-home/{PLAIN}", REAL_WORLD | {"real_world": "Real_World"}),
        ("officehome", "office_home_dg/{domain}/train/{label}/{name}", None),
        ("pacs", f"pacs/images/{PLAIN}", None),
        ("pacs", f"PACS/kfold/{PLAIN}", None),
    ],
)
def test_other_projects_layouts_work_in_place(tmp_path, name, pattern, rename):
    files = class_files(open_dataset(name))
    theirs = write(tmp_path / "theirs", laid_out(files, pattern, rename))
    before = sorted(theirs.rglob("*"))
    plain = write(tmp_path / "plain", laid_out(files, f"{name}/{PLAIN}"))
    assert content(*load(name, theirs)) == content(*load(name, plain))
    assert sorted(theirs.rglob("*")) == before


def test_another_datasets_folder_is_not_mistaken_for_a_domain(tmp_path):
    write(tmp_path, laid_out(class_files(open_dataset("pacs")), f"PACS/{PLAIN}"))
    (tmp_path / "PACS/sketch").rename(tmp_path / "sketch")
    with pytest.raises(UsageError, match="lacks sketch"):
        load("pacs", tmp_path, download=False)


def test_torchvisions_digit_files_work_in_place(tmp_path):
    files = published.official_digit_files()
    for name in ("train-images-idx3-ubyte", "train-labels-idx1-ubyte"):
        files[f"MNIST/raw/{name}"] = gzip.decompress(files.pop(f"{name}.gz"))
    (task,) = load("digits", write(tmp_path, files | published.mnist_m_files()), download=False)
    assert counts(task) == {"mnist": (15, 0)} | dict.fromkeys(task.standard_targets, (15, 15))
    assert task.standard_targets == ("svhn", "usps", "mnist_m", "syn")


@pytest.mark.parametrize("project", ["Dassl", "TLlib"])
def test_digits_exported_by_other_projects_work_and_are_marked(tmp_path, project):
    files = {}
    for domain, split in (("mnist", "train"), ("usps", "test")):
        lines = []
        for number, (image, label) in enumerate(zip(*digits(domain), strict=True)):
            if project == "Dassl":
                name = f"digit5/{domain}/{split}_images/{number:06}_{label}.png"
            else:
                name = f"{domain}_{split}_image/{number}.png"
            files[name] = encoded(image)
            lines.append(f"{name} {label}\r\n")
        files[f"image_list/{domain}_{split}.txt"] = "".join(lines).encode()
    (theirs,) = load("digits", write(tmp_path / "theirs", files), targets=["usps"])
    official = write(tmp_path / "official", published.official_digit_files())
    (task,) = load("digits", official, targets=["usps"])
    assert theirs.source.spec.fingerprint == task.source.spec.fingerprint
    assert theirs.targets[0].spec.fingerprint == task.targets[0].spec.fingerprint
    assert project in theirs.source.spec.notes[0]


def test_only_the_first_of_mnist_is_used(tmp_path):
    dataset = open_dataset("digits")
    dataset = replace(dataset, parts=(replace(dataset.parts[0], first=13), *dataset.parts[1:]))
    (task,) = load(dataset, write(tmp_path, published.official_digit_files()), targets=["usps"])
    assert np.bincount(task.source.labels).tolist() == [2, 2, 2, 1, 1]


def test_a_damaged_file_is_named(tmp_path):
    files = published.official_digit_files()
    files["test_32x32.mat"] = files["test_32x32.mat"][:5000]
    with pytest.raises(UsageError, match=r"test_32x32\.mat is damaged"):
        load("digits", write(tmp_path, files), targets=["svhn"])


def test_a_copy_that_differs_says_how(tmp_path):
    pacs = open_dataset("pacs")
    parts = tuple(replace(part, images=14, known_images=8) for part in pacs.parts)
    root = write(tmp_path, laid_out(class_files(pacs), f"PACS/{PLAIN}")) / "PACS"
    (root / "cartoon/dog/00000.jpg").rename(root / "cartoon/house/dog.jpg")
    shutil.copytree(root / "photo/dog", root / "photo/zebra")
    (root / "sketch/dog/n02103406_4068-1.png").write_bytes(b"faulty")
    task = load(replace(pacs, parts=parts), tmp_path)[0]
    assert task.source.spec.notes == ()
    assert [note for target in task.targets for note in target.spec.notes] == [
        "cartoon has 7 images of the known classes, not the official 8.",
        "photo has 16 images, not the official 14.",
        "photo has classes that are not PACS's, left out: zebra.",
        "sketch has 1 faulty image, left out.",
    ]
    assert [target.spec.images for target in task.targets] == [14, 14, 14]


def test_a_built_in_dataset_can_be_split_again(tmp_path):
    write(tmp_path, laid_out(class_files(open_dataset("office31")), f"office31/{PLAIN}"))
    (standard,) = load("office31", tmp_path)
    assert standard.standard_split
    assert counts(standard) == {"amazon": (20, 0), "dslr": (20, 22), "webcam": (20, 22)}
    (counted,) = load("office31", tmp_path, known=3)
    assert (counted.known, len(counted.unknown)) == (("back_pack", "bike", "bike_helmet"), 28)
    options = {"known": ["Bottle", "bookcase"], "unknown": ["letter tray"], "targets": ["webcam"]}
    (named,) = load("office31", tmp_path, sources=["dslr"], **options)
    assert counts(named) == {"dslr": (4, 0), "webcam": (4, 2)}
    assert (named.standard_sources, named.standard_targets) == (("amazon",), ("amazon", "webcam"))
    assert not counted.standard_split
    assert not named.standard_split


def test_toydigits_is_repeatable_learnable_and_shifted(empty_cache):
    (task,) = load("toydigits", size=28, download=False)
    first = content(task)
    shutil.rmtree(empty_cache)
    assert content(*load("toydigits", size=28)) == first

    def features(images, chosen):
        return pixels(images)[chosen].mean(3).reshape(-1, 784), images.labels[chosen]

    train, validation = split_source(task.source, 0)
    model = KNeighborsClassifier(1).fit(*features(task.source, train))
    at_home = model.score(*features(task.source, validation))
    assert len(task.targets) == 2
    for target in task.targets:
        assert 0.5 < model.score(*features(target, target.labels < 5)) < at_home - 0.05


def test_real_office31_has_the_protocols_counts(real_data):
    (task,) = load("office31", real_data, download=False)
    assert counts(task) == {"amazon": (958, 0), "dslr": (157, 175), "webcam": (295, 269)}
    assert not any(images.spec.notes for images in (task.source, *task.targets))


def test_real_pacs_has_the_protocols_counts(real_data):
    tasks = load("pacs", real_data, download=False)
    assert [task.source.spec.images for task in tasks] == [1103, 1327, 759, 2873]
    assert list(counts(tasks[0]).values())[1:] == [(1327, 1017), (759, 911), (2873, 1056)]


def test_real_digits_are_labelled_alike_in_every_format(real_data):
    targets = ["usps", "usps_train"]
    (task,) = load("digits", real_data, targets=targets, download=False)
    assert counts(task) == {"mnist": (5131, 0), "usps": (1187, 820), "usps_train": (4240, 3051)}
    for images in (task.source, *task.targets):
        ink = [pixels(images)[images.labels == digit].mean() for digit in range(5)]
        assert (np.argmin(ink), np.argmax(ink)) == (1, 0)
