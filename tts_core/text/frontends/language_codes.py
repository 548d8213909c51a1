"""Language codes, and the espeak voice and the spelling of numbers that each stands for."""

import re
from functools import lru_cache
from typing import Any

from tts_core.base.errors import UserError
from tts_core.text.frontends.espeak_library import voice_for
from tts_core.text.spelling import can_spell_out
from tts_core.text.spelling.cldr.table import TABLE_LANGUAGES

_AMERICAN_ENGLISH = (None, "US", "CA", "PH", "PR")
_CODE = re.compile(r"[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{2,8})*")
_COUNTRIES_FOR_LANGUAGES = {"jp": "ja", "sp": "es"}  # in the lists of GPT-SoVITS and MeloTTS


class BadLanguageCode(UserError):
    """A string is not the code of a language."""


def parse_language(code: str) -> Any:
    """Returns the `langcodes.Language` of a code such as de, deu, pt-BR or en_US.UTF-8."""
    import langcodes  # here, since --help should not wait for its tables

    tag = code.strip().partition(".")[0]
    if not langcodes.tag_is_valid(tag) or not langcodes.Language.get(tag).language:
        raise BadLanguageCode(f"--language {code!r} is not a language code: give one such as en, de, pt-BR or zh")
    return langcodes.Language.get(tag)


@lru_cache(maxsize=1000)
def standard_code(written: str) -> str | None:
    """Returns the usual form of a corpus's code, such as pt-BR for pt_br, or None for a name or anything else."""
    if not _CODE.fullmatch(written):
        return None
    try:
        return str(parse_language(_COUNTRIES_FOR_LANGUAGES.get(written.lower(), written)))
    except BadLanguageCode:
        return None


@lru_cache(maxsize=1000)
def other_voice(written: str, voice: str) -> tuple[str, str] | None:
    """Returns the espeak voice and the --spell-out for a language, or None if `voice` is to read it.

    `voice` reads what is no code or has no voice. It also reads its own language, unless the code names another region.
    """
    if not (code := standard_code(written)) or not (wanted := voice_for(espeak_tag(code))):
        return None
    own, parsed = voice.partition("+")[0], parse_language(code)
    own_language = standard_code(re.split("[-_]", own)[0])
    if wanted == voice_for(own) or (parsed.language == own_language and not parsed.territory):
        return None
    return wanted, spelling_for(code, "espeak")


def spelling_for(code: str, frontend: str) -> str:
    """Returns the --spell-out for a language. espeak is left to read the digits of those that we have no rules for."""
    parsed = parse_language(code)
    if parsed.language in ("en", "zh", "cmn"):
        return "en" if parsed.language == "en" else "zh"
    is_ours = frontend != "espeak" or parsed.language in TABLE_LANGUAGES
    return str(parsed) if is_ours and can_spell_out(str(parsed)) else "none"


def espeak_tag(code: str) -> str:
    """Returns the code as espeak would have it."""
    parsed = parse_language(code)
    if parsed.language in ("zh", "cmn"):
        return "cmn"
    if parsed.language == "en" and parsed.territory in _AMERICAN_ENGLISH:
        return "en-us"
    return "es-419" if parsed.language == "es" and parsed.territory not in (None, "ES") else str(parsed).lower()
