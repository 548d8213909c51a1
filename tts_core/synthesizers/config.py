"""The flags that shape synthesized speech."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.base.flags import Dtype
from tts_core.models.f5.ode import SamplingConfig
from tts_core.models.speech_lm.config import LmSampling
from tts_core.text.languages import Language, LanguageChoice, SpellOutChoice
from tts_core.text.lexicon import Lexicon
from tts_core.text.reader import Reader

SPEED_RANGE = (0.25, 4.0)
MAX_PITCH_SHIFT = 12.0
TEXT_SETTINGS = ("lexicon", "language", "spell_out")


@dataclass(frozen=True)
class SpeakConfig:
    speed: float = 1.0
    """The speaking rate of the generated speech, as a factor. A given duration overrides it."""
    vocoder: str | None = None
    """The vocoder: mel-fit, griffin-lim, a folder or a hub name. By default, the one that the bundle names."""
    default_prompt: bool = True
    """Use the bundle's prompt for requests that have none. With no prompt at all, an aligned model samples a voice."""
    num_layers: int | None = None
    """For a codec, the number of RVQ layers to resynthesise from. By default, all."""
    speaker: str | None = None
    """The name of one of the model's speakers. By default, the speaker of the request's cut, or else the one with the
    most training speech."""
    stop_threshold: float | None = None
    """For Tacotron, stop once the stop probability exceeds this. By default, the stop token is sampled."""
    dtype: Dtype = "auto"
    """The compute precision. auto is float32 on a CPU, and mixed precision on a GPU."""
    compile: bool | None = None
    """Compile the networks once the job has run long enough to benefit. By default, on a GPU."""
    sampling: SamplingConfig = field(default_factory=SamplingConfig)
    lm: LmSampling = field(default_factory=LmSampling)
    pitch: float = 0.0
    """Raise the voice by this many semitones, or lower it. For an F5 model that was trained with pitch."""
    lexicon: Path | None = None
    """A file of words and phrases, each with its respelling or /phonemes/. It adds to the bundle's own."""
    language: Language = None
    spell_out: SpellOutChoice = None

    def __post_init__(self) -> None:
        if not SPEED_RANGE[0] <= self.speed <= SPEED_RANGE[1]:
            raise UserError(f"--speed must be from {SPEED_RANGE[0]:g} to {SPEED_RANGE[1]:g}, not {self.speed}")
        if not abs(self.pitch) <= MAX_PITCH_SHIFT:
            raise UserError(f"--pitch must be within {MAX_PITCH_SHIFT:g} semitones of 0, not {self.pitch}")
        if self.stop_threshold is not None and not 0 < self.stop_threshold < 1:
            raise UserError(f"--stop-threshold must lie between 0 and 1, not {self.stop_threshold}")
        LanguageChoice(self.language, self.spell_out)

    def reader(self, own: Reader) -> Reader:
        """Returns a model's own reader, with the `TEXT_SETTINGS` applied."""
        return own.chosen(LanguageChoice(self.language, self.spell_out), self._lexicon())

    def text_fingerprint(self) -> str:
        if not any(getattr(self, name) for name in TEXT_SETTINGS):
            return ""
        return f" {self.language} {self.spell_out} {hashlib.sha256(self._lexicon().dumps()).hexdigest()}"

    def _lexicon(self) -> Lexicon:
        return Lexicon.read(Path(self.lexicon)) if self.lexicon else Lexicon()

    def refuse_pitch(self) -> None:
        """For a model that cannot follow --pitch, and should not ignore it silently."""
        if self.pitch:
            raise UserError("--pitch needs an F5 model that was trained with --pitch-conditioning True")

    def fingerprint(self, *names: str) -> str:
        """Returns the named settings as a string. Each synthesizer names exactly those that affect its output."""
        return repr({name: getattr(self, name) for name in names})
