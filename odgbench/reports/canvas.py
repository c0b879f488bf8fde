"""What every figure shares: its style, its grid of axes, its caption and its files."""

import io
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from odgbench.reports.formats import visible
from odgbench.reports.table import Note

PALETTE = sns.color_palette("colorblind")
STYLE = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper"),
    "font.family": "DejaVu Sans",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # a name with `$` stays text
    "text.usetex": False,
    "pdf.fonttype": 42,
}
_MARKERS = "osD^vPX"
_DASHES = ("-", "--", ":", "-.")
_CHARACTERS_PER_INCH = 15
_LINE_INCHES = 0.15


@dataclass(frozen=True)
class Plot:
    """A figure that has not been drawn yet."""

    kind: str
    subject: str  # its panel, and its source where it shows only one
    description: str
    notes: Sequence[Note]
    draw: Callable[[], Figure]
    name: str = ""  # for its files

    @property
    def title(self) -> str:
        return f"{self.description}: {self.subject}"


def plain(name: str, width: int = 30) -> str:
    """A user's name as a label. Legends would drop one that starts with an underscore."""
    return " " * name.startswith("_") + textwrap.fill(visible(name), width)


def line_style(index: int) -> dict[str, Any]:
    """Lines differ in more than colour."""
    return {"color": PALETTE[index % len(PALETTE)], "linestyle": _DASHES[index % len(_DASHES)]}


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def facets(
    number: int, size: tuple[float, float], columns: int = 3, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    columns = min(columns, number)
    rows = math.ceil(number / columns)
    inches = max(columns * size[0], 6.5), rows * size[1] + 0.8
    figure = Figure(figsize=inches, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[number:]:
        spare.remove()
    return figure, axes[:number]


def legend_beside(figure: Figure, axes: Sequence[Axes]) -> None:
    entries = {
        label: handle
        for each in axes
        for handle, label in zip(*each.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside right center", frameon=False)
    figure.set_figwidth(figure.get_figwidth() + 2)


def images(plot: Plot, formats: Sequence[str], comment: str = "") -> dict[str, bytes]:
    """The figure in each format, with its title and notes, so that it can travel alone."""
    with mpl.rc_context(STYLE):
        figure = plot.draw()
        width = int(figure.get_figwidth() * _CHARACTERS_PER_INCH)
        figure.suptitle(plain(plot.title, int(width * 0.75)), fontsize=10)
        if caption := "\n".join(plain(note.text, width) for note in plot.notes):
            figure.supxlabel(caption, x=0.01, ha="left", fontsize=7.5, color="0.25")
            figure.set_figheight(figure.get_figheight() + _LINE_INCHES * caption.count("\n"))
        found = {}
        for format in formats:
            buffer = io.BytesIO()
            metadata = {"Comment": comment} if format == "png" else {"CreationDate": None}
            figure.savefig(buffer, format=format, dpi=130, metadata=metadata)
            found[format] = buffer.getvalue()
    return found
