"""From a user's text, Markdown or SSML, to the normalised sentences that a model speaks."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from tts_core.base.encoding import has_surrogates
from tts_core.base.errors import UserError
from tts_core.text.languages import sentence_language
from tts_core.text.markup.emoji import without_emoji
from tts_core.text.markup.markdown import Markdown
from tts_core.text.markup.spans import GAP, TURN_PAUSE_S, Item, Part, Pause, Span, Unsupported
from tts_core.text.markup.ssml import is_ssml, may_be_ssml, read_ssml
from tts_core.text.reader import Reader
from tts_core.text.splitting.pauses import mark_of
from tts_core.text.splitting.sentences import sentence_starts
from tts_core.text.tokenizer import MAX_TEXT_CHARS, NothingToSay, check_speakable
from tts_core.text.words import HAN, KANA, is_spoken

LONG_SENTENCE_CHARS = (1000, 1500)
"""Past the first length a sentence ends with its clause, and past the second with its word."""
_CONTEXT_CHARS = 200  # before a stop, which is as long as an entry of a lexicon
_JOIN_S = 0.03  # between two words of a sentence, where the prosody changes
_CLOSING_MARKS = re.compile(r"""\s*(?:[,;:!?…)\]”»，。；：！？、）」』]|\.(?!\d)|["'’](?!\w))+""")
_GAP = re.compile(r"(?<=[^\W_])[\W_]++(?=.)")
# What an abbreviation means may depend on the word after it, as in "Tues. Oct. 3".
_NEXT_WORD = re.compile(rf"(?:[^ {HAN}{KANA}]*\. +)?+[^ {HAN}{KANA}]*+.")


class Script:
    """Takes a text in fragments of any size, and returns each sentence once the first word of the next is whole.

    A stop ends a sentence only if the lexicon and the normaliser read the words around it the same with and without the
    cut. Each decision looks at a fixed stretch of text, so it does not depend on the fragments. SSML is held back to
    its end, since only a whole document can be parsed.
    """

    def __init__(self, reader: Reader, reader_of: Callable[[str], Reader] | None = None) -> None:
        """`reader_of` gives the reader of a speaker whom the text names, and who may have another language."""
        self._own_reader, self._reader_of = reader, reader_of
        self._held, self._markdown = "", Markdown(reader.warn, reader.lexicon.entries)
        self._pauses: list[Pause] = []
        self._open = Part()  # the sentence that has not ended
        self._text = ""  # its characters, with each element such as <sub> made to look like a name
        self._num_scanned = 0
        self._has_spoken = False

    @property
    def _reader(self) -> Reader:
        """The reader of the open sentence."""
        return self._reader_for(self._open)

    def _reader_for(self, part: Part) -> Reader:
        speaker = part.prosody.speaker
        return self._reader_of(speaker) if speaker and self._reader_of else self._own_reader

    def feed(self, fragment: str, is_last: bool = False) -> list[Part]:
        """A pause or a change of prosody also ends a part. It raises a UserError for what the model cannot say."""
        parts = [part for run in self._runs(self._items(fragment, is_last)) for part in self._add(run)]
        if is_last and self._open.spans:
            parts += self._close(_stated_s(self._pauses))
        self._has_spoken |= bool(parts)
        if is_last and not self._has_spoken:
            raise NothingToSay("the text has nothing to speak but markup, or words that the model cannot read")
        return parts

    def _items(self, fragment: str, is_last: bool) -> Iterable[Item]:
        if has_surrogates(fragment):
            check_speakable(fragment)
        if self._markdown.has_begun:
            return self._markdown.feed(fragment, is_last)
        self._held += fragment
        if is_spoken(self._held) and not may_be_ssml(self._held):
            return self._markdown.feed(self._held, is_last)
        if is_last or len(self._held) > MAX_TEXT_CHARS:
            check_speakable(self._held)
            if not is_ssml(self._held):
                return self._markdown.feed(self._held, is_last)
            items = [self._without_emoji(item) for item in read_ssml(self._held)]
            if not _has_words(spans := [item for item in items if isinstance(item, Span)]):
                check_speakable("".join(span.written for span in spans))
            return items
        return ()

    def _without_emoji(self, item: Item) -> Item:
        if not isinstance(item, Span) or item.tag:
            return item
        return item._replace(written=without_emoji(item.written, self._reader.lexicon.entries))

    def _runs(self, items: Iterable[Item]) -> Iterator[Pause | list[Span]]:
        """Yields each pause, and each run of spans with one prosody."""
        followed: list[Span | Pause] = []
        for item in items:
            if isinstance(item, Unsupported):
                self._reader.warn(f"SSML's <{' '.join(item).strip()}> is not supported, and has no effect")
            else:
                followed.append(item)
        for _, group in groupby(followed, lambda item: item.prosody if isinstance(item, Span) else None):
            run = list(group)
            yield from (item for item in run if isinstance(item, Pause))
            if spans := [item for item in run if isinstance(item, Span)]:
                yield spans

    def _add(self, run: Pause | list[Span]) -> Iterator[Part]:
        if isinstance(run, Pause):
            self._pauses.append(run)
            return
        if not self._open.spans:
            if not _has_words(run):
                return
            self._open = Part(pause_before_s=_stated_s(self._pauses))
        elif self._pauses or run[0].prosody != self._open.prosody:
            marks, run = _leading_marks(run)  # the mark after a closing tag belongs to the words before it
            yield from self._extend([Span(marks, self._open.prosody)] if marks else [])
            if not _has_words(run):
                return
            yield from self._close(_pause_s(self._pauses, self._open, run[0]))
        self._pauses = []
        yield from self._extend(run)

    def _extend(self, spans: list[Span]) -> Iterator[Part]:
        for some in _slices(spans, LONG_SENTENCE_CHARS[0]):  # since each slice, and each cut, copies what is open
            self._open = replace(self._open, spans=(*self._open.spans, *some))
            for span in some:
                self._text += (
                    ("Q" + "q" * len(span.written))[: len(span.written)] if span.tag else span.written.replace(GAP, " ")
                )
            yield from self._sentences(has_ended=False)
            if len(self._text) > MAX_TEXT_CHARS:
                check_speakable(self._text)

    def _close(self, pause_s: float | None) -> Iterator[Part]:
        yield from self._sentences(has_ended=True)
        yield from self._read(replace(self._open, pause_after_s=pause_s))
        self._open, self._text, self._num_scanned = Part(pause_before_s=None if pause_s is None else 0.0), "", 0

    def _sentences(self, has_ended: bool) -> Iterator[Part]:
        while gap := _GAP.search(self._text, self._num_scanned):
            has_mark, place = any(map(mark_of, gap[0])), 0
            is_long = gap.start() > LONG_SENTENCE_CHARS[0 if has_mark else 1]
            if (" " in gap[0] and (has_mark or is_long)) or (has_mark and not gap[0].isascii()):  # not "README.MD"
                if not (end := self._lookahead(gap.end())) and not has_ended:
                    return
                place = self._end_in(gap, end or len(self._text), is_long)
            self._num_scanned = gap.end() - place
            if place:
                sentence, self._open = self._open.cut(place)
                self._text = self._text[place:]
                yield from self._read(sentence)

    def _lookahead(self, start: int) -> int:
        """Returns the end of the words that decide whether a sentence begins at `start`, or 0 if they are to come."""
        while word := _NEXT_WORD.match(self._text, start):
            start = word.end()
            if not self._reader.lexicon.may_go_on(self._text[max(start - _CONTEXT_CHARS, 0) : start]):
                return start
        return 0

    def _end_in(self, gap: re.Match[str], end: int, is_long: bool) -> int:
        """Returns the place in a gap between two words at which the next sentence starts, or 0."""
        text, first = self._text, max(gap.start() - _CONTEXT_CHARS, 0)
        first = first and (text.find(" ", first, gap.start()) + 1 or first)
        starts = (first + each for each in sentence_starts(text[first:end], sentence_language(self._reader.config)))
        forced = (text.rfind(" ", *gap.span()) + 1 or gap.end()) if is_long else 0
        place = next((start for start in starts if gap.start() < start <= gap.end()), forced)
        if not place:
            return 0
        before, after, both = (
            "".join(self._reader.spelled(self._open.cut(stop)[0].cut(start)[1]).casefold().split())
            for start, stop in ((first, place), (place, end), (first, end))
        )
        return place if before + after == both else 0

    def _read(self, part: Part) -> Iterator[Part]:
        """Yields the part, unless all its words have to be left out."""
        reader = self._reader_for(part)
        spelled = reader.spelled(part)
        try:
            yield replace(part, spoken=reader.checked(reader.respelled(spelled)))
        except UserError:
            rest = reader.respelled(spelled, leaves_out=True)
            if is_spoken(rest) or not is_spoken(spelled):
                yield replace(part, spoken=reader.checked(rest))


def packed(parts: Iterable[Part]) -> list[Part]:
    """Joins neighbouring sentences that no pause and no change of prosody separates.

    One with emphasis stays alone, since finding its stressed words takes time with the square of its length.
    """
    blocks: list[Part] = []
    gap, takes_more = "", False
    for part in parts:
        if takes_more and not part.has_emphasis and (last := blocks[-1]).prosody == part.prosody:
            spoken = last.spoken + gap + part.spoken
            blocks[-1] = Part(last.spans + part.spans, spoken, last.pause_before_s, part.pause_after_s)
        else:
            blocks.append(part)
        gap, takes_more = " " * part.written.endswith(" "), part.pause_after_s is None and not part.has_emphasis
    return blocks


def read(reader: Reader, text: str) -> str:
    """Returns all that is spoken for a text, without its pauses and prosody."""
    return " ".join(part.spoken for part in packed(Script(reader).feed(text, is_last=True)))


def _slices(spans: list[Span], size: int) -> Iterator[list[Span]]:
    """Yields the spans in groups of about `size` characters, with a space for each line break or tab."""
    some, num_chars = [], 0
    for span in spans:
        written = re.sub(r"\s", " ", span.written)
        for first in range(0, max(len(written), 1), size):
            some.append(span._replace(written=written[first : first + size]))
            if (num_chars := num_chars + len(some[-1].written)) >= size:
                yield some
                some, num_chars = [], 0
    if some:
        yield some


def _leading_marks(run: list[Span]) -> tuple[str, list[Span]]:
    match = None if run[0].tag else _CLOSING_MARKS.match(run[0].written)
    return (match[0], [run[0]._replace(written=run[0].written[match.end() :]), *run[1:]]) if match else ("", run)


def _has_words(spans: Iterable[Span]) -> bool:
    return any(span.tag or is_spoken(span.written) for span in spans)


def _stated_s(pauses: list[Pause]) -> float | None:
    stated = [pause.duration_s for pause in pauses if pause.is_stated]
    return sum(stated) if stated else None


def _pause_s(pauses: list[Pause], before: Part, after: Span) -> float | None:
    if (stated_s := _stated_s(pauses)) is not None:
        return stated_s
    if pauses:
        return max(pause.duration_s for pause in pauses)
    if after.prosody.speaker != before.prosody.speaker:
        return TURN_PAUSE_S
    return _JOIN_S if before.text[-1:].isalnum() else None
