import sys
from dataclasses import dataclass

from tyro.conf import Positional

from tts_core.evaluate.whisper_languages import whisper_code


@dataclass(frozen=True)
class Flags:
    """Print Whisper's code for a language, for tts-core score --language. Print nothing if Whisper has none."""

    code: Positional[str]
    """A language code, such as de, deu or pt-BR."""


def run(flags: Flags) -> None:
    if code := whisper_code(flags.code):
        print(code)
    else:
        print(f"Whisper does not know {flags.code}, so its error rates will mean little: see --asr.", file=sys.stderr)
