"""Everything that a recipe's scripts import. Nothing here imports torch before the flags are parsed."""

from dataclasses import replace

from tts_core.base.flags import parse_flags
from tts_core.cli import synthesize
from tts_core.data.config import DataConfig
from tts_core.models.f5.ode import SamplingConfig
from tts_core.models.speech_lm.config import LmSampling
from tts_core.models.speech_tokenizer.architecture import CodecArchitecture
from tts_core.pretrained.config import Hints
from tts_core.runtime.config import LaunchConfig
from tts_core.runtime.threads import spin_briefly
from tts_core.speaking.flags import InferFlags
from tts_core.speaking.llm_f5_flags import LlmF5InferFlags
from tts_core.synthesizers.config import SpeakConfig
from tts_core.tasks.codec.config import CodecConfig, LossConfig
from tts_core.tasks.config import AdversarialConfig, TaskFlags
from tts_core.tasks.f5.config import F5Config, SampleConfig, Size, takes_pitch
from tts_core.tasks.flags import CodecFlags, F5Flags, LmFlags, TacotronFlags, VocoderFlags
from tts_core.tasks.speech_lm.config import LmConfig
from tts_core.tasks.tacotron.config import TacotronConfig
from tts_core.tasks.vocoder.config import VocoderConfig
from tts_core.tasks.voice_plans import VOICE_DEFAULTS, VoiceFlags, voice_defaults_for
from tts_core.train.config import OptimConfig, TrainConfig

__all__ = [
    "VOICE_DEFAULTS",
    "AdversarialConfig",
    "CodecArchitecture",
    "CodecConfig",
    "CodecFlags",
    "DataConfig",
    "F5Config",
    "F5Flags",
    "Hints",
    "InferFlags",
    "LaunchConfig",
    "LlmF5InferFlags",
    "LmConfig",
    "LmFlags",
    "LmSampling",
    "LossConfig",
    "OptimConfig",
    "SampleConfig",
    "SamplingConfig",
    "Size",
    "SpeakConfig",
    "TacotronConfig",
    "TacotronFlags",
    "TrainConfig",
    "VocoderConfig",
    "VocoderFlags",
    "VoiceFlags",
    "parse_flags",
    "run_inference",
    "run_training",
    "takes_pitch",
    "voice_defaults_for",
]

spin_briefly()  # on import, since a script may load torch before it calls anything here


def run_training(flags: TaskFlags) -> None:
    """On every rank, build the task that the flags describe, and train it on their manifests."""
    from tts_core.runtime.distributed import launch
    from tts_core.tasks.run import train_rank

    launch(train_rank, flags, flags.launch)


def run_inference(flags: InferFlags) -> None:
    """Run tts-core synthesize. --text or --source-audio replaces the recipe's default test set."""
    synthesize.run(replace(flags, input=None, output_dir=None) if flags.is_single else flags)
