"""One torchrun on each of two hosts, which share only their files."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import torch

from tests import ranks, tones
from tests.faults import script
from tests.hosts.namespaces import two_hosts
from tts_core.checkpoint.store import newest_checkpoint

BIN = Path(sys.executable).parent


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    monkeypatch.delenv("GLOO_SOCKET_IFNAME", raising=False)
    with ExitStack() as stack:
        try:
            made = stack.enter_context(two_hosts(tmp_path))
        except OSError as error:
            (pytest.fail if os.environ.get("TTS_CORE_NEED_NAMESPACES") else pytest.skip)(f"no namespaces: {error}")
        yield made


def torchrun(hosts, folder, master, port, args, **env):
    """Each host's exit status, and all that they have printed."""
    env, log = os.environ | {"OMP_NUM_THREADS": "1"} | env, folder / f"torchrun-{port}.out"
    meeting = ["--nnodes", 2, "--master-addr", master, "--master-port", port]
    commands = [
        host.command(BIN / "torchrun", *meeting, "--node-rank", rank, *args, "--device", "cpu")
        for rank, host in enumerate(hosts)
    ]
    with log.open("a") as file:
        agents = [subprocess.Popen(command, env=env, stdout=file, stderr=file) for command in commands]
    try:
        return [agent.wait(ranks.TIMEOUT_S) for agent in agents], log.read_text()
    except subprocess.TimeoutExpired:
        pytest.fail(f"torchrun hangs:\n{log.read_text()}")


def test_two_hosts_train_are_killed_resume_and_speak(hosts, tone_data, tmp_path):
    first, exp_dir = hosts[0], tmp_path / "exp"
    statuses, output = torchrun(hosts, tmp_path, first.address(), 29500, script.training(tone_data, exp_dir, kill_at=5))
    assert "rank 0 is on first" in output and "rank 1 is on second" in output, output
    assert statuses == [1, 1] and "rank 0 stops, since another rank has failed or was killed" in output, output
    saved = newest_checkpoint(exp_dir)[1]
    assert 0 < saved["batch_idx_train"] < script.MAX_STEPS
    gradient_bytes = sum(weight.nbytes for weight in saved["model"].values())
    for host in hosts:
        assert host.bytes_sent("veth0") > 2 * gradient_bytes > gradient_bytes > host.bytes_sent("veth1")

    # The user's choice of a network is respected.
    resuming = script.training(tone_data, exp_dir)
    statuses, output = torchrun(hosts, tmp_path, first.address(), 29501, resuming, GLOO_SOCKET_IFNAME="veth1")
    assert statuses == [0, 0] and "Resuming" in output, output
    assert all(host.bytes_sent("veth1") > gradient_bytes for host in hosts)
    unbroken = script.job_of(tone_data, tmp_path / "unbroken")
    assert unbroken.run(2) == [0, 0], unbroken.output()
    ours, theirs = (newest_checkpoint(folder)[1] for folder in (exp_dir, unbroken.exp_dir))
    for key in ("batch_idx_train", "model", "model_avg"):
        torch.testing.assert_close(ours[key], theirs[key], rtol=0, atol=0)

    # By name, which tells the first host nothing about its own address.
    tones.command("export", "--exp-dir", exp_dir)
    speaking = [BIN / "tts-core", *script.speaking(tone_data, exp_dir, tmp_path / "speech")]
    statuses, output = torchrun(hosts, tmp_path, first.name, 29502, speaking)
    assert statuses == [0, 0], output
    script.assert_both_ranks_spoke(tmp_path / "speech")
