"""Sharing the CPU's cores with other programs, on Linux.

Between two operations, torch's OpenMP threads spin for milliseconds. That is the fastest way to wait on an idle
machine. Beside another program, a thread spins on the core that its partner needs, and work slows down severalfold.

The usual remedies have a cost. Fewer threads change the order of floating-point sums, so a training run would depend on
the load. A short GOMP_SPINCOUNT slows an idle machine, and is read only when torch is imported. But libgomp's manual
gives another way: while a process has more OpenMP threads than CPUs, they spin only 100 times before they sleep. So for
as long as other programs take cores that we need, we keep a spare OpenMP team of sleeping threads.
"""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

# With any of these, the user has chosen how threads wait or where they run.
_USER_SETTINGS = (
    "OMP_WAIT_POLICY",
    "GOMP_SPINCOUNT",
    "KMP_BLOCKTIME",
    "OMP_PROC_BIND",
    "OMP_PLACES",
    "GOMP_CPU_AFFINITY",
)
_CPU_TIMES = Path("/proc/stat")
_INTERVAL_S = 0.25
_CROWDED_CORES = 0.3  # more than an idle desktop takes, or than the kernel's coarse counters are off by
_BUSY_CORES = 0.6  # what a busy program gets of two cores, at the least, while two of our threads compete with it

LOADING = threading.RLock()
"""Held while a model loads. torch and transformers then change global state, which two threads would leave changed."""

_watcher: "_Watcher | None" = None
_is_narrowed = ContextVar("is_narrowed", default=False)


def share_cores() -> None:
    """Starts a watcher thread that lets OpenMP threads spin only while this process has the cores to itself."""
    global _watcher
    if not _CPU_TIMES.exists() or any(os.environ.get(name) for name in _USER_SETTINGS):
        return
    num_threads = _num_threads()
    if _watcher and _watcher.is_alive():  # a forked process inherits the object, but not its thread
        _watcher.num_threads = num_threads
    elif num_threads > 1:
        _watcher = _Watcher(num_threads)
        _watcher.start()


@contextmanager
def one_thread_if_one_core() -> Iterator[None]:
    """Runs the block on one OpenMP thread if another program has taken one of the machine's two cores.

    Use it for many small operations, where even waking a second thread costs too much, and where the last bits of the
    result may vary. It affects only the calling thread.
    """
    has_one_core = _watcher and _watcher.is_alive() and len(_watcher.cpus) == 2 and _watcher.taken_cores > _BUSY_CORES
    if has_one_core and _num_threads() == 2 and not _user_chose_threads():
        with _narrowed(True):
            yield
    else:
        yield


@contextmanager
def all_threads() -> Iterator[None]:
    """Undoes `one_thread_if_one_core` within the block, for work whose result must not depend on the load."""
    if _is_narrowed.get():
        with _narrowed(False):
            yield
    else:
        yield


@contextmanager
def _narrowed(is_narrowed: bool) -> Iterator[None]:
    """Sets the calling thread's OpenMP thread count to 1 or 2 within the block.

    torch.set_num_threads would also fix the count for any thread that starts meanwhile.
    """
    before, token = _num_threads(), _is_narrowed.set(is_narrowed)
    _torch_library().omp_set_num_threads(1 if is_narrowed else 2)
    try:
        yield
    finally:
        _torch_library().omp_set_num_threads(before)
        _is_narrowed.reset(token)


def _user_chose_threads() -> bool:
    """Returns whether the user has set the number of threads, and True if there is no way to tell.

    MKL follows OpenMP's count unless torch.set_num_threads or MKL_NUM_THREADS gave it its own, so asking MKL reveals
    those two settings.
    """
    if os.environ.get("OMP_NUM_THREADS") or not hasattr(_torch_library(), "MKL_Get_Max_Threads"):
        return True
    with _narrowed(True):
        return _torch_library().MKL_Get_Max_Threads() > 1


def _num_threads() -> int:
    """Returns torch's thread count. Light commands never import torch, and get the most that it would choose."""
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    return int(chosen) if chosen.isdecimal() else len(os.sched_getaffinity(0))


@cache
def _torch_library() -> ctypes.CDLL:
    """Returns torch's C extension, whose symbols resolve to torch's own libgomp rather than another package's copy."""
    return ctypes.CDLL(sys.modules["torch._C"].__file__)


class _Watcher(threading.Thread):
    def __init__(self, num_threads: int) -> None:
        super().__init__(name="tts-core-watcher", daemon=True)
        self.num_threads, self.cpus, self.taken_cores = num_threads, os.sched_getaffinity(0), 0.0

    def run(self) -> None:
        while True:
            if self._is_crowded() and "torch._C" in sys.modules and hasattr(_torch_library(), "GOMP_parallel"):
                holder = threading.Thread(target=self._hold_team, name="tts-core-spare-team", daemon=True)
                holder.start()
                holder.join()

    def _hold_team(self) -> None:
        """Keeps a spare OpenMP team alive while the cores are contended.

        A team lives as long as the thread that started it. Its only work is free(NULL), which does nothing.
        """
        _torch_library().GOMP_parallel(ctypes.CDLL(None).free, None, len(self.cpus) + 1, 0)
        while self._is_crowded():
            pass

    def _is_crowded(self) -> bool:
        """Measures the load briefly, and returns whether other processes leave us fewer cores than we have threads."""
        started, before_s = time.monotonic(), _others_time_s(self.cpus)
        time.sleep(_INTERVAL_S)
        self.taken_cores = (_others_time_s(self.cpus) - before_s) / (time.monotonic() - started)
        spare_cores = max(0, len(self.cpus) - self.num_threads)
        return self.num_threads > 1 and self.taken_cores > spare_cores + _CROWDED_CORES


def _others_time_s(cpus: set[int]) -> float:
    """Returns the CPU time that other processes have spent on `cpus`, counted from an arbitrary start."""
    names = {f"cpu{number}" for number in cpus}
    rows = (line.split(maxsplit=4) for line in _CPU_TIMES.read_text().splitlines())
    ticks = sum(int(count) for row in rows if row[0] in names for count in row[1:4])  # user, nice and system
    return ticks / os.sysconf("SC_CLK_TCK") - time.process_time()
