"""Users' names stay text in every format."""

import csv
import io
import shlex
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from odgbench.reports.formats import render, visible
from odgbench.reports.table import Aside, Best, Note, Table
from odgbench.studies import study_names
from support.fake_runs import fake_record, fake_seeds, store_records

AWKWARD = [
    "=HYPERLINK(1)",
    "a_b & c|d <script>",
    "[x](y) *z* `w` _u_",
    r"\input{x} $5 #1 50% ~^",
    "it's; $(rm x)",
    "line\nbreak \x1b[31m",
    "猫 café ðą 🙂",
    "".join(map(chr, range(0xA1, 0x180))),
]
names = st.text("ab1_*`[]()<>|&\\~#$!;=%{}\n猫", min_size=1, max_size=10)


def table_of(name):
    lines = [[name, Best(name)]]
    return Table(f"T {name}", [("", name), ("", "b")], 1, lines, [Note(f"N {name}", f"c {name} d")])


def texts(markup, tag):
    tree = ElementTree.fromstring(f"<div>{markup}</div>")
    assert {each.tag for each in tree.iter()} <= {
        *("div", "h3", "table", "thead", "tbody", "tr", "th", "td"),
        *("b", "strong", "ul", "li", "code"),
    }
    return ["".join(each.itertext()) for each in tree.iter(tag)]


@given(names)
def test_markdown_and_html_show_a_name_as_it_is(name):
    markdown = MarkdownIt().enable(["table", "strikethrough"])
    table, shown = table_of(name), visible(name)
    for markup in (markdown.render(render([table], "markdown")), render([table], "html")):
        assert texts(markup, "h3") == [f"T {shown}"]
        assert texts(markup, "td") == [shown, shown]
        assert texts(markup, "li") == [f"N {shown} c {shown} d"]


@pytest.mark.parametrize("name", AWKWARD[:-1])
def test_text_and_csv_hold_no_escape_or_formula(name, store, cli):
    store_records(store, [fake_record(name, name, notes=(name,))])
    assert "\x1b" not in cli("table").stdout
    assert visible(name) in cli("table").stdout
    _, *rows = csv.reader(io.StringIO(cli("table", "--format", "csv").stdout))
    assert {row[0].removeprefix("'") for row in rows} == {visible(name)}
    assert not any(cell.startswith(("=", "+", "@")) for row in rows for cell in row)


def test_an_offered_command_quotes_names(store, cli):
    name = "it's; $(rm x)"
    store_records(store, [fake_record("erm", name, error="failed")])
    words = shlex.split(cli("table").stdout.splitlines()[-1])
    assert words[words.index("--dataset") + 1] == name


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_latex_compiles(packages, store, cli, tmp_path):
    records = fake_seeds() + fake_seeds("osdap") + fake_seeds("sodgnet", values=(70, 71, 72))
    store_records(store, records + [fake_record(name, name, notes=(name,)) for name in AWKWARD])
    tables = [cli("table", name, "--format", "latex").stdout for name in study_names()]
    assert r"\textbf{71.00 $\pm$ 1.00}" in tables[0]
    body = "\\clearpage\n".join([*tables, render([table_of(name) for name in AWKWARD], "latex")])
    preamble = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}"
    (tmp_path / "all.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert result.returncode == 0, result.stdout[-1500:]


def test_a_split_table_repeats_a_published_line_only_where_it_has_figures(monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    columns = [("", name) for name in ("method", "hs", "auroc")]
    lines = [["erm", "32.58 ± 10.47", "76.60 ± 0.80"], [Aside("published"), "40.69", ""]]
    text = render([Table("T", columns, 1, lines)], "text")
    assert (text.count("erm"), text.count("published")) == (2, 1)
