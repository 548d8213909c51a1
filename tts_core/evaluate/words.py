"""Text normalisation for scoring. The reference and the hypothesis both go through it."""

import re
import unicodedata

from tts_core.base.errors import UserError, require
from tts_core.text.frontends.language_codes import standard_code
from tts_core.text.reader import Reader
from tts_core.text.script import Script, packed
from tts_core.text.spelling import can_spell_out, spell_out
from tts_core.text.spelling.cldr.spelling import spell_signs
from tts_core.text.spelling.rules import with_plain_digits
from tts_core.text.tokenizer import TextConfig
from tts_core.text.words import HAN, KANA

_UNSPACED = f"[{HAN}{KANA}]"
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_APOSTROPHES = str.maketrans(dict.fromkeys("’‘ʼ`´", "'"))
_RUSSIAN_STRESS = re.compile(r"\+(?=[аеёиоуыэюя])|(?<=[аеёиоуыэюя])[+\u0301]")


def language_code(language: str) -> str:
    """Returns the bare language code, such as `en` for `en`, `EN` or `en-US`."""
    return re.split("[-_]", language.strip().lower())[0]


def comparable_words(
    reference: str, hypothesis: str, language: str | None = None, spell_digits: bool = False
) -> tuple[list[str], list[str]]:
    """Returns the normalised words of both texts.

    Without `language`, English or Chinese is guessed from the reference's writing system.
    """
    reference, hypothesis = (_without_markup(text, language) for text in (reference, hypothesis))
    regional = standard_code(language.strip()) if language else None  # "$" is a peso in es-MX
    language = language_code(language) if language else _guess_language(reference)
    texts = [" ".join(text.split()) for text in (reference, hypothesis)]
    if language == "zh":  # Whisper may write either traditional or simplified characters
        texts = [require("wetext", "score").preprocess(text, traditional_to_simple=True) for text in texts]
    if spell_digits:
        texts = [unicodedata.normalize("NFKC", text) for text in texts]
        texts = [re.sub(r"\d", lambda digit: f" {_DIGITS[int(digit[0])]} ", text) for text in texts]
    elif language and can_spell_out(language):
        texts = [spell_out(text, regional if regional and can_spell_out(regional) else language) for text in texts]
    elif regional:
        texts = [spell_signs(with_plain_digits(text), regional) for text in texts]
    ref, hyp = (split_words(unicodedata.normalize("NFKC", text.translate(_APOSTROPHES))) for text in texts)
    return ref, hyp


def _without_markup(text: str, language: str | None) -> str:
    """Returns the words that a request asks for. One that cannot be read has failed, and counts as written."""
    code = language_code(language or "auto")
    reader = Reader(TextConfig(spell_out=code if can_spell_out(code) else "auto"), is_quiet=True)
    try:
        return " ".join(map(reader.words, packed(Script(reader).feed(text, is_last=True))))
    except UserError:
        return text


def split_words(text: str) -> list[str]:
    """Splits a text into lower-case words, with no punctuation except inner apostrophes.

    Each Han character or kana counts as a word.
    """
    text = _RUSSIAN_STRESS.sub("", unicodedata.normalize("NFKC", text.casefold())).replace("ё", "е")
    text = re.sub(_UNSPACED, r" \g<0> ", "".join(map(_without_punctuation, text)))
    return [word for token in text.split() if (word := token.strip("'"))]


def join_words(words: list[str]) -> str:
    """Returns the string on which CER is computed: the words, with spaces except next to Han characters and kana."""
    return re.sub(f"(?<={_UNSPACED}) | (?={_UNSPACED})", "", " ".join(words))


def _without_punctuation(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf":  # a soft hyphen or a joiner is inside a word
        return ""
    return character if category[0] in "LMN" or character == "'" else " "


def _guess_language(text: str) -> str | None:
    if re.search(f"[{HAN}]", text):
        return None if re.search(f"[{KANA}]", text) else "zh"
    return "en" if all(character.isascii() for character in text if character.isalpha()) else None
