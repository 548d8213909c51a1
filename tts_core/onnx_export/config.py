"""The flags of tts-core export-onnx."""

from dataclasses import dataclass, field
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.models.f5.ode import SamplingConfig
from tts_core.pretrained.shipped import BASE
from tts_core.synthesizers.config import SpeakConfig


@dataclass(frozen=True, kw_only=True)
class OnnxFlags:
    """Write an aligned F5 voice as one ONNX graph, from tokens to waveform, for Piper and sherpa-onnx."""

    model: str = str(BASE)
    """A bundle: a folder or a hub name. By default, the base that ships with tts-core."""
    output: Path
    """The file to write, NAME.onnx. Piper's NAME.onnx.json and sherpa-onnx's tokens.txt are written beside it."""
    speaker: str | None = None
    """The name of the speaker to bake in. By default, the model's own choice."""
    prompt_audio: Path | None = None
    """A recording of the voice to bake in."""
    prompt_text: str | None = None
    """The words spoken in --prompt-audio."""
    default_prompt: bool = True
    """Without --prompt-audio, bake in the bundle's prompt. A model of one speaker needs none, and is faster without."""
    vocoder: str | None = None
    """The vocoder: mel-fit, a folder or a hub name. By default, the bundle's."""
    pitch: float = 0.0
    """Raise the voice by this many semitones, or lower it. For a model that was trained with pitch."""
    language: str | None = None
    """The code under which Home Assistant lists the voice, such as de or pt-BR. By default, that of its front end."""
    sampling: SamplingConfig = field(default_factory=SamplingConfig)

    def __post_init__(self) -> None:
        if self.output.suffix != ".onnx":
            raise UserError(f"--output must be a name that ends in .onnx, not {self.output}")

    def speak_config(self) -> SpeakConfig:
        return SpeakConfig(
            vocoder=self.vocoder,
            speaker=self.speaker,
            default_prompt=self.default_prompt,
            compile=False,
            sampling=self.sampling,
            pitch=self.pitch,
        )
