"""The DiT backbone, which makes one prediction per frame from the noisy mel, prompt mel, text and flow time."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from tts_core.models.f5.architecture import POSITION_CONV_GROUPS, F5Architecture
from tts_core.models.f5.attention import Rotary
from tts_core.models.f5.blocks import DiTBlock, Modulation, modulate
from tts_core.models.f5.harmonics import NUM_PITCH_SCALARS
from tts_core.models.f5.prosody import speaker_table
from tts_core.models.f5.text import AlignedText, PaddedText
from tts_core.models.layers import convolve

_INITIAL_RIPPLE_DEPTH = 0.3  # normalized mels are about half the size of log-mels


class TimeEmbedding(nn.Module):
    def __init__(self, dim: int, top_rate: float, num_rates: int = 128) -> None:
        super().__init__()
        self.top_rate, self.num_rates = top_rate, num_rates
        self.time_mlp = nn.Sequential(nn.Linear(2 * num_rates, dim), nn.SiLU(), nn.Linear(dim, dim))

    def forward(self, time: Tensor) -> Tensor:
        rates = (torch.arange(self.num_rates, device=time.device) * -(math.log(10000) / (self.num_rates - 1))).exp()
        angles = self.top_rate * time[:, None] * rates
        return self.time_mlp(torch.cat([angles.sin(), angles.cos()], dim=-1))


class ConvPosition(nn.Module):
    def __init__(self, dim: int, kernel_size: int) -> None:
        super().__init__()
        # The keys are the indices that F5-TTS's Sequential gives them, with the activations in between.
        self.conv1d = nn.ModuleDict(
            {name: nn.Conv1d(dim, dim, kernel_size, 1, kernel_size // 2, groups=POSITION_CONV_GROUPS) for name in "02"}
        )

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        for conv in self.conv1d.values():
            assert isinstance(conv, nn.Conv1d)
            # Frames that lie a multiple of 4 KiB apart compete for the same cache sets, which halves a CPU's speed.
            channels_first = x.is_cpu and conv.in_channels % 1024 == 0
            x = F.mish(conv((x * mask[..., None]).mT).mT if channels_first else convolve(conv, x, mask))
        return x


class InputEmbedding(nn.Module):
    def __init__(self, arch: F5Architecture) -> None:
        super().__init__()
        pitch_dim = arch.num_mels + NUM_PITCH_SCALARS if arch.pitch else 0
        self.proj = nn.Linear(arch.frames_per_position * (2 * arch.num_mels + pitch_dim + arch.text_dim), arch.dim)
        self.conv_pos_embed = ConvPosition(arch.dim, kernel_size=31 // arch.frames_per_position | 1)

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        x = self.proj(inputs)
        return x + self.conv_pos_embed(x, mask)


class DiT(nn.Module):
    def __init__(self, arch: F5Architecture) -> None:
        super().__init__()
        self.arch = arch
        self.checkpoint_activations = False
        # F5-TTS's fastest sinusoids act as noise until a model has learned to ignore them, which a short run cannot.
        self.time_embed = TimeEmbedding(arch.condition_dim, top_rate=30 if arch.pitch else 1000)
        self.speaker_embed = speaker_table(arch, arch.condition_dim) if arch.num_speakers else None
        self.text_embed = AlignedText(arch) if arch.conditioning == "aligned" else PaddedText(arch)
        self.input_embed = InputEmbedding(arch)
        self.rotary_embed = Rotary(arch)
        self.transformer_blocks = nn.ModuleList(DiTBlock(arch) for _ in range(arch.depth))
        self.long_skip_connection = nn.Linear(2 * arch.dim, arch.dim, bias=False) if arch.long_skip else None
        self.norm_out = Modulation(arch, 2)
        self.proj_out = nn.Linear(arch.dim, arch.frames_per_position * arch.num_mels * (2 if arch.pitch else 1))
        nn.init.zeros_(self.proj_out.weight)
        nn.init.zeros_(self.proj_out.bias)

    def forward(
        self,
        noisy: Tensor,
        prompt: Tensor,
        text: Tensor,
        time: Tensor,
        frame_mask: Tensor,
        speaker: Tensor | None = None,
    ) -> Tensor:
        """Returns the predicted velocity or mel. It, `noisy` and `prompt` are [batch, frames, mels].

        `text` is the output of `text_embed`, after the features from `Harmonics` if the model has pitch. `time` is
        [batch], or [1] if all items share it. `speaker` is that of `Text`.
        """
        batch, num_frames, num_mels = noisy.shape
        stride = self.arch.frames_per_position
        inputs = torch.cat([noisy, prompt, text], dim=-1)
        if stride > 1:  # an odd last frame shares its position with padding
            inputs = F.pad(inputs * frame_mask[..., None], (0, 0, 0, -num_frames % stride))
            inputs = inputs.unflatten(1, (-1, stride)).flatten(2)
        mask = frame_mask[:, ::stride]

        x = first = self.input_embed(inputs, mask).float()  # the residual stream stays fp32 under autocast
        time, geometry = self.time_embed(time), self.rotary_embed(mask)
        if self.speaker_embed:
            time = time + self.speaker_embed(speaker)
        for block in self.transformer_blocks:
            if self.checkpoint_activations and self.training:
                x = checkpoint(block, x, time, geometry, use_reentrant=False)
            else:
                x = block(x, time, geometry)
        if self.long_skip_connection is not None:
            x = self.long_skip_connection(torch.cat([x, first], dim=-1))
        scale, shift = self.norm_out(time)
        output = self.proj_out(modulate(x, shift, scale)).reshape(batch, x.shape[1] * stride, -1)[:, :num_frames]
        if not self.arch.pitch:
            return output
        envelope, ripple_depth = output.chunk(2, dim=-1)
        return envelope + (ripple_depth + _INITIAL_RIPPLE_DEPTH) * text[..., :num_mels]

    def blocks(self) -> list[nn.Module]:
        """Returns the blocks to compile for training. Each compiles separately, so DDP can all-reduce in between."""
        return [*self.text_embed.text_blocks, self.input_embed, *self.transformer_blocks]

    def hidden_matrices(self) -> list[nn.Parameter]:
        """Returns the attention and feed-forward weight matrices, which Muon updates."""
        named = self.transformer_blocks.named_parameters()
        return [weight for name, weight in named if weight.ndim == 2 and "attn_norm" not in name]
