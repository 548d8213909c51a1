"""Cutting a text into the pieces that are spoken one after another, even while the text is still arriving."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, islice, pairwise

from tts_core.text.chunking import chunk_text
from tts_core.text.lexicon import Lexicon
from tts_core.text.script import Part, sentences
from tts_core.text.ssml import is_ssml
from tts_core.text.tokenizer import MAX_TEXT_CHARS, check_speakable
from tts_core.text.words import UNSPACED, is_spoken, word_ranges

FIRST_PIECE_LETTERS = (15, 60)
"""A shorter first piece would end before the second is ready, and a longer one keeps the listener waiting."""
MAX_PIECE_BYTES = 600
_CLAUSE_MARKS = tuple(",;:—–،，；：、")
_WORD_GAP_S = 0.05
_CONTEXT_CHARS = 500  # of text already spoken, by which the layout of what follows is judged
_MAX_CHARS_AT_ONCE = MAX_TEXT_CHARS // 2


class Cutter:
    """Takes a text in fragments of any size, and returns each sentence once the next has begun.

    SSML is held back to its end, since only a whole document can be parsed.
    """

    def __init__(self, language: str = "en", starts_short: bool = True, lexicon: Lexicon | None = None) -> None:
        self._language, self._starts_short, self._lexicon = language, starts_short, lexicon or Lexicon()
        self._text = ""
        # Progress is counted in letters and digits, which stay the same however the layout is read later.
        self._num_done = 0
        self._pause_before_s: float | None = None

    def cut(self, fragment: str, is_last: bool) -> list[Part]:
        parts: list[Part] = []
        for first in range(0, max(len(fragment), 1), _MAX_CHARS_AT_ONCE):
            self._text += fragment[first : first + _MAX_CHARS_AT_ONCE]
            if is_last and first + _MAX_CHARS_AT_ONCE >= len(fragment):
                parts += self._pending()
            elif len(self._text) > MAX_TEXT_CHARS:
                check_speakable(self._text)
            elif is_spoken(self._text) and not self._may_be_ssml():
                parts += self._completed()
        return parts

    def _may_be_ssml(self) -> bool:
        return is_ssml(self._text) or self._text.lstrip("\ufeff").lstrip().startswith(("<?", "<!"))

    def _completed(self) -> list[Part]:
        *ready, last = self._pending()
        if ready:
            self._num_done += sum(_num_letters(part.text) for part in ready)
            self._pause_before_s = last.pause_before_s
            if (spare := self._num_done - _CONTEXT_CHARS) > 0:
                self._text, self._num_done = self._text[_place_of_letter(self._text, spare) :], _CONTEXT_CHARS
        return ready

    def _pending(self) -> list[Part]:
        parts = sentences(self._text, self._language)
        if self._num_done:
            parts = _without_letters(parts, self._num_done)
            parts[0] = replace(parts[0], pause_before_s=self._pause_before_s)
        elif self._starts_short:
            parts[:1] = _with_short_start(parts[0], self._lexicon)
        return [piece for part in parts for piece in _within_limit(part)]


def packed(parts: Iterable[Part], max_chars: int) -> Iterator[Part]:
    """Joins neighbouring sentences that no pause and no change of prosody separates."""
    block: Part | None = None
    for part in parts:
        if block is None:
            block = part
        elif block.pause_after_s is None and block.prosody == part.prosody and len(block.text + part.text) <= max_chars:
            block = replace(block, spans=block.spans + part.spans, pause_after_s=part.pause_after_s)
        else:
            yield block
            block = part
    if block:
        yield block


def _with_short_start(part: Part, lexicon: Lexicon) -> list[Part]:
    """Cuts a long first sentence after its first clause, or else where a phrase is likely to end."""
    text, (fewest, most) = _written(part), FIRST_PIECE_LETTERS
    if _length(text) <= most + fewest:
        return [part]
    word_cuts: dict[int, int] = {}
    spans = list(lexicon.spans(text))
    bounds = pairwise(accumulate((len(span.written) for span in spans), initial=0))
    phrases = [range(start + 1, end) for span, (start, end) in zip(spans, bounds, strict=True) if span.tag]
    for (start, end), (following, following_end) in pairwise(word_ranges(text[: most + fewest])):
        if not fewest <= _length(text[:end]) <= most or text[following].isdigit():
            continue
        if any(following in phrase for phrase in phrases):  # its entry would match neither half
            continue
        if text[:following].rstrip().endswith(_CLAUSE_MARKS):
            return _cut(part, following)
        # Names and numbers are left whole. Phrases tend to end in a long word, and to start with a short one.
        word, next_word = text[start:end], text[following:following_end]
        if word[-1].isalpha() and not (next_word[0].isupper() or UNSPACED.search(word + next_word)):
            word_cuts[following] = len(word) - 2 * len(next_word)
    return _cut(part, max(word_cuts, key=word_cuts.__getitem__), _WORD_GAP_S) if word_cuts else [part]


def _within_limit(part: Part) -> Iterator[Part]:
    for chunk, following in pairwise(chunk_text(_written(part), MAX_PIECE_BYTES)):
        text = _written(part)
        if (start := text.find(chunk)) >= 0:  # or else it began inside an element, which the last cut passed over
            *done, part = _cut(part, text.index(following, start + len(chunk)))
            yield from done
    yield part


def _without_letters(parts: list[Part], count: int) -> list[Part]:
    """Returns the parts of a plain text from the word of letter number `count` on."""
    while count >= (size := _num_letters(parts[0].text)):
        parts, count = parts[1:], count - size
    if not count:
        return parts
    text = _written(parts[0])
    place = _place_of_letter(text, count)
    place = next(
        (start for start, _ in word_ranges(text) if start <= place and not is_spoken(text[start:place])), place
    )
    return [_cut(parts[0], place)[-1], *parts[1:]]


def _cut(part: Part, place: int, pause_s: float | None = None) -> list[Part]:
    """Cuts a part before a character. An element such as <sub> stays whole, so the part may have to."""
    before, after = [], []
    for span in part.spans:
        size = len(span.written)
        if place <= 0:
            after.append(span)
        elif place >= size or span.tag:
            before.append(span)
        else:
            before.append(span._replace(written=span.written[:place]))
            after.append(span._replace(written=span.written[place:]))
        place -= size
    if not any(is_spoken(span.written) for span in after):
        return [part]
    first = replace(part, spans=tuple(before), pause_after_s=pause_s)
    return [first, Part(tuple(after), None if pause_s is None else 0.0, part.pause_after_s)]


def _written(part: Part) -> str:
    return "".join(span.written for span in part.spans)


def _length(text: str) -> int:
    """A Chinese or Japanese character takes about as long to say as three letters."""
    return len(text) + 2 * len(UNSPACED.findall(text))


def _num_letters(text: str) -> int:
    return sum(map(str.isalnum, text))


def _place_of_letter(text: str, number: int) -> int:
    return next(islice((place for place, char in enumerate(text) if char.isalnum()), number, None))
