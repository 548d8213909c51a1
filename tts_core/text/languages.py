"""The text settings that suit a language."""

from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Annotated

import tyro

from tts_core.text.frontends.espeak_library import voice_for
from tts_core.text.frontends.language_codes import espeak_tag, parse_language, spelling_for
from tts_core.text.spelling import can_spell_out, check_spell_out, language_of
from tts_core.text.tokenizer import TextConfig

# espeak has voices for these, but it reads no kanji, and misses the vowels of much Thai and unpointed Hebrew.
_BETTER_AS_CHARACTERS = ("ja", "th", "he")

_LANGUAGE_HELP = (
    "The text's language, such as en or pt-BR, if not the model's. It sets how numbers and phonemes are read."
)
_SPELL_OUT_HELP = "Write numbers as words in this language, whatever the model's or --language: a code, auto or none."
Language = Annotated[str | None, tyro.conf.arg(metavar="CODE", help=_LANGUAGE_HELP)]
SpellOutChoice = Annotated[str | None, tyro.conf.arg(metavar="CODE", help=_SPELL_OUT_HELP)]


@dataclass(frozen=True)
class LanguageChoice:
    """The language in which a model that already has its front end reads text."""

    language: Language = None
    spell_out: SpellOutChoice = None

    def __post_init__(self) -> None:
        if self.language is not None:
            parse_language(self.language)
        if self.spell_out is not None:
            check_spell_out(self.spell_out)

    def applied_to(self, config: TextConfig) -> TextConfig:
        if self.language:
            tag = espeak_tag(self.language)
            voice = (voice_for(tag) or tag) if config.frontend == "espeak" else tag
            config = replace(config, spell_out=spelling_for(self.language, config.frontend), espeak_voice=voice)
        return replace(config, spell_out=self.spell_out or config.spell_out)


def text_config_for(code: str) -> TextConfig:
    """Returns pinyin for Mandarin, phonemes where espeak reads the language, and otherwise characters."""
    tag = espeak_tag(code)
    if tag == "cmn":
        return TextConfig("pinyin", "zh", espeak_voice=tag)
    # Without Piper, espeak is still chosen, so that the user is told to install it and gets no worse voice unawares.
    voice = voice_for(tag) if find_spec("piper") else tag
    if voice is None or tag.split("-")[0] in _BETTER_AS_CHARACTERS:
        return TextConfig("char", spelling_for(code, "char"), lowercase=True, espeak_voice=tag)
    return TextConfig("espeak", spelling_for(code, "espeak"), espeak_voice=voice)


def spoken_language(config: TextConfig, text: str) -> str:
    """Returns the language in which to write the numbers of SSML's say-as, or "none" if it is not known."""
    if config.spell_out not in ("none", "auto"):
        return config.spell_out
    if config.frontend != "espeak" and config.espeak_voice == TextConfig.espeak_voice:  # no language was ever named
        return language_of(text)
    language = config.espeak_voice.replace("_", "-").split("-")[0].lower().replace("cmn", "zh")
    return language if can_spell_out(language) else "none"


def sentence_language(config: TextConfig) -> str:
    """Returns the language whose abbreviations do not end a sentence."""
    return config.espeak_voice if config.spell_out in ("none", "auto") else config.spell_out
