"""The real training loop, on two ranks that Slurm starts. tests/hosts has two torchrun agents start them."""

import re
import socket

import pytest
import torch

from tests import ranks
from tests.slurm import stand_in
from tests.slurm.cluster import wait_for
from tests.train import toy
from tts_core.checkpoint.store import newest_checkpoint
from tts_core.runtime.config import LaunchConfig
from tts_core.runtime.distributed import launch

ARGS = ("--device", "cpu", "--gan", "True", "--log-interval", "1", "--save-every-n-epochs", "1000")
RUN = ("run.sh", "--stage", 2, "--stop-stage", 3, "--", "--exp-dir", "exp", *ARGS)

# Until it is requeued it dawdles, so that the signal finds it training however slow the test is.
TRAIN = f"""
import os, sys, time
sys.path.insert(0, {str(stand_in.ROOT)!r})
from tests.train import toy

class Slow(toy.Toy):
    def losses(self, *args):
        time.sleep(0.5 * ("SLURM_RESTART_COUNT" not in os.environ))
        return super().losses(*args)

toy.Toy = Slow
flags = toy.parse_flags(toy.Flags, toy.Flags())
toy.launch(toy.main, flags, flags.launch)
"""


def test_a_port_in_use_is_explained(monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for name, value in {"RANK": 0, "WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}.items():
            monkeypatch.setenv(name, str(value))
        with pytest.raises(SystemExit, match="1"):
            launch(toy.main, toy.Flags(), LaunchConfig(device="cpu"))
    assert f"cannot meet at 127.0.0.1:{port}" in capsys.readouterr().err


def test_a_requeued_job_on_two_nodes_ends_with_the_weights_of_an_unbroken_run(cluster, tmp_path):
    recipe = stand_in.write(tmp_path, TRAIN)
    job = cluster.sbatch(recipe, "--nodes=2", *RUN, "--max-steps", 100)
    output = recipe / f"slurm-{job}.out"
    wait_for(lambda: (output.exists() and "Update 4," in output.read_text()) or not cluster.unfinished(job), "updates")
    cluster.call("scancel", "--batch", "--signal=USR1", job)
    assert cluster.finish(job) == "COMPLETED", output.read_text()

    assert stand_in.steps(recipe) == ["train", "train", "export"]
    assert 4 <= int(re.search(r"Resuming from .*, after update (\d+)", output.read_text())[1]) < 100
    unbroken = tmp_path / "unbroken"
    assert ranks.finish(ranks.start(toy.main, toy.flags_of(unbroken, f"{' '.join(ARGS)} --max-steps 100"))) == [0, 0]
    resumed, expected = (newest_checkpoint(folder)[1] for folder in (recipe / "exp", unbroken))
    for key in ("batch_idx_train", "model", "model_avg", "discriminator"):
        torch.testing.assert_close(resumed[key], expected[key], rtol=0, atol=0)


def test_max_minutes_ends_two_tasks_normally(cluster, tmp_path):
    recipe = stand_in.write(tmp_path, TRAIN)
    job = cluster.sbatch(recipe, "--nodes=1", "--ntasks=2", *RUN, "--max-steps", 1000, "--max-minutes", 0.02)
    assert cluster.finish(job) == "COMPLETED", (recipe / f"slurm-{job}.out").read_text()
    assert stand_in.steps(recipe) == ["train", "export"]
    saved = newest_checkpoint(recipe / "exp")[1]["batch_idx_train"]
    for rank in (0, 1):
        log = (recipe / f"exp/log/train-rank-{rank}.log").read_text()
        assert re.search(f"Finished: {saved} updates .* at --max-minutes", log)
