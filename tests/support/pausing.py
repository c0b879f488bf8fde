"""A method that can be caught in the middle of training."""

from support.runs import quick_run, scores_in

# It stops at a chosen step for as long as a file exists, so that a signal finds it there.
PAUSING = """
import os, pathlib, time
from odgbench.methods.crossmatch import MEADACrossMatch

class Pausing(MEADACrossMatch):
    def before_step(self, step):
        super().before_step(step)
        folder = pathlib.Path(__file__).parent
        with (folder / "steps").open("a") as log:
            print(self.context.seed, step, file=log)
        while step == 4 and (folder / "pause").exists():
            (folder / f"paused-{os.getpid()}").touch()
            time.sleep(0.05)
"""


def steps_run(folder):
    return (folder / "steps").read_text().splitlines()


def unbroken_scores(tree, tmp_path, options):
    quick_run(tree, **options, results=tmp_path / "unbroken", rerun=True)
    return scores_in(tmp_path / "unbroken")
