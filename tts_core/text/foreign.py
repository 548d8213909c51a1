"""Words that a model cannot read as they are written, such as a name in another script."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import regex

from tts_core.base.errors import UserError
from tts_core.text.frontends.espeak_reading import is_foreign, pronounceable
from tts_core.text.frontends.nearest import with_nearest
from tts_core.text.pronounced import around_pronounced
from tts_core.text.tokenizer import Tokenizer
from tts_core.text.transliteration import from_latin, romanized
from tts_core.text.words import HAN, KANA

MAX_WORD_CHARS = 200
"""A longer run of letters is taken in parts."""
_RUNS = (rf"[{HAN}{KANA}ー々]", r"[\p{Greek}&&\p{L}]", rf"[[\p{{L}}\p{{M}}\u200c\u200d]--[{HAN}{KANA}\p{{Greek}}]]")
_WORD = regex.compile("|".join(f"{letter}{{1,{MAX_WORD_CHARS}}}" for letter in _RUNS), regex.V1)  # "Δx" is two words
_RARE_LETTERS = {"q": "k", "w": "v", "x": "ks", "y": "i", "j": "i", "c": "k", "k": "c", "z": "s"}  # in some alphabets


@dataclass(frozen=True)
class Alphabet:
    """The letters that a model reads."""

    tokenizer: Tokenizer | None
    check_text: Callable[[str], object] | None
    """A speech LM's own check, in place of a tokenizer."""

    def respelled(self, normalized: str, leaves_out: bool = False) -> tuple[str, dict[str, str]]:
        """Returns the text with each foreign word in the model's letters, and what became of each.

        One that cannot be written in them stays, unless `leaves_out`.
        """
        changes: dict[str, str] = {}

        def respell(match: regex.Match[str]) -> str:
            word, text = match[0], match.string
            if self._reads(word) or self._is_own_kanji(word):
                return word
            new = next(filter(self._reads, filter(None, self._spellings(word))), "")
            if not new and (not leaves_out or (word.isascii() and self._script == "LATIN")):
                return word
            changes[word] = new
            before, after = text[match.start() - 1 : match.start()], text[match.end() : match.end() + 1]
            return " " * before.isalpha() + new + " " * after.isalpha()

        text = around_pronounced(lambda plain: _WORD.sub(respell, plain), normalized)
        if "" in changes.values():
            text = regex.sub(r"^[\s,.;:?!]+| +(?=[,.;:?!])", "", text)
        return " ".join(text.split()) if changes else normalized, changes

    def _reads(self, word: str) -> bool:
        if self.check_text:
            try:
                self.check_text(word)
            except UserError:
                return False
        if not self.tokenizer:
            return True
        if self.tokenizer.config.frontend == "espeak":
            return word.isascii() or not is_foreign(word, self.tokenizer.config.espeak_voice)
        knows = self.tokenizer.knows
        return all(knows(char) or knows(char.swapcase()) for char in word)

    def _is_own_kanji(self, word: str) -> bool:
        """ICU has only the Mandarin readings, which would be wrong in Japanese."""
        is_japanese = self.tokenizer is not None and self.tokenizer.config.espeak_voice.split("-")[0] == "ja"
        return (is_japanese or self._script in ("HIRAGANA", "KATAKANA")) and bool(regex.search(f"[{HAN}]", word))

    def _spellings(self, word: str) -> Iterator[str]:
        """Yields other ways to write the word, the closest first."""
        tokenizer, latin = self.tokenizer, romanized(word)
        if regex.fullmatch("[α-ωΑ-Ω]", word):  # a symbol, as in maths
            latin = unicodedata.name(word).split()[-1].lower().replace("lamda", "lambda")
        if not tokenizer:
            yield latin
        elif tokenizer.config.frontend == "espeak":
            yield " ".join(pronounceable(each, tokenizer.config.espeak_voice) for each in latin.split())
        else:
            yield with_nearest(word, tokenizer.knows)[0]
            yield latin
            yield "".join(char if self._reads(char) else _RARE_LETTERS.get(char, char) for char in latin)
            yield with_nearest(from_latin(latin, self._script), tokenizer.knows)[0]

    @cached_property
    def _script(self) -> str:
        """That of most letters in the vocabulary, as in their names. Chinese characters are not letters here."""
        tokens = self.tokenizer.vocabulary.tokens if self.tokenizer else ()
        scripts = Counter(unicodedata.name(token[0], "?").split()[0] for token in tokens if token[:1].isalpha())
        return max(scripts.keys() - {"CJK"}, key=lambda script: (scripts[script], script), default="LATIN")
