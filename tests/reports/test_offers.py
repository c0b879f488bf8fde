"""A table calls missing only what is, and the command that it offers fills the gap."""

import shlex

import pytest

from odgbench.record import Origin
from odgbench.reports.gallery import find_plots
from odgbench.reports.grouping import make_panels
from odgbench.reports.results import read_results
from odgbench.request import Request
from odgbench.studies import study_requests
from support.fake_runs import PACS, fake_record, fake_seeds, store_records
from support.trees import make_tree


@pytest.fixture
def offers(cli):
    def read(*words):
        lines = map(str.strip, cli("table", *words).stdout.splitlines())
        return [line for line in lines if line.startswith("odgbench run")]

    return read


@pytest.fixture
def whole_pacs(store):
    runs = [fake_seeds(method, "pacs", source) for method in ("erm", "ada") for source in PACS]
    store_records(store, [run for seeds in runs for run in seeds])


@pytest.mark.usefixtures("whole_pacs")
def test_what_a_filter_hides_is_not_missing(cli, cells, offers):
    assert "Missing" not in cli("table", "--source", "photo").stdout
    assert offers("--method", "erm") == []
    header, *lines = cells("table3", "--source", "photo")
    assert header == ["source", "method", "seeds", "acc", "hs"]
    assert ["", "erm", "3", *[r"**50.00 ± 1.00 \~**"] * 2] in lines


def test_a_source_is_offered_only_to_the_dataset_that_has_it(offers):
    assert offers("table1", "--source", "amazon") == [
        "odgbench run --study table1 --dataset office31 --source amazon"
    ]
    assert study_requests("table1", Request(targets=("usps_train",)))[0].dataset == "digits"


def test_a_study_is_offered_in_the_precision_and_backbone_of_its_rows(store, offers):
    store_records(store, [fake_record(precision="bf16")])
    assert offers("table1", "--dataset", "office31", "--backbone", "resnet18") == [
        "odgbench run --study table1 --dataset office31 --budget cpu --precision bf16"
    ]


def test_a_source_that_the_study_lacks_gets_its_own_command(store, offers):
    store_records(store, [*fake_seeds(), fake_record(source="dslr")])
    assert "--method erm --dataset office31 --budget cpu --source dslr --seeds 1,2" in offers()[0]


def test_the_only_target_is_no_missing_source(store, offers):
    store_records(store, [fake_record("Plugin", "pacs", "photo", targets=("sketch",))])
    (offer,) = offers()
    assert "--targets sketch --budget cpu --source art_painting,cartoon --seeds 0" in offer


def test_sources_share_a_table_only_if_one_list_gives_their_targets():
    def panels(*tasks):
        return len(make_panels(fake_record("erm", "pacs", *task) for task in tasks))

    assert panels(("photo", ("sketch",)), ("cartoon",)) == 2
    assert panels(("photo", ("sketch",)), ("cartoon", ("photo", "sketch"))) == 1


@pytest.mark.parametrize("difference", [{"method_version": "0"}, {"settings": {"lr": 0.001}}])
def test_a_method_with_earlier_code_or_defaults_has_no_gaps(store, offers, difference):
    earlier = fake_record("Plugin", "toydigits", **difference)
    earlier = earlier.model_copy(update={"finished_at": "2024-01-01T00:00:00Z"})
    store_records(store, [earlier, *fake_seeds("Plugin", "toydigits")])
    assert offers() == []


def test_names_from_a_table_are_offered_as_paths(store, offers):
    origin = Origin(method="code/my.py:Mine", dataset="elsewhere/photos", backbone="lenet")
    record = fake_record("Mine", "photos", standard_split=False)
    store_records(store, [record.model_copy(update={"origin": origin})])
    (offer,) = offers("table1", "--method", "Mine", "--dataset", "photos")
    assert "--method code/my.py:Mine --dataset elsewhere/photos" in offer


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("table1 --dataset ofice31", "Did you mean 'office31'"),
        ("table1 --method sodgnt", "Did you mean 'sodgnet'"),
        ("table3 --source foto", "has the source foto"),
        ("leaderboard --source foto", "has the source foto"),
        ("--compare erm,ada --per-target", "leave out"),
    ],
)
def test_no_command_is_offered_for_a_typo(words, message, cli):
    assert message in cli("table", *shlex.split(words), status=2).stderr


def test_a_folder_narrows_a_study_however_its_path_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.toml").write_text('methods = ["erm"]\ndatasets = ["./photos"]\nknown = 3')
    assert study_requests("s.toml", Request(dataset="photos"))[0].known == 3


def test_known_classes_run_on_a_folder_whose_source_lacks_some(tmp_path, store, cells, offers):
    tree, held, others = tmp_path / "photos", ("cat", "dog", "fox"), ("ant", "bear", "owl", "yak")
    make_tree(tree, ["studio"], held, per_class=1)
    make_tree(tree, ["street"], held + others, per_class=1)
    options = Request(dataset=str(tree), sources=("studio",))
    assert [request.known for request in study_requests("known-classes", options)] == [2, 3]
    for n in (2, 3):
        split = {"known": held[:n], "unknown": held[n:] + others, "standard_split": False}
        store_records(store, fake_seeds("meada", "photos", **split))
    words = "known-classes", "--dataset", tree, "--method", "meada"
    assert [line[0] for line in cells(*words)[2:]] == ["2", "3"]
    assert offers(*words) == []


def test_known_classes_are_drawn_from_another_source(store):
    names = tuple(f"c{index:02}" for index in range(65))
    for n in (10, 20):
        split = {"known": names[:n], "unknown": names[n:], "standard_split": False}
        store_records(store, [fake_record("meada", "officehome", "art", **split)])
    (plot,) = find_plots(read_results(store), ["known-classes"], sources=("art",))
    assert plot.notes[0].text.startswith("Source: art.")


def test_a_folder_is_offered_the_sources_that_it_has_had_or_that_a_study_lists(
    tmp_path, store, cli, offers
):
    fields = {"standard_split": False, "standard_sources": ("studio", "street")}
    store_records(store, fake_seeds("erm", "photos", **fields))
    assert offers() == []
    assert "--source studio" in offers("table1", "--dataset", "photos")[0]
    (study := tmp_path / "s.toml").write_text('methods = ["erm"]\ndatasets = ["./photos"]')
    assert "Missing: erm on street (seeds 0, 1, 2)." in cli("table", study).stdout
    assert "--source" not in offers(study)[0]


def test_a_method_beyond_the_known_classes_study_gets_its_own_command(store, offers):
    names = tuple(f"c{index:02}" for index in range(31))
    split = {"known": names[:5], "unknown": names[5:], "standard_split": False}
    store_records(store, [fake_record("Plugin", seed=7, **split)])
    own, study = offers("known-classes", "--dataset", "office31")
    assert own.startswith("odgbench run --method Plugin --dataset office31 --known c00,")
    assert "--study known-classes --dataset office31 --seeds 0,1,2,7" in study


@pytest.mark.parametrize("study", ["leaderboard", "thresholds"])
def test_all_methods_are_asked_for_only_on_the_papers_backbone(store, offers, study):
    store_records(store, [*fake_seeds("erm"), *fake_seeds("erm", backbone="vit_small")])
    (offer,) = offers(study)
    assert "--backbone" not in offer
