"""The table of scores: a line per method, with its published figures beneath it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from odgbench.metrics import METRICS
from odgbench.names import fold
from odgbench.reports.frame import ORACLE_METRIC
from odgbench.reports.notes import SEES_TARGETS, caveats, marked, some
from odgbench.reports.panels import Panel, Row, Scope, target_names
from odgbench.reports.published import (
    PER_SAMPLE,
    Published,
    is_comparable,
    looks_per_sample,
    printed,
    published_for,
    published_sources,
)
from odgbench.reports.statistics import Estimate, leads_clearly
from odgbench.reports.table import Aside, Best, Note, Table
from odgbench.studies.catalogue import COST

NOT_RUN = "not run"
PER_SAMPLE_NOTE = Note(
    "SODG-Net's published figures look per-sample, so acc_sample and hs_sample are shown too."
)
_HEADINGS = {COST: "training", ORACLE_METRIC: f"{ORACLE_METRIC} †"}
_MOST_COLUMNS = 10
_ONERING_NOTE = Note("OneRing-S's own figures may use another class split: its caption says 25.")
_NOISE_NOTE = Note("~ The lead is within seed noise (Welch's test at 5%), or rests on one seed.")


@dataclass(frozen=True)
class Layout:
    metrics: tuple[str, ...]
    per_target: bool = False
    across: bool = False  # sources side by side, as in the paper, where they fit
    ranked: bool = False  # best hs first
    brief: bool = False  # sources only where a row lacks the average
    published: bool = True
    order: tuple[str, ...] = ()  # methods, as a study lists them
    absent: tuple[str, ...] = ()  # those of them that get a "not run" line
    sources: tuple[str, ...] = ()  # those that the runs were narrowed to, if any


def show(found: Estimate, metric: str = "") -> str:
    if metric == COST:
        return f"{found.mean:,.{int(found.mean < 10)}f} s"
    return f"{found.mean:.2f}" + ("" if found.sd is None else f" ± {found.sd:.2f}")


def signed(number: float) -> str:
    return f"{round(number, 2) + 0.0:+.2f}".replace("-", "−")


def beside(figure: Published | None, ours: Estimate | None, comparable: bool) -> str:
    if figure is None:
        return ""
    difference = f" ({signed(ours.mean - figure.value)})" if ours and comparable else ""
    return f"{figure.value:.2f}{difference}"


def split_note(panel: Panel) -> Note:
    spec = panel.spec
    return Note(f"Known classes: {some(spec.known, 8)}. Unknown: {some(spec.unknown, 8)}.")


def published_note(papers: set[str]) -> list[Note]:
    text = f"Published: {'; '.join(sorted(papers))}. In brackets, ours minus it, where comparable."
    return [Note(text)] * bool(papers)


def score_table(title: str, dataset: str, panel: Panel | None, layout: Layout) -> Table:
    """`panel` is None where nothing has run, which leaves the published figures."""
    return _Builder(dataset, panel, layout).build(title)


@dataclass
class _Builder:
    dataset: str
    panel: Panel | None
    layout: Layout
    papers: set[str] = field(default_factory=set)
    notes: list[Note] = field(default_factory=list)

    def build(self, title: str) -> Table:
        metrics, scopes = self.layout.metrics, self._scopes()
        names = [_HEADINGS.get(metric, metric) for metric in metrics]
        labels = [("", "rank")] * self.layout.ranked + [("", "method"), ("", "seeds")]
        fits = 1 < len(scopes) <= _MOST_COLUMNS / len(metrics)
        if self.layout.across and fits and not self.layout.per_target:
            columns = [(str(scope), name) for scope in scopes for name in names]
            lines = self._section(scopes)
        else:
            columns, lines = [("", name) for name in names], []
            sources = self.panel.sources if self.panel else published_sources(self.dataset)
            labelled = len(scopes) > 1 or len(sources) > 1
            labels = [("", "source")] * labelled + labels
            for scope in scopes:
                for index, line in enumerate(self._section([scope])):
                    lines.append([str(scope) if index == 0 else ""] * labelled + line)
        notes = [*self._context(), *published_note(self.papers), *self.notes]
        notes += [SEES_TARGETS] * (ORACLE_METRIC in metrics)
        notes += caveats(self.panel) if self.panel else []
        return Table(title, labels + columns, len(labels), lines, list(dict.fromkeys(notes)))

    def _scopes(self) -> list[Scope]:
        panel, layout = self.panel, self.layout
        sources = list(published_sources(self.dataset))
        if panel and set(panel.sources) != set(sources):
            sources = panel.sources
        if panel is None or (layout.across and layout.absent and not layout.per_target):
            wanted = set(map(fold, layout.sources))
            named = [name for name in sources if not wanted or fold(name) in wanted]
            has_average = named == sources and len(sources) != 1
            return [*map(Scope, named or layout.sources), *[Scope()] * has_average]
        *scopes, average = panel.scopes(layout.per_target)
        scopes.sort(key=lambda scope: sources.index(scope.source_name))
        complete = {row for row in panel.rows if len(sources) > 1 and row.runs(average)}
        if layout.brief and not layout.per_target:
            shown = {name for row in panel.rows if row not in complete for name in row.cells}
            shown |= set(sources) - set(panel.spec.standard_sources)
            scopes = [scope for scope in scopes if scope.source in shown]
        return scopes + [average] * bool(complete)

    def _section(self, scopes: list[Scope]) -> list[list[str]]:
        """The lines of every method, for these scopes side by side."""
        layout, rows = self.layout, self.panel.rows if self.panel else []
        wanted = dict.fromkeys([*layout.metrics, "hs"])
        found = {row: [row.estimates(scope, wanted) for scope in scopes] for row in rows}
        found = {row: each for row, each in found.items() if any(each)}
        rivals = [row for row in found if self.panel and row in self.panel.contenders]
        leads = [self._leads({row: found[row][i] for row in rivals}) for i in range(len(scopes))]
        if 1 < len(rivals) < sum(not (row.spec.sees_targets or row.swept) for row in found):
            text = "Only rows with the same changed settings, tuning, selection and precision"
            self.notes.append(Note(f"{text} are ranked: {some(row.name for row in rivals)}."))
        ranks: dict[Row | str, int] = {}
        if layout.ranked and len(rivals) > 1:
            scores = {row: found[row][0]["hs"].mean for row in rivals}
            ordered = sorted(scores.values(), reverse=True)
            ranks = {row: 1 + ordered.index(score) for row, score in scores.items()}

        def place(entry: Row | str) -> tuple[int, int]:
            label = entry if isinstance(entry, str) else entry.spec.label
            return ranks.get(entry, len(rows) + 1), (*layout.order, label).index(label)

        lines = []
        entries: list[Row | str] = [*found, *layout.absent]
        for entry in sorted(entries, key=place):
            if isinstance(entry, str):
                first, *asides = self._absent_lines(entry, scopes)
            else:
                first, *asides = self._lines(entry, scopes, found[entry], leads)
            lines.append([str(ranks.get(entry, ""))] * layout.ranked + first)
            lines += ([""] * layout.ranked + line for line in asides)
        return lines

    def _leads(self, rivals: dict[Row, dict[str, Estimate]]) -> dict[tuple[Row, str], str]:
        """The best rows by metric, each with its mark."""
        leads: dict[tuple[Row, str], str] = {}
        for metric in self.layout.metrics:
            scores = {row: found[metric] for row, found in rivals.items() if metric in found}
            if len(scores) < 2 or metric not in METRICS or metric == ORACLE_METRIC:
                continue
            first, *rest = sorted(scores.values(), key=lambda each: -each.mean)
            clear = all(leads_clearly(first, other) for other in rest)
            self.notes += [] if clear else [_NOISE_NOTE]
            tied = [row for row, score in scores.items() if score.mean == first.mean]
            leads |= {(row, metric): "" if clear else " ~" for row in tied}
        return leads

    def _lines(
        self,
        row: Row,
        scopes: list[Scope],
        found: list[dict[str, Estimate]],
        leads: list[dict[tuple[Row, str], str]],
    ) -> list[list[str]]:
        seeds = [str(len(row.runs(scope))) for scope in scopes]
        line = [marked(row), seeds[0] if len(set(seeds)) == 1 else "/".join(seeds)]
        for ours, best in zip(found, leads, strict=True):
            for metric in self.layout.metrics:
                text = show(ours[metric], metric) if metric in ours else "–" if ours else NOT_RUN
                line.append(Best(text + best[row, metric]) if (row, metric) in best else text)
        figures = [published_for(row, scope) for scope in scopes]
        lines = [line, *self._published(row.spec.method, scopes, figures, found)]
        families = [m for m in self.layout.metrics if m in PER_SAMPLE]
        if len(lines) > 1 and looks_per_sample(row) and families:
            by_sample = [row.estimates(scope, PER_SAMPLE.values()) for scope in scopes]
            found = [{m: each[PER_SAMPLE[m]] for m in families if each} for each in by_sample]
            cells = [
                show(each[m]) if m in each else "" for each in found for m in self.layout.metrics
            ]
            lines.append([Aside("ours, per sample"), "", *cells])
            lines += self._published(row.spec.method, scopes, figures, found)
            self.notes.append(PER_SAMPLE_NOTE)
        return lines

    def _absent_lines(self, label: str, scopes: list[Scope]) -> list[list[str]]:
        standard = self.panel is None or self.panel.spec.standard_split
        figures = [printed(self.dataset, label, scope) if standard else {} for scope in scopes]
        sees_targets = label.split()[0] == "osdap"  # known from no record, since it has none
        self.notes += [SEES_TARGETS] * sees_targets
        cells = [NOT_RUN] * len(scopes) * len(self.layout.metrics)
        line = [label + " †" * sees_targets, "0", *cells]
        return [line, *self._published(label, scopes, figures, [{}] * len(scopes))]

    def _published(
        self,
        method: str,
        scopes: Sequence[Scope],
        figures: list[dict[str, Published]],
        found: list[dict[str, Estimate]],
    ) -> list[list[str]]:
        cells = []
        for scope, theirs, ours in zip(scopes, figures, found, strict=True):
            comparable = self.panel is not None and is_comparable(self.panel, scope)
            for metric in self.layout.metrics:
                figure = theirs.get(metric) if self.layout.published else None
                cells.append(beside(figure, ours.get(metric), comparable))
                if figure:
                    self.papers.add(figure.paper)
                    self.notes += [_ONERING_NOTE] * (method == "onering")
        return [[Aside("published"), "", *cells]] * any(cells)

    def _context(self) -> list[Note]:
        if self.panel is None:
            return []
        spec, (source, *others) = self.panel.spec, self.panel.tasks
        task = (
            f"Trained on {source}, tested on {', '.join(target_names(self.panel.tasks[source]))}."
        )
        notes = ["Mean ± SD over seeds." + f" {task}" * (not others)]
        if not spec.standard_split:
            notes.append(split_note(self.panel).text)
        if COST in self.layout.metrics:
            notes.append(cost_note(self.panel))
        return list(map(Note, notes))


def cost_note(panel: Panel) -> str:
    machines = sorted({machine(record.environment) for record in panel.records})
    mixed = " Times from different machines do not compare." * (len(machines) > 1)
    return f"Training is the mean time of one run, on {'; '.join(machines)}.{mixed}"


def machine(environment: dict[str, str]) -> str:
    threads = environment.get("threads") if environment.get("device") == "cpu" else None
    hardware = environment.get("hardware", "unknown hardware")
    return f"{hardware} (threads: {threads})" if threads else hardware
