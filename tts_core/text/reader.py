"""From a sentence as it is written, with its markup, to the normalised text that a model speaks."""

import logging
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise

from tts_core.base.errors import UserError
from tts_core.text.foreign import Alphabet
from tts_core.text.frontends.espeak_library import phonemize
from tts_core.text.frontends.ipa import as_espeak_writes, is_ipa
from tts_core.text.languages import LanguageChoice, sentence_language, spoken_language
from tts_core.text.markup.lexicon import UNSPACED_SCRIPT, Lexicon
from tts_core.text.markup.say_as import SPELLED, said_as
from tts_core.text.markup.spans import Part, Span, without_gaps
from tts_core.text.pronounced import as_written, pronounced, without_annotation_marks
from tts_core.text.spelling import spell_out
from tts_core.text.spelling.rules import table
from tts_core.text.splitting.chunking import chunk_text
from tts_core.text.tokenizer import TextConfig, Tokenizer, normalize
from tts_core.text.vocabulary import describe
from tts_core.text.words import is_spoken

_LETTER_NAMES = table(
    "a ay, b bee, c see, d dee, e ee, f eff, g jee, h aitch, i eye, j jay, k kay, l ell, m em, n en, o oh, p pee,"
    "q cue, r are, s ess, t tee, u you, v vee, w double you, x ex, y why, z zee"
)
_MARK_NAMES = table(". dot, - dash, / slash, _ underscore")
_MAX_NOTICES = 10_000  # that are remembered, so that a server's memory does not grow

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reader:
    """Applies a text's markup and the lexicon, normalises it, and warns once of all that it cannot say as written."""

    config: TextConfig
    tokenizer: Tokenizer | None = None
    """None for a speech LM, which has its own."""
    lexicon: Lexicon = field(default_factory=Lexicon)
    is_quiet: bool = False
    check_text: Callable[[str], object] | None = None
    """A speech LM's own check of a normalised text."""
    _said: set[str] = field(default_factory=set, repr=False, compare=False)

    @classmethod
    def of(cls, tokenizer: Tokenizer, lexicon: Lexicon) -> "Reader":
        return cls(tokenizer.config, replace(tokenizer, uses_nearest=True), lexicon)

    def chosen(self, choice: LanguageChoice, lexicon: Lexicon) -> "Reader":
        """Returns this reader with a request's settings. The two share what they have warned of."""
        config = choice.applied_to(self.config)
        tokenizer = self.tokenizer and replace(self.tokenizer, config=config)
        return replace(self, config=config, tokenizer=tokenizer, lexicon=self.lexicon | lexicon)

    def spelled(self, part: Part) -> str:
        """Returns the part's words, normalised."""
        return normalize(self.words(part), self.config)

    def respelled(self, normalized: str, leaves_out: bool = False) -> str:
        """Returns the text with its foreign words in the model's letters. `leaves_out` drops those that cannot be."""
        text, changes = self.alphabet.respelled(normalized, leaves_out)
        for word, new in changes.items():
            self.warn(f"the model cannot read {word!r}, which is {f'spoken as {new!r}' if new else 'left out'}")
        return text

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.tokenizer, self.check_text)

    def normalized(self, plain: str) -> str:
        """Normalises and checks a text without markup or layout, such as a prompt's transcript."""
        return self.checked(normalize(plain, self.config))

    def checked(self, normalized: str) -> str:
        """Returns the text if the model has all its tokens, or near ones."""
        if self.check_text:
            self.check_text(normalized)
        if self.tokenizer:
            fitted = self.tokenizer.fit(normalized, by_word=False)
            self._check(fitted.tokens)
            self._report(fitted.replaced)
        if not is_spoken(normalized):
            raise UserError("the text has no letter or digit to speak")
        return normalized

    def chunks(self, normalized_text: str, max_bytes: int) -> list[str]:
        return chunk_text(normalized_text, max_bytes, sentence_language(self.config))

    def warn(self, message: str) -> None:
        if self._is_news(message):
            log.warning("%s", message)

    def _is_news(self, key: str) -> bool:
        if self.is_quiet or key in self._said:
            return False
        if len(self._said) >= _MAX_NOTICES:
            self._said.clear()
        self._said.add(key)
        return True

    def _check(self, tokens: list[str]) -> None:
        assert self.tokenizer
        try:
            self.tokenizer.vocabulary.ids(tokens)
        except UserError as error:
            has_digits = any(token.isdecimal() and token not in self.tokenizer.vocabulary for token in tokens)
            raise UserError(f"{error}. --language CODE writes numbers as words" if has_digits else str(error)) from None

    def _report(self, replaced: dict[str, str]) -> None:
        news = {old: new for old, new in replaced.items() if self._is_news(old)}
        changes = [f"{old!r} by {new!r}" if new else f"{old!r} by nothing" for old, new in news.items()]
        if changes:
            log.warning("Replaced what the model's vocabulary lacks: %s", ", ".join(changes))

    def words(self, part: Part) -> str:
        """Returns the text with its readings in place of what is written."""
        spans: list[Span] = []
        for is_plain, run in groupby(part.spans, lambda span: not span.tag):
            if is_plain:  # joined, so that a phrase is found across lines
                spans += self.lexicon.spans(_tidied("".join(span.written for span in run)))
            else:
                spans += (span._replace(written=_tidied(span.written)) for span in run)
        language = spoken_language(self.config, part.text)
        read = [(span, words) for span in spans if (words := self._reading(span, language))]
        rest = (" " * _would_fuse(*before, span, words) + words for before, (span, words) in pairwise(read))
        return read[0][1] + "".join(rest) if read else ""

    def _reading(self, span: Span, language: str) -> str:
        values = dict(span.attributes)
        match span.tag:
            case "sub":
                words: str | None = without_annotation_marks(values["alias"])
            case "phoneme":
                words = self._with_phonemes(span.written.strip(), values["ph"], values.get("alphabet", ""))
            case "say-as":
                words = self._said_as(span.written, values["interpret-as"].strip().lower(), values, language)
            case _:
                words = None
        if words is None:
            return span.written
        return " " * span.written.startswith(" ") + words + " " * span.written.endswith(" ")

    def _with_phonemes(self, written: str, phonemes: str, alphabet: str) -> str | None:
        frontend, alphabet = self.config.frontend if self.tokenizer else None, alphabet.strip().lower()
        if frontend == "espeak" and alphabet in ("", "ipa"):
            ipa = as_espeak_writes(phonemes, self.config.espeak_voice)
            if (others := [char for char in dict.fromkeys(ipa) if not is_ipa(char)]) or not is_spoken(ipa):
                raise UserError(
                    f"the phonemes of {written[:40]!r} are not IPA: they have {describe(others or phonemes)}"
                )
            return pronounced(written if is_spoken(written) else ipa, ipa)
        syllables = phonemes.lower().replace("ü", "v").replace("5", "").split()
        if frontend == "pinyin" and self.tokenizer and all(each in self.tokenizer.vocabulary for each in syllables):
            return pronounced(written if is_spoken(written) else "".join(syllables), " ".join(syllables))
        takes = {"espeak": "only IPA", "pinyin": "only pinyin, such as hang2"}.get(frontend or "", "no phonemes")
        self.warn(
            f"this model takes {takes}, so <phoneme> and a lexicon's /phonemes/ have no effect on {written[:40]!r}"
        )
        return None

    def _said_as(self, written: str, kind: str, values: dict[str, str], language: str) -> str | None:
        if kind in SPELLED:
            return " ".join(self._character(char, language) for char in written if not char.isspace())
        words = said_as(written, kind, values.get("format", ""), language)
        if words is None:
            self.warn(f'SSML\'s <say-as interpret-as="{kind[:40]}"> has no effect on {written[:40]!r} with this model')
        return words

    def _character(self, char: str, language: str) -> str:
        if not char.isalpha():
            return spell_out(_MARK_NAMES.get(char, char) if language.startswith("en") else char, language)
        if self.tokenizer and self.config.frontend == "espeak":  # among words, espeak would take an A for the article
            return pronounced(char, phonemize(char.upper(), self.config.espeak_voice) or char.lower())
        reads_capitals = not self.tokenizer or (not self.config.lowercase and char.upper() in self.tokenizer.vocabulary)
        return (
            char.upper() if reads_capitals or not language.startswith("en") else _LETTER_NAMES.get(char.lower(), char)
        )


def _tidied(written: str) -> str:
    return re.sub(r"\s+", " ", unicodedata.normalize("NFC", without_annotation_marks(without_gaps(written))))


def _would_fuse(before: Span, before_words: str, after: Span, after_words: str) -> bool:
    """Returns whether two readings need a space between them. An element may also hold a part of a word."""
    edges = as_written(before_words)[-1] + as_written(after_words)[0]
    if not (edges.isalnum() and (before.tag or after.tag)) or UNSPACED_SCRIPT.search(edges):
        return False
    if not after.tag and re.match(r"s\b", after_words):
        return False
    is_one_word = (before.written[-1:] + after.written[:1]).isalpha()
    return not is_one_word or "say-as" in (before.tag, after.tag) or before.tag == after.tag == "sub"
