"""Tacotron's losses and its attention coverage metric. All are masked by length, so padding values never matter."""

import torch
import torch.nn.functional as F
from torch import Tensor

from tts_core.models.layers import length_mask
from tts_core.models.tacotron.model import TAIL_FRAMES
from tts_core.train.task import Metric

_DIAGONAL_WIDTH = 0.2


def mel_error(predicted: Tensor, mel: Tensor, num_frames: Tensor) -> Metric:
    """Returns the L1 error of the log-mel spectrogram, in nats."""
    return _over_frames((predicted - mel).abs().mean(dim=-1), num_frames)


def stop_error(logits: Tensor, num_frames: Tensor) -> Metric:
    """Returns the stop token's binary cross-entropy.

    The target is 1 on the last frame and on the TAIL_FRAMES after it, however little padding the batch has.
    """
    targets = ~length_mask(num_frames - 1, logits.shape[1])
    errors = F.binary_cross_entropy_with_logits(logits, targets.float(), reduction="none")
    return _over_frames(errors, num_frames + TAIL_FRAMES)


def off_diagonal(attention: Tensor, num_frames: Tensor, num_tokens: Tensor) -> Metric:
    """Returns the guided-attention loss (Tachibana et al., 2018).

    Attention weight that has moved past the end of the text counts as far from the diagonal.
    """
    times = torch.arange(attention.shape[1], device=attention.device) / num_frames[:, None]
    places = torch.arange(attention.shape[2], device=attention.device) / num_tokens[:, None]
    nearness = (-((times[:, :, None] - places[:, None]) ** 2) / (2 * _DIAGONAL_WIDTH**2)).exp()
    return _over_frames(1 - (attention * nearness).sum(dim=-1), num_frames)


def off_alignment(attention: Tensor, num_frames: Tensor, num_tokens: Tensor, spoken: Tensor) -> Metric:
    """Returns the attention's mean log distance from the token that is `spoken` in each frame, [batch, frames].

    Unlike a cross-entropy, a distance still has a gradient while the attention is nowhere near that token.
    """
    distances = (torch.arange(attention.shape[2], device=attention.device) - spoken[..., None]).abs().log1p()
    past_the_end = (1 - attention.sum(dim=-1)) * (num_tokens[:, None] + 1 - spoken).log1p()
    return _over_frames((attention * distances).sum(dim=-1) + past_the_end, num_frames)


def coverage(attention: Tensor, num_frames: Tensor, num_tokens: Tensor) -> Metric:
    """Returns the tokens' mean peak attention weight, times the fraction of all attention that is on the text.

    It is 1 if each token has all the weight at some time, and the end mark has none. It is low for attention that is
    diffuse, gets stuck, or races to the end.
    """
    real = length_mask(num_frames, attention.shape[1])[..., None] & length_mask(num_tokens, attention.shape[2])[:, None]
    weights = attention.detach() * real
    peak, on_text = weights.amax(dim=1).sum(dim=1) / num_tokens, weights.sum(dim=(1, 2)) / num_frames
    return Metric((peak * on_text).sum(), len(attention))


def _over_frames(values: Tensor, lengths: Tensor) -> Metric:
    return Metric((values * length_mask(lengths, values.shape[1])).sum(), lengths.sum())
