"""BigVGAN (Lee et al., 2023), from the `bigvgan` package."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from torch import nn

from tts_core.audio.mel import MelConfig
from tts_core.errors import require

_ACTIVATION_REACH = 6  # samples, through its upsampling and downsampling filters
_END_REACH = 3  # of the first and the last convolution


@dataclass(frozen=True)
class BigVGANArchitecture:
    """Under the names of its config.json. The defaults are those of v2 at 24 kHz."""

    upsample_initial_channel: int = 1536
    upsample_rates: Sequence[int] = (4, 4, 2, 2, 2, 2)
    upsample_kernel_sizes: Sequence[int] = (8, 8, 4, 4, 4, 4)
    resblock: str = "1"
    resblock_kernel_sizes: Sequence[int] = (3, 7, 11)
    resblock_dilation_sizes: Sequence[Sequence[int]] = ((1, 3, 5),) * 3
    activation: str = "snakebeta"
    snake_logscale: bool = True
    use_tanh_at_final: bool = False
    use_bias_at_final: bool = False

    def build(self, mel: MelConfig) -> nn.Module:
        """With weight norm, as it is trained."""
        if math.prod(self.upsample_rates) != mel.hop_length:
            raise ValueError(f"upsample_rates {self.upsample_rates} do not multiply to the hop, {mel.hop_length}")
        settings = require("bigvgan.env", "bigvgan").AttrDict(asdict(self), num_mels=mel.num_mels)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about its weight_norm
            return require("bigvgan", "bigvgan").BigVGAN(settings)

    def context_frames(self, mel: MelConfig) -> int:
        block_reach = max(
            sum(kernel // 2 * (dilation + 1) + 2 * _ACTIVATION_REACH for dilation in dilations)
            for kernel, dilations in zip(self.resblock_kernel_sizes, self.resblock_dilation_sizes, strict=True)
        )
        frames, samples_per_frame = _END_REACH + (_END_REACH + _ACTIVATION_REACH) / mel.hop_length, 1
        for rate, kernel in zip(self.upsample_rates, self.upsample_kernel_sizes, strict=True):
            samples_per_frame *= rate
            frames += (kernel + block_reach) / samples_per_frame
        return math.ceil(frames)
