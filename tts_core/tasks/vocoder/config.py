"""The flags of a vocoder recipe's train.py."""

from dataclasses import dataclass, field
from typing import Literal

from tts_core.audio.config import MelName
from tts_core.base.flags import check_at_least
from tts_core.tasks.config import AdversarialConfig, TaskFlags


@dataclass(frozen=True)
class VocoderConfig:
    generator: Literal["vocos", "vocos-tiny", "bigvgan", "bigvgan-base", "bigvgan-tiny"] = "vocos"
    """The generator. The choices have 13.5M, 0.9M, 112M, 14M and 0.1M parameters. A pretrained model keeps its own
    architecture."""
    mel: MelName | None = None
    """The mel settings, which must match the acoustic model's. By default, those published for the generator."""
    pretrained_model_path: str | None = None
    """The model to fine-tune: a Vocos or BigVGAN folder or hub name, a bundle, or a tts-core checkpoint, which also
    supplies its discriminators."""
    crop_samples: int = 16384
    """The length of a training example, rounded up to whole frames. --max-cuts of them make a batch."""
    gain_db: float = 3.0
    """The maximum random gain, up or down, applied to each example without clipping. Teacher-forced examples get
    none."""
    mel_weight: float = 45.0
    stft_weight: float = 0.0
    """The weight of a multi-resolution STFT magnitude loss. It speeds up short runs; the published recipes have
    none."""

    def __post_init__(self) -> None:
        check_at_least(self, 0, "gain_db", "mel_weight", "stft_weight")


@dataclass(frozen=True, kw_only=True)
class VocoderTaskConfig(TaskFlags):
    """Every setting of training a vocoder. `VocoderFlags` adds the method that builds the task."""

    model: VocoderConfig = field(default_factory=VocoderConfig)
    adversarial: AdversarialConfig = field(default_factory=AdversarialConfig)
