"""Figures, the HTML report and a folder's generated files."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import rc_context
from matplotlib.text import Text
from PIL import Image

import odgbench
from odgbench.metrics import compute_metrics
from odgbench.record import Predictions
from odgbench.reports.canvas import STYLE
from odgbench.reports.document import conditions_table
from odgbench.reports.folder import text_files
from odgbench.reports.gallery import DESCRIPTIONS, find_plots
from odgbench.reports.image_figures import confusion, oscr_curve
from odgbench.reports.results import read_results
from odgbench.store import Store
from odgbench.studies.study import load_study
from support.fake_runs import fake_record, fake_run, fake_seeds, store_records

NAME = r"_$\bad{$ <img src=x>"
COMMITTED = Path(__file__).parents[2] / "results"


@pytest.fixture
def varied(store):
    for label in (NAME, "osdap"):
        store.save(*fake_run(label, "photos", tsne=True, notes=("It was shrunk.",)))
    classes = tuple("abcdef")
    splits = [{"known": classes[:n], "unknown": classes[n:]} for n in (2, 4)]
    others = [fake_record("osdap", standard_split=False, **split) for split in splits]
    store_records(store, [*others, fake_record("sodgnet:margin_mu_1-2_sigma_3-4")])
    return store


@pytest.mark.parametrize("kind", DESCRIPTIONS)
def test_each_figure_is_drawn_as_png_and_pdf(kind, varied, tmp_path):
    png, pdf = odgbench.plot(kind, output=tmp_path / "out")
    with Image.open(png) as image:
        assert len(image.getcolors(10**6)) > 100
    assert pdf.read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("kind", sorted(set(DESCRIPTIONS) - {"margins"}))
def test_figures_carry_the_marks_and_notes_of_tables(kind, varied):
    (plot,) = find_plots(read_results(varied), [kind])
    with rc_context(STYLE):
        labels = [each.get_text() for each in plot.draw().findobj(Text)]
    assert any("osdap †" in label for label in labels)
    assert any(note.text.startswith("†") for note in plot.notes)
    if kind != "known-classes":
        assert any("<img" in label for label in labels)
        assert "Data: It was shrunk." in [note.text for note in plot.notes]


def test_a_caption_speaks_of_bars_and_blanks_only_where_there_are_some(store):
    def caption(kind):
        (plot,) = find_plots(read_results(store), [kind])
        return plot.notes[0].text

    *cells, last = load_study("table5").runs[0].methods
    store_records(store, map(fake_record, ["erm", *cells]))
    assert "Blank" in caption("margins")
    assert "Bars" not in caption("cost")
    store_records(store, [fake_record(last), fake_record("erm", seed=1)])
    assert "Blank" not in caption("margins")
    assert "Bars" in caption("cost")


@given(st.lists(st.tuples(*[st.integers(0, top) for top in (2, 1, 5)]), max_size=30))
def test_the_area_under_the_oscr_curve_is_the_metric(images):
    labels, best, scores = np.transpose([(0, 0, 3), (2, 0, 3), *images])
    predictions = Predictions(labels, best, scores.astype(np.float32))
    x, y = oscr_curve(predictions, 2)
    area = np.diff(x) @ (y[1:] + y[:-1]) / 200
    assert area == pytest.approx(compute_metrics(predictions, 2, 0.0)["oscr"])


def test_the_confusion_matrix_has_acc_on_its_diagonal():
    record, arrays = fake_run()
    matrix = confusion(record, arrays)
    assert matrix.sum(axis=1) == pytest.approx(100)
    acc = np.mean([target.metrics["acc"] for target in record.targets.values()])
    assert np.diag(matrix).mean() == pytest.approx(acc)


def test_the_report_is_one_page_with_nothing_outside_it(store, cli):
    store_records(store, fake_seeds(NAME))
    (store.root / "NOTES.md").write_text(NAME)
    result = cli("report")
    page = Path(result.stdout.strip()).read_text(encoding="utf-8")
    assert "Skipped the figure oscr" in result.stderr
    assert "<img src=x>" not in page
    assert "&lt;img src=x&gt;" in page
    assert set(re.findall(r'(?:src|href)="(data:|#|[^"]*)', page)) == {"data:", "#"}
    for expected in ("50.00 ± 1.00", "lr=0.001 steps=300", "Test CPU", "odgbench run --method"):
        assert expected in page


def test_a_departure_is_laid_only_on_the_runs_that_have_it(store):
    store_records(store, [fake_record(), fake_record(backbone="vit_small")])
    table = conditions_table(read_results(store))
    (line,) = (number for number, title, *_ in table.lines if "vit_small" in title)
    scopes = [note.text.partition(":")[0] for note in table.notes if "backbone is" in note.text]
    assert scopes == [f"Line {line}"]


def test_write_makes_the_folders_files_and_removes_only_its_own(store, cli):
    store_records(
        store, [fake_record(notes=("It was shrunk.",)), ada := fake_record("ada", "pacs")]
    )
    (store.root / "NOTES.md").write_text("The JPEGs were *saved again*.")
    cli("table", "--write")
    readme = (store.root / "README.md").read_text(encoding="utf-8")
    assert "| 1 | office31" in readme
    assert "Line 1: Data: It was shrunk." in readme
    assert "The JPEGs were *saved again*." in readme
    assert "All runs: The cpu budget is shorter" in readme
    assert "`odgbench run --study table2 --dataset officehome --results runs`" in readme
    assert str(store.root) not in readme
    linked = re.findall(r"\]\(([^)]+)\)", readme)
    assert "tables/table3.tex" in linked
    assert all((store.root / name).is_file() for name in linked)

    figure = next(store.root.glob("figures/cost-pacs*"))
    (copy := figure.with_name("mine.png")).write_bytes(figure.read_bytes())
    store.path(ada.spec).unlink()
    cli("table", "--write")
    assert not figure.exists()
    assert not (store.root / "tables/table3.csv").exists()
    assert copy.exists()
    assert differing_files(store.root) == []
    store_records(store, [fake_record(seed=1)])
    assert {"README.md", "tables/table1.csv"} <= set(differing_files(store.root))


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("README.md", "table --write"),
        ("tables/table1.csv", "table --write"),
        ("report.html", "report"),
    ],
)
def test_a_users_file_is_never_overwritten(name, command, store, cli):
    store_records(store, [fake_record()])
    (store.root / "tables").mkdir()
    (store.root / name).write_text("mine")
    before = set(store.root.rglob("*"))
    assert "not generated by odgbench" in cli(*command.split(), status=2).stderr
    assert (store.root / name).read_text() == "mine"
    assert set(store.root.rglob("*")) == before


def differing_files(root):
    results = read_results(Store(root))
    plots = find_plots(results, every_source=False)
    expected = text_files(results, [p for p in plots if (root / f"figures/{p.name}.png").exists()])
    stored = {
        path.relative_to(root).as_posix(): path.read_text(encoding="utf-8")
        for path in [*root.glob("README.md"), *root.glob("tables/*")]
    }
    return [name for name in expected | stored if expected.get(name) != stored.get(name)]


@pytest.mark.skipif(not any(COMMITTED.rglob("*.json")), reason="results/ has no records")
def test_the_committed_tables_match_the_committed_records():
    assert differing_files(COMMITTED) == [], "Run: odgbench table --results results --write"
