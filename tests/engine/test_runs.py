"""A run's identity, and what is stored about it."""

import json
import shutil

import numpy as np
import pytest
import torch

import odgbench
from odgbench.engine import execute
from odgbench.metrics import METRICS, compute_metrics
from support.runs import (
    plan,
    quick_arguments,
    quick_options,
    quick_run,
    scores_in,
    store_at,
    stored,
)


@pytest.fixture
def trainings(monkeypatch):
    calls, train = [], execute.train
    monkeypatch.setattr(execute, "train", lambda *given: (calls.append(1), train(*given)))
    return calls


def test_a_finished_command_trains_nothing_until_rerun(tree, cli, trainings, empty_cache):
    arguments = ["run", *quick_arguments(tree, method=["erm", "openmax"])]
    first, scores = cli(*arguments), scores_in()
    again = cli(*arguments)
    assert (first.exit_code, again.exit_code, len(trainings)) == (0, 0, 1)
    assert "Nothing to train" in again.stderr
    assert again.stdout == first.stdout
    assert cli(*arguments, "--rerun").exit_code == 0
    assert (len(trainings), scores_in()) == (2, scores)


def test_scores_do_not_depend_on_what_ran_before(tree, tmp_path):
    quick_run(tree, method="sodgnet", results=tmp_path / "first", rerun=True)
    quick_run(tree, method="ada", seeds=1)
    torch.manual_seed(99)
    with torch.no_grad():
        quick_run(tree, method="sodgnet", results=tmp_path / "second", rerun=True)
    assert scores_in(tmp_path / "first") == scores_in(tmp_path / "second")


def test_seeds_differ(tree):
    quick_run(tree, seeds=[0, 1], targets="b")
    assert len(set(scores_in().values())) == 2


def test_metrics_follow_from_the_stored_arrays_and_are_averaged_per_target(tree):
    frame = odgbench.run(**quick_options(tree, set=["steps=20", "lr=1e-3"]))
    (record,) = stored().done
    for name, images in store_at().arrays(record).targets.items():
        result = record.targets[name]
        assert set(result.metrics) == set(METRICS)
        assert compute_metrics(images, 3, result.threshold).items() <= result.metrics.items()
        assert result.metrics["closed_acc"] > 60
    mean = np.mean([result.metrics["hs"] for result in record.targets.values()])
    assert frame.query("metric == 'hs' and source == 'a'")["mean"].iloc[0] == pytest.approx(mean)
    assert record.loss_curve[-1][1] < record.loss_curve[0][1]


def test_what_the_two_keys_depend_on(tree, tmp_path):
    def keys(*arguments, folder=tree, **changes):
        (run,) = plan(folder, *arguments, **changes)
        return run.spec.training_key(run.spec.targets[0]), run.spec.key

    training, evaluation = keys()
    assert keys(folder=shutil.copytree(tree, tmp_path / "moved" / tree.name)) == keys()
    assert keys("ERM", "batch_size=8") == keys()
    for changed in (
        keys(targets=("b",)),
        keys(score="msp"),
        keys(select="oracle"),
        keys("openmax"),
    ):
        assert changed[0] == training
        assert changed[1] != evaluation
    for changed in (keys(seeds=(1,)), keys("erm", "lr=0.5"), keys(known=("cat", "dog"))):
        assert changed[0] != training
    assert keys("osdap", targets=("b",))[0] != keys("osdap", targets=("c",))[0]


def test_a_renamed_folder_keeps_its_runs(tree, trainings, empty_cache):
    quick_run(tree)
    renamed = tree.rename(tree.with_name("animals"))
    assert [record.spec.dataset for record in quick_run(renamed, seeds=[0, 1])] == ["pets"] * 2
    assert len(trainings) == 2
    (renamed / "b" / "owl" / "000.png").unlink()
    assert {record.spec.dataset for record in quick_run(renamed)} == {"pets", "animals"}


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_a_damaged_result_is_made_again(tree, suffix):
    (record,) = quick_run(tree)
    scores, path = scores_in(), store_at().path(record.spec, suffix)
    path.write_bytes(path.read_bytes()[:200])
    quick_run(tree)
    assert scores_in() == scores


def test_a_newer_record_is_never_overwritten(tree):
    (record,) = quick_run(tree)
    path = store_at().path(record.spec)
    newer = json.dumps(record.model_dump() | {"format_version": 99, "novelty": 1})
    path.write_text(newer)
    with pytest.raises(odgbench.UsageError, match="Upgrade odgbench"):
        quick_run(tree, rerun=True)
    assert path.read_text() == newer


@pytest.mark.parametrize("loss", ["removed", "damaged"])
def test_lost_weights_are_trained_again_with_a_notice(tree, empty_cache, trainings, capsys, loss):
    quick_run(tree)
    (weights,) = empty_cache.glob("models/*/step*")
    weights.unlink() if loss == "removed" else weights.write_bytes(weights.read_bytes()[:-1] + b"x")
    quick_run(tree, score="energy")
    assert len(trainings) == 2
    assert "have left the cache" in capsys.readouterr().err


def test_tsne_is_added_to_a_finished_run_without_training(tree, trainings, empty_cache):
    quick_run(tree, method="sodgnet")
    odgbench.run(**quick_options(tree, method="sodgnet", study="tsne"))
    (record,) = [each for each in stored().done if not each.spec.variant]
    projection = store_at().arrays(record).tsne
    assert set(projection.labels) == {0, 1, 2, 3, 4}
    assert projection.points.shape == (len(projection.labels), 2)
    assert len(trainings) == len(stored().done)


def test_adding_tsne_keeps_the_scores_from_another_machine(tree):
    (record,) = quick_run(tree, method="sodgnet")
    arrays = store_at().arrays(record)
    for predictions in arrays.targets.values():
        predictions.scores[:] += 1
    elsewhere = record.model_copy(update={"pooled": record.pooled | {"hs": 12.3}})
    store_at().save(elsewhere, arrays)
    odgbench.run(**quick_options(tree, method="sodgnet", study="tsne"))
    after = store_at().find(record.spec)
    assert after == elsewhere.model_copy(
        update={"has_tsne": True, "finished_at": after.finished_at}
    )
    for name, predictions in store_at().arrays(after).targets.items():
        np.testing.assert_array_equal(predictions.scores, arrays.targets[name].scores)


def test_bfloat16_stays_close_to_float32(tree, tmp_path):
    curves = [
        quick_run(tree, precision=precision, results=tmp_path / precision)[0].loss_curve
        for precision in ("fp32", "bf16")
    ]
    assert curves[0] != curves[1]
    assert np.array(curves[0]) == pytest.approx(np.array(curves[1]), rel=0.05)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_repeats_itself(tree, tmp_path):
    for name in ("first", "second"):
        options = {"device": "cuda", "precision": "auto", "results": tmp_path / name, "rerun": True}
        quick_run(tree, method=["sodgnet", "meada+cm", "openmax", "osdap"], **options)
    assert scores_in(tmp_path / "first") == scores_in(tmp_path / "second")
