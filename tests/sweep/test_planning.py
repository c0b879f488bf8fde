import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

import odgbench
from odgbench.engine.plugins import find_method
from odgbench.names import join_names, split_names
from odgbench.request import Request
from odgbench.settings import recipes_for
from odgbench.sweep.plan import resolve
from odgbench.sweep.slurm import minutes
from support.runs import build, plan, quick_arguments, quick_options, quick_run, stored


@pytest.mark.parametrize(
    ("method", "budget", "lenet", "expected"),
    [
        ("erm", "paper", False, {"steps": None, "epochs": 30, "lr": 1e-3, "optimizer": "sgd"}),
        ("erm", "paper", True, {"steps": 10_000, "lr": 1e-4, "optimizer": "adam"}),
        ("erm", "cpu", True, {"steps": 2000, "weight_decay": 0}),
        ("sodgnet", "paper", True, {"batch_size": 160, "lr": 1e-3, "optimizer": "sgd"}),
        ("sodgnet", "cpu", False, {"steps": 300, "batch_size": 32}),
        ("onering", "paper", False, {"steps": 4000, "batch_size": 64, "nesterov": True}),
        ("ada", "paper", False, {"rounds": 3, "ascent_steps": 50, "round_images": None}),
        ("ada", "cpu", True, {"rounds": 2, "ascent_steps": 10, "round_images": 2048}),
    ],
)
def test_recipes(method, budget, lenet, expected):
    settings = (
        find_method(method).load().Settings.resolve(recipes_for(budget, lenet=lenet, toy=False))
    )
    assert settings.model_dump(include=set(expected)) == expected


def test_a_setting_reaches_the_methods_that_have_it_and_a_named_one_wins():
    settings = ("erm.lr=0.5", "lr=0.25", "noise=0", "sodgnet:no_sm.epochs=2")
    methods = ("erm", "openmax", "sodgnet", "sodgnet:no_sm")
    erm, openmax, full, ablated = (
        s.settings for s in resolve([Request(methods, settings=settings)])
    )
    assert (erm.lr, openmax.lr, full.lr, full.noise) == (0.5, 0.5, 0.25, 0)
    assert full.steps
    assert (ablated.steps, ablated.total_steps(64)) == (None, 4)


def test_a_sweep_is_a_grid_and_says_what_picking_from_it_means(tree, cli):
    result = cli("run", *quick_arguments(tree, sweep=["lr=1e-3,3e-3,0.003", "steps=1,2"]))
    points = {(r.spec.settings["lr"], r.spec.settings["steps"]) for r in stored().done}
    assert points == {(1e-3, 1), (1e-3, 2), (3e-3, 1), (3e-3, 2)}
    assert "selection on the test set" in " ".join(result.stdout.split())


def test_a_dry_run_lists_what_is_done_and_runs_nothing(tree, cli):
    quick_run(tree)
    lines = cli("run", *quick_arguments(tree, seeds="0,1"), "--dry-run").stdout.splitlines()
    assert lines[:2] == [
        "done   erm, pets/a (3 known), seed 0",
        "to do  erm, pets/a (3 known), seed 1",
    ]
    assert lines[2].startswith("1 run to do, 1 already done: about")
    frame = odgbench.run(**quick_options(tree, seeds=[0, 1]), dry_run=True)
    assert list(frame["status"]) == ["done", "to do"]
    assert len(stored().done) == 1


def test_hours_of_work_point_to_the_cpu_budget(tree, cli):
    arguments = quick_arguments(tree, budget="paper", set="steps=100000000")
    assert "--budget cpu" in cli("run", *arguments, "--dry-run").stdout


def test_an_old_timing_of_a_busy_machine_is_taken_again(tree, cli, empty_cache):
    arguments = "run", *quick_arguments(tree), "--dry-run"
    cli(*arguments)
    (timing,) = (empty_cache / "speeds").iterdir()
    timing.write_text("0.001")
    assert " h on " in cli(*arguments).stdout
    os.utime(timing, (0, 0))
    assert " h on " not in cli(*arguments).stdout


def test_an_added_setting_that_is_off_shows_in_the_row_but_not_in_the_model(tree):
    (run,) = plan(tree, "osdap", "bottleneck=0")
    assert run.spec.changed == {"bottleneck": 0}
    assert not {"bottleneck", "freeze_backbone"} & set(run.spec.settings)
    assert build(tree, "osdap", "bottleneck=0").settings.bottleneck == 0
    assert plan(tree, "osdap")[0].spec.settings["bottleneck"] == 256


def test_a_dry_run_downloads_nothing(cli, tmp_path):
    result = cli("run", "--dataset", "digits", "--dry-run")
    assert result.exit_code == 0
    assert "not here yet" in result.stdout
    assert not list(tmp_path.glob("data/**/*.*"))


@given(st.lists(st.text('ab ,"', min_size=1).map(str.strip).filter(bool)))
def test_any_names_survive_a_comma_separated_option(names):
    assert split_names(join_names(names)) == names


def test_a_class_may_have_a_comma_in_its_name(tree):
    for folder in tree.glob("*/cat"):
        folder.rename(folder.with_name("cat, big"))
    (record,) = quick_run(tree, known='"cat, big", dog')
    assert record.spec.known == ("cat, big", "dog")


@given(st.integers(0, 9), st.integers(0, 23), st.integers(0, 59))
def test_slurms_time_formats(days, hours, mins):
    total = 1440 * days + 60 * hours + mins
    forms = [f"{total}", f"{total}:00", f"{total // 60}:{mins}:00", f"{days}-{hours}:{mins}"]
    assert [minutes(form) for form in forms] == [total] * 4


def test_a_repeated_list_option_adds_to_the_list(tree, cli):
    def planned(words):
        result = cli("run", "--dataset", tree, "--known", "cat,dog", "--dry-run", *words.split())
        return [line for line in result.stdout.splitlines() if line.startswith("to do")]

    repeated = planned("--method erm --source a --source b --seeds 0 --seeds 1,2 --budget smoke")
    assert len(repeated) == 6
    assert repeated == planned("--method erm --source a,b --seeds 0,1,2 --budget smoke")


@pytest.mark.parametrize(
    "words",
    [
        "run --dataset pacs --dataset office31",
        "run --known 5 --known 10",
        "run --score msp --score energy",
        "table --budget cpu --budget paper",
    ],
)
def test_a_second_value_is_refused_where_only_one_fits(words, cli):
    _, option, first, _, second = words.split()
    result = cli(*words.split())
    assert result.exit_code == 2
    assert f"{option} was given as '{first}' and '{second}'" in result.stderr
