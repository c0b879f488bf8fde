"""The runs that a report is made from."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from odgbench.errors import UsageError
from odgbench.messages import count, say
from odgbench.paths import PathLike, results_dir
from odgbench.record import Arrays, Record
from odgbench.reports.formats import visible
from odgbench.reports.grouping import make_panels
from odgbench.reports.panels import Panel, Row
from odgbench.store import Contents, Store


@dataclass(frozen=True)
class Results:
    store: Store
    done: list[Record]
    failed: list[Record]
    reference: list[Record] = field(default_factory=list)
    option: str | None = None  # the `--results` of the commands that a report offers
    unscored: int = 0  # runs that had no target, and are left out

    @property
    def finished(self) -> list[Record]:
        return self.done + self.reference

    def panels(self) -> list[Panel]:
        return make_panels(self.done, self.reference)

    def narrow(self, pick: Callable[[list[Record]], list[Record]]) -> "Results":
        done, failed, reference = map(pick, (self.done, self.failed, self.reference))
        return replace(self, done=done, failed=failed, reference=reference)

    def arrays(self, row: Row, record: Record) -> Arrays:
        return (Store.reference() if row.reference else self.store).arrays(record)


def results_root(folder: PathLike | None) -> Path:
    """A folder that the user named must exist."""
    root = results_dir(folder)
    if folder is not None and not root.is_dir():
        raise UsageError(f"There is no results folder {root}. Check --results.")
    return root


def read_contents(store: Store) -> Contents:
    """Files that cannot be read are named on stderr."""
    contents = store.read_all()
    for problem in contents.problems:
        say(f"Skipped: {visible(problem)}")
    return contents


def read_results(store: Store) -> Results:
    """A folder's own runs."""
    contents = read_contents(store)
    done = [record for record in contents.done if record.targets]
    if unscored := len(contents.done) - len(done):
        say(f"Left out, with no target to score: {count(unscored, 'run')}. See `odgbench runs`.")
    return Results(
        store, done, contents.failed, option=results_option(store.root), unscored=unscored
    )


def results_option(root: Path) -> str | None:
    return None if root == results_dir() else str(root)


def open_results(folder: PathLike | None, reference: bool | None = False) -> Results:
    """With the reference results if asked or if there are no others, but never given None."""
    root = results_root(folder)
    results = read_results(Store(root))
    is_empty = not (results.done or results.failed)
    if is_empty and results.unscored and not reference:
        raise UsageError(
            f"No run in {root} has a target, so there are no scores to show. "
            "Add a second domain's folder to score them."
        )
    if reference is None or not (reference or is_empty):
        return results
    theirs = read_results(Store.reference()).done
    if is_empty and theirs:
        say(f"There are no runs in {root}, so these are the project's reference results.")
    elif reference:
        datasets = {record.spec.dataset for record in results.done}
        theirs = [record for record in theirs if record.spec.dataset in datasets]
        if not theirs:
            say("There are no reference results for the datasets of these runs.")
    return replace(results, reference=theirs)
