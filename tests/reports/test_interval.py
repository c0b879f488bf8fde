"""The interval for an hs difference."""

from types import SimpleNamespace

import numpy as np
import pytest

import odgbench
from odgbench.reports.grouping import make_panels
from odgbench.reports.interval import hs_difference
from odgbench.reports.panels import Scope
from support.fake_runs import PACS, fake_run


def difference(runs):
    arrays = {record.key: each for record, each in runs}
    results = SimpleNamespace(arrays=lambda _, record: arrays[record.key])
    (panel,) = make_panels(record for record, _ in runs)
    found, margin = hs_difference(results, *panel.rows, Scope())
    return found.mean, margin


def test_methods_with_the_same_answers_differ_by_exactly_nothing():
    runs = [fake_run(name, seed=seed, noise=f"{seed}") for name in "ab" for seed in range(3)]
    assert difference(runs) == pytest.approx((0, 0), abs=1e-9)


def test_without_seed_noise_it_matches_the_spread_over_fresh_images():
    def trial(number):
        return difference(
            [fake_run(m, seed=seed, noise=f"{m}{number}") for m in "ab" for seed in range(2)]
        )

    means, margins = np.transpose([trial(number) for number in range(100)])
    assert margins.mean() == pytest.approx(1.96 * means.std(), rel=0.15)
    assert 0.9 <= np.mean(abs(means) < margins) < 1


def test_seed_noise_widens_it():
    def margin(skills):
        runs = [fake_run("a", seed=seed, skill=each) for seed, each in enumerate(skills)]
        return difference(runs + [fake_run("b", seed=seed) for seed in range(3)])[1]

    assert margin([0.2, 1, 4]) > 3 * margin([1, 1, 1])


def test_the_command_agrees_with_the_table(store, cli):
    for source in PACS:
        for seed in range(3):
            store.save(*fake_run("erm", "pacs", source, seed=seed))
            store.save(*fake_run("osdap", "pacs", source, seed=seed, skill=3))
    hs = odgbench.table(metrics="hs").query("source == 'average'").set_index("method")["mean"]
    (line,) = odgbench.table(compare="osdap,erm").query("source == 'average'").itertuples()
    assert line.mean == pytest.approx(hs["osdap"] - hs["erm"])
    assert 0 < line.low < line.mean < line.high
    assert line.sees_targets
    text = cli("table", "table3", "--compare", "osdap,erm").stdout
    assert f"+{line.low:.2f} to +{line.high:.2f}" in text
    assert "osdap †" in text


def test_one_shared_seed_gives_no_interval(store, cli):
    for name, seed in [("erm", 0), ("erm", 1), ("ada", 1)]:
        store.save(*fake_run(name, seed=seed))
    assert "needs two seeds" in cli("table", "--compare", "ada,erm").stdout
