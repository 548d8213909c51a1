"""The flags of a k-means tokenizer."""

from dataclasses import dataclass

from tts_core.base.flags import check_at_least


@dataclass(frozen=True)
class KMeansConfig:
    encoder: str = "facebook/hubert-base-ls960"
    """The speech encoder, in transformers format: a hub name or a folder."""
    layer: str = "6"
    """The index of the hidden state to use, where 0 is the input of the first layer; or avg for the mean of all."""
    num_codes: int = 500
    frames_per_token: int = 2
    """The number of encoder frames that are averaged into one token. 2 turns 50 Hz into 25 Hz."""
    seed: int = 0
    pad_to_window: bool = True
    """Pad the audio to Whisper's 30 s, as in its training. False is several times faster on short cuts."""

    def __post_init__(self) -> None:
        check_at_least(self, 2, "num_codes")
        check_at_least(self, 1, "frames_per_token")
