"""Tacotron's sizes."""

from dataclasses import dataclass
from typing import Any

PRENET_DROPOUT = 0.5


@dataclass(frozen=True)
class TacotronArchitecture:
    """The defaults are those of TacotronS."""

    vocab_size: int
    num_mels: int = 100
    num_voices: int = 1
    max_reduction: int = 2
    """The largest reduction factor, which is the number of frames per decoder step."""
    embedding_dim: int = 256
    prenet_dim: int = 128
    """The width of the prenets' outputs and of the CBHG. Prenet hidden layers and the encoder output are twice that."""
    bank_size: int = 16
    attention_rnn_dim: int = 256
    attention_dim: int = 128
    decoder_dim: int = 512
    postnet_dim: int = 512
    encoder_dropout: float = PRENET_DROPOUT
    """The dropout of the encoder's prenet, which stays on at inference."""

    @property
    def memory_dim(self) -> int:
        return 2 * self.prenet_dim


SIZES: dict[str, dict[str, Any]] = {
    "tiny": {
        "embedding_dim": 64,
        "prenet_dim": 48,
        "bank_size": 5,
        "attention_rnn_dim": 96,
        "attention_dim": 48,
        "decoder_dim": 128,
        "postnet_dim": 32,
    },
    "small": {
        "embedding_dim": 128,
        "prenet_dim": 96,
        "bank_size": 5,
        "attention_rnn_dim": 128,
        "attention_dim": 64,
        "decoder_dim": 192,
        "postnet_dim": 48,
    },
    "base": {},
}
