"""What an espeak voice can read. Left alone, it describes the rest aloud, as "Chinese letter" or "Roman eight"."""

import re
import unicodedata
from functools import cache, lru_cache
from os.path import commonprefix

import regex
from anyascii import anyascii

from tts_core.base.errors import UserError
from tts_core.text.frontends.espeak_library import phonemize
from tts_core.text.spelling.roman import roman_value
from tts_core.text.vocabulary import describe

_VARIANT_FORMS = ("<wide>", "<narrow>", "<font>", "<isolated>", "<initial>", "<medial>", "<final>")
_ROMAN_NUMERAL = re.compile(r"\b(?ai:(?=[ivxlc]{2})c{0,3}(?:xc|xl|l?x{0,3})(?:ix|iv|v?i{0,3}))\b(?<=\w)")
# A voice describes the characters of each group with the same opening words, unless it can read them.
_PROBES = ("\u16a0\u2c00\ua500", "\u2605\U0001f700", "山川", "のか")  # rare letters, rare symbols, Han and kana
# A voice that does not know one of these scripts spells its words, where it would change language for Greek or Hindi.
_SAMPLE_WORDS = {"CYRILLIC": "мама", "ARABIC": "سلام", "HEBREW": "שלום"}
_SCRIPTS = {"Hans": "Han", "Hant": "Han", "Jpan": "Han Hira Kana", "Kore": "Hang"}  # ISO's codes that Unicode lacks
_LANGUAGE_TAGS = {"grc": "el", "hyw": "hy", "nog": "nog-Cyrl"}  # where langcodes would guess another script


class UnreadableText(UserError):
    """The text has characters that the voice cannot read."""


def readable(text: str, voice: str) -> str:
    """Returns the text with plain letters and digits for variants such as ①, and with digits for Roman numerals."""
    text = "".join(map(_plain, text))
    return _ROMAN_NUMERAL.sub(lambda match: _roman_as_digits(match, voice), text)


def unreadable_characters(text: str, voice: str) -> list[str]:
    found = (char for word in text.split() if not word.isascii() for char in _unreadable_in(word, voice))
    digits = re.findall("[0-9]", text)
    return list(dict.fromkeys([*found, *(digits if digits and not _sounds("7", voice) else ())]))


@lru_cache(maxsize=10_000)
def is_foreign(word: str, voice: str) -> bool:
    """Returns whether the voice would spell the word, or read it with the phonemes of another script's language."""
    word = "".join(map(_plain, word))
    is_symbol = regex.fullmatch(r"[α-ωΑ-Ω]", word)  # as in maths, where its name is right
    if (not is_symbol and _other_scripts(voice).search(word)) or unreadable_characters(word, voice):
        return True
    if not regex.fullmatch(r"\p{Latin}{2,}", word):
        return False
    is_spelled = len(_sounds(word, voice)) > 2 * len(_sounds(anyascii(word), voice)) + 4
    # Other languages have accented words of their own, and English speakers do say "em" in "Mbappé".
    return is_spelled or (voice.startswith("en") and word[0] not in "MN" and _spells_its_start(word, voice))


def pronounceable(latin: str, voice: str) -> str:
    """Returns the word with a letter more, if the voice would spell its start or take it for a Roman numeral."""
    if _spells_its_start(latin, voice):
        size = 2 if re.match(".h[^aeiouy]", latin) else 1
        return f"{latin[:size]}a{latin[size:]}"
    return latin if readable(latin, voice) == latin else f"{latin}h"


def _spells_its_start(word: str, voice: str) -> bool:
    """espeak spells the first consonants of a word that could not begin so in its language."""
    if not re.match("(?i)[^aeiouy]{2}", anyascii(word[:2])) or len(anyascii(word[:2])) > 2:
        return False
    name = _sounds(word[0].upper(), voice)
    return len(name) > 1 and _sounds(word, voice).startswith(name)


def is_unreadable_symbol(char: str, voice: str) -> bool:
    """Returns whether the voice would only describe a symbol, or pass over one that means something in silence."""
    category = unicodedata.category(char)
    if (category in ("Sc", "Sm", "So") or char in "%‰‱") and not _sounds(_plain(char), voice):
        return True
    return category[0] in "SP" and bool(unreadable_characters(char, voice))


def check_readable(text: str, voice: str) -> None:
    if unreadable := unreadable_characters(text, voice):
        raise UnreadableText(
            f"espeak's voice {voice!r} cannot read {describe(unreadable)}: "
            "write the words as they are spoken, in the voice's own script"
        )


def _unreadable_in(word: str, voice: str) -> list[str]:
    chars = [char for char in word if not _plain(char).isascii()]
    letters = [char for char in chars if char.isalpha()]
    spelled = [char for char in letters if _is_spelled(unicodedata.name(char, "?").split()[0], voice)]
    if len(spelled) > 1:
        return spelled
    sounds = _sounds("".join(map(_plain, word)), voice)
    if not sounds:
        return [char for char in chars if char.isalnum()]
    # A letter with no name of its own, such as a vowel sign, is described only when it stands alone.
    descriptions = [name for name in _descriptions(voice) if name in sounds]
    return [char for char in chars if any(name in _sounds(char, voice) for name in descriptions)]


@cache
def _plain(char: str) -> str:
    form, plain = unicodedata.decomposition(char), unicodedata.normalize("NFKC", char)
    if char.isdecimal():
        return str(int(char))
    if form.startswith("<circle>") or unicodedata.category(char) == "Nl":
        return f" {plain} " if form else char
    if char.isalpha() and (form.startswith(_VARIANT_FORMS) or (form.startswith("<compat>") and plain.isascii())):
        return plain
    return char


def _roman_as_digits(match: re.Match[str], voice: str) -> str:
    """Only what espeak takes for a numeral is replaced, so that "XL" and the Italian "vi" stay as they are."""
    digits = str(roman_value(match[0]))
    as_written, as_number = _sounds(match[0], voice), _sounds(digits, voice)
    return digits if as_number != as_written and as_number in as_written else match[0]


@cache
def _descriptions(voice: str) -> list[str]:
    """Returns the sounds of the voice's words for "letter", "symbol" and the like."""
    names = (commonprefix([_sounds(char, voice) for char in chars]) for chars in _PROBES)  # noqa: RUF071 (not paths)
    return [name for name in names if name]


@cache
def _is_spelled(script: str, voice: str) -> bool:
    sample = _SAMPLE_WORDS.get(script)
    return sample is not None and len(phonemize(sample, voice).split()) >= len(sample)


@cache
def _other_scripts(voice: str) -> regex.Pattern[str]:
    """Matches a letter that is neither Latin nor of the voice's own script."""
    import langcodes  # here, since --help should not wait for its tables

    code = re.split("[-_+]", voice)[0]
    code = _LANGUAGE_TAGS.get(code, code)
    script = (langcodes.tag_is_valid(code) and langcodes.Language.get(code).maximize().script) or "Latn"
    own = "".join(rf"\p{{{each}}}" for each in _SCRIPTS.get(script, script).split())
    return regex.compile(rf"(?![\p{{Latin}}\p{{Common}}{own}])\p{{L}}")


def _sounds(text: str, voice: str) -> str:
    return re.sub("[ˈˌ ]", "", phonemize(text.strip(), voice))
