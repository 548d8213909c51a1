"""The flags of a vocoder recipe's train.py."""

from dataclasses import dataclass, field
from typing import Literal

from tts_core.audio.mel import MelName
from tts_core.checkpoint.vocoder_spec import Architecture
from tts_core.config import check_at_least
from tts_core.data.loader import DataConfig
from tts_core.distributed import LaunchConfig
from tts_core.models.bigvgan import BigVGANArchitecture
from tts_core.models.discriminators import MIN_SAMPLES
from tts_core.models.vocos import VocosArchitecture
from tts_core.tasks.adversarial import AdversarialConfig
from tts_core.train.config import TrainConfig
from tts_core.train.optim import OptimConfig

GENERATORS: dict[str, Architecture] = {
    "vocos": VocosArchitecture(),
    "vocos-tiny": VocosArchitecture(192, 384, 4),
    "bigvgan": BigVGANArchitecture(),
    "bigvgan-base": BigVGANArchitecture(512, (8, 8, 2, 2), (16, 16, 4, 4)),
    "bigvgan-tiny": BigVGANArchitecture(64, (8, 8, 4), (16, 16, 8), "1", (3,), ((1, 3),)),
}


@dataclass(frozen=True)
class ModelConfig:
    generator: Literal["vocos", "vocos-tiny", "bigvgan", "bigvgan-base", "bigvgan-tiny"] = "vocos"
    """13.5M, 0.9M, 112M, 14M and 0.1M parameters. A pretrained model keeps its own architecture."""
    mel: MelName | None = None
    """That of the acoustic model which will speak through it. By default, the generator's own."""
    pretrained_model_path: str | None = None
    """Fine-tune: a Vocos or BigVGAN folder or hub name, a bundle, or a checkpoint of ours, with its discriminators."""
    crop_samples: int = 16384
    """The length of a training example, rounded up to whole frames. --max-cuts of them make a batch."""
    gain_db: float = 3.0
    """Turn each example up or down at random by up to this much, short of clipping. Not teacher-forced ones."""
    mel_weight: float = 45.0
    stft_weight: float = 0.0
    """Of a loss on STFT magnitudes at three resolutions. It speeds up short runs; the published recipes have none."""

    def __post_init__(self) -> None:
        check_at_least(self, MIN_SAMPLES, "crop_samples")
        check_at_least(self, 0, "gain_db", "mel_weight", "stft_weight")


@dataclass(frozen=True, kw_only=True)
class VocoderFlags:
    """Train or fine-tune a vocoder."""

    train: TrainConfig
    model: ModelConfig = field(default_factory=ModelConfig)
    adversarial: AdversarialConfig = field(default_factory=AdversarialConfig)
    data: DataConfig = field(default_factory=DataConfig)
    optim: OptimConfig = field(default_factory=OptimConfig)
    launch: LaunchConfig = field(default_factory=LaunchConfig)
