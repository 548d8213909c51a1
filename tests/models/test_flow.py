import pytest
import torch
from torch import nn

from tests.models.tiny import architecture, assert_within, tiny_f5
from tts_core.models.f5.architecture import ALIGNED
from tts_core.models.f5.flow import F5
from tts_core.models.f5.ode import SamplingConfig
from tts_core.models.f5.text import Text
from tts_core.models.layers import length_mask

each_kind = pytest.mark.parametrize(
    "options",
    [{"variant": "v0"}, {"qk_norm": True, "long_skip": True}, {**ALIGNED, "local_window": 3}],
    ids=["v0", "v1", "aligned"],
)


def batch():
    durations = torch.tensor([[3, 1, 9, 0], [9, 7, 2, 5]])
    generator = torch.Generator().manual_seed(0)
    ids, mel = torch.randint(12, (2, 4), generator=generator), torch.randn(2, 23, 100, generator=generator)
    return mel, durations.sum(1), Text(ids, torch.tensor([3, 4]), durations)


def gradients(model, seed=0):
    torch.manual_seed(seed)
    model.train().zero_grad()
    total, count, _ = model(*batch())
    (total / count).backward()
    return {name: weight.grad for name, weight in model.named_parameters()}


class Oracle(nn.Module):
    """A backbone that knows the answer, and keeps what it was shown."""

    def __init__(self, clean, prediction):
        super().__init__()
        self.clean, self.prediction = clean, prediction

    def text_embed(self, text, frame_mask, drop):
        self.text_dropped = drop
        return frame_mask

    def forward(self, noisy, prompt, text, time, frame_mask, speaker):
        self.prompt, self.time = prompt, time
        return self.clean if self.prediction == "mel" else (self.clean - noisy) / (1 - time[:, None, None])


def test_span_dropout_and_time_follow_the_paper():
    model, size = F5(architecture(num_mels=1)), 20_000
    torch.manual_seed(0)
    mel, num_frames = torch.ones(size, 120, 1), torch.full((size,), 100)
    model.transformer = seen = Oracle(mel, "mel")
    count = model(mel, num_frames, Text(None, None)).masked_frames
    hidden = seen.prompt[:, :100, 0] == 0
    dropped = hidden.all(dim=1)
    spans = hidden[~dropped].int()
    assert (spans.sum(1).min(), spans.sum(1).max()) == (70, 99)
    assert (spans.diff(dim=1, prepend=torch.zeros(len(spans), 1)) == 1).sum(1).eq(1).all()  # one span each
    assert spans[:, 0].any() and spans[:, -1].any()
    assert seen.prompt[~dropped, 100:].all()  # no span reaches into the padding
    assert float(count) / size == pytest.approx(84.5, abs=0.3)
    assert float(seen.text_dropped.float().mean()) == pytest.approx(0.2, abs=0.015)
    assert dropped[seen.text_dropped].all()
    assert float(dropped[~seen.text_dropped].float().mean()) == pytest.approx(0.3, abs=0.015)
    assert_within(seen.time.quantile(torch.tensor([0.1, 0.5, 0.9])), torch.tensor([0.1, 0.5, 0.9]), 0.015)


@pytest.mark.parametrize("prediction", ["velocity", "mel"])
def test_a_perfect_backbone_has_no_loss_and_samples_the_mel(prediction):
    model, (mel, num_frames, text) = tiny_f5(prediction=prediction, normalize_mel=True), batch()
    model.mel_mean.fill_(-3)
    model.mel_std.fill_(2)
    model.transformer = Oracle((mel + 3) / 2, prediction)
    assert model(mel, num_frames, text)[0] < 1e-6
    config = SamplingConfig(4, cfg_strength=0)
    *_, end = model.trajectory(torch.randn_like(mel), mel, torch.tensor([0, 5]), num_frames, text, config)
    assert_within(end, mel, 1e-5)


@each_kind
def test_padding_does_not_reach_the_loss(options):
    model, (mel, num_frames, text) = tiny_f5(**options), batch()
    losses = []
    for padding in (0, -23):
        torch.manual_seed(0)
        losses.append(model(mel.masked_fill(~length_mask(num_frames, 23)[..., None], padding), num_frames, text)[0])
    torch.testing.assert_close(*losses)


@each_kind
@pytest.mark.parametrize("drop_all", [False, True])
def test_every_parameter_gets_a_gradient(options, drop_all, monkeypatch):
    """Even in a batch with all its text dropped: DDP would otherwise need find_unused_parameters."""
    monkeypatch.setattr("tts_core.models.f5.flow.DROP_PROMPT_AND_TEXT", float(drop_all))
    for name, gradient in gradients(tiny_f5(**options)).items():
        assert gradient is not None and gradient.isfinite().all(), name
        assert drop_all or gradient.any(), name


@each_kind
def test_activation_checkpointing_gives_the_same_gradients(options):
    model, calls = tiny_f5(**options, dropout=0.1), []
    expected = gradients(model)
    model.transformer.checkpoint_activations = True
    model.transformer.transformer_blocks[0].register_forward_pre_hook(lambda *_: calls.append(1))
    torch.testing.assert_close(gradients(model), expected)
    assert len(calls) == 2


@each_kind
def test_bf16_autocast_stays_near_fp32(options):
    model, (mel, num_frames, text) = tiny_f5(**options), batch()
    results = []
    for enabled in (False, True):
        torch.manual_seed(0)
        with torch.autocast("cpu", torch.bfloat16, enabled):
            loss = model(mel, num_frames, text).flow
            *_, end = model.trajectory(torch.randn_like(mel), mel, num_frames // 2, num_frames, text, SamplingConfig(2))
        loss.backward()
        results.append((loss.detach(), end[1].detach()))
    (loss, end), (half_loss, half_end) = results
    assert half_loss.dtype == half_end.dtype == torch.float32
    assert 0 < abs(half_loss - loss) < 0.02 * loss
    assert (half_end - end).norm() < 0.05 * end.norm()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
