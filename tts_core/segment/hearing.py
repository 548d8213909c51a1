"""Recognising the phrases of a recording."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import torch
from torch import Tensor

from tts_core.evaluate.recognizer import Recognizer, Whisper, load_recognizer
from tts_core.segment.speech import MAX_PHRASE_S, Span, Speech, read_span
from tts_core.segment.transcript import plain_letters
from tts_core.segment.word_times import transcribe_phrases

_WINDOW_S = MAX_PHRASE_S + 3  # Whisper tends to drop the words at the very end of its 30 s
_WINDOWS_AT_ONCE = 8
_LETTERS_PER_S = (5, 35)  # people speak about 15, in most languages
_SLACK_S = 0.4
_FRAGMENT_S = 0.5


def is_plausible(letters: str, spoken_s: float) -> bool:
    """Returns whether so many `plain_letters` can be what was said in that time. A digit stands for several."""
    count, (slowest, fastest) = len(letters), _LETTERS_PER_S
    most = count + 6 * sum(map(str.isdigit, letters))
    return most >= slowest * (spoken_s - _SLACK_S) and count <= fastest * (spoken_s + _SLACK_S)


def batches_of(speech: Speech) -> list[list[list[Span]]]:
    """Groups the phrases, with their margins, into windows that end at long pauses, and the windows into batches."""
    spans = [speech.span(range(index, index + 1)) for index in range(len(speech.phrases))]
    windows, first = [], 0
    while first < len(spans):
        ends, total_s = [], 0.0
        for end in range(first + 1, len(spans) + 1):
            total_s += spans[end - 1].duration_s
            if total_s > _WINDOW_S:
                break
            ends.append((total_s > 0.75 * _WINDOW_S or end == len(spans), speech.pause_s(end), end))
        windows.append(spans[first : max(ends)[-1]])
        first = max(ends)[-1]
    return [windows[start : start + _WINDOWS_AT_ONCE] for start in range(0, len(windows), _WINDOWS_AT_ONCE)]


def hear(path: Path, windows: list[list[Span]], asr: str, language: str | None, device: torch.device) -> list[str]:
    """Returns the transcript of each phrase of a batch."""
    recognizer = _recognizer(asr, language, device)
    audios = [[read_span(path, span, recognizer.sample_rate) for span in window] for window in windows]
    phrases = [phrase for window in audios for phrase in window]
    if not isinstance(recognizer, Whisper):
        return recognizer.transcribe(phrases, recognizer.sample_rate)
    first_tries = transcribe_phrases(recognizer, audios)
    return [text for window in zip(audios, first_tries, strict=True) for text in _with_second_try(recognizer, *window)]


def _with_second_try(whisper: Whisper, phrases: Sequence[Tensor], texts: list[str]) -> list[str]:
    """Whisper may skip a sentence, above all one that is said twice, or get stuck. Such phrases are tried alone."""

    def is_lost(index: int) -> bool:
        return not is_plausible(plain_letters(texts[index]), len(phrases[index]) / whisper.sample_rate - _SLACK_S)

    runs = [list(run) for lost, run in groupby(range(len(phrases)), is_lost) if lost]
    if len(runs) == 1 and len(runs[0]) == len(phrases):  # the same input would fail in the same way
        runs = [runs[0][: len(phrases) // 2], runs[0][len(phrases) // 2 :]] if len(phrases) > 1 else []
    if not runs:
        return texts
    tries = transcribe_phrases(whisper, [[phrases[index] for index in run] for run in runs])
    better = {
        index: text for run, again in zip(runs, tries, strict=True) for index, text in zip(run, again, strict=True)
    }
    return [better.get(index, text) for index, text in enumerate(texts)]


def without_fragments(speech: Speech, heard: Sequence[str]) -> tuple[Speech, list[str]]:
    """Joins each short sound without words to the nearer phrase, since it may be a syllable of that phrase."""
    phrases: list[Span] = []
    texts: list[str] = []
    opens = False  # whether the last of `phrases` is a fragment that belongs to the next
    for index, (phrase, text) in enumerate(zip(speech.phrases, heard, strict=True)):
        before_s, after_s = speech.pause_s(index), speech.pause_s(index + 1)
        is_fragment = not plain_letters(text) and max(phrase.duration_s, min(before_s, after_s)) < _FRAGMENT_S
        if opens or (is_fragment and before_s <= after_s):
            phrases[-1], texts[-1] = Span(phrases[-1].start_s, phrase.end_s), texts[-1] + text
        else:
            phrases.append(phrase)
            texts.append(text)
        opens = is_fragment and after_s < before_s
    return Speech(speech.whole, phrases), texts


@lru_cache(maxsize=1)
def _recognizer(asr: str, language: str | None, device: torch.device) -> Recognizer:
    recognizer = load_recognizer(asr, language, device)
    if isinstance(recognizer, Whisper) and device.type == "cpu":
        # The output layer is most of a small decoder. On a few rows, it is twice as fast when stored by columns.
        output = recognizer.model.get_output_embeddings()
        output.weight = torch.nn.Parameter(output.weight.detach().T.contiguous().T)
    return recognizer
