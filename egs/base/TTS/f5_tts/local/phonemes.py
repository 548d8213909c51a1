"""espeak's phonemes, in the spelling that Kokoro was trained on."""

import re
from functools import cache
from typing import Any

_ESPEAK_VOICES = {"en": "en-us", "en-GB": "en", "es": "es", "fr": "fr", "it": "it", "pt-BR": "pt-br"}

# Each rule is a pattern and its replacement. Kokoro has one symbol for each common diphthong and affricate.
_ONE_SYMBOL = [("aɪ", "I"), ("aʊ", "W"), ("eɪ", "A"), ("ɔɪ", "Y"), ("oʊ", "O"), ("tʃ", "ʧ"), ("dʒ", "ʤ")]
_ENGLISH = [
    ("ʔn\u0329", "tn"),
    ("(.)\u0329", r"ᵊ\1"),
    ("(?<=[^ ˈˌIWAYOiu])əl(?![ˈˌaeiouæɑɐɒɔəɚɛɜɪʊʌᵻIWAYO])", "ᵊl"),
    ("ʲ(?=[oOə])", "j"),
    ("ʲ", ""),
    (r"ɐ(?!n?\b)", "ə"),
    ("ɚɹ?", "əɹ"),
    ("r", "ɹ"),
    ("x", "k"),
    ("ɬ", "l"),
    ("ʔ", "t"),
]
_RULES = {
    "en": [*_ENGLISH, ("ɜːɹ?", "ɜɹ"), ("ː", ""), ("ɪə", "iə"), ("o", "ɔ"), ("ɾ", "T")],
    "en-GB": [("əʊ", "Q"), ("eə", "ɛː"), ("iə", "ɪə"), *_ENGLISH],
    "it": [("ts", "ʦ"), ("dz", "ʣ"), ("ss", "S"), ("\u032a", "")],
    "fr": [("-", "")],
}


def for_kokoro(text: str, language: str) -> str:
    phonemes = " ".join("".join(sentence) for sentence in _espeak().phonemize(_ESPEAK_VOICES[language], text))
    for pattern, replacement in (*_ONE_SYMBOL, *_RULES.get(language, [])):
        phonemes = re.sub(pattern, replacement, phonemes)
    return " ".join(phonemes.split())


@cache
def _espeak() -> Any:
    try:
        from piper.phonemize_espeak import EspeakPhonemizer
    except ModuleNotFoundError:
        raise SystemExit("error: piper-tts is not installed: run pip install 'tts-core[teacher]'") from None
    return EspeakPhonemizer()
