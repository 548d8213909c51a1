"""Following SSML's emphasis from the written words to the spoken ones, which the normaliser may have changed."""

from tts_core.text.markup.spans import Part
from tts_core.text.pronounced import as_written
from tts_core.text.reader import Reader
from tts_core.text.words import word_ranges


def emphasis_of_words(part: Part, reader: Reader) -> tuple[float, ...]:
    """Returns the emphasis of each word of `part.spoken`. A stress on a piece of a word goes to all of it."""

    def num_words_before(place: int) -> int:
        spoken, _ = reader.alphabet.respelled(reader.spelled(part.cut(place)[0]), leaves_out=True)
        return _num_words(spoken)

    levels, written, end = [0.0] * _num_words(part.spoken), list(word_ranges(part.written)), 0
    for span in part.spans:
        start, end = end, end + len(span.written)
        if not span.emphasis:
            continue
        touched = [word for word in written if word[0] < end and start < word[1]] or [(start, end)]
        for index in range(num_words_before(touched[0][0]), min(num_words_before(touched[-1][1]), len(levels))):
            levels[index] = span.emphasis
    return tuple(levels)


def _num_words(spoken: str) -> int:
    return sum(1 for _ in word_ranges(as_written(spoken)))
