"""What threads do beside other programs. How fast that is, tools/benchmarks/sharing.py measures.

As a script, it runs `scenario`, which needs a process whose torch has chosen its own threads.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import tts_core
from tests.ranks import wait_until
from tts_core.audio.config import MELS
from tts_core.audio.io import write_wav
from tts_core.base import threads
from tts_core.infer.loop import synthesize_batch
from tts_core.infer.request import Request, Result
from tts_core.synthesizers.vocoding import Vocoding

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it watches the load on Linux only")


def without_settings():
    return {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "GOMP_", "KMP_", "MKL_"))}


def pretend_load(cores):
    """The machine that runs the tests is seldom idle."""
    threads._others_time_s = lambda cpus: cores * time.monotonic()
    wait_until(lambda: abs(threads._watcher.taken_cores - cores) < 0.05)


def num_system_threads():
    return len(list(Path("/proc/self/task").iterdir()))


def scenario(folder):
    recording = folder / "noise.wav"
    write_wav(recording, 0.1 * torch.randn(30_000), 24000)
    threads._others_time_s = lambda cpus: 0.0
    tts_core.load_vocoder("griffin-lim")  # any use of the API, with torch imported first
    vocode, numbers, seen = Vocoding("griffin-lim", MELS["vocos"], torch.device("cpu")), torch.randn(10**6), []

    def synthesizer(requests, generators):
        seen.append(torch.get_num_threads())
        return [Result(torch.zeros(1), 24000, companions=vocode.floor(requests[0]))]

    def floor():
        return synthesize_batch(synthesizer, [Request("a", "a", reference_audio=recording)], 0)[0].companions["floor"]

    idle_floor, idle_sum, idle_threads = floor(), numbers.sum(), num_system_threads()
    assert seen == [2]

    pretend_load(1)
    wait_until(lambda: num_system_threads() >= idle_threads + 3)  # more than there are CPUs, so libgomp spins briefly
    assert torch.get_num_threads() == 2 and numbers.sum() == idle_sum
    assert floor().equal(idle_floor)
    assert seen[-1] == (1 if torch.backends.mkl.is_available() else 2) and torch.get_num_threads() == 2

    os.environ["OMP_NUM_THREADS"] = "2"
    floor()
    del os.environ["OMP_NUM_THREADS"]
    torch.set_num_threads(2)
    floor()
    assert seen[-2:] == [2, 2]

    crowded_threads = num_system_threads()
    pretend_load(0)
    wait_until(lambda: num_system_threads() <= crowded_threads - 3)


def test_threads_give_way_while_the_machine_is_crowded_and_results_stay(tmp_path):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("it needs two CPUs")
    command = ["taskset", "-c", ",".join(map(str, cpus)), sys.executable, "-m", "tests.test_threads", tmp_path]
    done = subprocess.run(
        command, env=without_settings(), cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    if done.stdout == "one core\n":
        pytest.skip("the two CPUs are one core")
    assert done.returncode == 0, done.stderr


def test_the_time_of_another_process_is_counted():
    cpus = os.sched_getaffinity(0)
    before_s = threads._others_time_s(cpus)
    subprocess.run([sys.executable, "-c", "import time\nwhile time.process_time() < 0.4: pass"], check=True)
    assert threads._others_time_s(cpus) - before_s > 0.2


@pytest.mark.parametrize(
    ("settings", "is_watched"),
    [
        ({"OMP_NUM_THREADS": "2"}, True),
        ({"OMP_NUM_THREADS": "1"}, False),
        ({"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "ACTIVE"}, False),
        ({"OMP_NUM_THREADS": "2", "GOMP_SPINCOUNT": "5000"}, False),
        ({"OMP_NUM_THREADS": "2", "KMP_BLOCKTIME": "1"}, False),
    ],
)
def test_a_command_leaves_the_users_settings_alone(settings, is_watched):
    script = (
        "import os, sys; before = dict(os.environ)\n"
        "from tts_core.base import threads; from tts_core.cli.main import main\n"
        "main(['recipe-library'])\n"
        "print(threads._watcher is not None, os.environ == before, 'torch' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], env=without_settings() | settings, text=True)
    assert output.splitlines()[-1] == f"{is_watched} True False"


if __name__ == "__main__":
    if torch.get_num_threads() == 1:
        print("one core")
    else:
        scenario(Path(sys.argv[1]))
