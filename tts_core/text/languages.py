"""The text settings that suit a language."""

from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Annotated, Any

import tyro

from tts_core.base.errors import UserError, require
from tts_core.text.espeak_library import voice_for
from tts_core.text.spelling import can_spell_out, check_spell_out, language_of
from tts_core.text.tokenizer import Frontend, TextConfig

# espeak has voices for these, but it reads no kanji, and misses the vowels of much Thai and unpointed Hebrew.
_BETTER_AS_CHARACTERS = ("ja", "th", "he")
_AMERICAN_ENGLISH = (None, "US", "CA", "PH", "PR")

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
            tag = _tag(self.language)
            voice = (voice_for(tag) or tag) if config.frontend == "espeak" else tag
            config = replace(config, spell_out=spelling_for(self.language, config.frontend), espeak_voice=voice)
        return replace(config, spell_out=self.spell_out or config.spell_out)


def parse_language(code: str) -> Any:
    """Returns the `langcodes.Language` of a code such as de, deu, pt-BR or en_US.UTF-8."""
    langcodes = require("langcodes", "text")
    tag = code.strip().partition(".")[0]
    if not langcodes.tag_is_valid(tag) or not langcodes.Language.get(tag).language:
        raise UserError(f"--language {code!r} is not a language code: give one such as en, de, pt-BR or zh")
    return langcodes.Language.get(tag)


def text_config_for(code: str) -> TextConfig:
    """Returns pinyin for Mandarin, phonemes where espeak reads the language, and otherwise characters."""
    tag = _tag(code)
    if tag == "cmn":
        return TextConfig("pinyin", "zh", espeak_voice=tag)
    # Without Piper, espeak is still chosen, so that the user is told to install it and gets no worse voice unawares.
    voice = voice_for(tag) if find_spec("piper") else tag
    if voice is None or tag.split("-")[0] in _BETTER_AS_CHARACTERS:
        return TextConfig("char", spelling_for(code, "char"), lowercase=True, espeak_voice=tag)
    return TextConfig("espeak", spelling_for(code, "espeak"), espeak_voice=voice)


def spelling_for(code: str, frontend: Frontend) -> str:
    """Returns the --spell-out for a language. espeak reads numbers itself, though poorly in English and Chinese."""
    parsed = parse_language(code)
    if parsed.language in ("en", "zh", "cmn"):
        return "en" if parsed.language == "en" else "zh"
    return str(parsed) if frontend != "espeak" and can_spell_out(str(parsed)) else "none"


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


def _tag(code: str) -> str:
    """Returns the code as espeak would have it."""
    parsed = parse_language(code)
    if parsed.language in ("zh", "cmn"):
        return "cmn"
    if parsed.language == "en" and parsed.territory in _AMERICAN_ENGLISH:
        return "en-us"
    return "es-419" if parsed.language == "es" and parsed.territory not in (None, "ES") else str(parsed).lower()
