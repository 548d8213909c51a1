"""The flags for reading another trainer's checkpoint."""

from dataclasses import dataclass
from pathlib import Path

from tts_core.audio.config import MelName
from tts_core.models.f5.architecture import Variant
from tts_core.text.languages import Language, SpellOutChoice
from tts_core.text.tokenizer import Frontend


@dataclass(frozen=True)
class Hints:
    """Settings that a checkpoint from another project does not record."""

    vocab: Path | None = None
    """The vocabulary file that the checkpoint was trained with. By default, the vocab.txt beside it."""
    variant: Variant | None = None
    """The architecture variant: v1 for F5TTS_v1_Base, and v0 for F5TTS_Base and F5TTS_Base_bigvgan."""
    mel: MelName | None = None
    """The mel settings: bigvgan for F5TTS_Base_bigvgan, and vocos for the other releases."""
    frontend: Frontend | None = None
    """The text front end. By default, what the vocabulary shows: pinyin, as F5-TTS uses, or char."""
    lowercase: bool | None = None
    """Whether the model was trained on lower case only. By default, import-model looks for signs of that."""
    language: Language = None
    spell_out: SpellOutChoice = None
