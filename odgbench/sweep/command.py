"""What `run` and `tune` do, for the command line and Python alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from odgbench.data.loading import DataMissing
from odgbench.engine.device import choose_devices, choose_precision
from odgbench.engine.run import Run
from odgbench.errors import RunsFailed, UsageError
from odgbench.messages import count, say
from odgbench.names import choose
from odgbench.paths import data_dir, results_dir
from odgbench.registry import DATASETS
from odgbench.request import PRECISIONS, Request
from odgbench.store import Store
from odgbench.sweep.options import read_pairs, read_request
from odgbench.sweep.plan import Planner, Setup, resolve
from odgbench.sweep.runner import Outcome, Placement, preview, run_all

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Finished:
    command: "Command"
    outcome: Outcome

    def text(self) -> str:
        from odgbench.reports import summary

        command = self.command
        if command.study:
            return summary.summarise_study(command.study, Store(command.results), command.request)
        return summary.summarise(self.outcome.done, self.outcome.failed, command.results)

    def frame(self) -> "pd.DataFrame":
        from odgbench.reports.summary import tidy

        self.check()
        return tidy(self.outcome.done)

    def check(self) -> None:
        from odgbench.reports.summary import tidy

        if failed := self.outcome.failed:
            raise RunsFailed(
                f"{count(len(failed), 'run')} failed, which the same command will try again. "
                f"The first, {failed[0].spec.label}: {failed[0].error}",
                tidy(self.outcome.done),
            )


@dataclass(frozen=True)
class Preview:
    """The result of a dry run."""

    runs: Sequence[Run]
    done: Sequence[bool]
    lines: Sequence[str]

    def text(self) -> str:
        pairs = zip(self.runs, self.done, strict=True)
        listed = [f"{'done ' if done else 'to do'}  {run.title}" for run, done in pairs]
        return "\n".join([*listed, *self.lines])

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        for line in self.lines:
            say(line)
        fields = {"dataset", "method", "variant", "changed", "seed"}
        return pd.DataFrame(
            run.spec.model_dump(include=fields)
            | {"source": run.spec.source.name, "status": "done" if done else "to do"}
            for run, done in zip(self.runs, self.done, strict=True)
        )

    def check(self) -> None:
        """A dry run cannot fail."""


@dataclass(frozen=True)
class Command:
    request: Request
    study: str | None
    planner: Planner
    placement: Placement
    results: Path
    dry_run: bool
    rerun: bool

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        """`options` holds a value for every parameter of `odgbench.run`."""
        if options["jobs"] < 1:
            raise UsageError("--jobs must be at least 1.")
        precision = choose(options["precision"], PRECISIONS, "precision")
        if pairs := read_pairs(options["slurm"]):
            from odgbench.sweep.slurm import place_on_slurm

            placement, precision = place_on_slurm(pairs, options, precision)
        else:
            placement = Placement(choose_devices(options["device"]), options["jobs"])
            precision = choose_precision(precision, placement.devices[0])
        results, dry_run = results_dir(options["results"]), options["dry_run"]
        return cls(
            read_request(options),
            options["study"] and str(options["study"]),
            Planner(data_dir(options["data"]), precision, results, download=not dry_run),
            placement,
            results,
            dry_run,
            options["rerun"],
        )

    def run(self) -> Finished | Preview:
        requests = [self.request]
        if self.study:
            from odgbench.studies import study_requests

            requests = study_requests(self.study, self.request)
        setups = resolve(requests)
        if self.dry_run:
            return self._preview(setups)
        return self._finish(self.planner.runs(setups))

    def tune(self, trials: int) -> Finished | Preview:
        from odgbench.sweep.tune import Search

        if self.study or self.request.sweeps:
            raise UsageError("tune chooses the settings itself, so it takes no study or sweep.")
        search = Search(self.planner, resolve([self.request]), trials)
        if self.dry_run:
            done, forecast = preview(search.runs, search.folder, self.placement, self.rerun)
            return Preview(search.runs, done, [forecast, "The winners' runs follow these trials."])
        outcome = run_all(search.runs, search.folder, self.placement, self.rerun)
        return self._finish(search.winners(outcome))

    def _finish(self, runs: Sequence[Run]) -> Finished:
        outcome = run_all(runs, self.results, self.placement, self.rerun)
        if outcome.done and runs[0].task.dataset not in DATASETS:
            from odgbench.trained.finding import usage_hint

            say(usage_hint(outcome.done[0], self.results))
        return Finished(self, outcome)

    def _preview(self, setups: Sequence[Setup]) -> Preview:
        ready = []
        missing: dict[str, list[str]] = {}
        for setup in setups:
            try:
                self.planner.tasks(setup)
                ready.append(setup)
            except DataMissing as error:
                missing.setdefault(str(error), []).append(setup.origin.method)
        runs = self.planner.runs(ready)
        done, forecast = preview(runs, self.results, self.placement, self.rerun)
        lines = [
            f"Not counted, as the data is not here yet: {', '.join(dict.fromkeys(names))}. {cause}"
            for cause, names in missing.items()
        ]
        return Preview(runs, done, [forecast, *lines] if runs else lines)
