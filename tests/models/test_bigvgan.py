import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.models.tiny import assert_within, randomized
from tts_core.models.bigvgan import SmoothSnake


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 40), st.sampled_from(["Snake", "SnakeBeta"]), st.booleans())
def test_the_activation_and_its_gradients_are_the_packages(length, kind, log_scale):
    snake = getattr(pytest.importorskip("bigvgan.activations"), kind)(3, alpha_logscale=log_scale)
    theirs = randomized(pytest.importorskip("bigvgan.alias_free_activation.torch.act").Activation1d(snake))
    ours, x = SmoothSnake(theirs), torch.randn(2, 3, length, requires_grad=True)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    found, expected = ours(x), theirs(x)
    assert_within(found, expected, 1e-5)
    gradients = (torch.autograd.grad(y.square().mean(), [x, *snake.parameters()]) for y in (found, expected))
    assert_within(*gradients, 1e-5)
