"""The specification of a semantic tokenizer's output: vocabulary size, token rate and identity."""

from collections.abc import Sequence
from dataclasses import dataclass

from tts_core.audio.config import MelConfig
from tts_core.base.errors import UserError

_SLACK_S = 0.15  # encoders differ by a few frames in how they treat the ends


@dataclass(frozen=True)
class TokenSpec:
    name: str
    vocab_size: int
    rate_hz: float
    digest: str | None = None
    """A hash of the tokenizer's weights. It is None for other projects' files, which do not record one."""

    def __post_init__(self) -> None:
        if not 1 <= self.rate_hz <= 1000:
            raise UserError(f"{self.name} would make {self.rate_hz:g} tokens a second; the limits are 1 and 1000")

    def __str__(self) -> str:
        weights = f", weights {self.digest}" if self.digest else ""
        return f"{self.name} ({self.vocab_size} codes at {self.rate_hz:g} Hz{weights})"

    def frames_per_token(self, mel: MelConfig) -> float:
        return mel.sample_rate / mel.hop_length / self.rate_hz

    def is_same(self, other: "TokenSpec") -> bool:
        same_weights = self.digest == other.digest or None in (self.digest, other.digest)
        return same_weights and (self.name, self.vocab_size, self.rate_hz) == (
            other.name,
            other.vocab_size,
            other.rate_hz,
        )

    def check_same(self, other: "TokenSpec", source: str) -> None:
        """Raises a UserError unless `other`, the spec found in `source`, describes the same tokens."""
        if not self.is_same(other):
            raise UserError(f"{source} has the tokens of {other}, where those of {self} are needed")

    def check(self, tokens: Sequence[int], duration_s: float | None, source: str) -> None:
        """Raises a UserError if this tokenizer cannot have made `tokens` from audio of that duration."""
        if not tokens:
            raise UserError(f"{source} has no semantic tokens")
        if outside := [token for token in tokens if not 0 <= token < self.vocab_size]:
            raise UserError(f"{source} has the token {outside[0]}, which is not one of {self}")
        if duration_s is not None and abs(len(tokens) - duration_s * self.rate_hz) > 1 + _SLACK_S * self.rate_hz:
            raise UserError(
                f"{source} has {len(tokens)} tokens, and its {duration_s:.2f} s make {duration_s * self.rate_hz:.0f} "
                f"at {self.rate_hz:g} Hz: they are of other audio, or of another tokenizer"
            )


S3_TOKENS = {
    spec.name: spec
    for spec in (
        TokenSpec("speech_tokenizer_v1", 4096, 50.0),
        TokenSpec("speech_tokenizer_v1_25hz", 4096, 25.0),
        TokenSpec("speech_tokenizer_v2_25hz", 6561, 25.0),
    )
}
COSYVOICE2 = S3_TOKENS["speech_tokenizer_v2_25hz"]
"""The tokens that icefall's cuts and models use."""
