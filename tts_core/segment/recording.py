"""Segmenting one recording: its cuts, and all that is left out, as rows of a corpus."""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import groupby

from tts_core.data.corpus.rows import Excerpt, Fault, Row
from tts_core.segment.config import MAX_CUT_S, MIN_CUT_S
from tts_core.segment.cue_files import Cue
from tts_core.segment.cue_times import MistimedSubtitles, move_to_pauses
from tts_core.segment.cutting import choose_cuts
from tts_core.segment.hearing import is_plausible
from tts_core.segment.matching import agrees, follow_reader, last_takes
from tts_core.segment.printed import as_read
from tts_core.segment.sources import Source
from tts_core.segment.speech import Speech
from tts_core.segment.timed_words import cut_between_words
from tts_core.segment.transcript import Passage, Transcript, plain_letters
from tts_core.segment.unspoken import CENSORED, spoken_in_text

UNWRITTEN = "speech that the text lacks"
UNREAD = "text that was not heard"
RETAKEN = "speech that was read again"
MISFIT = "speech and text differ"
UNCUTTABLE = f"no pauses for a cut of {MIN_CUT_S:g} to {MAX_CUT_S:g} s"
MISTIMED = "subtitles are badly timed"
_MAX_QUOTED_CHARS = 300


@dataclass(frozen=True)
class Segmenter:
    """Each method returns a row for every cut, and a rejected row for all other speech and text."""

    source: Source
    speech: Speech
    language: str | None

    def by_text(self, heard: Sequence[str]) -> list[Row]:
        letters = list(map(plain_letters, heard))
        transcript = Transcript(spoken_in_text(as_read(self.source.row.text), "".join(letters)), self.language)
        takes = follow_reader(letters, transcript)

        def is_right(cut: Passage) -> bool:
            own = "".join(letters[cut.phrases.start : cut.phrases.stop])
            return agrees(own, transcript, cut.words) and self._can_be_said(transcript, cut)

        passages = last_takes(takes)
        retaken = {phrase for take in set(takes) - set(passages) for phrase in take.phrases}
        return self._rows(transcript, passages, is_right, heard, retaken)

    def by_subtitles(self, cues: Sequence[Cue]) -> list[Row]:
        transcript, words = Transcript.joined([cue.text for cue in cues], self.language)
        try:
            if 2 * sum(bool(cue.onsets) for cue in cues) > len(cues):
                passages = cut_between_words(cues, words, self.speech, transcript)
            else:
                passages = move_to_pauses([cue.span for cue in cues], words, self.speech, transcript)
        except MistimedSubtitles as error:
            return [self._text_row(transcript, None).rejected(MISTIMED, str(error))]
        cue_of_word = [cue for cue, own in zip(cues, words, strict=True) for _ in own]

        def is_right(cut: Passage) -> bool:
            return self._can_be_said(transcript, cut) and CENSORED not in transcript.text(cut.words)

        return self._rows(transcript, passages, is_right, cues=cue_of_word)

    def by_recognition(self, heard: Sequence[str]) -> list[Row]:
        transcript, words = Transcript.joined([text.strip() for text in heard], self.language)
        passages = [Passage(range(index, index + 1), own) for index, own in enumerate(words)]

        def is_right(cut: Passage) -> bool:
            return all(self._can_be_said(transcript, passages[index]) for index in cut.phrases)

        return [replace(row, is_machine_made=True) for row in self._rows(transcript, passages, is_right)]

    def _can_be_said(self, transcript: Transcript, passage: Passage) -> bool:
        return is_plausible(transcript.letters_of(passage.words), self.speech.spoken_s(passage.phrases))

    def _rows(
        self,
        transcript: Transcript,
        passages: Sequence[Passage],
        is_right: Callable[[Passage], bool],
        heard: Sequence[str] = (),
        retaken: Set[int] = frozenset(),
        cues: Sequence[Cue] = (),
    ) -> list[Row]:
        """`cues` holds the cue of each word, if there are subtitles."""

        def text_row(words: range | None) -> Row:
            row = self._text_row(transcript, words)
            return replace(row, line=cues[words.start].line) if cues and words else row

        def unread_row(words: range) -> Row:
            times = (cues[words[0]].span.start_s, cues[words[-1]].span.end_s) if cues else None
            return replace(text_row(words), fault=Fault(UNREAD, "", times and Excerpt(self.source.path, *times)))

        def speech_row(phrases: range, words: range | None = None, cause: str | None = None) -> Row:
            span = self.speech.span(phrases)
            said = " ".join(" ".join(heard[phrases.start : phrases.stop]).split())[:_MAX_QUOTED_CHARS]
            fault = Fault(cause, f"heard: {said}" if said else "", Excerpt(self.source.path, *span)) if cause else None
            return replace(text_row(words), start_s=span.start_s, end_s=span.end_s, fault=fault)

        cuts = choose_cuts(passages, self.speech, transcript, (MIN_CUT_S, MAX_CUT_S), is_right, retaken)
        rows = [speech_row(*cut) for cut in cuts]
        kept = {phrase for cut in cuts for phrase in cut.phrases}
        for passage in _joined([each for each in passages if each.phrases.start not in kept]):
            cause = UNWRITTEN if not passage.words else UNCUTTABLE if is_right(passage) else MISFIT
            rows.append(speech_row(*passage, cause))
        matched = {phrase for passage in passages for phrase in passage.phrases}
        rows += [speech_row(run, None, RETAKEN) for run in _runs(sorted(retaken))]
        unwritten = sorted(set(range(len(self.speech.phrases))) - matched - retaken)
        rows += [speech_row(run, None, UNWRITTEN) for run in _runs(unwritten)]
        rows.sort(key=lambda row: row.start_s)
        unread = set(range(len(transcript))).difference(*(passage.words for passage in passages))
        return rows + list(map(unread_row, _runs(sorted(unread))))

    def _text_row(self, transcript: Transcript, words: range | None) -> Row:
        row = self.source.row
        line = transcript.line(words.start) if words and self.source.is_txt else row.line
        return replace(
            row, source=self.source.subtitles or row.source, line=line, text=transcript.text(words) if words else ""
        )


def _runs(numbers: Sequence[int]) -> Iterator[range]:
    for _, group in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in group]
        yield range(run[0], run[-1] + 1)


def _joined(passages: Sequence[Passage]) -> list[Passage]:
    joined: list[Passage] = []
    for passage in passages:
        joined.append(joined.pop().through(passage) if joined and joined[-1].leads_to(passage) else passage)
    return joined
