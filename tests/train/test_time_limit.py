"""--max-minutes, on a clock that the updates drive."""

from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch

from tests import ranks
from tests.train import toy
from tts_core.checkpoint.store import newest_checkpoint
from tts_core.runtime.distributed import World
from tts_core.train import loop

ARGS = "--max-steps 1000 --max-minutes 1 --oom-check False"


def run_on_a_clock(flags, world=None):
    """An update takes 3 s by the clock of rank 0, and 2 s by that of rank 1."""
    world, clock, losses = world or World(), SimpleNamespace(now=100.0), toy.Toy.losses

    def timed(*args):
        clock.now += 3 - world.rank
        return losses(*args)

    with (
        patch.object(toy.Toy, "losses", timed),
        patch.object(loop, "time", SimpleNamespace(monotonic=lambda: clock.now)),
    ):
        task = toy.main(flags, world)
    torch.save(task.model.state_dict(), flags.train.exp_dir / f"rank-{world.rank}.weights")


def updates_and_rate(exp_dir):
    checkpoint = newest_checkpoint(exp_dir)[1]
    return checkpoint["batch_idx_train"], checkpoint["optimizer"]["param_groups"][0]["lr"]


def test_the_rate_has_decayed_when_the_time_is_up_also_after_resuming(tmp_path):
    run_on_a_clock(toy.flags_of(tmp_path / "whole", ARGS))
    assert updates_and_rate(tmp_path / "whole") == (20, pytest.approx(0.01 / 18))
    with pytest.raises(SystemExit):
        run_on_a_clock(toy.flags_of(tmp_path / "resumed", ARGS + " --signal-at 9"))
    run_on_a_clock(toy.flags_of(tmp_path / "resumed", ARGS))
    whole, resumed = (torch.load(tmp_path / name / "rank-0.weights") for name in ("whole", "resumed"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_ranks_whose_clocks_differ_take_the_same_rates(tmp_path):
    assert ranks.finish(ranks.start(run_on_a_clock, toy.flags_of(tmp_path, ARGS))) == [0, 0]
    assert updates_and_rate(tmp_path) == (20, pytest.approx(0.01 / 18))
    torch.testing.assert_close(*(torch.load(tmp_path / f"rank-{rank}.weights") for rank in (0, 1)), rtol=0, atol=0)
