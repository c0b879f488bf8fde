"""Against a real one-node Slurm, which `.ci/slurm` starts on loopback."""

import os
import subprocess

import pytest

from odgbench import UsageError
from support.pausing import steps_run, unbroken_scores
from support.runs import finish, quick_arguments, quick_run, scores_in, start, stored, wait_for

# Asked for by name, so that the tests never submit to a cluster that happens to be there.
pytestmark = pytest.mark.skipif(
    not os.environ.get("ODGBENCH_TEST_SLURM"), reason="needs the test cluster: see .ci/slurm"
)


def queued():
    command = ["squeue", "--noheader", "--array", "--format=%i", "--name=odgbench"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def test_an_array_is_submitted_once_and_requeued_jobs_resume(tree, tmp_path, pausing):
    (tmp_path / "pause").touch()
    options = pausing | {"seeds": "0,1"}
    arguments = ["run", *quick_arguments(tree, **options, slurm="partition=test")]
    first = start(*arguments)
    wait_for(lambda: len(list(tmp_path.glob("paused-*"))) == 2)
    first.terminate()
    assert "Submitted 2 jobs" in finish(first).stderr
    second = start(*arguments)
    assert second.stderr.readline() == "Following 2 jobs that Slurm has already.\n"
    timed_out, preempted = queued()

    # The warning that Slurm sends before a time limit, and what it does on pre-emption.
    subprocess.run(["scancel", "--signal=USR2", timed_out], check=True)
    subprocess.run(["scontrol", "requeue", preempted], check=True)

    def restarted():
        # Slurm would hold requeued jobs back for two minutes.
        for job in queued():
            subprocess.run(
                ["scontrol", "update", f"job={job}", "StartTime=now"], capture_output=True
            )
        return len(list(tmp_path.glob("paused-*"))) == 4

    wait_for(restarted, seconds=200)
    (tmp_path / "pause").unlink()
    result = finish(second)
    assert result.returncode == 0
    assert "Pausing" in result.stdout
    steps = steps_run(tmp_path)
    assert (steps.count("0 0"), steps.count("1 0"), steps.count("0 4")) == (1, 1, 2)
    assert scores_in() == unbroken_scores(tree, tmp_path, options)


def test_post_hoc_runs_share_a_job_and_a_lost_job_is_a_failure(tree, tmp_path, cli):
    killed = "class Killed(ERM):\n    def loss(self, batch):\n        os.kill(os.getpid(), 9)\n"
    (tmp_path / "killed.py").write_text(
        f"import os\nfrom odgbench.methods.erm import ERM\n{killed}"
    )
    methods = ["openmax", "erm", f"{tmp_path / 'killed.py'}:Killed"]
    result = cli("run", *quick_arguments(tree, method=methods, slurm="time=0:10:00"))
    assert result.exit_code == 1
    assert "Submitted 2 jobs" in result.stderr
    assert {record.spec.method for record in stored().done} == {"erm", "openmax"}
    assert "Slurm ended job" in stored().failed[0].error


def test_options_that_slurm_refuses(tree):
    with pytest.raises(UsageError, match=r"(?s)Slurm refused.*invalid partition"):
        quick_run(tree, slurm={"partition": "nowhere"})
