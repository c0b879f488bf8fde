import os
import pickle
import shutil
import unicodedata

import numpy as np
import pytest
from PIL import Image

from odgbench.data.loading import open_dataset
from odgbench.errors import UsageError
from support.published_formats import encoded, noise, write
from support.tasks import content, load, load_own, pixels
from support.trees import make_tree


def test_a_task_holds_the_known_source_and_whole_targets(tree):
    task = load_own(tree)
    assert (task.dataset, task.known, task.unknown) == ("photos", ("cat", "dog"), ("fox", "owl"))
    assert np.bincount(task.source.labels).tolist() == [4, 4]
    assert [np.bincount(target.labels).tolist() for target in task.targets] == [[4, 4, 8]] * 2
    assert (task.standard_sources, task.standard_targets) == (("a", "b", "c"), ("b", "c"))
    dog = np.asarray(Image.open(tree / "a/dog/002.png"))
    assert task.source.labels[(pixels(task.source) == dog).all((1, 2, 3))].tolist() == [1]
    assert content(pickle.loads(pickle.dumps(task))) == content(task)


def test_ordinary_mess_changes_nothing(tree, tmp_path, capsys):
    clean = content(load_own(tree))
    litter = [".DS_Store", "a/cat/._000.png", "a/Thumbs.db", "__MACOSX/a/cat/x.png", "README.txt"]
    litter += ["a/cat/.ipynb_checkpoints/0.png", "b/__MACOSX/cat/x.png", "b/cat/notes.txt"]
    litter += ["a/preview.jpg", "unsorted/x.jpg", "docs/plan/x.txt"]
    write(tree, dict.fromkeys(litter, b"litter"))
    for empty in ("a/empty", "a/cat/empty", "d/cat"):
        (tree / empty).mkdir(parents=True)
    os.mkfifo(tree / "a/cat/pipe.png")
    names = ["z é.PNG", "trip 1/day 2/日本.webp", "[x].BMP", "deep/x.tiff"]
    for old, name in zip(sorted((tree / "a/cat").glob("0*.png")), names, strict=True):
        (old.parent / name).parent.mkdir(parents=True, exist_ok=True)
        Image.open(old).save(old.parent / name, lossless=True)
        old.unlink()
    (tree / "a/dog/000.png").rename(os.fsdecode(bytes(tree) + b"/a/dog/\xe9.JPG"))
    for linked in ("c", "b/dog", "b/fox/001.png"):
        (tree / linked).symlink_to((tree / linked).rename(tmp_path / linked.replace("/", "-")))
    (tree / "a/dog/loop").symlink_to(tree)
    (tree / "b/cat").rename(tree / "b/C_a-T ")
    (tree / "a").rename(tmp_path / "images")
    (tree / "a").mkdir()
    (tmp_path / "images").rename(tree / "a/images")
    capsys.readouterr()
    assert content(load_own(tree)) == clean
    said = capsys.readouterr().err
    assert all(name in said for name in ("preview.jpg", "notes.txt", "unsorted"))


def test_a_class_is_one_however_it_is_spelled(tmp_path):
    tree = make_tree(tmp_path / "photos", classes=("backpack", "café", "owl"), per_class=3)
    (tree / "a/backpack").rename(tree / "a/Back_Pack")
    (tree / "b/backpack").rename(tree / "b/back pack")
    (tree / "c/café").rename(tree / "c" / unicodedata.normalize("NFD", "CAFÉ"))
    task = load_own(tree, known=["BACK-PACK", "café"])
    assert (task.known, task.unknown) == (("Back_Pack", "café"), ("owl",))
    assert [np.bincount(target.labels).tolist() for target in task.targets] == [[3, 3, 3]] * 2


def test_a_class_may_be_called_train(tmp_path):
    tree = make_tree(tmp_path / "photos", classes=("bus", "train/steam", "images"), per_class=2)
    assert open_dataset(str(tree)).classes == ("bus", "images", "train")


def test_an_images_level_above_the_domains_is_passed(tree, tmp_path):
    shutil.copytree(tree, tmp_path / "other/images")
    assert content(load_own(tmp_path / "other")) == content(load_own(tree))


def test_an_absent_known_class_is_named_with_the_closest_folder(tree):
    shutil.rmtree(tree / "b/dog")
    b, c = load_own(tree).targets
    (note,) = b.spec.notes
    assert note.startswith("b has no images of the known class dog; the closest folder there is ")
    assert c.spec.notes == ()


def test_a_misspelt_known_class_is_not_scored_as_unknown(tree):
    (tree / "b/cat").rename(tree / "b/cats")
    with pytest.raises(UsageError, match=r"known class cat, but has the folder cats.*rename"):
        load_own(tree)
    target = load_own(tree, unknown=["fox", "owl"]).targets[0]
    assert np.bincount(target.labels).tolist() == [0, 4, 8]
    assert "closest folder there is cats" in target.spec.notes[0]


def test_every_unreadable_image_is_named_at_once(tree):
    photo = encoded(noise("photo", (64, 64, 3)), "JPEG")
    broken = {
        "a/cat/empty.jpg": b"",
        "a/owl/text.png": b"not an image",
        "b/dog/cut.jpg": photo[: len(photo) // 2],
        "b/dog/cut.png": (tree / "a/cat/000.png").read_bytes()[:200],
        "c/fox/IMG_1.HEIC": b"\0\0\0\x18ftypheic\0\0\0\0mif1heic",
    }
    write(tree, broken)
    links = {"c/cat/gone.png": "nowhere", "b/wolf": "nowhere", "a/cat/self.png": "self.png"}
    for name, target in links.items():
        (tree / name).symlink_to(target)
    for _ in ("cold", "warm"):
        with pytest.raises(UsageError, match="8 images cannot be read") as error:
            load_own(tree)
        assert all(f"{tree / name}: " in str(error.value) for name in broken | links)
        assert "empty.jpg: it is empty" in str(error.value)


def test_fingerprints_follow_the_used_images_and_their_labels(tree):
    def fingerprints(**options):
        task = load_own(tree, **options)
        return [images.spec.fingerprint for images in (task.source, *task.targets)]

    a, b, c = fingerprints()
    assert fingerprints(size=24) == [a, b, c]
    assert fingerprints(known=["dog", "cat"], targets=["c"]) == [a, c]
    (tree / "a/owl/000.png").unlink()
    (tree / "c/owl/000.png").rename(tree / "c/fox/owl.png")
    assert fingerprints() == [a, b, c]
    (tree / "b/cat/000.png").rename(tree / "b/dog/cat.png")
    assert np.equal(fingerprints(), [a, b, c]).tolist() == [True, False, True]


def test_the_order_of_target_images_ignores_their_labels(tree):
    before = load_own(tree).targets[0]
    for old, new in (("cat", "x"), ("owl", "cat"), ("x", "owl")):
        (tree / "b" / old).rename(tree / "b" / new)
    after = load_own(tree).targets[0]
    np.testing.assert_array_equal(pixels(after), pixels(before))
    assert after.labels.tolist() != before.labels.tolist()


def test_the_same_pixels_in_another_format_are_a_duplicate(tree):
    Image.open(tree / "a/cat/000.png").save(tree / "a/cat/copy.bmp")
    assert sorted(np.bincount(load_own(tree).source.groups)) == [1] * 7 + [2]


def test_known_classes_default_to_those_of_the_source(tree):
    shutil.rmtree(tree / "a/cat")
    assert load_own(tree, known=()).known == ("dog", "fox", "owl")
    assert load_own(tree, known=2).known == ("dog", "fox")
    assert load_own(tree, known=(), unknown=["owl"]).known == ("dog", "fox")


def test_every_domain_is_the_source_once_unless_it_is_the_only_target(tree):
    assert [task.source.spec.name for task in load(tree, known=2)] == ["a", "b", "c"]
    assert [task.source.spec.name for task in load(tree, known=2, targets=["B"])] == ["a", "c"]


@pytest.mark.parametrize(
    ("removed", "options", "message"),
    [
        ("", {"known": ["cat"]}, "at least two known classes"),
        ("", {"known": ["cat", "Cat"]}, "at least two known classes"),
        ("", {"known": 0}, "at least 2"),
        ("", {"known": 5}, "there are 4"),
        ("", {"known": ()}, "leaves none to be unknown"),
        ("", {"known": ["cat", "dgo"]}, "Did you mean 'dog'"),
        ("", {"unknown": ["dog"]}, "both known and unknown"),
        ("", {"sources": ["d"]}, "Unknown domain 'd'"),
        ("", {"targets": ["a"]}, "no other domain"),
        ("a/dog/*", {}, "a has no images of the known class dog"),
        ("b/[cd]*/*", {}, "b has no image of any known class"),
        ("c/[fo]*/*", {}, "c has no image of any unknown class.* --source c, or"),
        ("a/*/00[123].png", {}, "too small to hold out"),
        ("*/*/*", {}, "holds no <domain>/<class>/<image> files"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tree, removed, options, message):
    for path in list(tree.glob(removed)) if removed else []:
        path.unlink()
    with pytest.raises(UsageError, match=message):
        load_own(tree, **options)


def test_ambiguous_or_broken_domain_folders_are_refused(tree):
    (tree / "c").rename(tree / "B_")
    with pytest.raises(UsageError, match="name the same domain"):
        load_own(tree)
    (tree / "0").symlink_to("unplugged")
    with pytest.raises(UsageError, match="a link to nothing"):
        load_own(tree)


def test_names_and_folders_are_told_apart(tree, monkeypatch):
    monkeypatch.chdir(tree.rename(tree.with_name("PACS")).parent)
    assert open_dataset("PACS").title == "PACS"
    assert open_dataset("./PACS").name == "PACS-folder"
    with pytest.raises(UsageError, match="is not a folder"):
        open_dataset("./missing")
    with pytest.raises(UsageError, match="Did you mean 'office31'"):
        open_dataset("ofice-31")


def test_train_valid_and_test_folders_are_joined(tree):
    clean = content(load_own(tree))
    for level, pattern in (("train", "00[01].png"), ("valid", "002.png"), ("test", "003.png")):
        for image in list(tree.glob(f"b/*/{pattern}")):
            image.rename(write(tree / "b" / level / image.parent.name, {"x.txt": b""}) / image.name)
    assert content(load_own(tree)) == clean


def test_images_that_seem_misplaced_are_named(tree, capsys):
    shutil.copytree(tree / "b/cat", tree / "b/extra/cat")
    shutil.copy(tree / "b/cat/000.png", tree)
    open_dataset(str(tree))
    said = " ".join(capsys.readouterr().err.split())
    assert "b/extra/cat is named like a class, but its images count as extra." in said
    assert "Ignoring 1 image in" in said
