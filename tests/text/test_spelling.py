import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tts_core.text.spelling import spell_out


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("Dr. Lee paid $3.50, 50% off", "doctor Lee paid three dollars and fifty cents, fifty percent off"),
        ("$0.99, $1.01 or £2.00", "ninety nine cents, one dollar and one cent or two pounds"),
        ("$2.50 million", "two point five million dollars"),
        ("Mr Smith & Mrs. Jones", "Mister Smith and Misses Jones"),
        ('She said "5 cats" a\\b', 'She said "five cats" a\\b'),
        ("#1 (No. 5)", "number one (number five)"),
        ("1000 men, $1,200, 1,000 km", "one thousand men, one thousand two hundred dollars, one thousand kilometers"),
        ("21,000 or 1,000,000", "twenty one thousand or one million"),
        ("the 1990s, 1800s and 1984", "the nineteen nineties, eighteen hundreds and nineteen eighty four"),
        ("On Jan. 5, 2024", "On the fifth of january, twenty twenty four"),
        ("2024年1月5日，他花了3.5元！", "二零二四年一月五日，他花了三点五元！"),
        ("Привет, 5 котов", "Привет, 5 котов"),
        ("今日は3時です", "今日は3時です"),
        ("It’s plain, “well-known” text.", "It’s plain, “well-known” text."),
    ],
)
def test_spelling_by_script(written, spoken):
    assert spell_out(written, "auto") == spoken


def test_a_named_language_overrides_the_script():
    assert (spell_out("3", "en"), spell_out("3", "zh")) == ("three", "三")


def test_long_text_is_spelled_like_its_sentences():
    english, chinese = "Dr. Lee has 3 cats.", "我有3只猫。"
    assert spell_out(" ".join([english] * 60), "en") == " ".join([spell_out(english, "en")] * 60)
    assert spell_out(chinese * 60, "zh") == spell_out(chinese, "zh") * 60


@given(st.text('0159 $£%#.,:/-"\\{}aMs好é😀', max_size=12), st.sampled_from(["en", "zh"]))
@settings(derandomize=True, deadline=None, max_examples=300)
def test_odd_text_neither_fails_nor_loses_its_words(text, language):
    spelled = spell_out(" ".join(f"before {text} after".split()), language)
    assert spelled.startswith("before") and spelled.endswith("after")
