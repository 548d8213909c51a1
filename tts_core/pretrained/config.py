"""The flags for reading another trainer's checkpoint."""

from dataclasses import dataclass
from pathlib import Path

from tts_core.audio.config import MelName
from tts_core.models.f5.architecture import Variant
from tts_core.text.tokenizer import Frontend


@dataclass(frozen=True)
class Hints:
    """What another trainer's checkpoint does not record."""

    vocab: Path | None = None
    """The vocabulary that it was trained with. By default, the vocab.txt beside it."""
    variant: Variant | None = None
    """F5TTS_v1_Base is v1; F5TTS_Base and F5TTS_Base_bigvgan are v0."""
    mel: MelName | None = None
    """F5TTS_Base_bigvgan has the bigvgan mel; the other releases have vocos."""
    frontend: Frontend | None = None
    """By default, pinyin if the vocabulary has toned syllables, and otherwise char."""
