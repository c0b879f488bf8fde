"""What `odgbench table` shows, marks and leaves out."""

import json
import shlex
import shutil
import subprocess
import sys

import pytest

import odgbench
from odgbench.reports.summary import summarise, tidy
from odgbench.store import Store
from odgbench.studies import study_names
from support.fake_runs import PACS, fake_record, fake_seeds, store_records

HIGH = (79.0, 80.0, 81.0)
MARGIN = "sodgnet:margin_mu_1-2_sigma_3-4"


def line_of(lines, name):
    (index,) = [index for index, line in enumerate(lines) if name in line[:3]]
    return lines[index:]


def first_classes(count):
    names = tuple(f"c{index:02}" for index in range(31))
    return {"known": names[:count], "unknown": names[count:], "standard_split": False}


def test_a_bare_table_shows_four_metrics_beside_the_published_ones(store, cli, cells):
    store_records(store, fake_seeds() + fake_seeds("sodgnet", values=HIGH))
    header, _, erm, published, sodgnet, *rest = cells()
    assert header == ["method", "seeds", "acc", "acc_k", "acc_u", "hs"]
    assert erm == ["erm", "3", *["50.00 ± 1.00"] * 4]
    assert published == ["*published*", "", "79.82 (−29.82)", "", "", "40.69 (+9.31)"]
    assert sodgnet[-1] == "**80.00 ± 1.00**"
    assert [line[0] for line in rest] == ["*published*", "*ours, per sample*", "*published*"]
    text = cli("table").stdout
    assert "Bele et al. 2024" in text
    assert [line.strip() for line in text.splitlines() if "odgbench" in line] == [
        "odgbench run --study table1 --dataset office31 --budget cpu --precision fp32"
    ]


def test_the_per_sample_line_holds_the_per_sample_metrics(store, cells):
    record = fake_record("sodgnet")
    for target in record.targets.values():
        target.metrics.update(acc_sample=70.0, hs_sample=60.0)
    store_records(store, [record])
    ours, published, *_ = line_of(cells("table1"), "*ours, per sample*")
    assert (ours[2:], published[2:]) == (["70.00", "60.00"], ["79.02 (−9.02)", "78.62 (−18.62)"])


def test_every_run_appears_in_a_bare_table(store, cli):
    kinds = [
        {},
        {"dataset": "toydigits"},
        {"label": "Plugin"},
        {"dataset": "photos", "standard_split": False},
        {"changed": {"lr": 0.5}},
        {"changed": {"lr": 0.7}, "swept": ("lr",)},
        {"score": "knn", "threshold": "source95"},
        {"select": "oracle"},
        {"budget": "smoke"},
        {"label": "sodgnet:style_luo"},
        {"label": "sodgnet:literal"},
        {"label": MARGIN},
        {"label": MARGIN, "threshold": "source95"},
        {"label": MARGIN, "dataset": "toydigits"},
        {"label": "ada", "dataset": "pacs", "source": "photo"},
        {"label": "Plugin", "dataset": "pacs", "source": "sketch"},
        first_classes(5),
        first_classes(10),
        {"label": "ada", "budget": "paper", **first_classes(7)},
    ]
    values = [11.37 + index for index in range(len(kinds))]
    store_records(store, [fake_record(value=v, **k) for v, k in zip(values, kinds, strict=True)])
    text = cli("table").stdout
    assert [value for value in values if f"{value:.2f}" not in text] == []
    means = odgbench.table().query("metric == 'hs'")["mean"].round(2)
    assert set(means) == {round(value, 2) for value in values}


@pytest.mark.parametrize("name", study_names())
def test_a_study_without_runs_gives_its_command_and_no_figure_of_ours(name, cli, csv_rows):
    assert f"odgbench run --study {name} --dataset" in cli("table", name).stdout
    assert csv_rows(name) == []


def test_the_papers_layout_has_sources_across(store, cells):
    records = [fake_record("erm", "pacs", name, value=10 * i) for i, name in enumerate(PACS, 1)]
    store_records(store, records)
    lines = cells("table3")
    assert lines[0][3::2] == [
        f"{source} hs" for source in ("art_painting", "cartoon", "sketch", "photo", "average")
    ]
    ours, published, *_ = line_of(lines, "erm")
    assert ours[3::2] == ["10.00", "20.00", "40.00", "30.00", "25.00"]
    assert published[-1] == "36.12 (−11.12)"
    assert line_of(lines, "sodgnet")[0][2:] == ["not run"] * 10


def test_a_narrow_terminal_gets_the_sources_in_parts(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = cli("table", "table3").stdout
    assert max(len(line) for line in text.splitlines() if "not run" in line) <= 80
    assert "54.02" in text


def test_single_targets_and_other_metrics_on_request(store, cells):
    store_records(store, [fake_record(value=[20, 40])])
    lines = cells("--per-target", "--metrics", "acc_u")
    assert lines[2:] == [
        ["amazon → dslr", "erm", "1", "20.00"],
        ["amazon → webcam", "erm", "1", "40.00"],
        ["amazon → pooled", "erm", "1", "20.00"],
        ["amazon", "erm", "1", "30.00"],
    ]


def test_the_margin_grid_puts_each_run_in_its_cell_and_bolds_none(store, cli, cells):
    store_records(store, [fake_record(MARGIN, value=70), fake_record(MARGIN.replace("3-4", "4-5"))])
    ours, published, *_ = line_of(cells("table6"), "μ 1-2")
    assert ours[1:] == ["not run", "not run", "not run", "70.00", "50.00"]
    assert published[3:5] == ["75.87", "75.75 (−5.75)"]
    assert "selection on the test set" in cli("table", "table6").stdout
    assert "margin" not in cli("table", "leaderboard").stdout


def test_known_classes_share_one_table(store, cli, cells):
    store_records(store, [fake_record("meada", value=n, **first_classes(n)) for n in (10, 5)])
    assert [(line[0], line[-1]) for line in cells("known-classes")[2:]] == [
        ("5", "5.00"),
        ("10", "10.00"),
    ]
    printed = cli("table", "known-classes").stdout
    assert "15, 20, 25 known classes (seeds not run: 1, 2)." in printed


def test_a_published_drop_becomes_a_figure(cells):
    assert line_of(cells("open-samples"), "sodgnet:open_half_join")[1][2:4] == ["74.80", "72.58"]


def test_diversity_and_thresholds_come_from_ordinary_runs(store, cells):
    store_records(store, fake_seeds() + fake_seeds("sodgnet", values=HIGH))
    assert cells("diversity")[3][2:5] == ["0.58 (−0.08)", "0.72 (−0.22)", "0.55 (−0.05)"]
    header, *_, sodgnet = cells("thresholds")
    assert header[2:] == ["hs", "hs_source95", "hs_oracle †", "auroc", "oscr"]
    assert [cell.startswith("**") for cell in sodgnet[2:]] == [True, True, False, True, True]


@pytest.mark.parametrize(
    ("fields", "mark"),
    [
        ({"label": "osdap"}, "†"),
        ({"select": "oracle"}, "†"),
        ({"threshold": "oracle"}, "†"),
        ({"changed": {"lr": 0.1}, "swept": ("lr",)}, "‡"),
        ({"changed": {"steps": 9000}}, "steps=9000"),
        ({"tuning_trials": 20}, "20 trials"),
    ],
    ids=str,
)
def test_an_unfair_row_is_marked_and_neither_ranked_nor_bold(fields, mark, store, cells):
    unfair = fake_seeds(values=(98, 99, 100), **{"label": "ada"} | fields)
    store_records(store, fake_seeds() + fake_seeds("Plugin", values=HIGH) + unfair)
    first, second, last = cells("leaderboard")[2:]
    assert first[:4] == ["1", "Plugin", "3", "**80.00 ± 1.00**"]
    assert first[-1] == "120 s"
    assert second[:2] == ["2", "erm"]
    assert (last[0], last[3]) == ("", "99.00 ± 1.00")
    assert mark in last[1]
    assert tidy(unfair).query("metric == 'hs'").sees_targets.all() == (mark == "†")


def test_a_sweep_is_never_bold_even_where_its_default_was_run_before():
    swept = [fake_record(name, changed={"lr": 0.1}, swept=("lr",)) for name in ("erm", "ada")]
    text = summarise([fake_record("erm"), fake_record("ada", value=60), *swept])
    assert "*" not in text
    assert "selection on the test set" in text


@pytest.mark.parametrize("values", [(50.0, 51.0, 52.0), (90.0,)])
def test_a_lead_within_noise_is_marked(values, store, cells):
    store_records(store, fake_seeds() + fake_seeds("ada", values=values))
    assert line_of(cells(), "ada")[0][-1].endswith(r" \~**")


@pytest.mark.parametrize(
    "fields", [{"targets": ("dslr",)}, {"backbone": "vit"}, first_classes(4)], ids=str
)
def test_another_task_gets_no_difference_from_the_published_figure(fields):
    records = fake_seeds(**fields)
    assert "not comparable with published figures" in " ".join(summarise(records).split())
    assert "(+" not in summarise(records)
    assert tidy(records).difference.isna().all()


@pytest.mark.parametrize("name", ["table1", "table4", "diversity", "thresholds", "table5"])
@pytest.mark.parametrize("format", ["text", "markdown", "latex", "csv"])
def test_notes_on_the_data_follow_every_table(name, format, store, cli):
    store_records(store, [fake_record(m, notes=("It was shrunk.",)) for m in ("sodgnet", MARGIN)])
    assert "It was shrunk." in cli("table", name, "--format", format).stdout


def test_missing_runs_are_named_with_their_command(store, cli):
    changed = {"lr": 0.5, "flip": False}
    records = [
        run for source in PACS for run in fake_seeds("Plugin", "pacs", source, changed=changed)
    ]
    store_records(store, records[:-1])
    text = cli("table").stdout
    assert "on sketch (seed 2)" in text
    assert shlex.split(text.splitlines()[-1]) == shlex.split(
        "odgbench run --method Plugin --dataset pacs --budget cpu --source sketch --seeds 2 "
        "--set flip=false --set lr=0.5 --precision fp32"
    )


def test_a_failed_run_is_named_until_it_is_done(store, cli, csv_rows):
    store_records(store, [*fake_seeds()[:2], fake_record(seed=2, error="the loss diverged")])
    assert "erm on office31 amazon (seed 2): the loss diverged" in cli("table").stdout
    assert "the loss diverged" in cli("table", "table1", "--format", "csv").stderr
    assert {row["seeds"] for row in csv_rows()} == {"2"}
    store_records(store, fake_seeds())
    assert "diverged" not in cli("table").stdout


def test_damaged_and_newer_files_are_named_and_skipped(store, cli):
    store_records(store, records := fake_seeds(values=(10, 20, 30)))
    damaged, newer = (store.path(record.spec) for record in records[:2])
    damaged.write_text(damaged.read_text()[:99])
    newer.write_text(json.dumps({"format_version": 99}))
    result = cli("table")
    assert f"{damaged} is damaged" in result.stderr
    assert f"{newer} has the newer format 99. Upgrade" in result.stderr
    assert "30.00" in result.stdout


def test_folders_merge_by_copying(store, tmp_path, csv_rows):
    store_records(store, fake_seeds()[:2])
    store_records(Store(tmp_path / "other"), fake_seeds()[1:])
    shutil.copytree(tmp_path / "other", store.root / "from the cluster")
    assert {(row["mean"], row["seeds"]) for row in csv_rows()} == {("50.0", "3")}


def test_reference_results_stand_in_or_stand_beside(store, reference, cli, cells):
    assert "odgbench run" in cli("table").stderr
    store_records(reference, fake_seeds(values=HIGH) + fake_seeds("erm", "digits"))
    result = cli("table")
    assert "reference results" in result.stderr
    assert "cpu budget, reference results" in result.stdout
    store_records(store, fake_seeds()[:1])
    assert "80.00" not in cli("table").stdout
    assert [line[1:3] for line in cells("leaderboard", "--reference")[2:]] == [
        ["erm (reference)", "3"],
        ["erm", "1"],
    ]


def test_filters_narrow_a_table(store, csv_rows):
    store_records(store, [fake_record(), fake_record("ada"), fake_record(budget="paper")])
    rows = csv_rows("--method", "ERM", "--budget", "cpu", "--dataset", "Office-31")
    assert {(row["method"], row["budget"]) for row in rows} == {("erm", "cpu")}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("table tabel1", "Did you mean 'table1'"),
        ("table --metrics aurok", "Did you mean 'auroc'"),
        ("table --results nowhere", "no results folder"),
        ("table --dataset pacs", "datasets office31"),
        ("table --compare erm", "two different methods"),
        ("table --compare erm,ada", "share no dataset"),
        ("table table1 --write", "only --results"),
        ("plot tsnee", "Did you mean 'tsne'"),
        ("plot tsne", "odgbench run --study tsne"),
        ("plot oscr", "--rerun"),
    ],
)
def test_bad_input_gets_a_message(words, message, store, cli):
    store_records(store, fake_seeds())
    result = cli(*words.split(), status=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_a_table_loads_no_heavy_library(store):
    store_records(store, fake_seeds() + fake_seeds("ada"))
    script = (
        "import sys; from odgbench.cli import main; main(['table'], standalone_mode=False); "
        "print('loaded:', *{'torch', 'pandas', 'matplotlib', 'sklearn'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], encoding="utf-8")
    assert "50.00" in output
    assert output.endswith("loaded:\n")
