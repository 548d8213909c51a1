"""The flags that shape synthesized speech."""

import hashlib
from collections.abc import Set
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from tts_core.base.errors import UserError
from tts_core.base.flags import Dtype, flag_values
from tts_core.models.f5.ode import SamplingConfig
from tts_core.models.speech_lm.config import LmSampling
from tts_core.text.languages import Language, LanguageChoice, SpellOutChoice
from tts_core.text.markup.lexicon import Lexicon
from tts_core.text.reader import Reader

SPEED_RANGE = (0.25, 4.0)
MAX_PITCH_SHIFT = 12.0
LOUDNESS_RANGE = (-50.0, -12.0)
TEXT_SETTINGS = ("lexicon", "language", "spell_out")
_LOADING_SETTINGS = {"vocoder", "dtype", "compile", "num_layers"}


@dataclass(frozen=True, kw_only=True)
class VoiceConfig:
    """The settings that speaking shares with editing and with exporting to ONNX."""

    speaker: str | None = None
    """The name of one of the model's speakers. By default, the speaker of the request's cut, or else the bundle's
    default speaker."""
    pitch: float = 0.0
    """Raise the generated speech by this many semitones, or lower it. For an F5 model that was trained with pitch."""
    vocoder: str | None = None
    """The vocoder: mel-fit, griffin-lim, a folder or a hub name. By default, the one that the bundle names."""
    sampling: SamplingConfig = field(default_factory=SamplingConfig)

    def speak_config(self, **more: Any) -> "SpeakConfig":
        shared = {each.name: getattr(self, each.name) for each in fields(VoiceConfig)}
        return SpeakConfig(**shared, **more, compile=False)


@dataclass(frozen=True, kw_only=True)
class SpeakConfig(VoiceConfig):
    """Shapes the speech. A field is both a flag and a Python keyword."""

    default_prompt: bool = True
    """Use the bundle's prompt for requests that have none. With no prompt at all, an aligned model samples a voice."""
    speed: float = 1.0
    """The speaking rate of the generated speech, as a factor. A given duration overrides it."""
    loudness: float | None = None
    """The loudness to bring each sentence to, in LUFS, such as -23 for broadcasting or -16 for a podcast."""

    language: Language = None
    spell_out: SpellOutChoice = None
    lexicon: Path | None = None
    """A file of words and phrases, each with its respelling or /phonemes/. It adds to the bundle's own."""

    lm: LmSampling = field(default_factory=LmSampling)
    stop_threshold: float | None = None
    """For Tacotron, stop once the stop probability exceeds this. By default, the stop token is sampled."""

    num_layers: int | None = None
    """For a codec, the number of RVQ layers to resynthesise from. By default, all."""
    dtype: Dtype = "auto"
    """The compute precision. auto is float32 on a CPU, and mixed precision on a GPU."""
    compile: bool | None = None
    """Compile the networks once the job has run long enough to benefit. By default, on a GPU. A server never does."""

    def __post_init__(self) -> None:
        if not SPEED_RANGE[0] <= self.speed <= SPEED_RANGE[1]:
            raise UserError(f"--speed must be from {SPEED_RANGE[0]:g} to {SPEED_RANGE[1]:g}, not {self.speed}")
        if not abs(self.pitch) <= MAX_PITCH_SHIFT:
            raise UserError(f"--pitch must be within {MAX_PITCH_SHIFT:g} semitones of 0, not {self.pitch}")
        if self.loudness is not None and not LOUDNESS_RANGE[0] <= self.loudness <= LOUDNESS_RANGE[1]:
            lowest, highest = LOUDNESS_RANGE
            raise UserError(f"--loudness must be from {lowest:g} to {highest:g} LUFS, not {self.loudness}")
        if self.stop_threshold is not None and not 0 < self.stop_threshold < 1:
            raise UserError(f"--stop-threshold must lie between 0 and 1, not {self.stop_threshold}")
        LanguageChoice(self.language, self.spell_out)

    def reader(self, own: Reader) -> Reader:
        """Returns a model's own reader, with the `TEXT_SETTINGS` applied."""
        return own.chosen(LanguageChoice(self.language, self.spell_out), self._lexicon())

    def with_keywords(self, keywords: dict[str, Any]) -> Self:
        """Returns a copy for one call. The keywords are flat, as flags are, and None changes nothing."""
        known = [name for name in flag_values(self) if name not in _LOADING_SETTINGS]
        if unknown := keywords.keys() - known:
            raise UserError(f"there is no keyword {min(unknown)} here. The settings are {', '.join(known)}")

        def own(config: Any) -> dict[str, Any]:
            return {each.name: keywords[each.name] for each in fields(config) if keywords.get(each.name) is not None}

        sampling, lm = replace(self.sampling, **own(self.sampling)), replace(self.lm, **own(self.lm))
        return replace(self, **own(self), sampling=sampling, lm=lm)

    def fingerprint(self, names: Set[str]) -> str:
        """Returns those of the named settings that shape the output. A vocoder counts by its weights instead."""
        values = {name: value for name, value in vars(self).items() if name in names - {"compile", "vocoder"}}
        if values.get("lexicon"):
            values["lexicon"] = hashlib.sha256(self._lexicon().dumps()).hexdigest()
        return repr(values)

    def _lexicon(self) -> Lexicon:
        return Lexicon.read(Path(self.lexicon)) if self.lexicon else Lexicon()
