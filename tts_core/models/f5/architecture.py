"""The hyperparameters of an F5 model. A bundle stores them under `architecture`."""

from dataclasses import dataclass
from typing import Any, Literal

from tts_core.base.errors import UserError

Variant = Literal["v0", "v1"]
Conditioning = Literal["padded", "aligned"]
POSITION_CONV_GROUPS = 16
ANY_SPEAKER = 0  # the first row of a table of speakers: the voice is the prompt's. Speaker i is row i + 1


@dataclass(frozen=True)
class F5Architecture:
    """The defaults are F5-TTS v1 Base."""

    vocab_size: int
    dim: int = 1024
    depth: int = 22
    heads: int = 16
    head_dim: int = 64
    ff_mult: int = 2
    text_dim: int = 512
    text_depth: int = 4
    num_mels: int = 100
    dropout: float = 0.1
    variant: Variant = "v1"
    """v0 applies RoPE to the first head only, and its text blocks see the filler tokens.

    v1 applies RoPE to all heads, and masks the filler tokens to zero.
    """
    qk_norm: bool = False
    long_skip: bool = False

    # F5-TTS has none of the following.
    conditioning: Conditioning = "padded"
    """How text is mapped to frames.

    With padded, the tokens are padded with filler tokens to the number of frames. With aligned, each frame gets the
    token that is spoken in it.
    """
    frames_per_position: int = 1
    prediction: Literal["velocity", "mel"] = "velocity"
    """The network's target.

    A narrow network cannot pass the noise through to a velocity, but can predict the clean mel.
    """
    normalize_mel: bool = False
    local_window: int = 0
    """The radius of sliding-window attention, in positions. 0 is off.

    If it is set, half of the heads attend within the window, with RoPE. The other heads attend globally, without RoPE.
    No head then sees a relative position that it was not trained on, so a model can train on short crops.
    """
    pitch: bool = False
    """Give each frame its pitch, and learn to predict that. Such a model is also trained for sampling in few steps."""
    num_speakers: int = 0
    """The number of speakers that have a learned vector. A model with any needs no prompt. It also predicts its own
    durations, samples its timing and intonation, and learns to speak in one evaluation."""

    def __post_init__(self) -> None:
        if self.num_speakers and not self.pitch:
            raise UserError("--speaker-vectors True needs --pitch-conditioning True")
        if self.pitch and (self.conditioning, self.prediction) != ("aligned", "mel"):
            raise UserError("--pitch-conditioning True needs --conditioning aligned")
        if self.dim % POSITION_CONV_GROUPS:
            raise UserError(f"--decoder-dim must be a multiple of {POSITION_CONV_GROUPS}, not {self.dim}")

    @property
    def condition_dim(self) -> int:
        """The width of the embedding of time and speaker. At the full width, its projections are 43% of a block."""
        return 64 if self.num_speakers else self.dim

    @property
    def rotary_heads(self) -> int:
        if self.local_window:
            return (self.heads + 1) // 2
        return 1 if self.variant == "v0" else self.heads


SIZES: dict[str, dict[str, Any]] = {
    "tiny": {"dim": 128, "depth": 3, "heads": 4, "head_dim": 32, "text_dim": 64, "text_depth": 2, "dropout": 0.0},
    "mini": {"dim": 192, "depth": 4, "heads": 4, "head_dim": 48, "text_dim": 96, "text_depth": 3, "dropout": 0.0},
    "compact": {"dim": 256, "depth": 6, "heads": 4, "text_dim": 128, "text_depth": 4, "dropout": 0.0},
    "medium": {"dim": 384, "depth": 10, "heads": 6, "text_dim": 192},
    "small": {"dim": 768, "depth": 18, "heads": 12},
    "base": {},
}

# The settings that make an aligned model learn quickly.
ALIGNED: dict[str, Any] = {
    "conditioning": "aligned",
    "frames_per_position": 2,
    "prediction": "mel",
    "normalize_mel": True,
    "local_window": 32,
}
