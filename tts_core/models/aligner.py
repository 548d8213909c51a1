"""A small forced aligner with a duration predictor: it finds when each token is spoken, and predicts durations."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchaudio.functional import create_dct

from tts_core.models.layers import ConvNeXtBlock, length_mask, take, token_of_frame
from tts_core.models.monotonic import monotonic_alignment_search

# As in a speech recogniser's HMM, each sound has three states: start, middle and end. With one state per token, vowels
# often lose all their frames to a neighbour.
_STATES = 3
_STATE_CHOICES = ((1, 1, 1), (1, 0, 1), (0, 1, 0))  # fewer states are used where the speech is too fast for three
_MAX_STATES_PER_FRAME = 0.75
_MIN_LOG_STD = -1.5
_STATES_AT_ONCE = 512  # a vocabulary of syllables has thousands
# These are fractions of the training run. A flat start needs a diagonal prior at first. Context is enabled late,
# because a token that sees its neighbours too early learns to model them instead of itself.
_DIAGONAL_UNTIL = 0.4
_CONTEXT_FROM = 0.6
ROOM_DIM = 80
_ROOM_KERNELS = (7, 31, 63, 31, 7)  # together they reach 67 frames, or 0.7 s, to each side


@dataclass(frozen=True)
class AlignerArchitecture:
    vocab_size: int
    num_mels: int = 100
    dim: int = 96
    num_cepstra: int = 20
    duration_depth: int = 3
    room_dim: int = 0
    """The width of the room front end, or 0 for none."""


class Alignment(NamedTuple):
    durations: Tensor
    """Each token's duration in frames, [batch, tokens]. It is at least 1, and 0 for padding."""
    loss: Tensor
    """The negative log-likelihood, averaged over feature dimensions and summed over each item's frames, [batch]."""
    misfit: Tensor
    """The mean log-likelihood in nats that a frame would gain if it could take any state of the transcript, [batch]."""


class RoomFrontEnd(nn.Module):
    """Estimates the features that noisy, reverberant speech would have if it were dry."""

    def __init__(self, num_mels: int, num_features: int, dim: int) -> None:
        super().__init__()
        self.embed = nn.Linear(2 * num_mels + num_features, dim)
        self.blocks = nn.ModuleList(ConvNeXtBlock(dim, kernel_size) for kernel_size in _ROOM_KERNELS)
        self.norm = nn.LayerNorm(dim)
        self.head = nn.Linear(dim, 2 * num_features)
        for weight in self.head.parameters():
            nn.init.zeros_(weight)

    def forward(self, mel: Tensor, features: Tensor, mask: Tensor) -> Tensor:
        """Corrects the `features` [batch, frames, features] of `mel` [batch, frames, mels]."""
        real = mask[..., None]
        mean = (mel * real).sum(dim=1, keepdim=True) / real.sum(dim=1, keepdim=True)
        # The mean spectrum shows which bands are empty or full of noise. Neither input depends on the level.
        colour = (mean - mean.amax(dim=-1, keepdim=True) + 3).expand_as(mel)
        hidden = self.embed(torch.cat([(mel - mean) / 2, colour / 8, features], dim=-1) * real)
        for block in self.blocks:
            hidden = block(hidden, mask)
        scale, shift = self.head(self.norm(hidden)).chunk(2, dim=-1)
        return (features * (1 + scale / 4) + shift) * real


class Aligner(nn.Module):
    EMBEDDINGS = ("sound_embed.weight", "duration_embed.weight")
    dct: Tensor
    sounding: Tensor
    state_choices: Tensor

    def __init__(self, arch: AlignerArchitecture, tokens: Sequence[str]) -> None:
        super().__init__()
        self.sound_embed = nn.Embedding(arch.vocab_size, arch.dim)
        self.context = ConvNeXtBlock(arch.dim, kernel_size=3)
        self.gaussians = nn.Linear(arch.dim, _STATES * 4 * arch.num_cepstra)
        self.duration_embed = nn.Embedding(arch.vocab_size, arch.dim)
        self.duration_blocks = nn.ModuleList(
            ConvNeXtBlock(arch.dim, 5, dropout=0.2) for _ in range(arch.duration_depth)
        )
        self.duration_head = nn.Sequential(nn.LayerNorm(arch.dim), nn.Linear(arch.dim, 1))
        self.room = RoomFrontEnd(arch.num_mels, 2 * arch.num_cepstra, arch.room_dim) if arch.room_dim else None
        self.flat_start()
        sounding = [any(unicodedata.category(c) in ("Ll", "Lu", "Lo", "Nd") for c in token) for token in tokens]
        self.register_buffer("sounding", torch.tensor(sounding), persistent=False)
        self.register_buffer("state_choices", torch.tensor(_STATE_CHOICES, dtype=torch.bool), persistent=False)
        self.register_buffer("dct", create_dct(arch.num_cepstra, arch.num_mels, "ortho"), persistent=False)

    def flat_start(self) -> None:
        """Resets the model to a flat start, in which every state has the same Gaussian."""
        for weight in (*self.gaussians.parameters(), *self.context.pwconv2.parameters()):
            nn.init.zeros_(weight)

    def forward(
        self,
        mel: Tensor,
        num_frames: Tensor,
        ids: Tensor,
        num_tokens: Tensor,
        progress: float = 1.0,
        in_room: Tensor | None = None,
    ) -> tuple[Alignment, Tensor, Tensor]:
        """Returns the alignment, the duration predictor's Poisson loss on it, and the room front end's squared error.

        The last two are summed over the tokens and the frames. `in_room` is `mel` as heard in a room. With it, the
        front end learns to give the features of `mel`, which are aligned as they are.
        """
        with torch.autocast(mel.device.type, enabled=False):
            x, room_loss = self.features(mel, num_frames, is_dry=in_room is not None), mel.new_zeros(())
            if in_room is not None:
                room_loss = (self.features(in_room, num_frames) - x).square().mean(dim=-1).sum()
            alignment = self.align_features(x, num_frames, ids, num_tokens, progress)
            log_durations = self.log_durations(ids, num_tokens)
        losses = F.poisson_nll_loss(log_durations, alignment.durations.float(), full=True, reduction="none")
        return alignment, (losses * length_mask(num_tokens, ids.shape[1])).sum(), room_loss

    def log_durations(self, ids: Tensor, num_tokens: Tensor) -> Tensor:
        """Returns the log of each token's predicted duration in frames, [batch, tokens]."""
        x, mask = self.duration_embed(ids), length_mask(num_tokens, ids.shape[1])
        for block in self.duration_blocks:
            x = block(x, mask)
        return self.duration_head(x).squeeze(-1) + 2  # an untrained model predicts about 7 frames

    def align(self, mel: Tensor, num_frames: Tensor, ids: Tensor, num_tokens: Tensor) -> Alignment:
        """Aligns `ids` [batch, tokens] with `mel` [batch, frames, mels]. No item may have more tokens than frames."""
        return self.align_features(self.features(mel, num_frames), num_frames, ids, num_tokens)

    def features(self, mel: Tensor, num_frames: Tensor, is_dry: bool = False) -> Tensor:
        """Returns what the Gaussians model, [batch, frames, features]. Dry speech can skip the room front end."""
        frame_mask = length_mask(num_frames, mel.shape[1])
        x = self._cepstra(mel, num_frames, frame_mask)
        return x if is_dry or self.room is None else self.room(mel, x, frame_mask)

    def align_features(
        self, x: Tensor, num_frames: Tensor, ids: Tensor, num_tokens: Tensor, progress: float = 1.0
    ) -> Alignment:
        frame_mask, token_mask = length_mask(num_frames, x.shape[1]), length_mask(num_tokens, ids.shape[1])
        states, num_states = self._states(ids, token_mask, num_frames)
        hidden = self.sound_embed(ids)
        hidden = torch.lerp(hidden, self.context(hidden, token_mask), float(progress >= _CONTEXT_FROM))
        mean, log_std = take(self.gaussians(hidden).reshape(len(ids), -1, 2 * x.shape[-1]), states).chunk(2, dim=-1)
        log_std = log_std.clamp(min=_MIN_LOG_STD)

        with torch.no_grad():
            scores = _log_likelihoods(x, mean, log_std)
            scores.masked_fill_(~length_mask(num_states, states.shape[1])[:, None], -torch.inf)
            if progress < _DIAGONAL_UNTIL:
                prior_weight = 0.01 * (1 - progress / _DIAGONAL_UNTIL) ** 2
                diagonal = torch.arange(x.shape[1], device=x.device) * (num_states / num_frames)[:, None]
                scores -= prior_weight * (diagonal[..., None] - torch.arange(states.shape[1], device=x.device)).square()
            state_durations = monotonic_alignment_search(scores, num_frames, num_states)
            path = token_of_frame(state_durations, x.shape[1])
            regret = (scores.amax(dim=-1) - scores.gather(2, path[..., None]).squeeze(-1)).where(frame_mask, 0)

        mean, log_std = take(mean, path), take(log_std, path)
        loss = ((((x - mean) * (-log_std).exp()).square() / 2 + log_std).mean(dim=-1) * frame_mask).sum(dim=1)
        durations = torch.zeros_like(ids).scatter_add(1, states // _STATES, state_durations)
        return Alignment(durations, loss, regret.sum(dim=1) / num_frames)

    def gain_without_text(self, x: Tensor, num_frames: Tensor, alignment: Alignment) -> Tensor:
        """Returns the mean log-likelihood that a frame would gain if it could be any token of the vocabulary, [batch].

        Unlike the alignment's misfit, this does not shrink with the transcript, so it can rank clips of any length.
        It is negative for a good transcript, since the free tokens have no context.
        """
        frame_mask, alone = length_mask(num_frames, x.shape[1]), self.sound_embed.weight[:, None]
        hidden = self.context(alone, torch.ones_like(alone[..., 0], dtype=torch.bool))
        best = torch.full_like(x[..., 0], -torch.inf)
        for gaussians in self.gaussians(hidden).reshape(1, -1, 2 * x.shape[-1]).split(_STATES_AT_ONCE, dim=1):
            mean, log_std = gaussians.chunk(2, dim=-1)
            best = best.maximum(_log_likelihoods(x, mean, log_std.clamp(min=_MIN_LOG_STD)).amax(dim=-1))
        return ((best * frame_mask).sum(dim=1) + alignment.loss * x.shape[-1]) / num_frames

    def _cepstra(self, mel: Tensor, num_frames: Tensor, frame_mask: Tensor) -> Tensor:
        """Returns cepstra and their deltas, with per-utterance mean and variance normalisation (CMVN).

        These features hide pitch, level and much of the speaker's identity.
        """
        # Add two frames at each end for the deltas, by repeating the first and last real frames, also over the padding.
        frames = torch.arange(-2, mel.shape[1] + 2, device=mel.device).clamp(min=0)
        wide = take(mel @ self.dct, frames.minimum(num_frames[:, None] - 1))
        deltas = 2 * (wide[:, 4:] - wide[:, :-4]) + wide[:, 3:-1] - wide[:, 1:-3]
        real, count = frame_mask[..., None], num_frames[:, None, None]
        x = torch.cat([wide[:, 2:-2], deltas], dim=-1) * real
        x = (x - x.sum(dim=1, keepdim=True) / count) * real
        return x / ((x.square().sum(dim=1, keepdim=True) / count).sqrt() + 1e-3)

    def _states(self, ids: Tensor, token_mask: Tensor, num_frames: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the states in use as `token index * 3 + state`, [batch, tokens * 3], and their number, [batch].

        Spaces and punctuation get one state. Unused states come last, as padding, since trimming them would need a GPU
        synchronisation to find the width.
        """
        choices = self.state_choices
        used = torch.where(self.sounding[ids][:, None, :, None], choices[:, None], choices[-1])
        used = (used & token_mask[:, None, :, None]).flatten(2)  # [batch, choices, tokens * 3]
        too_many = used.sum(dim=-1) > _MAX_STATES_PER_FRAME * num_frames[:, None]
        used = take(used, too_many.sum(dim=1, keepdim=True).clamp(max=len(choices) - 1))[:, 0]
        return used.int().argsort(dim=1, descending=True, stable=True), used.sum(dim=1)


def _log_likelihoods(x: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """Scores `x` [batch, frames, dim] under diagonal Gaussians [batch, states, dim], giving [batch, frames, states]."""
    precision = (-2 * log_std).exp()
    scores = torch.cat([x.square(), x], dim=-1) @ torch.cat([-precision / 2, mean * precision], dim=-1).mT
    return scores - (mean.square() * precision / 2 + log_std).sum(dim=-1)[:, None]
