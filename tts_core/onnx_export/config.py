"""The flags of tts-core export-onnx."""

from dataclasses import dataclass
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.pretrained.shipped import BASE
from tts_core.synthesizers.config import VoiceConfig


@dataclass(frozen=True, kw_only=True)
class OnnxFlags(VoiceConfig):
    """Write an aligned F5 voice as one ONNX graph, from tokens to waveform, for Piper and sherpa-onnx.

    It holds all the model's speakers, unless --speaker or --prompt-audio chooses one voice.
    """

    model: str = str(BASE)
    """A bundle: a folder or a hub name. By default, the base that ships with tts-core."""
    output: Path
    """The file to write, NAME.onnx. Piper's NAME.onnx.json and sherpa-onnx's tokens.txt are written beside it."""
    prompt_audio: Path | None = None
    """A recording of the voice to bake in."""
    prompt_text: str | None = None
    """The words spoken in --prompt-audio."""
    default_prompt: bool = True
    """Without --prompt-audio, bake in the bundle's own. A model of one speaker needs none, and is faster without."""
    language: str | None = None
    """The code under which Home Assistant lists the voice, such as de or pt-BR. By default, that of its front end."""

    def __post_init__(self) -> None:
        if self.output.suffix != ".onnx":
            raise UserError(f"--output must be a name that ends in .onnx, not {self.output}")
