"""Launching one process per device: alone, with --world-size, under torchrun or under srun."""

import logging
import os
import signal
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
import torch.multiprocessing as mp

from tts_core.base.errors import UserError, first_line, short_errors
from tts_core.base.logs import log_to_console
from tts_core.runtime.config import LaunchConfig
from tts_core.runtime.devices import pick_device
from tts_core.runtime.network import choose_gloo_interface

Flags = TypeVar("Flags")
Value = TypeVar("Value")

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)
# Ranks of an inference job can finish hours apart. A rank that dies closes its sockets, which is noticed at once.
_HOST_TIMEOUT = timedelta(hours=24)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class World:
    rank: int = 0
    size: int = 1
    device: torch.device = torch.device("cpu")  # noqa: RUF009 (immutable)
    host_group: Any = None
    """A gloo process group, so that exchanging Python values and flags never waits for a GPU."""

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def gather(self, value: Value) -> list[Value]:
        """Returns the values of all ranks, on every rank (an all-gather)."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value, group=self.host_group)
        return values

    def any(self, flag: bool) -> bool:
        """Returns whether `flag` is true on any rank. It is cheap enough to call at every step."""
        votes = torch.tensor(int(flag))
        if self.size > 1:
            dist.all_reduce(votes, group=self.host_group)
        return bool(votes)

    def maximum(self, value: float) -> float:
        """The largest of the ranks' values. Cheap enough for every step."""
        largest = torch.tensor(value, dtype=torch.float64)
        if self.size > 1:
            dist.all_reduce(largest, dist.ReduceOp.MAX, group=self.host_group)
        return float(largest)

    @contextmanager
    def together(self) -> Iterator[None]:
        """Waits for all ranks at the end of the block.

        A UserError or OSError on one rank is raised as a UserError on all of them, so that none is left waiting.
        """
        problem = None
        try:
            yield
        except (UserError, OSError) as error:
            problem = str(error)
        if self.any(problem is not None):
            raise UserError(next(each for each in self.gather(problem) if each is not None))


def launch(main: Callable[[Flags, World], object], flags: Flags, config: LaunchConfig) -> None:
    """Runs `main(flags, world)` in every process of the job."""
    env = os.environ
    if "RANK" in env and "WORLD_SIZE" in env:
        _run_rank(main, flags, config, int(env["RANK"]), int(env["WORLD_SIZE"]), int(env.get("LOCAL_RANK", 0)))
    elif int(env.get("SLURM_STEP_NUM_TASKS", 1)) > 1 and not os.isatty(0):  # `srun --pty` runs only one shell
        with short_errors():
            _set_slurm_rendezvous(config)
        rank, size, local_rank = (int(env[f"SLURM_{name}"]) for name in ("PROCID", "STEP_NUM_TASKS", "LOCALID"))
        _run_rank(main, flags, config, rank, size, local_rank)
    elif config.world_size > 1:
        with short_errors():
            _spawn(main, flags, config)
    else:
        _run_rank(main, flags, config, 0, 1, 0)


def _set_slurm_rendezvous(config: LaunchConfig) -> None:
    """Sets MASTER_ADDR, MASTER_PORT and the number of threads as torchrun would, unless the user has set them."""
    env = os.environ
    if "MASTER_ADDR" not in env:  # a node's name in Slurm need not be a host name
        first = _scontrol_show("hostnames", env["SLURM_STEP_NODELIST"])[0]
        fields = dict(word.split("=", 1) for word in _scontrol_show("node", first) if "=" in word)
        env["MASTER_ADDR"] = fields.get("NodeAddr", first)
    # The port differs between jobs and steps that share a node, and lies below Linux's ephemeral ports.
    port = 20000 + (int(env["SLURM_JOB_ID"]) + 997 * int(env["SLURM_STEP_ID"])) % 10000
    env["MASTER_PORT"] = str(config.master_port or env.get("MASTER_PORT", port))
    if "OMP_NUM_THREADS" not in env:
        torch.set_num_threads(int(env.get("SLURM_CPUS_PER_TASK", 1)))


def _scontrol_show(*what: str) -> list[str]:
    try:
        return subprocess.check_output(["scontrol", "show", *what], text=True).split()
    except (OSError, subprocess.CalledProcessError) as error:
        raise UserError(f"cannot ask Slurm where rank 0 runs ({error}): set MASTER_ADDR to its node") from error


def _spawn(main: Callable[[Flags, World], object], flags: Flags, config: LaunchConfig) -> None:
    size = config.world_size
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", config.master_port))
        except (OSError, OverflowError) as error:
            raise UserError(f"cannot use --master-port {config.master_port} ({error}): 0 picks a free one") from error
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(probe.getsockname()[1]))
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, torch.get_num_threads() // size)))
    ranks = mp.start_processes(_spawned_rank, (main, flags, config), nprocs=size, join=False)

    def forward(number: int, _frame: object) -> None:
        for process in ranks.processes:
            if process.is_alive():
                os.kill(process.pid, number)

    for number in STOP_SIGNALS:
        signal.signal(number, forward)
    try:
        while not ranks.join(grace_period=10):
            pass
    except mp.ProcessExitedException as error:
        if -error.exit_code in STOP_SIGNALS:  # outside the training loop, where there is nothing to save
            raise SystemExit(128 - error.exit_code) from None
        if error.signal_name:
            raise UserError(f"rank {error.error_index} was killed by {error.signal_name}") from error
        raise SystemExit(error.exit_code) from None  # the rank has already printed its error


def _spawned_rank(rank: int, main: Callable[[Flags, World], object], flags: Flags, config: LaunchConfig) -> None:
    _run_rank(main, flags, config, rank, config.world_size, rank)


def _run_rank(
    main: Callable[[Flags, World], object], flags: Flags, config: LaunchConfig, rank: int, size: int, local_rank: int
) -> None:
    log_to_console(rank)
    with short_errors(), _reporting_lost_ranks(rank):
        device = pick_device(config.device, local_rank)
        if device.type == "cuda":
            torch.cuda.set_device(device)
        host_group: Any = None
        if rank == 0 and config.world_size not in (1, size):
            log.warning("--world-size %d has no effect: the launcher has started %d ranks", config.world_size, size)
        if size > 1:
            _init_process_group(rank, size, device)
            host_group = dist.new_group(backend="gloo", timeout=_HOST_TIMEOUT)
        with ExitStack() as cleanup:
            if size > 1 and device.type == "cpu":
                cleanup.callback(dist.destroy_process_group)
            main(flags, World(rank, size, device, host_group))
            if size > 1:  # end together, since srun kills the other ranks soon after the first has gone
                with suppress(RuntimeError):  # a rank that has failed reports its own error
                    dist.barrier(host_group)
        if dist.is_initialized():  # not after an error: NCCL could wait here for ranks that are waiting for this one
            dist.destroy_process_group()


@contextmanager
def _reporting_lost_ranks(rank: int) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # DistNetworkError comes from rank 0's store. gloo's errors have no class of their own.
        if not isinstance(error, dist.DistNetworkError) and "gloo/transport" not in str(error):
            raise
        raise UserError(
            f"rank {rank} stops, since another rank has failed or was killed. If that one gave no cause, suspect its "
            "node or its memory. The same command goes on from what was saved"
        ) from error


def _init_process_group(rank: int, size: int, device: torch.device) -> None:
    try:
        store, _, _ = next(dist.rendezvous("env://", rank, size))
        choose_gloo_interface(dist.PrefixStore("tts_core", store), rank, size)
        backend = "nccl" if device.type == "cuda" else "gloo"
        dist.init_process_group(backend, store=dist.PrefixStore("default_pg", store), rank=rank, world_size=size)
    except dist.DistNetworkError as error:
        place = f"{os.environ['MASTER_ADDR']}:{os.environ['MASTER_PORT']}"
        raise UserError(f"the ranks cannot meet at {place} ({first_line(error)}): try another --master-port") from error
