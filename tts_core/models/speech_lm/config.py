"""The flags of a speech LM's sampling."""

from dataclasses import dataclass

from tts_core.base.errors import UserError

MAX_NEW_TOKENS = 16384
USUAL_TEMPERATURE = 0.8


@dataclass(frozen=True)
class LmSampling:
    top_k: int = 50
    """A speech LM samples from this many of the most likely tokens. 0 is off, and 1 is greedy decoding."""
    top_p: float = 0.95
    """Nucleus sampling: of the top-k tokens, keep the fewest that hold this much of their probability. 1 is off."""
    temperature: float | None = None
    """Lower is steadier, and higher more varied. By default, the one that the LM records, which is usually 0.8."""
    repetition_penalty: float | None = None
    """Above 1, tokens that have come before are less likely. By default, that of the LM's generation config."""
    max_new_tokens: int = 1024
    """The most tokens to generate for each chunk of text. Speech that reaches it is kept, with the status truncated."""

    def __post_init__(self) -> None:
        if self.top_k < 0:
            raise UserError(f"--top-k must be 0 or more, not {self.top_k}")
        for flag, value in (("--temperature", self.temperature), ("--repetition-penalty", self.repetition_penalty)):
            if value is not None and not 0.01 <= value <= 100:
                raise UserError(f"{flag} must be from 0.01 to 100, not {value}")
        if not 0 < self.top_p <= 1:
            raise UserError(f"--top-p must be above 0 and up to 1, not {self.top_p}")
        if not 1 <= self.max_new_tokens <= MAX_NEW_TOKENS:
            raise UserError(f"--max-new-tokens must be from 1 to {MAX_NEW_TOKENS}, not {self.max_new_tokens}")
