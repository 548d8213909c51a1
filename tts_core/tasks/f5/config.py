"""The flags of an F5 recipe's train.py."""

import logging
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tts_core.base.errors import UserError
from tts_core.base.flags import check_at_least
from tts_core.models.f5.architecture import Conditioning, F5Architecture
from tts_core.models.f5.ode import SamplingConfig
from tts_core.pretrained.config import Hints
from tts_core.tasks.config import TaskFlags

if TYPE_CHECKING:
    from tts_core.specs.f5 import BaseF5Spec

Size = Literal["tiny", "mini", "compact", "medium", "small", "base"]
REHEARSAL_PERIOD = 3
"""Where fine-tuning keeps speakers that the corpus lacks, one update in so many goes to them."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class F5Config:
    size: Size = "base"
    """The model size: 1M, 3M, 7M or 23M parameters, or F5-TTS's Small (159M) or Base (337M). A pretrained model
    keeps its own size."""
    conditioning: Conditioning = "padded"
    """How the input tokens are laid out in time. padded pads them to the mel's length, as in the F5-TTS paper. aligned
    repeats each for its duration and learns in minutes, but for text it needs cuts from tts-core align."""
    _: KW_ONLY
    pitch_conditioning: bool | None = None
    """Give a new aligned model each frame's pitch. By default, if it reads text and the cuts have pitch labels."""
    speaker_vectors: bool = False
    """Give a new model with pitch a vector for each speaker. It then needs no prompt, and speaks in one evaluation."""
    use_cosyvoice_semantic_token: bool = False
    """Condition on the cuts' semantic tokens instead of their text, whichever tokenizer made them."""
    decoder_dim: int | None = None
    """Overrides the size's width."""
    nhead: int | None = None
    """Overrides the size's number of heads."""
    num_decoder_layers: int | None = None
    """Overrides the size's depth."""
    tokens: Path | None = None
    """The corpus's vocabulary. By default, DATA_DIR/lang/tokens.txt, where DATA_DIR is the parent of --manifest-dir."""
    crop_duration: float = 0.0
    """Train an aligned model on random crops of this many seconds. 0 is off."""
    checkpoint_activations: bool = False
    """Recompute the blocks in the backward pass, to save memory."""
    pretrained_model_path: str | None = None
    """The model to fine-tune: a bundle, or a checkpoint of tts-core, F5-TTS, icefall or f5-tts-mlx, by path or hub
    name."""
    continue_training: bool = False
    """Also take over the optimizer state and update count of an F5-TTS or icefall training checkpoint."""
    decay_to_pretrained: float = 0.0
    """A weight decay towards the pretrained weights, which keeps a little speech from being learned by heart."""
    hints: Hints = field(default_factory=Hints)
    """Settings that another project's checkpoint does not record. --variant and --mel also apply to a new model."""
    vocoder: str | None = None
    """The bundle's default vocoder. By default, BigVGAN v2 for the bigvgan mel, and otherwise mel-fit."""
    store_prompt: bool | None = None
    """Keep one training recording of each speaker in the bundle, as a prompt. By default, as the run last chose, or
    else True. A model with speaker vectors keeps none."""
    default_num_steps: int | None = None
    """The --num-steps that the bundle records, for synthesis without that flag. By default, what suits the model."""
    default_cfg_strength: float | None = None
    """The --cfg-strength that the bundle records."""
    default_noise_scale: float | None = None
    """The --noise-scale that the bundle records."""
    default_contrast: float | None = None
    """The --contrast that the bundle records."""

    def __post_init__(self) -> None:
        check_at_least(self, 1, "decoder_dim", "nhead", "num_decoder_layers")
        check_at_least(self, 0, "crop_duration", "decay_to_pretrained")
        self.default_sampling()

    def default_sampling(self) -> SamplingConfig:
        """The settings given for the bundle to record."""
        try:
            return SamplingConfig(
                num_steps=self.default_num_steps,
                cfg_strength=self.default_cfg_strength,
                noise_scale=self.default_noise_scale,
                contrast=self.default_contrast,
            )
        except UserError as error:
            raise UserError(str(error).replace("--", "--default-", 1)) from error

    def pretrained_spec(self) -> "BaseF5Spec | None":
        from tts_core.pretrained.f5.read import read_pretrained

        return read_pretrained(self.pretrained_model_path, self.hints).spec if self.pretrained_model_path else None

    def pretrained_architecture(self) -> F5Architecture | None:
        return spec.arch if (spec := self.pretrained_spec()) else None


@dataclass(frozen=True)
class SampleConfig:
    """The sample that is synthesized every --sample-interval.

    By default, a validation cut's text, with another cut as the prompt.
    """

    sample_text: str | None = None
    sample_prompt_audio: Path | None = None
    sample_prompt_text: str | None = None
    sample_duration: float | None = None
    sample_vocoder: str = "mel-fit"
    sample_asr: str | None = None
    """Also log the sample's WER and CER with this ASR model, such as openai/whisper-base."""
    sample_language: str | None = None
    sample_spell_digits: bool = False
    """Read digits one by one when scoring the sample, like --spell-digits of tts-core score."""


@dataclass(frozen=True, kw_only=True)
class F5TaskConfig(TaskFlags):
    """Every setting of training F5. `F5Flags` adds the method that builds the task."""

    model: F5Config = field(default_factory=F5Config)
    samples: SampleConfig = field(default_factory=SampleConfig)


def takes_pitch(flags: F5TaskConfig) -> bool:
    """Returns whether the flags and the prepared corpus allow a new model with pitch conditioning."""
    from tts_core.checkpoint.store import newest_checkpoint
    from tts_core.data.pitch import PITCH

    model = flags.model
    if model.pitch_conditioning is False or model.conditioning != "aligned" or model.use_cosyvoice_semantic_token:
        return False
    if not all(PITCH in (cut.custom or {}) for cut in flags.data.first_cuts("train", 1)):
        log.info("%s has no pitch labels, so the model gets no pitch conditioning", flags.data.manifest_dir)
        return False
    if model.pitch_conditioning is None and (resumed := newest_checkpoint(flags.train.exp_dir)):
        return bool(resumed[1].get("blueprint", {}).get("config", {}).get("architecture", {}).get("pitch"))
    return True
