"""From what was heard to cuts, with a made-up reader and a recogniser that errs."""

import random
from itertools import pairwise
from pathlib import Path

import pytest

from tts_core.data.corpus.rows import Row
from tts_core.segment.cue_files import Cue
from tts_core.segment.hearing import batches_of, without_fragments
from tts_core.segment.recording import MISFIT, RETAKEN, UNCUTTABLE, UNREAD, UNWRITTEN, Segmenter
from tts_core.segment.sources import Source
from tts_core.segment.speech import Span, Speech
from tts_core.segment.transcript import Break, Transcript, plain_letters

MILL = "The old mill stood by the river, and nobody had lit its stove."
CART = "A cart came down the northern road before sunrise."
WELL = "She drew some water from the well, and carried it indoors."


def speech_of(phrases, pause_s=0.4):
    spans, now_s = [], 1.0
    for phrase in phrases:
        spans.append(Span(now_s, now_s + max(len(plain_letters(phrase)) / 14, 0.1)))
        now_s = spans[-1].end_s + pause_s
    return Speech(Span(0, now_s + 1), spans)


def segment(text, said, heard=None):
    """Returns each cut's text with the phrases inside it, and what was left out."""
    speech = speech_of(said)
    source = Source(Row(Path("a.txt"), 1, "a.wav", text or ""), Path("a.wav"), speech.whole.end_s)
    segmenter = Segmenter(source, speech, "en")
    rows = segmenter.by_text(heard or said) if text else segmenter.by_recognition(heard or said)

    def inside(row):
        spans = zip(said, speech.phrases, strict=True)
        return " ".join(words for words, span in spans if row.start_s < span.end_s and span.start_s < row.end_s)

    assert all(2 <= row.end_s - row.start_s <= 20 for row in rows if not row.fault)
    left_out = [(row.fault.cause, inside(row) if row.end_s else (row.line, row.text)) for row in rows if row.fault]
    return [(row.text, inside(row)) for row in rows if not row.fault], left_out


def exactly(*sentences):
    return [(each, each) for each in sentences]


def clauses(*sentences):
    return [clause for each in sentences for clause in each.replace(", ", ",|").split("|")]


def test_an_introduction_and_unread_text_are_left_out_and_listed():
    said = clauses("This recording is in the public domain.", MILL, WELL)
    cuts, left_out = segment(f"Chapter Eleven\n\n{MILL}\n{CART} {WELL}", said)
    assert cuts == exactly(MILL, WELL)
    assert left_out == [(UNWRITTEN, said[0]), (UNREAD, (1, "Chapter Eleven")), (UNREAD, (4, CART))]


@pytest.mark.parametrize("first_try", [MILL, "The old mill stood by the river,", "The old mill stood by the liver oh"])
def test_of_a_retake_the_last_is_kept(first_try):
    cuts, left_out = segment(f"{CART} {MILL} {WELL}", [CART, first_try, *clauses(MILL, WELL)])
    assert cuts == exactly(CART, MILL, WELL)
    assert left_out in ([(RETAKEN, first_try)], [(UNWRITTEN, first_try)])


def test_a_retake_of_one_clause_keeps_the_sentence_in_two_cuts():
    first, second = "The old mill stood by the northern river,", "and nobody had lit its stove that morning."
    cuts, left_out = segment(f"{CART} {first} {second} {WELL}", [CART, first, second, second, WELL])
    assert (cuts, left_out) == (exactly(CART, first, second, WELL), [(RETAKEN, second)])


@pytest.mark.parametrize(
    "printed",
    [
        f"{MILL}[12] {CART}",
        f"{MILL}¹² {CART}",
        f"{MILL}\n123\n{CART}",
        f"{MILL}\n\n7\n\n{CART}",
        f"{MILL}\n\n* * *\n\n{CART}",
        f"{MILL} {CART}".replace("river", "river [3]").replace("came ", "came\n\n123\n\n"),
        f"{MILL} {CART}".replace("northern", "nor-\nthern").replace("nobody", "no-\n\n45\n\nbody"),
    ],
)
def test_what_belongs_to_the_printed_page_is_not_in_the_cuts(printed):
    cuts, left_out = segment(f"{printed}\n{WELL}", [MILL, CART])
    assert cuts == exactly(MILL, CART) and left_out[-1] == (UNREAD, (printed.count("\n") + 2, WELL))


@pytest.mark.parametrize(
    "form",
    [
        "JOHN: {}\nAnna: {}\nDr. Lee (off): {}",
        "[SPEAKER_00]: {}\n[SPEAKER_01]: {}\n[SPEAKER_00]: {}",
        "{} [laughs]\n>> {} (coughs)\n[a door\nslams] {}",
        "[00:03] {}\n[00:08] {} (1:00:12)\n[00:15.000 --> 00:19.000]  {}",
        "0:03\n{}\n0:08\n{}\n0:15\n{}",
        "[00:03] JOHN: {}\n0:08 Anna: {}\n{}",
        "0:03 {}\n0:08 {}\n0:15 - Ann: {}",
        "Speaker 1  0:03\n{}\n\nAnn Lee (00:08):\n{}\n\nBob [00:15]\n{}",
    ],
)
def test_speakers_notes_and_time_stamps_are_not_speech(form):
    text, unread = form.format(MILL, CART, WELL), "Everybody waited for the ferry."
    left_out = [(UNREAD, (text.count("\n") + 2, unread))]
    assert segment(f"{text}\n{unread}", [MILL, CART, WELL]) == (exactly(MILL, CART, WELL), left_out)


def test_a_time_stamp_inside_a_sentence_does_not_end_it():
    assert segment(MILL.replace(", ", ",\n0:08\n"), clauses(MILL)) == (exactly(MILL), [])


def test_what_only_looks_unspoken_stays_if_it_was_heard():
    said = [f"Question: {MILL}", CART.replace("road", "road (slowly)"), f"Answer: {WELL}", f"9:30 came, and {CART}"]
    assert segment("\n".join(said), said) == (exactly(*said), [])


def test_a_number_stays_only_where_it_is_read():
    assert segment(f"{MILL}\n\n12\n\n{CART}", [MILL, f"Twelve. {CART}"])[0][1][0] == f"12 {CART}"
    assert segment(f"{MILL} {CART.replace('road', 'road 12')}", [MILL, CART]) == (exactly(MILL), [(MISFIT, CART)])


def test_a_compound_keeps_its_hyphen_at_the_end_of_a_line():
    said = "The well-known Anglo-Saxon mill was well-known."
    assert segment(said.replace("-", "-\n", 2), [said])[0] == exactly(said)


@pytest.mark.parametrize("dash", ["—", "--", "…"])
def test_a_dash_without_spaces_parts_two_words(dash):
    said = [f"{'then the corn was carried across the yard and ' * 5}{end}" for end in (f"river{dash}", "home.")]
    assert segment("".join(said), said)[0] == exactly(*said)


def test_unheard_subtitles_are_listed_with_their_line_and_time():
    speech = speech_of([MILL])
    source = Source(Row(Path("a.wav"), 1, "a.wav"), Path("a.wav"), 60, Path("a.srt"))
    cut, unread = Segmenter(source, speech, "en").by_subtitles(
        [Cue(speech.phrases[0], MILL, 2), Cue(Span(30, 34), CART, 6)]
    )
    assert (cut.text, unread.text, unread.line, unread.fault.excerpt) == (MILL, CART, 6, (Path("a.wav"), 30, 34))


def test_a_sentence_that_the_text_repeats_is_no_retake():
    assert segment(f"{CART} {CART} {WELL}", [CART, CART, WELL]) == (exactly(CART, CART, WELL), [])


@pytest.mark.parametrize("slip", [CART.replace(" northern", ""), CART.replace("road", "road very quietly")])
def test_a_sentence_with_a_word_more_or_less_is_left_out(slip):
    assert segment(f"{MILL} {CART} {WELL}", [MILL, slip, WELL]) == (exactly(MILL, WELL), [(MISFIT, slip)])


def test_numbers_may_be_digits_on_either_side():
    words, digits = "By the evening they had gone, some eighty-seven.", "By the evening they had gone, some 87."
    said = clauses(CART, words, WELL)
    assert segment(f"{CART} {words} {WELL}", said, clauses(CART, digits, WELL))[0][1] == (words, words)
    assert segment(f"{CART} {digits} {WELL}", said)[0][1] == (digits, words)


def test_short_sentences_are_joined_and_long_ones_cut_at_clauses():
    long = ", ".join(f"then the {each} was carried across the yard and into the barn" for each in "abcdefgh") + "."
    cuts, _ = segment(f"Yes. {CART}\n\n{long}", ["Yes.", CART, *clauses(long)])
    assert cuts[0] == (f"Yes. {CART}",) * 2
    assert len(cuts) == 3 and " ".join(text for text, said in cuts[1:] if text == said) == long
    breathless = long.replace(",", "")
    assert segment(breathless, [breathless]) == ([], [(UNCUTTABLE, breathless)])


def test_the_text_of_another_recording_gives_no_cuts():
    assert segment(f"{MILL} {WELL}", [CART, "Everybody waited for the ferry until it was dark."])[0] == []


@pytest.mark.parametrize("seed", range(4))
def test_cuts_have_their_own_words_though_every_fifth_letter_is_wrong(seed):
    """The reader starts in the middle of a book, skips sentences, and adds others."""
    rng, letters = random.Random(seed), "aaeeiioouubdfghklmnprstw"

    def clause():
        return " ".join("".join(rng.choices(letters, k=rng.randint(1, 8))) for _ in range(rng.randint(3, 7)))

    def sentence():
        return ", ".join(clause() for _ in range(rng.randint(2, 4))).capitalize() + "."

    def garbled(phrase):
        wrong = ("", *rng.sample(letters, 3), "".join(rng.sample(letters, 2)))
        return "".join(rng.choice(wrong) if rng.random() < 0.2 else char for char in phrase)

    book = [sentence() for _ in range(300)]
    read = [each for each in book[200:260] if rng.random() > 0.1]
    said = clauses(*(each for own in read for each in [own, sentence()][: 1 + (rng.random() < 0.1)]))
    cuts, left_out = segment(" ".join(book), said, list(map(garbled, said)))
    assert [cut for cut in cuts if cut[0] != cut[1]] == []
    assert sum(len(text) for text, _ in cuts) > 0.9 * len("".join(read))
    listed = [words for _, words in cuts + left_out if isinstance(words, str)]
    assert len(" ".join(listed)) == len(" ".join(said))


def test_without_a_text_a_recognisers_loop_is_left_out():
    cuts, left_out = segment(None, [MILL, CART, WELL], [MILL, "Thank you. " * 40, WELL])
    assert (cuts, left_out) == (exactly(MILL, WELL), [(MISFIT, CART)])


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee paid $3.50.", '"Why?" she asked.', "(Nobody knew.)"],
        ["Он спросил: - Куда?", "- Домой.", "«Поздно», - подумал он."],
        ["Il dit : « Bonjour ! »", "« Entrez. »"],
        ["„Ich komme.“", "Dann ging er.", "»Ich auch.«", "»Warum?« fragte sie.", "‚Darum.‘", "Gut."],
        ["他说：“好的。”", "我们走吧！"],
    ],
)
def test_sentences_keep_their_own_punctuation(sentences):
    transcript = Transcript(" ".join(sentences))
    starts = [word for word, kind in enumerate(transcript.breaks) if kind == Break.SENTENCE]
    assert [transcript.text(range(*pair)) for pair in pairwise(starts)] == sentences


def test_a_sound_without_words_joins_the_nearer_phrase():
    spans = [Span(0, 2), Span(2.1, 2.3), Span(3, 3.1), Span(3.2, 5), Span(7, 7.2)]
    speech, heard = without_fragments(Speech(Span(0, 9), spans), ["One.", "", "", "Two.", ""])
    assert (speech.phrases, heard) == ([(0, 2.3), (3, 5), (7, 7.2)], ["One.", "Two.", ""])


def test_windows_hold_every_phrase_once_and_fit_whisper():
    rng = random.Random(0)
    speech = speech_of(["a" * rng.choice([3, 30, 90, 350]) for _ in range(200)])
    windows = [window for batch in batches_of(speech) for window in batch]
    assert [span for window in windows for span in window] == [speech.span(range(n, n + 1)) for n in range(200)]
    assert max(sum(span.duration_s for span in window) for window in windows) <= 30
