"""What is averaged, and what never is."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from odgbench.reports.grouping import make_panels
from odgbench.reports.statistics import estimate, leads_clearly
from odgbench.reports.summary import summarise, tidy
from support.fake_runs import PACS, fake_record, fake_seeds

scores = st.integers(0, 10_000).map(lambda number: number / 100)


def hs(records, source):
    frame = tidy(records)
    return frame[(frame.metric == "hs") & (frame.source == source)]


@given(st.lists(scores, min_size=36, max_size=36))
def test_averages_over_targets_then_sources_then_seeds(values):
    values = np.reshape(values, (3, 4, 3))
    records = [
        fake_record("erm", "pacs", source, seed=seed, value=values[seed, index])
        for seed in range(3)
        for index, source in enumerate(PACS)
    ]
    (line,) = hs(records, "average").itertuples()
    by_seed = values.mean(axis=2).mean(axis=1)
    assert line.seeds == 3
    assert (line.mean, line.std) == pytest.approx((by_seed.mean(), by_seed.std(ddof=1)), abs=1e-9)


@pytest.mark.parametrize(
    "difference",
    [
        {"label": "erm:other"},
        {"method_version": "2"},
        {"engine_version": 2},
        {"trainer": "erm@2"},
        {"budget": "paper"},
        {"changed": {"lr": 0.1}},
        {"settings": {"lr": 0.1}},
        {"fit_settings": {"tail": 3}},
        {"tuning_trials": 5},
        {"backbone": "other"},
        {"backbone_weights": "abc"},
        {"precision": "bf16"},
        {"known": ("a", "b"), "standard_split": False},
        {"unknown": ("y", "z"), "standard_split": False},
        {"targets": ("dslr",)},
        {"copy": "another"},
        {"notes": ("dslr has 3 images.",)},
        {"select": "source_val"},
        {"score": "energy"},
        {"threshold": "source95"},
    ],
    ids=str,
)
def test_runs_that_differ_in_more_than_the_seed_stay_apart(difference):
    records = [fake_record(seed=0, value=10), fake_record(seed=1, value=90, **difference)]
    found = hs(records, "amazon")
    assert sorted(found["mean"]) == [10, 90]
    assert found.identity.nunique() == 2
    text = summarise(records)
    assert "50.00" not in text
    titles = [line for line in text.splitlines() if line.startswith("office31")]
    names = [line.split("  ")[0] for line in text.splitlines() if line.startswith("erm")]
    assert len(set(titles)) == 2 or len(set(names)) == 2


def test_an_average_needs_every_source():
    records = [run for source in PACS for run in fake_seeds("erm", "pacs", source)]
    assert hs(records[:-3], "average").empty
    assert "average" not in summarise(records[:-3])
    assert list(hs(records[:-1], "average").seeds) == [2]


def test_sources_on_different_copies_of_the_data_have_no_average():
    records = [fake_record("erm", "pacs", name, copy=str(name == "photo")) for name in PACS]
    assert hs(records, "average").empty


def test_a_single_source_has_an_average_in_the_tidy_frame():
    assert list(hs(fake_seeds(), "average")["mean"]) == [50]


def test_tuned_winners_may_differ_by_source_but_not_by_seed():
    def tuned(source, lr, seed=0):
        return fake_record("erm", "pacs", source, changed={"lr": lr}, tuning_trials=8, seed=seed)

    records = [tuned(source, index / 10) for index, source in enumerate(PACS)]
    assert len(hs(records, "average")) == 1
    assert "erm (tuned, 8 trials)" in summarise(records)
    assert list(hs([tuned("photo", 0.1), tuned("photo", 0.2, seed=1)], "photo").seeds) == [1, 1]


def test_one_seed_shows_no_spread():
    records = [fake_record(value=12.5)]
    assert hs(records, "amazon")["std"].isna().all()
    assert "12.50 ±" not in summarise(records)


MIXED = [
    *fake_seeds("sodgnet", values=(0.1, 70.7, 3.3)),
    *fake_seeds(precision="bf16"),
    *fake_seeds(copy="another"),
    *(fake_record("erm", "pacs", source) for source in PACS),
]


@given(st.permutations(MIXED))
def test_the_order_of_runs_changes_nothing(shuffled):
    assert summarise(shuffled) == summarise(MIXED)


varied = st.lists(scores, min_size=2, max_size=5, unique=True)


@given(varied, varied)
def test_a_clear_lead_is_welchs_test(first, second):
    test = stats.ttest_ind(first, second, equal_var=False)
    expected = test.statistic > 0 and test.pvalue < 0.05
    assert leads_clearly(estimate(first), estimate(second)) == expected


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ({"method_version": "1"}, {"method_version": "2"}, ["[version 1]", "[version 2]"]),
        (
            {"settings": {"lr": 0.1, "steps": 5}},
            {"settings": {"lr": 0.2, "steps": 5}},
            ["[lr=0.1]", "[lr=0.2]"],
        ),
        (
            {"settings": {"lr": 0.1}},
            {"settings": {"lr": 0.1, "zero_heads": True}},
            ["[before zero_heads]", "[zero_heads=true]"],
        ),
    ],
)
def test_rows_of_one_method_say_what_parts_them(first, second, names):
    (panel,) = make_panels([fake_record("erm", **first), fake_record("erm", **second)])
    assert [row.name for row in panel.rows] == [f"erm {name}" for name in names]
