"""Tacotron: from tokens to a mel spectrogram, with teacher forcing or autoregressively."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import torch
import torch.nn.functional as F
from torch import Generator, Tensor, nn

from tts_core.audio.mel import MAGNITUDE_FLOOR
from tts_core.models.layers import length_mask, take
from tts_core.models.tacotron.architecture import TacotronArchitecture
from tts_core.models.tacotron.decoder import Decoder, Memory
from tts_core.models.tacotron.layers import CBHG, Postnet, Prenet
from tts_core.models.tacotron.noise import Noise, StepNoise
from tts_core.runtime.tuned_inference import TunedNetwork

TAIL_FRAMES = 8
"""Teacher forcing runs this many frames past each item, on copies of its last frame, to train the stop token."""
GRACE_FRAMES = 40
"""The number of frames that the speech may continue once attention has moved past the text."""
_LAST_TOKENS = 3
_MIN_ATTENTION_MASS = 0.01
_STEPS_BETWEEN_CHECKS = 16

StopReason = Literal["stop token", "attention", "limit"]


class Text(NamedTuple):
    ids: Tensor
    """[batch, tokens]"""
    num_tokens: Tensor
    voices: Tensor
    """[batch]"""


class Prediction(NamedTuple):
    coarse: Tensor
    """[batch, frames, mels], before the postnet."""
    mel: Tensor
    stop_logits: Tensor
    """[batch, frames + TAIL_FRAMES]"""
    attention: Tensor
    """[batch, frames, tokens + 1]. Each text is followed by an end-of-text token."""


class GeneratedMel(NamedTuple):
    mel: Tensor
    """[frames, mels]"""
    attention: Tensor
    """[frames, tokens + 1]"""
    ended_by: StopReason


class Tacotron(nn.Module):
    mel_mean: Tensor
    mel_std: Tensor
    reduction: Tensor
    """The reduction factor last trained with. It is a buffer, so that every checkpoint decodes with its own."""

    def __init__(self, arch: TacotronArchitecture) -> None:
        super().__init__()
        self.arch = arch
        self.embedding = nn.Embedding(arch.vocab_size + 1, arch.embedding_dim)  # the last row is the end-of-text token
        self.prenet = Prenet(arch.embedding_dim, arch.prenet_dim)
        self.cbhg = CBHG(arch.prenet_dim, arch.bank_size)
        self.voices = nn.Parameter(torch.zeros(arch.num_voices, arch.memory_dim))
        self.decoder = Decoder(arch)
        self.tuned: TunedNetwork | None = None
        self.postnet = Postnet(arch.num_mels, arch.postnet_dim)
        self.register_buffer("mel_mean", torch.zeros(arch.num_mels))
        self.register_buffer("mel_std", torch.ones(()))
        self.register_buffer("reduction", torch.tensor(arch.max_reduction))

    def forward(
        self, text: Text, mel: Tensor, num_frames: Tensor, reduction: int, generators: Sequence[Generator] | None = None
    ) -> Prediction:
        """Predicts each group of `reduction` frames of `mel` [batch, frames, mels] from the true frame before it."""
        memory, noise = self._encode(text, generators)
        size = mel.shape[1]
        fed = torch.arange(reduction - 1, size + TAIL_FRAMES - 1, reduction, device=mel.device)
        frames = self._normalized(take(mel, fed.minimum(num_frames[:, None] - 1))).transpose(0, 1)
        frames = torch.cat([self._go_frame(len(mel))[None], frames])
        outputs, weights = self.decoder.teacher_forced(frames, noise.for_steps(len(frames)), memory)
        outputs = outputs[:, :, :reduction].transpose(0, 1).flatten(1, 2)
        coarse = outputs[:, :size, :-1]
        return Prediction(
            self._denormalized(coarse),
            self._with_postnet(coarse, num_frames),
            outputs[:, : size + TAIL_FRAMES, -1],
            weights.transpose(0, 1).repeat_interleave(reduction, dim=1)[:, :size],
        )

    @torch.no_grad()
    def generate(
        self,
        text: Text,
        max_frames: Sequence[int],
        generators: Sequence[Generator],
        stop_threshold: float | None = None,
    ) -> list[GeneratedMel]:
        """Generates a mel for each item, autoregressively.

        An item stops when its stop probability exceeds `stop_threshold`. Without a threshold, the stop token is
        sampled.
        """
        memory, noise = self._encode(text, generators)
        reduction, state, frame = int(self.reduction), self.decoder.start(memory), self._go_frame(len(text.ids))
        limits = torch.tensor(max_frames, device=frame.device)
        stop_at, attention_end = limits + 1, limits + 1  # lengths, in frames
        outputs: list[Tensor] = []
        weights: list[Tensor] = []
        while (done := len(outputs) * reduction) < int(limits.minimum(stop_at).minimum(attention_end).max()):
            drawn = noise.for_steps(_STEPS_BETWEEN_CHECKS)
            for step in map(StepNoise._make, zip(*drawn, strict=True)):
                output, state = (self.tuned or self.decoder)(frame, step, state, memory)
                frame = output[:, reduction - 1, :-1].contiguous()
                outputs.append(output[:, :reduction])
                weights.append(state.attention.weights[:, None].expand(-1, reduction, -1))
            new_outputs, new_weights = (torch.cat(each[-_STEPS_BETWEEN_CHECKS:], dim=1) for each in (outputs, weights))
            draws = drawn.stop[..., :reduction].transpose(0, 1).flatten(1)
            threshold = (
                _stop_thresholds(draws, new_weights, text.num_tokens) if stop_threshold is None else stop_threshold
            )
            stop_at = _earlier(stop_at, new_outputs[..., -1].sigmoid() > threshold, done + 1)
            attention_end = _earlier(attention_end, new_weights.sum(dim=-1) < _MIN_ATTENTION_MASS, done + GRACE_FRAMES)

        lengths, causes = torch.stack([stop_at, attention_end, limits]).min(dim=0)
        mels, attention = self._with_postnet(torch.cat(outputs, dim=1)[..., :-1], lengths), torch.cat(weights, dim=1)
        sizes = zip(lengths.tolist(), text.num_tokens.tolist(), causes.tolist(), strict=True)
        return [
            GeneratedMel(mels[row, :frames], attention[row, :frames, : tokens + 1], get_args(StopReason)[cause])
            for row, (frames, tokens, cause) in enumerate(sizes)
        ]

    def compile_for_inference(self, min_calls: int) -> None:
        """Compiles the decoder's step after `min_calls` steps."""
        self.tuned = TunedNetwork(self.decoder, [self.decoder], min_calls)

    def _encode(self, text: Text, generators: Sequence[Generator] | None) -> tuple[Memory, Noise]:
        ids = F.pad(text.ids, (0, 1)).scatter(1, text.num_tokens[:, None], self.arch.vocab_size)
        mask = length_mask(text.num_tokens + 1, ids.shape[1])
        noise = Noise(self.arch, mask, generators)
        values = self.cbhg(self.prenet(self.embedding(ids), noise.for_tokens()), mask)
        return self.decoder.attention.memory(values + self.voices[text.voices, None], mask), noise

    def _go_frame(self, batch: int) -> Tensor:
        return self._normalized(self.mel_mean.new_full((batch, self.arch.num_mels), math.log(MAGNITUDE_FLOOR)))

    def _with_postnet(self, coarse: Tensor, num_frames: Tensor) -> Tensor:
        return self._denormalized(coarse + self.postnet(coarse, length_mask(num_frames, coarse.shape[1])))

    def _normalized(self, mel: Tensor) -> Tensor:
        return (mel - self.mel_mean) / self.mel_std

    def _denormalized(self, mel: Tensor) -> Tensor:
        return mel * self.mel_std + self.mel_mean


def _stop_thresholds(draws: Tensor, weights: Tensor, num_tokens: Tensor) -> Tensor:
    """Returns the thresholds [batch, frames] for sampling the stop token, given uniform `draws` of that shape.

    Until attention reaches the last three tokens, stopping also needs p > 0.5. Otherwise small stop probabilities would
    add up over a long text.
    """
    early = (weights * length_mask(num_tokens - _LAST_TOKENS, weights.shape[2])[:, None]).sum(dim=-1) > 0.5
    return torch.where(early, draws.clamp(min=0.5), draws)


def _earlier(known: Tensor, events: Tensor, offset: int) -> Tensor:
    """Returns the smaller of `known` [batch] and `offset` plus the index of the first true `events` [batch, frames]."""
    times = offset + torch.arange(events.shape[1], device=events.device)
    return torch.where(events, times, known[:, None]).amin(dim=1).minimum(known)
