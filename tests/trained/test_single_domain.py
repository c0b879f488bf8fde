import shutil

import pytest

import odgbench
from odgbench import UsageError
from support.runs import quick_arguments, quick_run, stored
from support.trees import make_tree

ALL = {"source": None, "known": None}


@pytest.fixture
def one_domain(tmp_path):
    return make_tree(tmp_path / "pets", domains=("a",))


@pytest.mark.parametrize("inner", ["", "a"], ids=["domain-folder", "class-folders"])
def test_it_trains_and_then_labels(one_domain, cli, inner):
    options = ["--method", "erm", "--backbone", "lenet", "--budget", "smoke", "--seeds", 0]
    result = cli("run", "--dataset", one_domain / inner, *options, "--set", "steps=60")
    (record,) = stored().done
    assert result.exit_code == 0
    assert record.key[:8] in result.stdout
    assert f"odgbench predict {record.key[:8]}" in result.stderr
    answers = odgbench.predict(record.key[:8], one_domain)
    assert [path.split("/")[-2] for path in answers.path] == list(answers.best)
    assert cli("data", "check", one_domain / inner).exit_code == 0


def test_python_gets_its_validation_figures(one_domain):
    frame = odgbench.run("erm", one_domain, backbone="lenet", budget="smoke", seeds=(0, 1))
    assert sorted(frame.metric) == ["validation_closed_acc"] * 2 + ["validation_rejected_share"] * 2


def test_reports_pass_over_its_runs(one_domain, tmp_path, cli):
    quick_run(one_domain, **ALL)
    assert "no scores to show" in cli("report").stderr
    cli("run", *quick_arguments(make_tree(tmp_path / "zoo")))
    result = cli("table")
    assert "zoo" in result.stdout
    assert "pets" not in result.stdout
    assert "odgbench runs" in result.stderr


@pytest.mark.parametrize("options", [{"method": "osdap"}, {"select": "oracle"}], ids=str)
def test_what_needs_a_target_is_refused(one_domain, options):
    with pytest.raises(UsageError, match="one domain only"):
        quick_run(one_domain, **ALL, **options)


def test_a_class_with_subfolders_is_not_taken_for_a_domain(one_domain):
    classes = one_domain / "a"
    for name in ("fox", "owl"):
        shutil.move(classes / name, classes / "cat" / name)
    with pytest.raises(UsageError, match="as a class would"):
        quick_run(classes, **ALL)
