import sys
from dataclasses import dataclass

from tyro.conf import Positional

from tts_core.base.errors import require
from tts_core.text.languages import parse_language

_WHISPER_CODES = {"nb": "no", "fil": "tl", "jv": "jw", "cmn": "zh"}  # where they differ from the standard ones


@dataclass(frozen=True)
class Flags:
    """Print Whisper's code for a language, for tts-core score --language. Print nothing if Whisper has none."""

    code: Positional[str]
    """A language code, such as de, deu or pt-BR."""


def run(flags: Flags) -> None:
    known = require("transformers.models.whisper.tokenization_whisper", "score").LANGUAGES
    code = flags.code.lower().replace("_", "-").partition("-")[0]
    if code not in known:
        language = parse_language(flags.code).language
        code = _WHISPER_CODES.get(language, language)
    if code in known:
        print(code)
    else:
        print(f"Whisper does not know {flags.code}, so its error rates will mean little: see --asr.", file=sys.stderr)
