"""The rows of "Failures and recovery" in docs/training.md that concern training."""

import random
import shutil
import signal
from pathlib import Path

import pytest
import torch

from tests import tiny_codec
from tests.faults.jobs import Fault, Job
from tests.ranks import finish, free_ports, wait_until
from tts_core.checkpoint.store import BEST, newest_checkpoint
from tts_core.data.manifests import read_cuts, write_cuts

KILLED = -signal.SIGKILL
WITHIN_A_CHECKPOINT = (100_000, 200_000)  # bytes: more than the logs reach


@pytest.fixture(scope="module")
def codec_data(tmp_path_factory):
    return tiny_codec.attach(tiny_codec.write_corpus(tmp_path_factory.mktemp("codec")))


@pytest.fixture(params=["f5", "gan"])
def job(request, tmp_path):
    args = "--max-steps 6 --save-every-n 2 --keep-last-k 2 --keep-last-epochs 1 --average-period 1"
    if request.param == "gan":
        return Job(True, request.getfixturevalue("codec_data"), tmp_path / "exp", args)
    data = request.getfixturevalue("tone_data")
    return Job(False, data / "fbank", tmp_path / "exp", f"{args} --tokens {data / 'lang/tokens.txt'}")


def last(job):
    return newest_checkpoint(job.exp_dir)[1]


def assert_same_as_unbroken(job):
    unbroken = job.but(exp_dir=job.exp_dir.with_name("unbroken"))
    assert unbroken.run() == [0], unbroken.output()
    ours, theirs = last(job), last(unbroken)
    for key in ("batch_idx_train", "model", "model_avg", *["discriminator"] * job.gan):
        torch.testing.assert_close(ours[key], theirs[key], rtol=0, atol=0)
    assert not list(job.exp_dir.glob(".partial-*"))


def assert_short_error(job, rank, *words):
    output = job.output(rank)
    assert "Traceback" not in output and all(word in output.split("error: ", 1)[1] for word in words), output


def test_twenty_kills_leave_the_weights_of_an_unbroken_run(job):
    job, rng, cut_short = job.but("--max-steps 20 --max-cuts 1"), random.Random(0), 0
    for step in sorted(rng.choices(range(14), k=20)):
        if in_a_save := rng.random() < 0.4:
            fault = Fault("kill in a save", step, rng.randint(*WITHIN_A_CHECKPOINT))
        else:
            fault = Fault("kill", step, rng.uniform(0, 0.02))
        assert job.but(fault=fault).run() == [KILLED], job.output()
        cut_short += in_a_save and [path.stat().st_size for path in job.exp_dir.glob(".partial-*")] == [fault.amount]
    assert cut_short >= 5
    assert job.run() == [0], job.output()
    assert_same_as_unbroken(job)


def test_a_full_disk_and_a_truncated_checkpoint_cost_only_the_newest_save(job):
    assert job.but(fault=Fault("full disk", 3, WITHIN_A_CHECKPOINT[0])).run() == [1]
    assert_short_error(job, 0, "checkpoint-4.pt; is the disk full?", "earlier checkpoints are intact")
    assert [path.name for path in job.exp_dir.glob("*.pt")] == ["checkpoint-2.pt"]
    assert job.run() == [0]
    newest = job.exp_dir / "checkpoint-6.pt"
    newest.write_bytes(newest.read_bytes()[:-1000])
    assert job.run() == [0]
    assert "warning: " in job.output() and "checkpoint-6.pt is damaged" in job.output()
    assert_same_as_unbroken(job)


def test_a_job_killed_after_its_last_save_still_gets_a_best_model(job):
    assert job.run() == [0]
    (job.exp_dir / BEST).unlink()
    assert job.run() == [0]
    assert (job.exp_dir / BEST).exists()


def test_nan_on_one_rank_is_skipped_by_both(job):
    assert job.but(fault=Fault("nan", 2)).run(2) == [0, 0], job.output(1)
    ids = [cut.id for cut in read_cuts(job.manifest_dir / "cuts_train.jsonl.gz")]
    for rank in (0, 1):
        [line] = [line for line in job.output(rank).splitlines() if "skipped" in line]
        assert "update 3: its gradient is not finite" in line and any(name in line for name in ids)
    for role in ("model", *["discriminator"] * job.gan):
        assert all(weight.isfinite().all() for weight in last(job)[role].values())


def test_a_rank_that_dies_stops_the_other(job):
    assert job.but("--max-steps 1000", Fault("kill", 3)).run(2) == [1, KILLED]
    assert_short_error(job, 0, "another rank", "same command goes on")
    assert last(job)["batch_idx_train"] >= 2


def test_running_out_of_memory_on_one_rank_stops_both(job):
    assert job.but(fault=Fault("out of memory", 3)).run(2) == [1, 1]
    assert_short_error(job, 1, "out of memory on a batch of " + ("train-" if job.gan else "u"), "--max-duration")
    assert_short_error(job, 0, "another rank")
    assert last(job)["batch_idx_train"] == 2


def test_running_out_of_memory_on_one_rank_in_the_first_trial_stops_both(job):
    """The codec's other rank is then waiting inside its quantizer."""
    assert job.but("--oom-check True", Fault("out of memory")).run(2) == [1, 1]
    assert_short_error(job, 1, "out of memory on a batch of ")
    assert_short_error(job, 0, "another rank")


def test_ranks_that_see_different_checkpoints_are_refused(job):
    assert job.but("--max-steps 2").run() == [0]
    port, elsewhere = free_ports(1)[0], job.but(exp_dir=job.exp_dir.with_name("local-disk"))
    assert finish(job.start(2, ranks=[0], port=port) + elsewhere.start(2, ranks=[1], port=port)) == [1, 1]
    assert_short_error(job, 0, "rank 1 would start after update 0, and rank 0 after update 2", "--exp-dir")


def test_a_file_that_one_rank_cannot_read_stops_both_after_a_save(job, tmp_path):
    job = job.but("--max-steps 2 --save-every-n 0 --max-cuts 1 --num-workers 1")
    job = job.but(manifest_dir=Path(shutil.copytree(job.manifest_dir, tmp_path / "data")))
    assert job.run(2) == [0, 0]
    cuts = list(read_cuts(job.manifest_dir / "cuts_train.jsonl.gz"))
    victim = cuts[-1]
    (victim.custom["teacher_features"] if job.gan else victim.features).storage_path = str(tmp_path / "lost")
    write_cuts(job.manifest_dir / "cuts_train.jsonl.gz", cuts)
    assert job.but("--max-steps 1000 --log-interval 1 --save-every-n-epochs 100").run(2) == [1, 1]
    for rank in (0, 1):
        assert_short_error(job, rank, f"of cut {victim.id} from", "lost")
    assert last(job)["batch_idx_train"] == 2 + job.output().count(", train: ")


def test_a_second_job_is_refused_and_a_dead_one_does_not_block(job):
    first = job.but("--num-workers 1", Fault("stall", 3))
    [process] = first.start()
    try:
        wait_until(lambda: "stalled" in first.output())
        assert job.run(2) == [1, 1]
        assert_short_error(job, 1, f"{job.exp_dir} is in use by process {process.pid}", "--exp-dir")
    finally:
        process.kill()
    assert finish([process]) == [KILLED]
    assert job.run() == [0], job.output()  # while the first one's loader worker may still be there
    assert "Resuming" in job.output()


def test_another_world_size_or_batch_size_resumes_and_says_so(job):
    assert job.but("--max-steps 2").run(2) == [0, 0]
    for steps, args, change in ((3, "", "world size"), (4, "--max-cuts 3", "batch settings")):
        assert job.but(f"--max-steps {steps} {args}").run() == [0]
        assert f"the {change} changed: epoch 1 starts over" in job.output()
        assert last(job)["batch_idx_train"] == steps


def test_another_architecture_vocabulary_or_mel_is_refused(job, tmp_path):
    assert job.but("--max-steps 2").run() == [0]
    changes = {"--n-filters 4": "architecture n_filters is 4, was 2"}
    if not job.gan:
        lang = Path(shutil.copytree(job.manifest_dir.parent / "lang", tmp_path / "lang"))
        tokens = (lang / "tokens.txt").read_text()
        (lang / "tokens.txt").write_text(tokens.translate(str.maketrans("kl", "lk")))
        changes = {
            "--decoder-dim 64": "architecture dim is 64, was 32",
            f"--tokens {lang / 'tokens.txt'}": "the vocabulary has other tokens, or another order",
            "--mel bigvgan --on-the-fly-feats True": "mel name is bigvgan, was vocos",
        }
    for args, cause in changes.items():
        assert job.but(args).run() == [1]
        assert_short_error(job, 0, "cannot resume", cause)
    assert last(job)["batch_idx_train"] == 2
