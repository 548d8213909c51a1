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


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 120), st.integers(0, 99), st.floats(0, 1), st.sampled_from(["linear", "cosine", "none"]))
def test_a_time_limit_that_the_run_stays_ahead_of_changes_nothing(warmup, step, pace, decay):
    config = OptimConfig(warmup_steps=warmup, decay=decay, halve_every=30)
    assert config.learning_rate(step, 100, pace * step / 100) == pytest.approx(config.learning_rate(step, 100))


@pytest.mark.parametrize("total_steps", [None, 10**6])
@pytest.mark.parametrize(("warmup", "peak"), [(5, 4), (20_000, 20)])
def test_the_whole_schedule_fits_the_time(total_steps, warmup, peak):
    config = OptimConfig(base_lr=1.0, warmup_steps=warmup)
    rates = [config.learning_rate(step, total_steps, step / 200) for step in range(200)]
    assert rates[0] == 1 / warmup and rates.index(1.0) == peak
    assert rates[110] == pytest.approx(0.5) and 0 < rates[-1] < 0.01


@pytest.mark.parametrize("decay", ["linear", "cosine"])
def test_the_decay_can_end_above_zero(decay):
    config = OptimConfig(base_lr=1, warmup_steps=10, decay=decay, final_lr_share=0.1)
    rates = [config.learning_rate(step, 1010) for step in (0, 10, 510, 1009)]
    assert rates == pytest.approx([0.1, 1, 0.55, 0.1], abs=1e-3)
