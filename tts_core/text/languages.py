"""The text settings that suit a language."""

from importlib.util import find_spec
from typing import Any

from tts_core.base.errors import UserError, require
from tts_core.text.espeak_library import voice_for
from tts_core.text.tokenizer import TextConfig

# espeak has voices for these, but it reads no kanji, and misses the vowels of much Thai and unpointed Hebrew.
_BETTER_AS_CHARACTERS = ("ja", "th", "he")
_AMERICAN_ENGLISH = (None, "US", "CA", "PH", "PR")


def parse_language(code: str) -> Any:
    """Returns the `langcodes.Language` of a code such as de, deu, pt-BR or en_US.UTF-8."""
    langcodes = require("langcodes", "text")
    tag = code.strip().partition(".")[0]
    if not langcodes.tag_is_valid(tag) or not langcodes.Language.get(tag).language:
        raise UserError(f"--language {code!r} is not a language code: give one such as en, de, pt-BR or zh")
    return langcodes.Language.get(tag)


def text_config_for(code: str) -> TextConfig:
    """Returns pinyin for Mandarin, phonemes where espeak reads the language, and otherwise characters."""
    parsed = parse_language(code)
    language, territory = parsed.language, parsed.territory
    if language in ("zh", "cmn"):
        return TextConfig("pinyin", "zh", espeak_voice="cmn")
    if language == "en" and territory in _AMERICAN_ENGLISH:
        tag = "en-us"
    elif language == "es" and territory not in (None, "ES"):
        tag = "es-419"
    else:
        tag = str(parsed).lower()
    # Without Piper, espeak is still chosen, so that the user is told to install it and gets no worse voice unawares.
    voice = voice_for(tag) if find_spec("piper") else tag
    if voice is None or language in _BETTER_AS_CHARACTERS:
        return TextConfig("char", lowercase=True, espeak_voice=tag)
    return TextConfig("espeak", "en" if language == "en" else "none", espeak_voice=voice)
