"""English words that espeak misreads: the letter A, and interjections without a vowel, which it spells."""

import re

from tts_core.text.frontends.espeak_library import phonemize
from tts_core.text.pronounced import MASK, around_pronounced, pronounced

# Inside a sentence the article has no capital, unless its noun has one too. Nor does it stand before these words.
_LETTER_A = re.compile(
    rf"(?<=[\w{MASK}] )A(?= [a-z])|(?<![\w'’.&/-])A(?= (?:is|was|has|and|or|to|as|for|through|versus|equals|stands) )"
    r"|(?<![\w'’.&/-])[Aa](?= (?:(?:is|equals|divided by|→) |(?:squared )?(?:plus|minus|times|and|or) [b-z]\b))"
)
# "SH", "ssh", "mm" and "hm" are abbreviations too, as is any of these in capitals.
_INTERJECTIONS = {
    "[Ss]s*hh+|[Ss]ss+h|Sh(?=!)": "ʃ",
    "[Mm]m*-?hm+": "əmhˈʌm",
    "[Mm]mm+|Mm(?=[,.!?…])": "ˈʌm",
    "[Hh]mm+|Hm(?=[,.!?…])": "hˈʌm",
    "[Hh]m+ph": "hˈʌmf",
    "[Bb]rr+": "bˈɜː",
    "[Gg]rr+": "ɡˈɜː",
    "[Pp]ff+t?": "pft",
    "[Pp]ss+t": "pst",
    "[Zz]zz+": "z",
}
_INTERJECTION = re.compile(rf"(?<![\w.'’/-])(?:{'|'.join(f'({each})' for each in _INTERJECTIONS)})(?![\w'’/-]|\.\w)")
_SOUNDS = ("", *_INTERJECTIONS.values())


def with_english_readings(text: str, voice: str) -> str:
    """Returns the text with those words marked as pronounced."""
    if not voice.startswith("en"):
        return text

    def marked(plain: str) -> str:
        plain = _LETTER_A.sub(lambda letter: pronounced(letter[0], phonemize("A", voice)), plain)
        return _INTERJECTION.sub(lambda word: pronounced(word[0], _SOUNDS[word.lastindex or 0]), plain)

    return around_pronounced(marked, text)
