"""Text conditioning: from tokens to one vector per frame."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.models.f5.architecture import F5Architecture
from tts_core.models.layers import ConvNeXtBlock, length_mask, take, token_of_frame

FILLER = 0  # the embedding's first row; token i is row i + 1


class Text(NamedTuple):
    ids: Tensor
    """[batch, tokens]"""
    lengths: Tensor
    """[batch]"""
    durations: Tensor | None = None
    """Each token's duration in frames, [batch, tokens], for aligned models. Padding and tokens outside a crop get 0."""
    phrasing: Tensor | None = None
    """Where each token stands in its sentence, [batch, tokens, features], for predicting pitch."""
    speaker: Tensor | None = None
    """The row of the speaker who says it, [batch], for a model with speaker vectors."""
    question_ends: Tensor | None = None
    """For each token of a yes-or-no question the index of its question mark, and else 0, [batch, tokens]."""
    emphasis: Tensor | None = None
    """How much each token's word is stressed, [batch, tokens]. 0 is plain, and 1 is a usual emphasis."""

    def rows(self) -> Tensor:
        return torch.where(length_mask(self.lengths, self.ids.shape[1]), self.ids + 1, FILLER)


def token_frames(count: int, frames_per_token: float) -> Tensor:
    """Returns the durations of `count` tokens at a constant rate. At 3.75 frames each, that is icefall's 4, 4, 4, 3."""
    starts = torch.arange(count + 1, dtype=torch.float64) * frames_per_token
    return (starts - 1e-6).ceil().long().diff()


def with_fillers(ids: Tensor, durations: Tensor) -> Tensor:
    """Returns one id per frame: each token on its first frame, and fillers on the rest of its frames.

    A token with a duration of zero is left out.
    """
    spread, has_frames = ids.new_full((int(durations.sum()),), FILLER - 1), durations > 0
    spread[(durations.cumsum(dim=0) - durations)[has_frames]] = ids[has_frames]
    return spread


def spread_over_frames(x: Tensor, text: Text, num_frames: int, timing: nn.Linear) -> Tensor:
    """Give each frame its token's row of `x`, plus the `timing` of its place in the token and the token's length."""
    assert text.durations is not None
    index = token_of_frame(text.durations, num_frames)
    duration = text.durations.gather(1, index).clamp(min=1)
    frames_left = text.durations.cumsum(dim=1).gather(1, index) - torch.arange(num_frames, device=x.device)
    phase = torch.pi * (frames_left - 0.5) / duration
    return take(x, index) + timing(torch.stack([phase.cos(), phase.sin(), duration.log() - 2], dim=-1))


class _TextEncoder(nn.Module):
    def __init__(self, arch: F5Architecture) -> None:
        super().__init__()
        self.text_embed = nn.Embedding(arch.vocab_size + 1, arch.text_dim)
        self.text_blocks = nn.ModuleList(ConvNeXtBlock(arch.text_dim) for _ in range(arch.text_depth))


class PaddedText(_TextEncoder):
    """The F5-TTS paper's text encoder. Tokens are padded with fillers, and the network learns the alignment itself."""

    def __init__(self, arch: F5Architecture) -> None:
        super().__init__(arch)
        self.zero_fillers = arch.variant == "v1"

    def forward(self, text: Text, frame_mask: Tensor, drop: Tensor) -> Tensor:
        """Returns [batch, frames, text_dim]. Where `drop` [batch] is true, fillers replace the tokens, for CFG."""
        num_frames, dim = frame_mask.shape[1], self.text_embed.embedding_dim
        rows = F.pad(text.rows(), (0, num_frames - text.ids.shape[1]), value=FILLER)
        x = self.text_embed(rows.masked_fill(drop[:, None], FILLER))
        if not self.text_blocks:
            return x
        rates = 1 / 10000 ** (torch.arange(0, dim, 2, device=x.device) / dim)
        angles = torch.arange(num_frames, device=x.device)[:, None] * rates
        keep = (rows != FILLER if self.zero_fillers else frame_mask)[..., None]
        x = (x + torch.cat([angles.cos(), angles.sin()], dim=-1)) * keep
        for block in self.text_blocks:
            x = block(x, frame_mask) * keep
        return x


class AlignedText(_TextEncoder):
    """A text encoder with explicit durations.

    The blocks run over the tokens. Each frame takes its token's output, plus an embedding of the token's duration and
    of the frame's position within it.
    """

    def __init__(self, arch: F5Architecture) -> None:
        super().__init__(arch)
        self.timing = nn.Linear(3, arch.text_dim)

    def forward(self, text: Text, frame_mask: Tensor, drop: Tensor) -> Tensor:
        x, token_mask = self.text_embed(text.rows()), length_mask(text.lengths, text.ids.shape[1])
        for block in self.text_blocks:
            x = block(x, token_mask)
        x = spread_over_frames(x, text, frame_mask.shape[1], self.timing)
        return torch.where(drop[:, None, None], self.text_embed.weight[FILLER], x)
