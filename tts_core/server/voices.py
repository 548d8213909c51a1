"""The voices that a server offers, and finding the one that a request means."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.infer.request import Request
from tts_core.pretrained.shipped import BASE
from tts_core.runtime.devices import pick_device
from tts_core.server.config import ServeFlags
from tts_core.server.errors import Refusal
from tts_core.speaking.pipeline import Pipeline
from tts_core.speaking.unused import warn_of_unused
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.model import Model, word_of
from tts_core.text.reader import Reader

_UNTELLING_FOLDERS = ("export", "exp")
_VOICES_TO_LIST = 20
OPENAI_VOICES = (
    "alloy", "ash", "ballad", "cedar", "coral", "echo", "fable", "marin", "nova", "onyx", "sage", "shimmer", "verse"
)  # fmt: skip
_OPENAI_MODEL = re.compile(r"tts-1.*|gpt-.*")


@dataclass(frozen=True)
class ServedVoice:
    model: str
    pipeline: Pipeline
    language: str | None
    trial_text: str
    speaker: str | None = None

    @property
    def name(self) -> str:
        return self.model if self.speaker is None else f"{self.model}/{self.speaker}"

    @property
    def speakers(self) -> tuple[str, ...]:
        """The names of its model's speakers."""
        abilities = self.pipeline.model.abilities
        return abilities.speakers if abilities.has_names else ()


class Voices:
    """Each model is a voice, and so is each speaker of a model that has several."""

    def __init__(self, voices: Sequence[ServedVoice]) -> None:
        self._by_name = {voice.name: voice for voice in voices}
        self.models = [voice.name for voice in voices if voice.speaker is None]

    @classmethod
    def load(cls, flags: ServeFlags) -> "Voices":
        voices, plain = [], replace(flags.speak, language=None)
        for name, bundle in (_named(flags.model) or {"base": str(BASE)}).items():
            # No warm-up could compile every shape, and a request that met a new one would stall all the others.
            eager = replace(plain, compile=False)
            pipeline = Pipeline.load(bundle, eager, pick_device(flags.device), own=flags.synthesizer)
            if not (model := pipeline.model).abilities.reader:
                raise UserError(f"{bundle} speaks no text, so it cannot be served")
            warn_of_unused(replace(pipeline, config=plain))
            speakers = model.abilities.speakers
            choices = (None, *speakers) if len(speakers) > 1 else (None,)
            voices += [_served(name, model, flags.speak, speaker) for speaker in choices]
            if flags.wyoming_port is not None and not all(voice.language for voice in voices):
                raise UserError(f"Wyoming needs the language of {bundle}, which records none: give --language")
        return cls(voices)

    def __iter__(self) -> Iterator[ServedVoice]:
        return iter(self._by_name.values())

    def find(self, voice: str | None, model: str | None = None) -> ServedVoice:
        """Returns the named voice. Some clients insist on OpenAI's names, which leave the choice to the server."""
        if model not in self._by_name and (len(self.models) == 1 or not model or _OPENAI_MODEL.fullmatch(model)):
            model = None
        if voice in self._by_name:
            return self._by_name[voice]
        candidates = [self._by_name[name] for name in ([model] if model else self.models) if name in self._by_name]
        for each in candidates:
            if voice in each.speakers:
                return self._by_name.get(f"{each.model}/{voice}", each)  # a model's only speaker is not listed apart
        is_open = not voice or voice in OPENAI_VOICES
        # A model that names no speaker has nobody whom the client could mistake for another.
        if candidates and (is_open or (len(candidates) == 1 and not candidates[0].speakers)):
            return candidates[0]
        names = [f"{each.name} ({each.speakers[0]})" if len(each.speakers) == 1 else each.name for each in self]
        listed = ", ".join(names[:_VOICES_TO_LIST]) + (", and more" if len(names) > _VOICES_TO_LIST else "")
        message = f"there is no voice {str(model if is_open or not candidates else voice)[:80]!r}: choose from {listed}"
        raise Refusal(message, 404, "voice_not_found", "voice")

    def first_in(self, language: str | None) -> ServedVoice:
        """Returns the first voice of a language, whatever its region, or else the first of all."""
        return max(self, key=lambda voice: _without_region(voice.language) == _without_region(language))


def _served(name: str, model: Model, config: SpeakConfig, speaker: str | None) -> ServedVoice:
    """--language applies only to a voice that records none, since the others may each have their own."""
    own = replace(config, language=None, speaker=speaker or config.speaker)
    reader = model.reader(own, Request("", ""))
    language, trial_text = _language(reader), model.abilities.trial_text or _known_word(reader)
    pipeline = Pipeline(model, own if language else replace(own, language=config.language))
    return ServedVoice(name, pipeline, language or config.language, trial_text, speaker)


def _language(reader: Reader) -> str | None:
    if reader.config.frontend == "espeak":
        return reader.config.espeak_voice
    return None if reader.config.spell_out in ("none", "auto") else reader.config.spell_out


def _known_word(reader: Reader) -> str:
    if reader.config.frontend == "espeak":
        return "2"  # which espeak reads in the voice's own language
    return word_of(reader.tokenizer.vocabulary.tokens if reader.tokenizer else ())


def _without_region(language: str | None) -> str:
    return str(language).lower().replace("_", "-").partition("-")[0]


def _named(models: Sequence[str]) -> dict[str, str]:
    """Returns each bundle by its voice's name: the one given, or else that of its folder, or of its recipe."""
    bundles: dict[str, str] = {}
    for model in models:
        name, is_named, bundle = model.partition("=")
        if not is_named or "/" in name or Path(model).exists():
            folders = [part for part in Path(model).resolve().parts if part not in _UNTELLING_FOLDERS]
            name, bundle = folders[-1], model
        if not (name and bundle):
            raise UserError(f"--model {model!r}: give a bundle, or NAME=BUNDLE")
        if name in bundles:
            raise UserError(f"{bundles[name]} and {bundle} would both be called {name}: give --model NAME=BUNDLE")
        bundles[name] = bundle
    return bundles
