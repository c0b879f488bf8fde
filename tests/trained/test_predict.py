import csv
import io
import shutil

import numpy as np
import pytest

import odgbench
from odgbench import UsageError
from odgbench.metrics import decisions
from odgbench.registry import METHODS
from support.runs import KNOWN, quick_run, store_at
from support.trees import make_tree

SMALL = "image_size=16"


def assert_equals_benchmark(record, folder, **options):
    stored = store_at().arrays(record).targets[folder.name]
    answers = odgbench.predict(record.key[:8], folder, **options)
    labels = decisions(stored, len(KNOWN), record.targets[folder.name].threshold)
    expected = zip(stored.scores.tolist(), np.array([*KNOWN, "unknown"])[labels], strict=True)
    assert sorted(zip(answers.score, answers.label, strict=True)) == sorted(expected)


@pytest.mark.parametrize("name", METHODS.names())
def test_answers_equal_the_benchmarks_without_the_training_data(tree, empty_cache, name):
    (record,) = quick_run(tree, method=name, targets="b", set=SMALL)
    shutil.rmtree(tree / "a")
    shutil.rmtree(empty_cache / "images")
    assert_equals_benchmark(record, tree / "b")


@pytest.mark.parametrize(
    "options",
    [
        {"score": "knn"},
        {"score": "energy", "select": "source_val"},
        {"select": "oracle", "threshold": "oracle"},
        {"method": "rehearse:no_unknowns", "precision": "bf16"},
    ],
    ids=str,
)
def test_answers_follow_the_runs_rules(tree, options):
    (record,) = quick_run(tree, targets="b", set=SMALL, **options)
    assert_equals_benchmark(record, tree / "b")


def test_a_pretrained_backbone_answers_alike_for_one_image_or_many(tree, small_resnet):
    settings = ["image_size=32", "twin_size=48"]
    (record,) = quick_run(tree, method="rehearse", backbone=small_resnet, set=settings)
    assert_equals_benchmark(record, tree / "c")
    last = odgbench.predict("latest", tree / "c").iloc[-1]
    assert odgbench.predict("latest", last.path).score[0] == pytest.approx(last.score, abs=1e-6)


def test_a_model_for_each_target_needs_one_named(tree):
    (record,) = quick_run(tree, method="osdap", set=SMALL)
    with pytest.raises(UsageError, match="--target: b, c"):
        odgbench.predict("osdap", tree / "c")
    assert_equals_benchmark(record, tree / "c", target="c")


@pytest.mark.parametrize(("lost", "retrained"), [("kit-*", False), ("*", True)])
def test_what_has_left_the_cache_is_made_again(tree, empty_cache, capsys, lost, retrained):
    (record,) = quick_run(tree, method="openmax", set=SMALL)
    for file in (empty_cache / "models").glob(f"*/{lost}"):
        file.unlink()
    moved = tree.rename(tree.with_name("moved"))
    with pytest.raises(UsageError, match="needs its training images"):
        odgbench.predict("openmax", moved / "b")
    assert_equals_benchmark(record, moved / "b", dataset=moved)
    assert ("trained again" in capsys.readouterr().err) == retrained


def test_a_model_outlives_other_runs_on_its_weights(tree):
    (record,) = quick_run(tree, method="openmax", set=SMALL)
    quick_run(tree, select="source_val", set=SMALL, rerun=True)
    shutil.rmtree(tree / "a")
    assert_equals_benchmark(record, tree / "b")


def test_a_relative_folder_is_found_from_elsewhere(tree, monkeypatch):
    monkeypatch.chdir(tree.parent)
    (record,) = quick_run(tree.name, score="knn", set=SMALL)
    monkeypatch.chdir(tree / "c")
    assert_equals_benchmark(record, tree / "b")


def test_own_weights_may_move(tree, tmp_path, small_resnet, empty_cache):
    file = shutil.copyfile(small_resnet.partition(":")[2], tmp_path / "mine.pth")
    (record,) = quick_run(tree, backbone=f"test_resnet:{file}", set="image_size=32")
    file.unlink()
    shutil.rmtree(empty_cache / "models")
    assert_equals_benchmark(record, tree / "b")


def test_changed_training_images_are_not_passed_off_as_the_runs(tree, empty_cache):
    quick_run(tree, set=SMALL)
    shutil.rmtree(empty_cache / "models")
    next((tree / "a" / "cat").iterdir()).unlink()
    with pytest.raises(UsageError, match="have changed"):
        odgbench.predict("erm", tree / "b")


def test_a_plugins_own_fit_is_run_again_and_its_edits_are_noticed(tree, tmp_path, monkeypatch):
    code = """
from odgbench.methods.openmax import OpenMax

class Shifted(OpenMax):
    def fit(self):
        super().fit()
        self.shift = float(self.infer(self.source).logits.mean())

    def score(self, outputs):
        return super().score(outputs) + self.shift
"""
    (file := tmp_path / "shifted.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    (record,) = quick_run(tree, method="shifted.py:Shifted", set=SMALL)
    monkeypatch.chdir(tree)
    assert_equals_benchmark(record, tree / "b")
    file.write_text(code.replace("+ self.shift", "- self.shift"))
    with pytest.raises(UsageError, match="has changed since"):
        odgbench.predict("shifted", tree / "b")


def test_runs_are_found_by_id_file_or_names(tree, cli):
    records = quick_run(tree, method="erm,onering", seeds=(1, 2), set=SMALL)
    by_name = {(each.spec.method, each.spec.seed): each for each in records}
    image, wanted = next((tree / "b" / "cat").iterdir()), by_name["onering", 2]

    def score(run):
        return odgbench.predict(run, image).score[0]

    assert wanted.key[:8] in cli("runs").stdout
    assert set(odgbench.runs().id) == {each.key[:8] for each in records}
    same = [wanted.key, store_at().path(wanted.spec), "latest", "Seed2/pets/onering"]
    assert len(set(map(score, same))) == 1
    assert score("onering") == score(by_name["onering", 1].key) != score(wanted.key)
    for run, message in {
        "pets": "fits 4 runs",
        "onerng": "Did you mean",
        "0" * 8: "No run",
    }.items():
        with pytest.raises(UsageError, match=message):
            score(run)


def test_an_unreadable_image_is_named_and_the_others_are_labelled(tree, cli):
    quick_run(tree, set=SMALL)
    folder = tree / "b" / "cat"
    sound = len(list(folder.iterdir()))
    (folder / "0-broken.jpg").write_bytes(b"not an image")
    (folder / "notes.txt").write_text("no image either")
    result = cli("predict", "erm", folder)
    assert (result.exit_code, len(result.stdout.splitlines())) == (2, sound)
    assert "0-broken.jpg" in result.stderr
    assert "notes.txt" not in result.stderr
    with pytest.raises(UsageError, match=r"0-broken\.jpg"):
        odgbench.predict("erm", folder)


def test_names_stay_text_and_a_class_called_unknown_is_told_from_a_rejection(tmp_path, cli):
    tree = make_tree(tmp_path / "odd", ("a",), ("unknown", "=1+1,x"), per_class=12)
    quick_run(tree, known=None, set=SMALL)
    rows = list(csv.DictReader(io.StringIO(cli("predict", "erm", tree, "--format", "csv").stdout)))
    assert len(rows) == 24
    assert {row["best"] for row in rows} <= {"unknown", "'=1+1,x"}
    assert {row["label"] for row in rows if float(row["score"]) < float(row["threshold"])} == {
        "(unknown)"
    }
