"""What run.sh does about each way of starting and stopping it."""

import os
import signal
import subprocess
import time
from itertools import product

import pytest

from tests.slurm import stand_in
from tests.slurm.cluster import PATH, TIMEOUT_S, wait_for
from tests.slurm.stand_in import steps

RUN = ("run.sh", "--stage", 2, "--stop-stage", 3, "--")
RUNNING = ["train", "running", "running"]
RESUMED = ["train", "finished", "finished", "export"]


@pytest.fixture
def recipe(tmp_path):
    return stand_in.write(tmp_path)


def start(cluster, folder, mode, *options):
    """A job on two nodes, and its recipe, once both ranks are running."""
    recipe = stand_in.write(folder)
    job = cluster.sbatch(recipe, "--nodes=2", *options, *RUN, mode)
    wait_for(lambda: steps(recipe) == RUNNING, "the ranks")
    return job, recipe


def test_a_warned_job_requeues_itself(cluster, tmp_path):
    """Whether the signal goes to the script or to the ranks, and whether or not those are ready for it."""
    cases = list(product(("save", "die"), (("--batch",), ())))
    jobs = [start(cluster, tmp_path / str(number), mode) for number, (mode, _) in enumerate(cases)]
    for (job, _), (_, target) in zip(jobs, cases, strict=True):
        cluster.call("scancel", *target, "--signal=USR1", job)
    for (job, recipe), (mode, target) in zip(jobs, cases, strict=True):
        assert cluster.finish(job) == "COMPLETED", (mode, target)
        assert steps(recipe) == RUNNING + ["saved"] * 2 * (mode == "save") + RESUMED, (mode, target)
        assert (recipe / f"slurm-{job}.out").read_text().count("Stage 2: Train") == 2


def test_a_preempted_job_saves_and_comes_back(cluster, tmp_path):
    names = ("requeue", "cancel", "grace")
    jobs = {name: start(cluster, tmp_path / name, "save", f"--partition={name}") for name in names}
    cluster.sbatch(tmp_path, "--partition=urgent", "--nodes=2", "--ntasks=8", "--wrap=true")
    for name, (job, recipe) in jobs.items():
        assert cluster.finish(job) == "COMPLETED", name
        assert steps(recipe) == [*RUNNING, "saved", "saved", *RESUMED], name


def test_a_cancelled_job_saves_and_stays_away(cluster, tmp_path):
    job, recipe = start(cluster, tmp_path, "save")
    cluster.call("scancel", job)
    assert cluster.finish(job) == "CANCELLED"
    assert steps(recipe) == [*RUNNING, "saved", "saved"]


def test_ranks_are_tasks_under_salloc_but_not_within_a_step(cluster, recipe):
    cluster.call("salloc", "--ntasks=2", "bash", *RUN, cwd=recipe)
    assert steps(recipe) == RESUMED
    cluster.call("salloc", "--ntasks=2", "srun", "--ntasks=1", "--exact", "bash", *RUN, cwd=recipe)
    assert steps(recipe) == [*RESUMED, "train", "finished", "export"]


def test_a_failed_job_stays_away(cluster, recipe):
    job = cluster.sbatch(recipe, *RUN, "fail")
    assert cluster.finish(job) == "FAILED"
    assert (cluster.show(job)["ExitCode"], steps(recipe)) == ("3:0", ["train"])


def test_a_warning_lets_a_plain_stage_finish_and_starts_no_other(cluster, recipe):
    (recipe / "hold-export").touch()
    job = cluster.sbatch(recipe, "run.sh", "--stage", 3, "--stop-stage", 4)
    wait_for(lambda: steps(recipe), "stage 3")
    cluster.call("scancel", "--batch", "--signal=USR1", job)
    time.sleep(3)  # scancel returns before the signal arrives, and nothing shows that it has
    (recipe / "hold-export").unlink()
    assert cluster.finish(job) == "COMPLETED"
    assert steps(recipe) == ["export", "export", "infer"]


def test_at_the_time_limit_only_work_that_can_go_on_is_requeued(cluster, recipe):
    """The array's last task has the array's own number, and must not take the finished one with it."""
    for name in ("hold-tokens-1", "hold-vocabulary", "hold-download"):
        (recipe / name).touch()
    array = cluster.sbatch(recipe, "--time=60", "--array=0-1", "prepare.sh", "--stage", 2, "--stop-stage", 2)
    plain = cluster.sbatch(recipe, "--time=60", "prepare.sh", "--stage", 3)
    script = (recipe / "prepare.sh").read_text()
    slow_download = "tts-core() { note download; }; dl_dir=; download_public_corpus"
    (recipe / "download.sh").write_text(script.replace("note download", slow_download))
    download = cluster.sbatch(recipe, "--time=60", "download.sh", "--stop-stage", 0)
    wait_for(lambda: len(steps(recipe)) == 4 and not cluster.unfinished(f"{array}_0"), "the stages")
    for job in (f"{array}_1", plain, download):
        cluster.call("scontrol", "update", f"JobId={job}", "EndTime=now+5")
    assert cluster.finish(plain) == "TIMEOUT"
    wait_for(lambda: cluster.hurry() or len(steps(recipe)) > 5, "the task and the download to come back")
    assert [cluster.show(job)["Restarts"] for job in (f"{array}_0", f"{array}_1", download)] == ["0", "1", "1"]


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGTERM, 75), (os.kill, signal.SIGUSR1, 75)],
)
@pytest.mark.parametrize("mode", ["save", "die"])
def test_in_a_shell_a_signal_ends_the_script_after_the_save(recipe, send, number, status, mode):
    with subprocess.Popen(
        ["bash", *map(str, RUN), mode],
        cwd=recipe,
        env={"PATH": PATH},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background pytest ignores it
    ) as script:
        try:
            wait_for(lambda: "running" in steps(recipe), "the rank")
            send(script.pid, number)
            assert script.wait(TIMEOUT_S) == status
        finally:
            if script.poll() is None:
                os.killpg(script.pid, signal.SIGKILL)
    assert steps(recipe) == ["train", "running"] + ["saved"] * (mode == "save")
