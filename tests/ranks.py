"""Real processes on gloo, with no launcher above them, so that nothing but their own code can end them."""

import multiprocessing
import os
import socket
import time
from contextlib import ExitStack

import torch

from tts_core.runtime.config import LaunchConfig
from tts_core.runtime.distributed import launch

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["tests.heavy_imports"])
TIMEOUT_S = 180


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _rank(main, argument, rank, size, port, output):
    if output:
        file = os.open(f"{output}-{rank}.out", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(file, 1)
        os.dup2(file, 2)
    torch.set_num_threads(1)
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(size), MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    main(argument)


def _launch(job):
    launch(*job, LaunchConfig(device="cpu"))


def start_script(script, argument, size, output=None, ranks=None, port=None):
    """`script(argument)`, as under torchrun. What each rank prints goes to OUTPUT-RANK.out."""
    port = port or free_ports(1)[0]
    processes = [
        PROCESSES.Process(target=_rank, args=(script, argument, rank, size, port, output))
        for rank in ranks or range(size)
    ]
    for process in processes:
        process.start()
    return processes


def start(main, argument, size=2, **options):
    """`main(argument, world)`."""
    return start_script(_launch, (main, argument), size, **options)


def finish(processes):
    """The exit statuses. A process that hangs gives None."""
    for process in processes:
        process.join(TIMEOUT_S)
    statuses = [process.exitcode for process in processes]
    for process in processes:
        process.kill()
    return statuses


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
