"""Flow matching: the training objective and the sampler, around the backbone."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from tts_core.models.f5.architecture import ANY_SPEAKER, F5Architecture
from tts_core.models.f5.attention import Attention
from tts_core.models.f5.contrast import with_contrast
from tts_core.models.f5.dit import DiT
from tts_core.models.f5.harmonics import Harmonics
from tts_core.models.f5.intonation import Errors, Intonation
from tts_core.models.f5.ode import SamplingConfig, integrate
from tts_core.models.f5.prosody import Prosody
from tts_core.models.f5.text import Text
from tts_core.models.layers import length_mask, pad_to
from tts_core.runtime.compiling import bucket
from tts_core.runtime.tuned_inference import TunedNetwork

MIN_MASKED_SHARE = 0.7
DROP_PROMPT = 0.3
DROP_PROMPT_AND_TEXT = 0.2
# A predicted mel is converted to a velocity by dividing by 1 - t. These floors on 1 - t bound the loss's weight near t
# = 1, and keep the result finite for solvers that evaluate there.
_TIME_LEFT_FLOOR_TRAINING = 0.1
_TIME_LEFT_FLOOR_SAMPLING = 0.02
# A model with pitch is sampled in a few steps near the noise. It spends its training there too, rather than on fine
# detail near t = 1, which would otherwise make up most of the loss.
_TIME_LEFT_FLOOR_WITH_PITCH = 0.4
_DROP_PROMPT_AND_TEXT_WITH_PITCH = 0.12
# A model with speaker vectors mostly speaks without a prompt. With one, it also learns to do without the vector.
_DROP_PROMPT_WITH_SPEAKERS, _DROP_SPEAKER_WITH_PROMPT = 0.7, 0.5
_ONE_STEP_TIME = -1.0
"""A time that no solver asks for. Given this, a model with speaker vectors returns where all its steps would end."""
# An estimate: an evaluation takes a GPU some hundredths of a second, and compiling the backbone takes minutes.
_EVALUATIONS_TO_REPAY_COMPILING = 4000


class Losses(NamedTuple):
    flow: Tensor
    """The velocity's squared error, summed over the masked frames."""
    masked_frames: Tensor
    others: Errors
    """Those of predicting the pitch and the durations, and of speaking in one step."""


def token_tables(arch: F5Architecture) -> list[str]:
    """Returns the names of the weights that have a row for each token."""
    return ["transformer.text_embed.text_embed.weight", *["intonation.embed.weight"] * arch.pitch]


class F5(nn.Module):
    mel_mean: Tensor
    mel_std: Tensor

    def __init__(self, arch: F5Architecture) -> None:
        super().__init__()
        self.arch = arch
        self.transformer = DiT(arch)
        self.harmonics = Harmonics(arch.num_mels) if arch.pitch else None
        self.intonation = Prosody(arch) if arch.num_speakers else Intonation(arch) if arch.pitch else None
        self.tuned: TunedNetwork | None = None
        self.register_buffer("mel_mean", torch.zeros(arch.num_mels), persistent=arch.normalize_mel)
        self.register_buffer("mel_std", torch.ones(()), persistent=arch.normalize_mel)

    def forward(
        self,
        mel: Tensor,
        num_frames: Tensor,
        text: Text,
        pitch: Tensor | None = None,
        level: Tensor | None = None,
        imitated: SamplingConfig | None = None,
        is_given: bool = False,
    ) -> Losses:
        """Returns the losses of infilling a random span of each `mel` [batch, frames, mels].

        A model with pitch also takes `pitch` [batch, frames] in Hz, and the `level` [batch] of each whole utterance.
        With `imitated`, half of the batch learns to reach in one step what the model samples with those settings,
        or `mel` itself if it `is_given` as such a result.
        """
        time, share, place, prompt_draw, text_draw = torch.rand(5, len(mel), device=mel.device)
        noise = torch.randn_like(mel)
        frame_mask = length_mask(num_frames, mel.shape[1])
        clean = (mel - self.mel_mean) / self.mel_std
        span_length = (num_frames * (MIN_MASKED_SHARE + (1 - MIN_MASKED_SHARE) * share)).long().clamp(min=1)
        span_start = ((num_frames - span_length + 1) * place).long()
        span = length_mask(span_start + span_length, mel.shape[1]) & ~length_mask(span_start, mel.shape[1])
        drop_text = text_draw < (_DROP_PROMPT_AND_TEXT_WITH_PITCH if self.arch.pitch else DROP_PROMPT_AND_TEXT)
        drop_prompt = drop_text | (
            prompt_draw < (_DROP_PROMPT_WITH_SPEAKERS if self.arch.num_speakers else DROP_PROMPT)
        )
        if text.speaker is not None:
            drop_speaker = ~drop_prompt & (torch.rand_like(time) < _DROP_SPEAKER_WITH_PROMPT)
            text = text._replace(speaker=text.speaker.masked_fill(drop_speaker, ANY_SPEAKER))
        time_left_floor, others = _TIME_LEFT_FLOOR_TRAINING, {}
        if self.intonation:
            assert pitch is not None and level is not None
            others = self.intonation.losses(text, frame_mask, pitch, level)
            time, time_left_floor = 1 - (torch.pi / 2 * time).cos(), _TIME_LEFT_FLOOR_WITH_PITCH
            span = torch.where(drop_prompt[:, None], frame_mask, span)  # without a prompt, every frame is masked

        t = time[:, None, None]
        prompt = clean.masked_fill((span | drop_prompt[:, None])[..., None], 0)
        noisy, count = torch.lerp(noise, clean, t), len(mel) // 2 if imitated else 0
        if imitated and count:
            wanted = clean[:count]
            if not is_given:
                wanted = self._own_result(imitated, count, noise, mel, frame_mask & ~span, num_frames, text, pitch)
            noisy[:count], drop_text[:count] = noise[:count] * imitated.settled().noise_scale, False
            time = torch.cat([time.new_full((count,), _ONE_STEP_TIME), time[count:]])
        text_frames = self._frame_inputs(text, pitch, frame_mask, drop_text)
        output = self.transformer(noisy, prompt, text_frames, time, frame_mask, text.speaker).float()
        if count:
            others["one_step"] = (output[:count] - wanted).abs().mean(dim=-1), span[:count]
        if self.arch.prediction == "velocity":
            error = output - (clean - noise)
        else:
            error = (output - clean) / (1 - t).clamp(min=time_left_floor)
        return Losses((error.square().mean(dim=-1) * span)[count:].sum(), span[count:].sum(), others)

    @torch.no_grad()
    def _own_result(self, config: SamplingConfig, count: int, *inputs: Tensor | Text | None) -> Tensor:
        """Returns the normalised mel at the end of `trajectory`, for the first `count` items of its `inputs`."""
        *first, pitch = tree_map_only(Tensor, lambda each: each[:count], inputs)
        mel = deque(self.trajectory(*first, config=config, pitch=pitch), maxlen=1).pop()  # type: ignore[misc]
        torch.clear_autocast_cache()  # weights that were cast without a gradient would get none in this update
        return (mel - self.mel_mean) / self.mel_std

    def _frame_inputs(self, text: Text, pitch: Tensor | None, frame_mask: Tensor, drop_text: Tensor) -> Tensor:
        """The pitch is never dropped, so guidance sharpens the sounds and leaves the harmonics as they are."""
        frames = self.transformer.text_embed(text, frame_mask, drop_text)
        if not self.harmonics:
            return frames
        assert pitch is not None
        return torch.cat([self.harmonics(pad_to(pitch, frame_mask.shape[1])), frames], dim=-1)

    def trajectory(
        self,
        noise: Tensor,
        prompt: Tensor,
        prompt_frames: Tensor,
        num_frames: Tensor,
        text: Text,
        config: SamplingConfig,
        pitch: Tensor | None = None,
    ) -> Iterator[Tensor]:
        """Yields the mel [batch, frames, mels] at each time of the ODE grid, from `noise` to speech.

        `prompt` has the same shape. `prompt_frames` says which of its frames are given: the number at its start
        [batch], or a mask [batch, frames]. `num_frames`, `text` and `pitch` include the prompt.
        """
        sampling = config.settled()
        longest, noise = noise.shape[1], noise * sampling.noise_scale
        if self.tuned:
            noise, prompt = pad_to(noise, bucket(longest)), pad_to(prompt, bucket(longest))
        given = prompt_frames if prompt_frames.ndim == 2 else length_mask(prompt_frames, longest)
        known = pad_to(given, noise.shape[1])[..., None]
        frame_mask = length_mask(num_frames, noise.shape[1])
        keep = torch.zeros(len(noise), dtype=torch.bool, device=noise.device)
        prompts = torch.where(known, (prompt - self.mel_mean) / self.mel_std, 0)
        texts = self._frame_inputs(text, pitch, frame_mask, keep)
        guided, speaker = sampling.cfg_strength > 0, text.speaker
        in_one_step = self.arch.num_speakers and (sampling.num_steps, config.solver, guided) == (1, "euler", False)
        if guided:  # for CFG, the second half of the batch is unconditional: no prompt and no text
            prompts = torch.cat([prompts, torch.zeros_like(prompts)])
            texts = torch.cat([texts, self._frame_inputs(text, pitch, frame_mask, ~keep)])
            frame_mask, speaker = frame_mask.repeat(2, 1), None if speaker is None else speaker.repeat(2)

        def velocity(x: Tensor, t: float) -> Tensor:
            noisy = x.repeat(2, 1, 1) if guided else x
            time = x.new_full((1,), _ONE_STEP_TIME if in_one_step else t)
            output = (self.tuned or self.transformer)(noisy, prompts, texts, time, frame_mask, speaker)
            output = output.to(torch.float32, copy=True)  # a CUDA graph's next replay overwrites its output
            if guided:
                conditional, unconditional = output.chunk(2)
                output = conditional + sampling.cfg_strength * (conditional - unconditional)
            if self.arch.prediction == "velocity":
                return output
            return (output - x) / max(1 - t, _TIME_LEFT_FLOOR_SAMPLING)

        for x in integrate(velocity, noise, config.times(), config.solver):
            mel = with_contrast(x, sampling.contrast) * self.mel_std + self.mel_mean
            yield torch.where(known, prompt, mel)[:, :longest]

    def compile_for_sampling(
        self, device: torch.device, dtype: torch.dtype, min_calls: int = _EVALUATIONS_TO_REPAY_COMPILING
    ) -> None:
        """Compiles the whole backbone, as a CUDA graph on a GPU, once it has been evaluated `min_calls` times.

        The linear and convolution weights are cast to `dtype` once, instead of in each evaluation. So sample under
        autocast to that dtype, and neither train nor save the model afterwards.
        """
        for layer in list(self.modules()):
            if isinstance(layer, Attention):
                layer.join_projections()
        for layer in self.transformer.modules():
            if isinstance(layer, nn.Linear | nn.Conv1d):
                layer.to(dtype)
        self.tuned = TunedNetwork(self.transformer, [self.transformer], min_calls, device.type == "cuda")
