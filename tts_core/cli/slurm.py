import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Annotated, NamedTuple

from tyro.conf import Positional, arg

from tts_core.base.errors import UserError
from tts_core.base.flags import check_at_least

_EVERY_JOB = ("--signal=B:USR1@120", "--requeue", "--open-mode=append", "--kill-on-invalid-dep=yes")
# Slurm refuses a job that asks for CPUs or memory in two ways.
_CPU_FLAGS, _MEMORY_FLAGS = ("-c", "--cpus-per-"), ("--mem=", "--mem-per-")
_MODEL_GB = 32  # for a process that holds a large model, with its loader's workers or the checkpoints of an average
_USABLE_MEMORY = 0.9  # of a node's. A cluster may keep some for itself
# The variables that describe an allocation, and those of Slurm's that are the user's settings.
_OF_A_JOB = re.compile(r"(SLURMD?|SRUN|PMIX?)_.*|(CUDA|ROCR)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|MASTER_ADDR")
_SETTINGS = re.compile(r"SLURM_(CONF|CONF_SERVER|CLUSTERS|JWT|HINT|UMASK|EXIT_ERROR|DEBUG_FLAGS|TIME_FORMAT)")


@dataclass(frozen=True)
class Flags:
    """Submit a recipe's stages as a chain of Slurm jobs."""

    command: Positional[Annotated[tuple[str, ...], arg(metavar="[-- SCRIPT OPTIONS]")]] = ("./run.sh",)
    """A recipe's run.sh or prepare.sh, with its options."""
    partition: str = ""
    account: str = ""
    time: str = ""
    """The time limit of each job, such as 12:00:00. A job that reaches it requeues itself."""
    nodes: int = 1
    """The number of nodes for training and inference. Any other job takes one node, and at most one GPU."""
    gpus_per_node: int = 1
    """The number of GPUs per node. 0 trains on CPUs."""
    tasks_per_node: int | None = None
    """The number of ranks per node. By default, one per GPU."""
    cpus_per_task: int | None = None
    """The CPUs of every job's tasks. By default, what its stages need."""
    cpu_partition: str = ""
    """The partition for stages that need no GPU. By default, --partition."""
    array_size: int = 8
    """The size of the job arrays that extract features or tokens."""
    after: Annotated[str, arg(metavar="JOB")] = ""
    """Start once this job has succeeded."""
    sbatch_flags: str = ""
    """Extra sbatch flags for every job, as in --sbatch-flags='--mem=64G --qos=long'."""
    gpu_sbatch_flags: str = ""
    """Extra sbatch flags for stages that need a GPU, as in --gpu-sbatch-flags=--constraint=h100."""
    dry_run: bool = False
    """Print the jobs, and submit nothing."""
    size_jobs: bool = True
    """Ask for the CPUs and the memory that each stage needs, as far as the partition's nodes have them."""

    def __post_init__(self) -> None:
        check_at_least(self, 1, "nodes", "tasks_per_node", "cpus_per_task", "array_size")
        check_at_least(self, 0, "gpus_per_node")


class Stage(NamedTuple):
    """A line of the list that `stage` in recipe.sh writes."""

    number: str
    title: str
    wants: str
    """The resources that the stage needs: any of the words gpu, ranks and array."""
    command: str
    """The script and its options, quoted for bash."""
    rest: str
    """The arguments after --, also quoted for bash."""
    num_jobs: str
    """The script's option of that name, or 1."""

    @property
    def script(self) -> str:
        return Path(self.command.split()[0]).stem


class Resources(NamedTuple):
    """The kinds of resources that a job requests from Slurm."""

    gpu: bool = False
    array: bool = False
    ranks: bool = False


class Node(NamedTuple):
    partition: str
    """With a * after the name of the default one."""
    cpus: int
    memory_mb: int


class Job(NamedTuple):
    title: str
    options: list[str]
    """The command-line options for sbatch."""
    command: str


def run(flags: Flags) -> None:
    script, args = _script_and_args(flags.command)
    stages = _stages(script, args)
    jobs = list(_jobs(stages, script.parent.name, flags, _nodes() if flags.size_jobs and not flags.dry_run else []))
    if flags.dry_run:
        for job in jobs:
            print(f"{job.title}\n  sbatch {shlex.join(job.options)}\n  {job.command}")
    else:
        _submit(jobs, script.parent, flags.after)


def _script_and_args(command: tuple[str, ...]) -> tuple[Path, tuple[str, ...]]:
    if not command or command[0].startswith("-"):
        command = ("run.sh", *command)
    script = Path(command[0]).resolve()
    if script.is_dir():
        script /= "run.sh"
    if script.name not in ("run.sh", "prepare.sh") or not script.is_file():
        raise UserError(f"{script} is not a recipe's run.sh or prepare.sh: name one after --, or go to its folder")
    return script, command[1:]


def _environment() -> dict[str, str]:
    """Returns an environment in which the scripts find this tts-core, even if its virtual environment is not active.

    Inside an allocation, its variables are left out. The new jobs would inherit them, and srun would obey them there.
    """
    env = dict(os.environ)
    if "SLURM_JOB_ID" in env:
        env = {name: value for name, value in env.items() if _SETTINGS.fullmatch(name) or not _OF_A_JOB.fullmatch(name)}
    return env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def _stages(script: Path, args: tuple[str, ...]) -> list[Stage]:
    with NamedTemporaryFile("r", encoding="utf-8") as listing:
        env = _environment() | {"TTS_CORE_STAGE_LIST": listing.name}
        if status := subprocess.run([f"./{script.name}", *args], cwd=script.parent, env=env, check=False).returncode:
            raise SystemExit(status)  # the script has printed its own error
        stages = [Stage(*line.rstrip("\n").split("\t")) for line in listing]
    if not stages:
        raise UserError(f"{script} has no stage to run with these options: see --stage and --stop-stage")
    return stages


def _nodes() -> list[Node]:
    if not shutil.which("sinfo"):
        return []
    listing = subprocess.run(["sinfo", "--noheader", "--Node", "--format=%P %c %m"], capture_output=True, check=False)
    rows = re.findall(r"(?m)^(\S+) (\d+)\+? (\d+)", listing.stdout.decode(errors="replace"))
    return [Node(partition, int(cpus), int(memory_mb)) for partition, cpus, memory_mb in rows]


def _job_resources(stage: Stage) -> list[Resources]:
    """Returns the resources of each job that a stage needs.

    A job array is followed by one job that merges the shards.
    """
    gpu = "gpu" in stage.wants
    if "array" in stage.wants:
        return [Resources(gpu, array=True), Resources()]
    return [Resources(gpu, ranks="ranks" in stage.wants)]


def _jobs(stages: list[Stage], recipe: str, flags: Flags, nodes: list[Node]) -> Iterator[Job]:
    """Yields the chain of jobs. Consecutive stages that need the same resources share a job."""
    runs = [(stage, resources) for stage in stages for resources in _job_resources(stage)]
    for (_, resources), group in groupby(runs, lambda pair: (pair[0].command, pair[1])):
        members = [stage for stage, _ in group]
        first, last = members[0], members[-1]
        command = f"exec {first.command}--stage {first.number} --stop-stage {last.number}{first.rest}"
        title = f"{first.script}.sh " + "; ".join(f"{stage.number}: {stage.title}" for stage in members)
        if resources.array:
            command = f"TTS_CORE_SHARD=$SLURM_ARRAY_TASK_ID/{flags.array_size} {command}"
            title += f" (an array of {flags.array_size})"
        options = _options(first, resources, flags, nodes)
        yield Job(title, [f"--job-name={recipe}-{first.script}-{first.number}", *options], command)


def _options(stage: Stage, resources: Resources, flags: Flags, nodes: list[Node]) -> list[str]:
    try:
        extra = shlex.split(flags.sbatch_flags) + shlex.split(flags.gpu_sbatch_flags if resources.gpu else "")
    except ValueError as error:
        raise UserError(f"cannot read --sbatch-flags or --gpu-sbatch-flags: {error}") from error
    num_gpus = flags.gpus_per_node if resources.ranks else min(resources.gpu, flags.gpus_per_node)
    num_tasks = (flags.tasks_per_node or num_gpus or 1) if resources.ranks else 1
    partition = flags.partition if resources.gpu else flags.cpu_partition or flags.partition
    cpus, memory_mb = _size(stage, resources, num_tasks, _nodes_of(partition, nodes)) if flags.size_jobs else (0, 0)
    # sbatch also takes each flag from a variable, such as SBATCH_MEM_PER_CPU.
    given = [*extra, *(name.replace("SBATCH", "-", 1).replace("_", "-").lower() for name in os.environ)]
    has_cpus, has_memory = (any(f"{each}=".startswith(kind) for each in given) for kind in (_CPU_FLAGS, _MEMORY_FLAGS))
    values = {
        "partition": partition,
        "account": flags.account,
        "time": flags.time,
        "nodes": flags.nodes if resources.ranks else 1,
        "ntasks-per-node": num_tasks,
        "cpus-per-task": flags.cpus_per_task or (not has_cpus and cpus),
        "mem": not has_memory and memory_mb and f"{memory_mb}M",
        "gres": num_gpus and f"gpu:{num_gpus:d}",
        "array": resources.array and f"0-{flags.array_size - 1}",
    }
    return [*(f"--{name}={value}" for name, value in values.items() if value), *_EVERY_JOB, *extra]


def _nodes_of(partitions: str, nodes: list[Node]) -> list[Node]:
    if names := partitions or os.environ.get("SBATCH_PARTITION"):
        return [node for node in nodes if node.partition.removesuffix("*") in names.split(",")]
    return [node for node in nodes if node.partition.endswith("*")]


def _size(stage: Stage, resources: Resources, num_tasks: int, nodes: list[Node]) -> tuple[int, int]:
    """Returns the CPUs for each task and the megabytes for each node, within what the smallest of `nodes` has."""
    num_jobs = int(stage.num_jobs) if stage.num_jobs.isdecimal() else 1
    cpus = 8 if resources.ranks else max(num_jobs, 4 if resources.gpu else 2)
    memory_mb = 1024 * num_tasks * max(8 + 2 * cpus, _MODEL_GB if resources.gpu or stage.script == "run" else 0)
    for node in nodes:
        cpus = min(cpus, max(1, node.cpus // num_tasks))
        memory_mb = min(memory_mb, int(_USABLE_MEMORY * node.memory_mb))  # 0 if the cluster does not count memory
    return cpus, memory_mb


def _submit(jobs: list[Job], folder: Path, after: str) -> None:
    """Submits the chain of jobs. If one submission fails, the earlier jobs are cancelled."""
    if not shutil.which("sbatch"):
        raise UserError("there is no sbatch here: run this on the cluster's login node, or with --dry-run True")
    numbers: list[str] = []
    try:
        for job in jobs:
            numbers.append(_sbatch(job, folder, numbers[-1] if numbers else after))
    except BaseException:
        if numbers:
            subprocess.run(["scancel", *numbers], check=False)
        raise
    for number, job in zip(numbers, jobs, strict=True):
        print(f"{number}  {job.title}")
    print(f"Their output goes to {folder / 'slurm-JOB.out'}. To cancel them:\n  scancel {' '.join(numbers)}")


def _sbatch(job: Job, folder: Path, after: str) -> str:
    command = ["sbatch", "--parsable", *job.options, *([f"--dependency=afterok:{after}"] if after else [])]
    script = f"#!/usr/bin/env bash\n{job.command}\n"
    done = subprocess.run(
        command, input=script, stdout=subprocess.PIPE, encoding="utf-8", cwd=folder, env=_environment(), check=False
    )
    if done.returncode:
        raise UserError(f"Slurm refused the job for {job.title}. None of the chain is left in the queue")
    return done.stdout.strip().split(";")[0]  # sbatch prints JOB or JOB;CLUSTER
