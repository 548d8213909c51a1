"""The hyperparameters of a SpeechTokenizer, named as in upstream's config.json."""

import math
from dataclasses import dataclass
from typing import Literal

from tts_core.base.errors import UserError

_LIMITS = {
    "sample_rate": (1000, 384_000),
    "n_filters": (2, 4096),
    "dimension": (1, 65_536),
    "semantic_dimension": (1, 65_536),
    "n_residual_layers": (0, 16),
    "residual_kernel_size": (1, 255),
    "dilation_base": (1, 16),
    "lstm_layers": (0, 16),
    "n_q": (1, 256),
    "codebook_size": (2, 65_536),
}


@dataclass(frozen=True)
class CodecArchitecture:
    """The defaults are the published model's, with 104M weights."""

    sample_rate: int = 16000
    n_filters: int = 64
    """The number of channels at the waveform's rate. Each downsampling stage doubles it."""
    strides: tuple[int, ...] = (8, 5, 4, 2)
    """The strides, in the decoder's order. Their product is the hop length."""
    dimension: int = 1024
    """The dimension of a codebook vector."""
    semantic_dimension: int = 768
    """The dimension of the teacher's features."""
    n_residual_layers: int = 1
    residual_kernel_size: int = 3
    dilation_base: int = 2
    lstm_layers: int = 2
    bidirectional: bool = True
    """Whether the encoder's LSTM is bidirectional."""
    activation: Literal["ELU", "Snake"] = "ELU"
    n_q: int = 8
    """The number of RVQ layers (codebooks)."""
    codebook_size: int = 1024

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            if not isinstance(value := getattr(self, name), int) or not low <= value <= high:
                raise UserError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
        if not 1 <= len(self.strides) <= 8 or not all(isinstance(each, int) and each > 0 for each in self.strides):
            raise UserError(f"strides must be 1 to 8 positive whole numbers, not {list(self.strides)}")
        if self.activation not in ("ELU", "Snake"):
            raise UserError(f"activation must be ELU or Snake, not {self.activation!r}")

    @property
    def hop_length(self) -> int:
        return math.prod(self.strides)

    @property
    def frame_shift_s(self) -> float:
        return self.hop_length / self.sample_rate

    def num_frames(self, num_samples: int) -> int:
        return math.ceil(num_samples / self.hop_length)
