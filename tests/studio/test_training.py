"""Jobs and versions, with short scripts in the place of run.sh. test_page.py runs the real one."""

import io
import os
import signal
import subprocess
import sys
import zipfile
from datetime import datetime

import pytest

from tests.ranks import wait_until
from tts_core.base.errors import UserError
from tts_core.studio.clips import Clip
from tts_core.studio.progress import progress_of
from tts_core.studio.training import Training
from tts_core.studio.versions import in_plain_words, versions_of

CLIPS = [Clip("a", "a.wav", text="Hello."), Clip("b", "b.wav", text="Bye.")]
SAVING = "trap 'touch \"$2/checkpoint-1.pt\"; exit 75' TERM; echo ready; while true; do sleep 0.05; done"
EXPORTING = 'mkdir -p "$2/export"; touch "$2/export/config.json"'


def start(project, script, clips=CLIPS):
    project.table.write(clips)
    (project.recipe / "run.sh").write_text(f"#!/usr/bin/env bash\n{script}\n")
    Training(project).start(insist=False)
    job = Training(project).job
    wait_until(lambda: "ready" in job.output or job.status != "running")
    return job


def stop(job):
    job.stop()
    wait_until(lambda: job.status == "stopped")


def test_a_stopped_run_resumes_on_the_same_clips_and_a_finished_one_is_kept(project):
    job = start(project, SAVING)
    with pytest.raises(UserError, match="already under way"):
        Training(project).start(insist=False)
    stop(job)
    assert (project.recipe / "exp/checkpoint-1.pt").exists()
    assert start(project, EXPORTING).status == "done"
    stop(start(project, SAVING))
    start(project, EXPORTING, CLIPS[:1])
    assert [version.folder.name for version in versions_of(project)] == ["exp", "exp-3"]


def test_a_run_that_died_with_the_machine_can_be_resumed(project):
    job = start(project, SAVING)
    os.killpg(int(job.output.split()[2]), signal.SIGKILL)
    wait_until(lambda: job.status == "stopped")
    assert Training(project).described(CLIPS, 1)["can_resume"]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo 'error: the disk is full' >&2; echo later; exit 1", "the disk is full"),
        ("kill -KILL $$", "memory ran out"),
        ("echo Traceback; echo 'KeyError: 3'; exit 1", "its last message was: KeyError: 3"),
    ],
)
def test_a_failure_has_a_cause(project, script, cause):
    assert cause in start(project, script).described()["cause"]


def test_the_user_may_insist_on_a_hopeless_corpus(project):
    insisted = "grep -q train_anyway=True ../data/options.txt"
    job = start(project, f"{insisted} || {{ echo 'error: hopeless: --train-anyway True goes on'; exit 1; }}")
    assert Training(project).described(CLIPS, 1)["is_hopeless"]
    Training(project).start(insist=True)
    wait_until(lambda: job.status != "running")
    assert job.status == "done"


def test_a_terminals_run_is_seen_and_left_alone(project):
    (project.recipe / "exp").mkdir()
    holding = "import fcntl; fcntl.lockf(file := open('exp/.lock', 'w'), fcntl.LOCK_EX); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", holding], cwd=project.recipe, **pipes) as terminal:
        terminal.stdout.readline()
        assert Training(project).described(CLIPS, 1)["status"] == "elsewhere"
        with pytest.raises(UserError, match="already under way"):
            start(project, EXPORTING)
    (project.recipe / "exp/checkpoint-1.pt").touch()
    assert Training(project).described(CLIPS, 1)["status"] == "stopped"


def test_the_time_left_follows_the_bar_of_the_training_stage_within_its_limit():
    preparing = "2026-01-01 10:00:00 Stage 1: Prepare\nTraining: 1/9 updates in 00:30, 59:00 left\n"
    training = f"{preparing}2026-01-01 10:01:00 Stage 2: Train\n"
    slow, now = f"{training}Training: 9/700 updates in 00:30, 1:00:00 left\n", datetime(2026, 1, 1, 10, 2).timestamp()
    assert progress_of(preparing, now, 2, None).phase == "Preparing the recordings"
    assert progress_of(training, now, 2, None).left_s < 600
    assert progress_of(slow, now, 2, None).left_s - progress_of(slow, now, 2, 3).left_s == 3630 - 180
    assert progress_of(slow, now, 2, 3)[1:] == (120 / 330, 210)


def test_the_time_left_follows_the_recogniser_once_it_outlasts_the_guess():
    stages = ("10:00:00 Stage 1: Prepare", "10:01:00 Stage 2: Train", "10:05:00 Stage 3: Average and export")
    testing, now = "".join(f"2026-01-01 {stage}\n" for stage in stages), datetime(2026, 1, 1, 10, 7).timestamp()
    assert progress_of(f"{testing}Recognising: 0/16 files in 00:02, ? left\n", now, 2, None).left_s < 60
    assert progress_of(f"{testing}Recognising: 4/16 files in 01:00, 03:00 left\n", now, 2, None).left_s == 180


def test_a_download_unpacks_into_a_folder_of_its_own(project):
    start(project, EXPORTING)
    start(project, EXPORTING)
    with zipfile.ZipFile(io.BytesIO(versions_of(project)[1].as_bundle())) as archive:
        assert archive.namelist() == ["my voice-2-bundle/config.json"]


def test_scores_are_sentences_and_missing_ones_are_left_out():
    score = {"wer": 0.042, "quality": None, "voice_similarity": 0.864, "speaker": {"voice_similarity": 0.917}}
    assert in_plain_words(score) == [
        "Clarity: a speech recogniser got 96 words in 100 right.",
        "Likeness to the speaker: 0.86, where the speaker's own recordings get 0.92.",
    ]
