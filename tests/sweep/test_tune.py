import shutil

import numpy as np
import pytest

import odgbench
from odgbench.data.split import split_source
from odgbench.registry import METHODS
from odgbench.request import Request
from odgbench.sweep.held_out import held_out_task
from odgbench.sweep.plan import resolve
from odgbench.sweep.tune import draw
from support.runs import plan, quick_arguments, quick_options, stored
from support.trees import make_tree


@pytest.mark.parametrize("method", METHODS.names())
def test_draws_are_valid_differ_and_leave_given_settings_alone(method):
    (setup,) = resolve([Request((method,), settings=("weight_decay=0.125",))])
    trials = [draw(setup, trial).settings for trial in range(30)]
    assert trials[0] == setup.settings
    assert len(set(trials)) > 25
    assert {trial.weight_decay for trial in trials} == {0.125}
    assert all(0.19 < trial.lr / setup.settings.lr < 3.01 for trial in trials)


def test_the_stand_in_task_is_judged_on_images_that_it_never_trains_on(tree, tmp_path):
    task = plan(tree)[0].task
    stand_in = held_out_task(task, tmp_path)
    assert sorted(stand_in.known + stand_in.unknown) == sorted(task.known)
    assert set(stand_in.source.labels) == {0, 1}
    validation = stand_in.source.labels[split_source(stand_in.source, 0)[1]]
    assert np.bincount(stand_in.targets[0].labels).tolist() == [*4 * np.bincount(validation), 4 * 8]


def test_the_winner_is_the_best_trial_and_ignores_the_targets(tree, tmp_path, empty_cache, cli):
    result = cli(
        "tune", "--trials", 4, *quick_arguments(tree, method=["erm", "onering"], seeds="0,1")
    )
    assert result.exit_code == 0
    trials, winners = stored(empty_cache / "trials").done, stored().done
    assert (len(trials), len(winners)) == (8, 4)
    for winner in winners:
        own = {t.pooled["hs"]: t for t in trials if t.spec.method == winner.spec.method}
        chosen = [t for t in trials if t.spec.settings == winner.spec.settings]
        assert max(own) in [t.pooled["hs"] for t in chosen]
        assert winner.spec.tuning_trials == 4

    shutil.rmtree(tree / "b")
    make_tree(tree, domains=("b",), seed=5)
    odgbench.tune(**quick_options(tree, results=tmp_path / "other"), trials=4)
    assert len(stored(empty_cache / "trials").done) == 8
    (again,) = stored(tmp_path / "other").done
    assert again.spec.settings in [winner.spec.settings for winner in winners]


def test_two_known_classes_leave_none_to_hold_out(tree):
    with pytest.raises(odgbench.UsageError, match="three or more"):
        odgbench.tune(**quick_options(tree, known="cat,dog"))
