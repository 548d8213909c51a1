import copy
from itertools import pairwise

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tts_core.train.config import OptimConfig
from tts_core.train.optim import build_optimizer


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 50), st.integers(1, 200), st.sampled_from(["linear", "cosine"]))
def test_the_rate_rises_to_its_base_and_then_falls_but_never_to_zero(warmup, length, decay):
    config = OptimConfig(base_lr=2.0, warmup_steps=warmup, decay=decay)
    rates = [config.learning_rate(step, warmup + length) for step in range(warmup + length + 5)]
    assert rates[warmup] == 2.0 and min(rates) > 0
    assert all(a <= b for a, b in pairwise(rates[: warmup + 1]))
    assert all(a >= b for a, b in pairwise(rates[warmup:]))
    assert rates[-1] <= 2 * 2.5 / length


@pytest.mark.parametrize("decay", ["linear", "cosine"])
def test_the_decay_is_torchs(decay):
    optimizer, schedules = torch.optim.SGD([torch.zeros(1)], lr=0.1), torch.optim.lr_scheduler
    theirs = (
        schedules.LinearLR(optimizer, 1, 0, 30) if decay == "linear" else schedules.CosineAnnealingLR(optimizer, 30)
    )
    ours = OptimConfig(base_lr=0.1, warmup_steps=5, decay_steps=30, decay=decay)
    for step in range(5, 35):
        assert ours.learning_rate(step, None) == pytest.approx(theirs.get_last_lr()[0])
        optimizer.step()
        theirs.step()


def test_halving_is_torchs_step_schedule():
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=0.1)
    theirs, ours = (
        torch.optim.lr_scheduler.StepLR(optimizer, 7, 0.5),
        OptimConfig(base_lr=0.1, decay="none", halve_every=7),
    )
    for step in range(30):
        assert ours.learning_rate(step, 30) == pytest.approx(theirs.get_last_lr()[0])
        optimizer.step()
        theirs.step()


def test_muon_follows_torchs_on_the_matrices_and_adamw_on_the_rest():
    torch.manual_seed(0)
    start = torch.nn.Sequential(torch.nn.Linear(16, 24), torch.nn.Linear(24, 16))
    ours, theirs = copy.deepcopy(start), copy.deepcopy(start)
    optimizers = [
        build_optimizer(OptimConfig("muon", base_lr=0.01), ours, [layer.weight for layer in ours]),
        torch.optim.Muon([layer.weight for layer in theirs], 0.01, 0.01, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([layer.bias for layer in theirs], 0.01),
    ]
    for _ in range(4):
        for a, b in zip(ours.parameters(), theirs.parameters(), strict=True):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for a, b, before in zip(ours.parameters(), theirs.parameters(), start.parameters(), strict=True):
        assert (a - b).norm() < 0.03 * (b - before).norm()  # torch's works in bfloat16
