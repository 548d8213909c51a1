import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import peers
from tts_core.tasks.codec.losses import LossMel, d_axis_loss, log_error, t_axis_loss
from tts_core.tasks.codec.measures import codebook_usage, probe

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:At least one mel")


def test_each_scale_has_its_own_mel_which_is_upstreams_less_the_empty_filters():
    upstream, (a, b) = peers.speechtokenizer("trainer.loss"), 0.1 * torch.randn(2, 2, 4000)
    sizes = []
    for scale in range(4):
        mel, n_fft = LossMel(16000, scale), 1024 >> scale
        shape = {"n_fft": n_fft, "win_size": n_fft, "hop_size": 240 >> scale, "num_mels": 80, "fmin": 0, "fmax": None}
        wanted = upstream.mel_loss(a[:, None], b[:, None], sample_rate=16000, **shape)
        sizes.append(mel.filters.shape[1])
        torch.testing.assert_close(log_error(mel(a), mel(b)) * sizes[-1] / 80, wanted)
        assert mel.filters.any(dim=0).all()
    assert sizes[0] == 80 > sizes[-1]


def test_distillation_follows_its_definitions():
    student, teacher = torch.randn(2, 3, 10, 5)
    mask = torch.ones(3, 10, dtype=torch.bool)
    wanted = peers.speechtokenizer("trainer.loss").d_axis_distill_loss(student, teacher)
    torch.testing.assert_close(d_axis_loss(student, teacher, mask), wanted)
    cosine = (F.normalize(student, dim=2) * F.normalize(teacher, dim=2)).sum(dim=2)
    wanted = F.l1_loss(student, teacher) - 3 * cosine.sigmoid().log().mean()
    torch.testing.assert_close(t_axis_loss(student, teacher, mask, 3), wanted)


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(1, 9))
def test_padding_is_not_distilled(length):
    student, teacher = torch.randn(2, 2, 10, 5)
    mask = torch.arange(10) < torch.tensor([[length], [0]])
    for loss in (d_axis_loss, lambda *args: t_axis_loss(*args, 1)):
        wanted = loss(student[:1, :length], teacher[:1, :length], mask[:1, :length])
        torch.testing.assert_close(loss(student, teacher, mask), wanted)


def test_the_probe_finds_a_linear_map_and_is_not_fooled_by_its_fitting_set():
    torch.manual_seed(0)
    x, mapping, noise = torch.randn(2, 60, 20), torch.randn(20, 7), torch.randn(2, 60, 7)
    linear = probe([(x[0], x[0, :-1] @ mapping + 5)], [(x[1], x[1] @ mapping + 5)])
    assert linear.explained_variance > 0.999 and linear.cosine > 0.999
    assert probe([(x[0], noise[0])], [(x[1], noise[1])]).explained_variance < 0


def test_usage_counts_each_layer_apart():
    assert codebook_usage(torch.tensor([[0, 0, 0], [1, 3, 1]]), 4) == [0.25, 0.5]
