"""Whisper's codes for languages."""

from tts_core.base.errors import require
from tts_core.text.frontends.language_codes import parse_language

_WHISPER_CODES = {"nb": "no", "fil": "tl", "jv": "jw", "cmn": "zh"}  # where they differ from the standard ones


def whisper_code(language: str) -> str | None:
    """Returns Whisper's code for one such as de, deu or pt-BR, or None if Whisper does not know the language."""
    known = require("transformers.models.whisper.tokenization_whisper", "score").LANGUAGES
    code = language.lower().replace("_", "-").partition("-")[0]
    if code not in known:
        standard = parse_language(language).language
        code = _WHISPER_CODES.get(standard, standard)
    return code if code in known else None
