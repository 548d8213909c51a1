import math
from itertools import pairwise

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.models.tiny import architecture, assert_within, inputs, upstream_f5
from tts_core.base.errors import UserError
from tts_core.models.f5.flow import F5
from tts_core.models.f5.ode import SamplingConfig, SamplingDefaults, integrate
from tts_core.models.f5.text import Text


@torch.no_grad()
def trajectory(model, *args):
    return torch.stack(list(model.trajectory(*args)))


@pytest.mark.parametrize(
    ("variant", "config"),
    [
        ("v0", SamplingConfig(8)),
        ("v1", SamplingConfig(8)),
        ("v1", SamplingConfig(4, sway=0, cfg_strength=0)),
        ("v0", SamplingConfig(4, "midpoint", sway=0.5, cfg_strength=1)),
        ("v1", SamplingConfig(5, "midpoint", "pruned")),
        *(("v1", SamplingConfig(steps, grid="pruned")) for steps in (5, 6, 7, 10, 12, 16)),
    ],
)
def test_trajectory_equals_upstream(variant, config):
    arch = architecture(variant=variant)
    theirs, ours = upstream_f5(arch, solver=config.solver), F5(arch).eval()
    ours.load_state_dict(theirs.state_dict())
    _, prompt, ids, _ = inputs(arch, batch=1, num_frames=11)
    mel, states = theirs.sample(
        prompt,
        ids,
        30,
        steps=config.settled().num_steps,
        cfg_strength=config.settled().cfg_strength,
        sway_sampling_coef=config.sway,
        use_epss=config.grid == "pruned",
    )
    lengths = torch.tensor([11]), torch.tensor([30])
    found = trajectory(ours, states[0], F.pad(prompt, (0, 0, 0, 19)), *lengths, Text(ids, torch.tensor([9])), config)
    assert_within(found[:, :, 11:], states[:, :, 11:], 1e-4)
    assert_within(found[-1], mel, 1e-4)


@pytest.mark.parametrize(("solver", "order"), [("euler", 1), ("midpoint", 2), ("rk4", 4)])
def test_order_of_convergence(solver, order):
    def error(num_steps):
        times, start = SamplingConfig(num_steps).times(), torch.ones((), dtype=torch.float64)
        *_, end = integrate(lambda x, t: -2 * t * x * x, start, times, solver)
        return abs(float(end) - 0.5)  # x = 1 / (1 + t * t)

    assert math.log2(error(128) / error(256)) == pytest.approx(order, abs=0.15)


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 1000), st.floats(-1, 1.75))
def test_time_rises_from_0_to_1(num_steps, sway):
    times = SamplingConfig(num_steps, sway=sway).times()
    assert (len(times), times[0], times[-1]) == (num_steps + 1, 0, pytest.approx(1))
    assert all(earlier < later for earlier, later in pairwise(times))


@pytest.mark.parametrize(
    ("values", "flag"),
    [
        ({"num_steps": 0}, "--num-steps"),
        ({"num_steps": 8, "grid": "pruned"}, "--grid"),
        ({"sway": -1.1}, "--sway"),
        ({"cfg_strength": math.nan}, "--cfg-strength"),
    ],
)
def test_bad_settings_name_their_flag(values, flag):
    with pytest.raises(UserError, match=flag):
        SamplingConfig(**values)


def test_a_setting_that_is_not_given_is_the_models_own():
    own = SamplingDefaults(num_steps=16, cfg_strength=1.0)
    assert SamplingConfig(sway=0).settled(own) == own
    assert SamplingConfig(num_steps=32, cfg_strength=2).settled(own) == SamplingDefaults()
    assert len(SamplingConfig(grid="pruned").with_defaults(own).times()) == 17
    with pytest.raises(UserError, match="--grid pruned needs"):
        SamplingConfig(grid="pruned").with_defaults(SamplingDefaults())
