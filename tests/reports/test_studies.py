"""What a study asks to have run, and which stored runs it counts as its own."""

import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from odgbench import UsageError
from odgbench.reports.summary import summarise_study
from odgbench.request import Request
from odgbench.studies import study_names, study_requests
from odgbench.studies.matching import matching
from odgbench.studies.planning import known_counts
from support.fake_runs import fake_record, store_records


def pairs(name, **options):
    requests = study_requests(name, Request(**options))
    return [(method, request.dataset) for request in requests for method in request.methods]


@pytest.fixture
def study_file(tmp_path):
    def write(text):
        (tmp_path / "mine.toml").write_text(text, encoding="utf-8")
        return str(tmp_path / "mine.toml")

    return write


@pytest.mark.parametrize("name", study_names())
def test_every_built_in_study_can_be_planned(name, small_resnet):
    from odgbench.sweep.plan import resolve

    requests = study_requests(name, Request(budget="smoke", backbone=small_resnet))
    assert len(resolve(requests)) == sum(len(request.methods) for request in requests) > 0


def test_the_tables_have_the_papers_rows():
    sizes = [len(pairs(f"table{number}")) for number in range(1, 7)]
    assert sizes == [2 * 12, 11, 11, 2 * 4, 25, 25]
    assert pairs("table5") == pairs("table6")


def test_options_narrow_or_re_aim():
    assert pairs("table1", methods=("CrossMatch",), dataset="Office-31") == [("erm+cm", "office31")]
    assert pairs("table3", methods=("sodgnet:full", "my.py:Mine")) == [
        ("sodgnet", "pacs"),
        ("my.py:Mine", "pacs"),
    ]
    assert len(pairs("table5", methods=("sodgnet",))) == 25
    assert pairs("table1", methods=("erm",), dataset="toydigits") == [("erm", "toydigits")]
    assert pairs("leaderboard", methods=("erm",), sources=("photo",)) == [("erm", "pacs")]


def test_other_options_reach_every_request():
    options = Request(seeds=(7,), budget="cpu", backbone="vit", settings=("lr=1",), score="knn")
    for request in study_requests("tsne", options):
        assert replace(request, methods=(), dataset=None) == replace(options, tsne=True)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("table4", {"methods": ("erm",)}, "Unknown method in table4 'erm'"),
        ("table1", {"sources": ("amazn",)}, "Did you mean 'amazon'"),
        ("table1", {"sources": ("amazon",), "targets": ("usps",)}, "No dataset"),
    ],
)
def test_options_that_fit_nothing_are_refused(name, options, message):
    with pytest.raises(UsageError, match=message):
        study_requests(name, Request(**options))


def test_known_classes_suit_the_dataset():
    def asked(**options):
        requests = study_requests("known-classes", Request(**options))
        return [request.known for request in requests], requests[0].sources

    assert asked() == ([10, 20, 30, 40, 50, 60], ("real_world",))
    assert asked(dataset="office31") == ([5, 10, 15, 20, 25], ())
    assert asked(known=12)[0] == [12]


@given(st.integers(3, 1000))
def test_known_counts_always_leave_an_unknown_class(classes):
    counts = known_counts(classes)
    assert 1 <= len(counts) <= 6
    assert 2 <= min(counts) <= max(counts) < classes


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"settings": ("lr=1e-1",)}, True),
        ({"settings": ("lr=0.2",)}, False),
        ({"settings": ("erm.lr=0.1", "lr=0.2")}, True),
        ({"settings": ("ada.lr=0.2", "flip=no")}, True),
        ({"settings": ("flip=true",)}, False),
        ({"sweeps": ("lr=0.1,0.2",)}, True),
        ({"budget": "CPU", "backbone": "resnet18", "known": 10}, True),
        ({"dataset": "./office31"}, False),
        ({"targets": ("dslr",)}, False),
        ({"seeds": (1,)}, False),
        ({"score": "knn"}, False),
    ],
    ids=str,
)
def test_stored_runs_are_matched_by_value(options, expected):
    record = fake_record(changed={"lr": 0.1, "flip": False})
    assert bool(matching([record], Request(**options))) == expected


def test_a_study_file_gives_requests_and_a_table(study_file, store, tmp_path):
    path = study_file("""
        title = "Mine"
        metrics = ["auroc"]
        datasets = ["./photos"]
        seeds = [0]
        [[runs]]
        methods = ["erm"]
        score = "energy"
        [[runs]]
        methods = ["plugin.py:Plugin"]
        set = ["lr=0.1"]
    """)
    common = {"dataset": str(tmp_path / "photos"), "seeds": (0,)}
    assert study_requests(path, Request()) == [
        Request(methods=("erm",), score="energy", **common),
        Request(methods=(f"{tmp_path / 'plugin.py'}:Plugin",), settings=("lr=0.1",), **common),
    ]
    own = {"dataset": "photos", "standard_split": False}
    records = [
        fake_record("erm", value=11, score="energy", threshold="source95", **own),
        fake_record("Plugin", value=22, changed={"lr": 0.1}, **own),
        fake_record("Plugin", value=33, **own),
        fake_record("erm", value=44, **own),
    ]
    store_records(store, records)
    text = summarise_study(path, store, Request())
    assert text.startswith("Mine: photos")
    assert [f"{value}.00" in text for value in (11, 22, 33, 44)] == [True, True, False, False]
    assert "odgbench run" not in text


def test_each_group_that_has_not_run_is_named(study_file, store, cli):
    path = study_file("""
        methods = ["erm"]
        datasets = ["office31"]
        seeds = [0]
        runs = [{}, { score = "knn" }, { methods = ["ada"], backbone = "vit" }]
    """)
    store_records(store, [fake_record()])
    begun, waiting = cli("table", path).stdout.split("mine: office31\n")
    assert "Not run: erm (--score knn). To run" in begun
    assert "ada" not in begun
    assert "ada" in waiting


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("methods = [", "cannot be read"),
        ('method = ["erm"]', "Did you mean 'methods'"),
        ('methods = ["erm"]', "'datasets': Field required"),
        ('methods = "erm"\ndatasets = ["pacs"]', "'methods': Input should be a list"),
        ('methods = ["erm"]\ndatasets = ["pacs"]\nseeds = [-1]', "'seeds'"),
        ('methods = ["erm"]\ndatasets = ["pacs"]\nbudget = "cpuu"', "Did you mean 'cpu'"),
        ('methods = ["erm"]\ndatasets = ["pacs"]\nmetrics = ["hss"]', "Did you mean 'hs'"),
        ('[runs]\nmethods = ["erm"]', r"\[\[runs\]\]"),
    ],
)
def test_a_bad_study_file_is_refused_with_its_cause(text, message, study_file):
    with pytest.raises(UsageError, match=f"mine.toml.*{message}"):
        study_requests(study_file(text), Request())


def test_the_offered_command_fills_a_real_table(study_file, cli):
    path = study_file('methods = ["erm"]\ndatasets = ["toydigits"]\nbudget = "smoke"\nseeds = [0]')
    _, *words = shlex.split(cli("table", path).stdout.splitlines()[-1])
    printed = cli(*words).stdout
    assert "Trained on handwritten" in printed
    assert "odgbench run" not in printed
    assert printed == cli("table", path).stdout


def test_the_manuals_example_is_a_valid_study(study_file):
    manual = (Path(__file__).parents[2] / "docs/studies.md").read_text(encoding="utf-8")
    path = study_file(manual.split("```toml")[1].split("```")[0])
    assert pairs(path) == [("erm", "toydigits"), ("sodgnet", "toydigits"), ("erm", "toydigits")]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("./my-model", "{folder}/my-model"),
        ("resnet18:weights.pth", "resnet18:{folder}/weights.pth"),
        ("resnet18:/models/weights.pth", "resnet18:/models/weights.pth"),
        ("resnet50.a1_in1k", "resnet50.a1_in1k"),
    ],
)
def test_a_studys_backbone_is_found_beside_its_file(tmp_path, written, meant):
    file = tmp_path / "own.toml"
    file.write_text(f'methods = ["erm"]\ndatasets = ["toydigits"]\nbackbone = "{written}"')
    (request,) = study_requests(str(file), Request())
    assert request.backbone == meant.format(folder=tmp_path)
