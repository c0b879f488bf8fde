"""Random search over the ranges that methods declare, judged on the source alone."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from odgbench.data.task import Task
from odgbench.engine.run import Run
from odgbench.errors import RunsFailed, UsageError
from odgbench.messages import count, say
from odgbench.paths import cache_dir
from odgbench.spec import Value
from odgbench.sweep.held_out import SEED, held_out_task
from odgbench.sweep.plan import Planner, Setup
from odgbench.sweep.runner import Outcome

_MOST_TRIALS = 1000


@dataclass(frozen=True)
class _Contest:
    """One method's trials on one source."""

    task: Task
    trials: list[tuple[Setup, Run]]


class Search:
    def __init__(self, planner: Planner, setups: Sequence[Setup], trials: int) -> None:
        if not 1 <= trials <= _MOST_TRIALS:
            raise UsageError(f"--trials must be from 1 to {_MOST_TRIALS}.")
        self.folder = cache_dir() / "trials"
        self._planner, self._trials = planner, trials
        self._contests = []
        for setup in setups:
            candidates = [draw(setup, trial) for trial in range(trials)]
            for task in planner.tasks(setup):
                planner.run(setup, task, SEED)  # refuse now what the winner's run would refuse
                stand_in = held_out_task(task, self.folder)
                pairs = [(each, planner.run(each, stand_in, SEED)) for each in candidates]
                self._contests.append(_Contest(task, pairs))
        runs = {run.spec.key: run for each in self._contests for _, run in each.trials}
        self.runs = list(runs.values())

    def winners(self, outcome: Outcome) -> list[Run]:
        """The runs of each contest's best settings on the real targets."""
        hs = {record.key: record.pooled["hs"] for record in outcome.done}
        runs = []
        for contest in self._contests:
            # The first of equals wins, and that is the defaults.
            setup, trial = max(contest.trials, key=lambda pair: hs.get(pair[1].spec.key, -1))
            if trial.spec.key not in hs:
                from odgbench.reports.summary import tidy

                cause = next(each.error for each in outcome.failed if each.key == trial.spec.key)
                raise RunsFailed(f"Every trial of {trial.spec.label} failed: {cause}", tidy([]))
            say(
                f"Best of {count(self._trials, 'trial')}: {trial.title}, "
                f"with hs {hs[trial.spec.key]:.1f} on held-out source classes."
            )
            tuned = replace(setup, tuning_trials=self._trials)
            runs += [self._planner.run(tuned, contest.task, seed) for seed in setup.request.seeds]
        return runs


def draw(setup: Setup, trial: int) -> Setup:
    """A trial's settings. Trial 0 is the defaults, and what the user or variant set stays set."""
    kind, values = type(setup.settings), setup.settings.model_dump()
    drawn: dict[str, Value] = {}
    for name, default in values.items():
        search = kind.declaration(name).search
        if not trial or search is None or name in setup.pinned:
            continue
        # Each setting has its own stream, so declaring another leaves these draws alone.
        generator = np.random.default_rng([trial, zlib.crc32(name.encode())])
        if isinstance(search, list):
            drawn[name] = search[generator.integers(len(search))]
        elif default is not None:
            value = default * float(np.exp(generator.uniform(*np.log(search))))
            drawn[name] = (
                max(1, round(value)) if isinstance(default, int) else float(f"{value:.3g}")
            )
    return replace(setup, settings=kind.checked(values | drawn))
