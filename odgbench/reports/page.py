"""`odgbench report`: one HTML page that needs no other file and no network."""

from base64 import b64encode
from importlib.resources import files
from pathlib import Path
from string import Template

from odgbench.errors import UsageError
from odgbench.files import write_text
from odgbench.paths import PathLike
from odgbench.reports.document import LEGEND, conditions_table, own_notes, recipe_table, sections
from odgbench.reports.folder import refuse_foreign, stamp
from odgbench.reports.formats import escape_html, render
from odgbench.reports.gallery import drawn, find_plots
from odgbench.reports.results import Results
from odgbench.studies.catalogue import LEADERBOARD

_NAME = "report.html"


def write_page(results: Results, output: PathLike | None) -> Path:
    if not results.finished:
        root = results.store.root
        raise UsageError(f"There are no finished runs in {root}. Start with `odgbench run`.")
    path = Path(output).expanduser() if output else results.store.root / _NAME
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Give --output a file name, such as {path / _NAME}.")
    if not output:
        refuse_foreign(path, _NAME)
    write_text(path, _page(results))
    return path


def _page(results: Results) -> str:
    studies = sorted(sections(results), key=lambda section: section.name != LEADERBOARD)
    parts = {each.title: render(each.tables, "html") for each in studies if each.has_runs}
    parts["Figures"] = "\n".join(
        f'<figure><img alt="{escape_html(plot.title)}" '
        f'src="data:image/png;base64,{b64encode(by_format["png"]).decode()}"></figure>'
        for plot, by_format in drawn(find_plots(results, every_source=False), ["png"])
    )
    recipes = [recipe_table(panel, results.option) for panel in results.panels()]
    paragraphs = filter(None, own_notes(results).split("\n\n"))
    parts["How each was run"] = (
        "".join(f"<p>{escape_html(' '.join(each.split()))}</p>" for each in paragraphs)
        + render([conditions_table(results)], "html")
        + _folded("The command and settings of every row", render(recipes, "html"), "recipes")
    )
    if unrun := [each for each in studies if not each.has_runs]:
        folded = (_folded(each.title, render(each.tables, "html")) for each in unrun)
        parts["Not run"] = "\n".join(folded)
    titles = list(enumerate(map(escape_html, parts)))
    template = files("odgbench.reports").joinpath("page.html").read_text(encoding="utf-8")
    return Template(template).substitute(
        stamp=stamp(_NAME),
        legend=escape_html(LEGEND),
        contents="".join(f'<a href="#part{index}">{title}</a>' for index, title in titles),
        sections="\n".join(
            f'<section id="part{index}"><h2>{title}</h2>\n{body}</section>'
            for (index, title), body in zip(titles, parts.values(), strict=True)
        ),
    )


def _folded(summary: str, body: str, style: str = "") -> str:
    return f'<details class="{style}"><summary>{escape_html(summary)}</summary>{body}</details>'
