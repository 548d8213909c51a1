"""tools/slurm.sh"""

import re
import shutil

import pytest
import torch

from tests import tones
from tests.slurm import stand_in
from tests.slurm.cluster import wait_for
from tests.slurm.stand_in import ROOT
from tts_core.base.flags import parse_flags
from tts_core.cli import slurm
from tts_core.data.manifests import read_cuts

SLURM_SH = ROOT / "tools/slurm.sh"
RECIPES = sorted(path.parent for path in ROOT.glob("egs/*/TTS/*/run.sh"))


def submit(cluster, folder, *args):
    return re.findall(r"^(\d+)  ", cluster.call(SLURM_SH, *args, cwd=folder), re.MULTILINE)


def copy_of(recipe, tmp_path):
    return shutil.copytree(recipe, tmp_path / "my recipes/copy", ignore=shutil.ignore_patterns("exp*", "slurm-*"))


def test_stages_run_in_order_each_with_what_it_needs(cluster, tmp_path):
    recipe, name, awkward = stand_in.write(tmp_path), "my 'notes'", "$(touch oops); é\t*"
    flags = ("--partition=grace", "--cpu-partition=cancel", "--nodes=2", "--gpus-per-node=2", "--array-size=2")
    command = (recipe / "run.sh", "--notes", name, "--", "finish", awkward)
    jobs = submit(cluster, tmp_path, *flags, "--account=speech", "--time=1:30:00", "--", *command)
    assert cluster.finish(jobs[-1]) == "COMPLETED"

    notes = stand_in.notes(recipe, name)
    notes[2:4] = sorted(notes[2:4])
    assert notes == [
        "download cancel gpus=0 tasks=1",
        "manifests cancel gpus=0 tasks=1",
        "tokens grace gpus=1 tasks=1 0/2",
        "tokens grace gpus=1 tasks=1 1/2",
        "tokens cancel gpus=0 tasks=1",
        "vocabulary cancel gpus=0 tasks=1",
        "train grace gpus=2 tasks=4",
        "export cancel gpus=0 tasks=1",
        "infer grace gpus=2 tasks=4",
        "score grace gpus=1 tasks=1",
    ]
    assert stand_in.notes(recipe) == [f"finished {awkward}"] * 4
    assert len(jobs) == 7
    assert [cluster.show(job)["CPUs/Task"] for job in jobs] == list("2422224")  # a node has 4
    assert {(job["Account"], job["TimeLimit"]) for job in map(cluster.show, jobs)} == {("speech", "01:30:00")}


@pytest.mark.parametrize(
    "submitter",
    [
        (SLURM_SH, "--nodes=2", "--sbatch-flags=--mem=1", "--"),
        ("sbatch", "--nodes=2", "--ntasks=2", "--cpus-per-task=1", "--mem=1", "run.sh"),
    ],
    ids=["slurm.sh", "sbatch"],
)
def test_a_job_that_is_submitted_from_another_keeps_its_own_resources(cluster, tmp_path, submitter):
    recipe, outer = stand_in.write(tmp_path), ("srun", "--mem-per-cpu=1", "--cpus-per-task=1", "--gres=gpu:2")
    output = cluster.call(*outer, *submitter, "--stage", 2, "--stop-stage", 2, cwd=recipe)
    [job] = re.findall(r"(?:scancel|batch job) (\d+)", output)
    assert cluster.finish(job) == "COMPLETED", (recipe / f"slurm-{job}.out").read_text()
    assert stand_in.steps(recipe) == ["train", "finished", "finished"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs torch to find no GPU")
def test_a_job_with_a_gpu_that_torch_cannot_use_fails_and_is_not_requeued(cluster, tmp_path):
    """The cluster's GPUs are only names."""
    recipe = stand_in.write(tmp_path, "from tts_core.runtime.devices import pick_device\npick_device('auto', 0)")
    train, export = submit(cluster, recipe, "--", "--stage", 2, "--stop-stage", 3)
    assert [cluster.finish(job) for job in (train, export)] == ["FAILED", "CANCELLED"]
    assert "cannot use the GPU" in (recipe / f"slurm-{train}.out").read_text()


def test_the_chain_waits_for_a_requeued_job(cluster, tmp_path):
    recipe = stand_in.write(tmp_path)
    train, export = submit(cluster, recipe, "--", "--stage", 2, "--stop-stage", 3, "--", "save")
    wait_for(lambda: "running" in stand_in.steps(recipe), "the rank")
    cluster.call("scancel", "--batch", "--signal=USR1", train)
    assert cluster.finish(export) == "COMPLETED"
    assert stand_in.steps(recipe) == ["train", "running", "saved", "train", "finished", "export"]


def test_a_rerun_of_an_array_does_only_the_unfinished_shards(cluster, tmp_path):
    recipe = copy_of(ROOT / "egs/custom/TTS/f5_tts", tmp_path)
    data, metadata = recipe.parent / "data", tones.write_corpus(tmp_path / "voice", 110)
    tones.command("import-corpus", metadata, "--output-dir", data / "corpus")
    tones.command(
        "split", data / "corpus/cuts.jsonl.gz", "--output-dir", data / "cuts", "--num-valid=1", "--num-test=1"
    )
    ids = [cut.id for cut in read_cuts(data / "cuts/cuts_train.jsonl.gz")]
    recording = metadata.parent / f"wavs/{ids[-1]}.wav"  # in the second shard
    args = ("--array-size", 2, "--", "prepare.sh", "--language", "none", "--stage", 2, "--stop-stage", 2)

    def written():
        return {path: path.stat().st_mtime_ns for path in data.glob("fbank/*/[0-9]*")}

    recording.rename(tmp_path / "away")
    array, merge = submit(cluster, recipe, *args)
    assert [cluster.finish(job) for job in (f"{array}_0", f"{array}_1", merge)] == ["COMPLETED", "FAILED", "CANCELLED"]
    before = written()
    assert len(list(data.glob("fbank/*/*.jsonl.gz"))) == 3 and not list(data.glob("fbank/*.jsonl.gz"))

    (tmp_path / "away").rename(recording)
    assert cluster.finish(submit(cluster, recipe, *args)[-1]) == "COMPLETED"
    assert before.items() < written().items()
    assert [cut.id for cut in read_cuts(data / "fbank/cuts_train.jsonl.gz") if cut.has_features] == ids


def test_a_refused_job_takes_its_chain_with_it(cluster, tmp_path):
    recipe = stand_in.write(tmp_path)
    flags = ("--partition=nowhere", "--cpu-partition=cancel", "--sbatch-flags=--hold")
    output = cluster.call(SLURM_SH, *flags, cwd=recipe, status=1)
    assert "invalid partition" in output and "refused the job for prepare.sh 2: Tokens" in output
    assert not cluster.unfinished()


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: f"{path.parents[1].name}/{path.name}")
def test_every_recipe_lists_its_stages_without_running_any(recipe, tmp_path, capsys):
    folder = copy_of(recipe, tmp_path)
    before = set(tmp_path.rglob("*"))
    tones.command("slurm", "--dry-run", True, "--nodes", 4, "--gpus-per-node", 8, "--", folder)
    assert set(tmp_path.rglob("*")) == before
    jobs = re.findall(r"sbatch (.*)\n.*exec \./(\w+)\.sh .*--stage (\d+)", capsys.readouterr().out)
    assert jobs[0][1] == "prepare"
    assert [(script, stage) for options, script, stage in jobs if "--nodes=4" in options] == [
        ("run", "2"),
        ("run", "4"),
    ]
    assert [stage for options, script, stage in jobs if script == "run" and "gres" not in options] == ["3"]
    assert "\n#SBATCH --signal=B:USR1@" in (folder / "run.sh").read_text()


def test_jobs_ask_for_what_their_stages_need_within_what_the_nodes_have(monkeypatch):
    def asked(script, stage, *args, nodes=()):
        flags = parse_flags(slurm.Flags, args=["--gpus-per-node=2", *args])
        stages = slurm._stages(
            ROOT / "egs/wenetspeech4tts/TTS/f5_tts" / script, (f"--stage={stage}", f"--stop-stage={stage}")
        )
        [job, *_] = slurm._jobs(stages, "", flags, list(nodes))
        return " ".join(option for option in job.options if option.startswith(("--cpus", "--mem")))

    assert asked("prepare.sh", 2) == "--cpus-per-task=8 --mem=24576M"  # for --num-jobs 8
    assert asked("run.sh", 2) == "--cpus-per-task=8 --mem=65536M"
    nodes = [slurm.Node("small*", 6, 20_000), slurm.Node("large", 64, 500_000)]
    assert asked("run.sh", 2, nodes=nodes) == "--cpus-per-task=3 --mem=18000M"
    assert asked("run.sh", 3, "--cpu-partition=large", nodes=nodes) == "--cpus-per-task=2 --mem=32768M"
    assert asked("run.sh", 2, "--cpus-per-task=5", "--sbatch-flags=--mem 9G") == "--cpus-per-task=5 --mem"
    assert asked("run.sh", 2, "--size-jobs=False") == ""
    monkeypatch.setenv("SBATCH_MEM_PER_CPU", "1G")
    assert asked("run.sh", 2, "--gpu-sbatch-flags=--cpus-per-gpu=3") == "--cpus-per-gpu=3"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--", "train.py"], "is not a recipe's run.sh"),
        (["--", "--stage", "9"], "has no stage to run"),
        (["--", "--max-steps", "9"], "has no option --max-steps"),
        (["--nodes", "0"], "--nodes must be at least 1"),
        (["--sbatch-flags=--comment='"], "cannot read --sbatch-flags"),
    ],
)
def test_mistakes_are_explained(args, message, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(stand_in.write(tmp_path))
    with pytest.raises(SystemExit, match="1"):
        tones.command("slurm", "--dry-run", True, *args)
    assert message in capfd.readouterr().err
