import re

import pytest

from tests.recipes.shell import EGS
from tts_core.base.errors import UserError
from tts_core.studio.clips import Clip
from tts_core.studio.script import CONSENT, Script, english_pool, sentences_of
from tts_core.text.frontends import espeak


def test_the_first_minute_has_every_sound_of_the_pool_and_questions():
    def sounds(sentences):
        return {token for each in sentences for token in espeak.tokens(each, "en-us") if token.isalpha()}

    first = english_pool()[:16]
    assert len(english_pool()) >= 120 and sounds(first) == sounds(english_pool())
    assert sum(each.endswith("?") for each in first) == 4


def test_the_pool_shares_no_five_words_with_a_sentence_that_voices_are_tested_on():
    def runs(lines):
        words = [re.findall(r"[a-z']+", line.lower()) for line in lines]
        return {tuple(own[start : start + 5]) for own in words for start in range(max(len(own) - 4, 1))}

    tested = [line for path in EGS.glob("*/TTS/*/local/*.txt") for line in path.read_text("utf-8").splitlines()]
    assert len(tested) > 100 and not runs(english_pool()) & runs(tested)


def test_a_pasted_text_is_cut_into_sentences_of_a_length_to_read():
    text = "Kapitel Nummer eins\r\nDr. Meier fuhr am Morgen mit dem ersten Zug des Tages nach\r\nBerlin. Ja.\n\n"
    assert sentences_of(f"{text}{'sehr ' * 60}lang.", "de") == [
        "Kapitel Nummer eins",
        "Dr. Meier fuhr am Morgen mit dem ersten Zug des Tages nach Berlin.",
    ]


def test_consent_comes_first_and_a_pasted_text_next(project):
    script = Script(project)
    assert script.add("This is my own sentence.") == 1
    assert script.unread([])[:3] == [CONSENT["en"], "This is my own sentence.", english_pool()[0]]
    script.skip("This is my own sentence.")
    assert script.unread([Clip("a", "a.wav", draft=CONSENT["en"])])[0] == CONSENT["en"]  # a spoilt take
    unread = script.unread([Clip("a", "a.wav", text="As corrected.", draft=CONSENT["en"])])
    assert unread == [*english_pool(), "This is my own sentence."]
    for text, message in (("a" * 100_001, "paste up to 100,000"), ("No. Yes.", "no sentence of a good length")):
        with pytest.raises(UserError, match=message):
            script.add(text)


def test_in_another_language_the_user_words_the_consent(project):
    (project.data / "options.txt").write_text("language=pl\n")
    script = Script(project)
    script.add("Dzisiaj pada deszcz.")
    assert script.unread([]) == []
    script.set_consent("Zgadzam się na nagranie.")
    assert script.unread([]) == ["Zgadzam się na nagranie.", "Dzisiaj pada deszcz."]
