"""Tables as text, Markdown, LaTeX, HTML and CSV. No name becomes markup in any of them."""

import csv
import html
import io
import re
import shutil
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import groupby

from tabulate import tabulate

from odgbench.reports.frame import columns_of, distinct
from odgbench.reports.table import Aside, Best, Table

_NOTE_WIDTH = 100
_LATEX = {
    **{char: rf"\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # or they would be read as options of `\\`
    **{char: rf"\{name}{{}}" for char, name in zip("†‡§", ("dag", "ddag", "S"), strict=True)},
    "\\": r"\textbackslash{}",
    "~": r"$\sim$",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "−": "$-$",
    "–": r"\textendash{}",
    "→": r"$\rightarrow$",
    "Δ": r"$\Delta$",
    "μ": r"$\mu$",
    "σ": r"$\sigma$",
}
# The letters beyond ASCII that pdflatex sets with its default fonts.
_LATEX_LETTERS = re.compile("(?![ÐðÞþ×÷ĄąĘęĮįŲųĐđĦħĸĿŀŉŊŋŦŧ])[À-ž]")


def render(tables: Sequence[Table], format: str) -> str:
    if format == "csv":
        return _csv(tables)
    renderers = {"text": _text, "markdown": _markdown, "latex": _latex, "html": _html}
    return "\n\n".join(map(renderers[format], tables))


def visible(text: str) -> str:
    """With line breaks and terminal escapes spelled out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def escape_markdown(text: str) -> str:
    # An underscore between two letters or digits is never emphasis.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", visible(text))


def escape_html(text: str) -> str:
    return html.escape(visible(text))


def code_span(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{visible(text)}{fence}"


def _escape_latex(text: str) -> str:
    def escape(char: str) -> str:
        plain = char.isascii() or _LATEX_LETTERS.match(char)
        return _LATEX.get(char, char if plain else f"{{[}}U+{ord(char):04X}{{]}}")

    escaped = "".join(map(escape, unicodedata.normalize("NFC", visible(text))))
    return re.sub("-(?=-)", "-{}", escaped)


def _cells(table: Table, escape: Callable[[str], str], best: str, aside: str) -> list[list[str]]:
    styles: dict[type, str] = {Best: best, Aside: aside}
    return [[styles.get(type(cell), "%s") % escape(cell) for cell in line] for line in table.lines]


def _groups(table: Table) -> list[tuple[str, int]]:
    """The upper header line as names and widths, or nothing."""
    names = [group for group, _ in table.columns]
    return [(name, len(list(run))) for name, run in groupby(names)] if any(names) else []


def _text(table: Table) -> str:
    cells = _cells(table, visible, "%s *", "· %s")
    parts = [visible(table.title)]
    for part in _fit(table, cells) if cells else ():
        columns = [table.columns[index] for index in part]
        header = [visible(name) for _, name in columns]
        if _groups(table):
            header = [f"{visible(group)}\n{visible(name)}" for group, name in columns]
        # A published line has nothing to say under metrics that the paper does not give.
        body = [
            [line[index] for index in part]
            for line, plain in zip(cells, table.lines, strict=True)
            if any(line[index] for index in part[table.labels :])
            or not any(isinstance(cell, Aside) for cell in plain)
        ]
        parts.append(tabulate(body, header, disable_numparse=True) + "\n")
    if any(isinstance(cell, Best) for line in table.lines for cell in line):
        parts.append("* Best in its column.")
    for note in table.notes:
        parts.append(textwrap.fill(visible(note.text), _NOTE_WIDTH, break_on_hyphens=False))
        parts += [f"    {visible(note.command)}"] * bool(note.command)
    return "\n".join(parts)


def _fit(table: Table, cells: list[list[str]]) -> list[list[int]]:
    """The columns of each part, split at the terminal's edge but never within a group."""
    header = ["  " + max(column, key=len) for column in table.columns]  # as tabulate pads it
    widths = [2 + max(map(len, column)) for column in zip(header, *cells, strict=True)]
    room = shutil.get_terminal_size((10_000, 0)).columns
    parts = [list(range(table.labels))]
    figures = range(table.labels, len(widths))
    for _, run in groupby(figures, lambda index: table.columns[index][0] or index):
        indices = list(run)
        crowded = sum(widths[index] for index in parts[-1] + indices) > room
        if crowded and len(parts[-1]) > table.labels:
            parts.append(list(range(table.labels)))
        parts[-1] += indices
    return parts


def _markdown(table: Table) -> str:
    parts = [f"### {escape_markdown(table.title)}"]
    if table.lines:
        header = [escape_markdown(f"{group} {name}".strip()) for group, name in table.columns]
        cells = _cells(table, escape_markdown, "**%s**", "&emsp;*%s*")
        lines = [header, ["---"] * len(header), *cells]
        parts.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    notes = [
        f"- {escape_markdown(text)} {code_span(command) if command else ''}".rstrip()
        for text, command in table.notes
    ]
    return "\n\n".join([*parts, "\n".join(notes)]).rstrip()


def _latex(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    groups = [
        rf"\multicolumn{{{width}}}{{c}}{{{_escape_latex(name)}}}" for name, width in _groups(table)
    ]
    tabular = [
        rf"\sbox0{{\begin{{tabular}}{{{'l' * len(table.columns)}}}",
        r"\toprule",
        *[line(groups)] * bool(groups),
        line(_escape_latex(name) for _, name in table.columns),
        r"\midrule",
        *map(line, _cells(table, _escape_latex, r"\textbf{%s}", r"\quad\textit{%s}")),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\ifdefined\resizebox\ifdim\wd0>\linewidth",
        r"  \sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi",
        r"\usebox0\par\smallskip",
    ]
    notes = [
        _escape_latex(text) + rf" \texttt{{{_escape_latex(command)}}}" * bool(command) + r"\par"
        for text, command in table.notes
    ]
    return "\n".join(
        [
            "% Needs booktabs. With graphicx, a wide table shrinks to fit.",
            r"\begin{table}[htbp]\centering\small\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{_escape_latex(table.title)}}}",
            *(tabular if table.lines else ()),
            r"\raggedright\scriptsize",
            *notes,
            r"\end{table}",
        ]
    )


def _html(table: Table) -> str:
    groups = "".join(f'<th colspan="{n}">{escape_html(name)}</th>' for name, n in _groups(table))
    names = "".join(f"<th>{escape_html(name)}</th>" for _, name in table.columns)
    head = f"<tr>{groups}</tr>" * bool(groups) + f"<tr>{names}</tr>"
    body = "\n".join(
        f"<tr><td>{'</td><td>'.join(line)}</td></tr>"
        for line in _cells(table, escape_html, "<b>%s</b>", "<i>%s</i>")
    )
    grid = f'<div class="scroll"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'
    notes = "".join(
        f"<li>{escape_html(text)}{f' <code>{escape_html(command)}</code>' * bool(command)}</li>"
        for text, command in table.notes
    )
    title = f"<h3>{escape_html(table.title)}</h3>"
    return f'{title}\n{grid * bool(table.lines)}\n<ul class="notes">{notes}</ul>'


def inert(text: str) -> str:
    """A CSV cell. Spreadsheets run one that starts like a formula, even a quoted one."""
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + visible(text)


def _csv(tables: Sequence[Table]) -> str:
    cell = cache(inert)
    data = distinct(line for table in tables for line in table.data)
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(columns := columns_of(data))
    writer.writerows(
        [cell(value) if isinstance(value, str) else value for value in map(line.get, columns)]
        for line in data
    )
    return output.getvalue().removesuffix("\n")
