# ruff: noqa: E501
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tts_core.base.errors import UserError
from tts_core.text.spelling import spell_out
from tts_core.text.tokenizer import TextConfig


def cases(table):
    return [tuple(side.strip() for side in line.split("=>")) for line in table.strip().splitlines()]


ENGLISH = """
Dr. Lee paid $3.50, 50% off => doctor Lee paid three dollars and fifty cents, fifty percent off
$0.99, $1.01 or £2.00 => ninety nine cents, one dollar and one cent or two pounds
$2.50 million, €1.5bn, $40k => two point five million dollars, one point five billion euros, forty thousand dollars
$5-$10 or $5-10 million => five dollars to ten dollars or five to ten million dollars
-$20, $.75, 20€, ₹1,50,000 => negative twenty dollars, seventy five cents, twenty euros, one hundred and fifty thousand rupees
A $5 bill, at $12/hour => A five dollar bill, at twelve dollars per hour
from $5 to 10 people => from five dollars to ten people
pages 10–20, 10-15%, the 2nd-4th => pages ten to twenty, ten to fifteen percent, the second to fourth
1990-95, 500-1000 men => nineteen ninety to ninety five, five hundred to one thousand men
~5 km, 1 kg, a 10 km race => approximately five kilometers, one kilogram, a ten kilometer race
-5°C, 100 km/h, 50 m² => negative five degrees Celsius, one hundred kilometers per hour, fifty square meters
He is 6'2" tall. => He is six feet two inches tall.
2½ cups, 3/4 lb, 2/3, 24/7 => two and a half cups, three quarters of a pound, two thirds, twenty four seven
1000 men, 1,200, 1 000 000 => one thousand men, one thousand two hundred, one million
0.05, 3.11, 007, ① => zero point zero five, three point one one, oh oh seven, one
the 1990s, 1800s and 1984 => the nineteen nineties, eighteen hundreds and nineteen eighty four
1234 cats in 1234 => one thousand two hundred and thirty four cats in twelve thirty four
On Jan. 5, 2024 or 2024-01-06 => On January fifth, twenty twenty four or January sixth, twenty twenty four
5 March, 25/12/2023, Mon-Fri => the fifth of March, December twenty fifth, twenty twenty three, Monday to Friday
9am-5pm, 3:05, 12:00, 16:9 => nine AM to five PM, three oh five, twelve o'clock, sixteen to nine
Meet at 5 p.m. Then eat. At 6 p.m. Friday? => Meet at five PM. Then eat. At six PM Friday?
2x faster, 2x + 1, 3x - y = 5 => two times faster, two x plus one, three x minus y equals five
(a+b)^2, 10^-3, 1080p => (a plus b) squared, ten to the power of negative three, ten eighty p
Call 555-0142 or dial 911. => Call five five five, oh one four two or dial nine one one.
(415) 555-0199 ext. 204 => four one five, five five five, oh one nine nine extension two oh four
version 3.10.2, v2.10, MP3 => version three point ten point two, version two point ten, MP three
Henry VIII, Chapter IV, World War I began => Henry the eighth, Chapter four, World War one began
See example.com or jo@mail.org. => See example dot com or jo at mail dot org.
221B Baker St. in St. Louis => two twenty one B Baker Street in Saint Louis
He lives on Elm Dr. Ask Dr. Lee. => He lives on Elm Drive. Ask doctor Lee.
Mr Smith & Mrs. Jones, etc. They left. => Mister Smith and Misses Jones, et cetera. They left.
King Charles I visited. Type I diabetes => King Charles the first visited. Type one diabetes
No. 20 more minutes. No. 2 of them left. => No. twenty more minutes. No. two of them left.
Wait a sec. 5 wait. He is apt. 20 agree. See fig. 2 => Wait a sec. five wait. He is apt. twenty agree. See figure two
#1 (No. 5). He said no. 5 left. => number one (number five). He said no. five left.
Text 200 words, $5 dollars, the XIX century => Text two hundred words, five dollars, the nineteenth century
Press * or #, 5-3=2 => Press star or pound, five minus three equals two
born on june 9 1990, SEPT. 4, 9 JUNE => born on June ninth nineteen ninety, September fourth, the ninth of June
we march 5 miles, 5 may come => we march five miles, five may come
(202)-555-0134, 1-888-GET-HELP => two oh two, five five five, oh one three four, one, eight eight eight, get help
Salem, OR 97301, the account ending in 5530 expires => Salem, OR nine seven three oh one, the account ending in five five three oh expires
order #1234, the year ending in 2020 => order number one two three four, the year ending in twenty twenty
7KG, 3 billion km, $4/kg, 20 mbps, .25 => seven kilograms, three billion kilometers, four dollars per kilogram, twenty megabits per second, point two five
She said "5 cats" and "take 5" => She said "five cats" and "take five"
"""
OTHERS = """
zh => 2024年1月5日，他花了3.5元！ => 二零二四年一月五日，他花了三点五元！
zh => 第2名，3月2日，2个，22个 => 第二名，三月二日，两个，二十二个
zh => ¥2,600，$5.50，1.2万 => 两千六百元，五点五美元，一点二万
zh => 10-20%，3%-5%，COVID-19疫情 => 百分之十到二十，百分之三到百分之五，COVID十九疫情
zh => -5℃，60km/h，1/3，2:30，比分3:2 => 零下五摄氏度，每小时六十公里，三分之一，两点三十分，比分三比二
zh => 电话010-12345678，2020-2023年 => 电话零幺零幺二三四五六七八，二零二零到二零二三年
auto => We met 3 people in 北京，他们有5个孩子。 => We met three people in 北京，他们有五个孩子。
auto => Привет, 5 котов => Привет, 5 котов
auto => 今日は3時です => 今日は3時です
fr => 3 pommes à 2,50 €, le 1er mai => trois pommes à deux euros cinquante, le premier mai
de => 1.200 km, 1 kg, 1984 => eintausendzweihundert Kilometer, ein Kilogramm, neunzehnhundertvierundachtzig
ru => 21 кот, 2 км, -3,5 => двадцать один кот, два километра, минус три целых пять десятых
ja => 3時に1,200円 => 三時に千二百円
hi => २५ किताबें => पच्चीस किताबें
"""


@pytest.mark.parametrize(("language", "written", "spoken"), [("en", *case) for case in cases(ENGLISH)] + cases(OTHERS))
def test_text_is_read_as_a_person_would(language, written, spoken):
    assert spell_out(written, language) == spoken


@pytest.mark.parametrize(
    "text",
    [
        'No. I will stay. She said, "No."',
        "Oh, HI there. We sat in the Sun. Ask Ms Lee. The TV is on.",
        "I told Henry I would. The part I like. Malcolm X, size XL, an IV drip, a CD, Charles V. Smith.",
        "Tell Prince Harry I said hello. Type I agree to continue. Type X to exit.",
        "It’s plain, “well-known” text in the U.S. It ends.",
    ],
)
def test_plain_text_stays(text):
    assert spell_out(text, "en") == text


# Each of these is also an abbreviation, a unit, a state or a Roman numeral.
WORDS = (
    "no No sun Sun sat Sat wed May mar Jan in am us it I a A mix mild did civil OK HI ME OR TV miss art fig mass Mark"
)
SENTENCES = st.builds(
    lambda words, stop: " ".join(words) + stop,
    st.lists(st.sampled_from([*WORDS.split(), "the", "cat,", "café", "好"]), min_size=1, max_size=6),
    st.sampled_from([".", "?", "!", '."', "…"]),
)
AMOUNTS = (
    "5|1,200|3.5|$4.50|20€|10%|5 km|6 ft|3 lb|2nd|1/2|5 p.m|9:30|1984|555-0142|Jan. 5|5 Dec|etc|Elm St|Acme Inc|a.org"
)


@given(
    st.lists(SENTENCES.filter(lambda text: "Mark I" not in text), max_size=3),
    st.sampled_from(["en", "zh", "auto", "fr"]),
)
@settings(derandomize=True, deadline=None, max_examples=300)
def test_a_plain_word_is_never_rewritten(sentences, language):
    assert spell_out(" ".join(sentences), language) == " ".join(sentences)


@given(st.lists(st.tuples(st.sampled_from(["We saw", "Bob got", "Then came"]), st.sampled_from(AMOUNTS.split("|")))))
@settings(derandomize=True, deadline=None, max_examples=150)
def test_every_sentence_keeps_its_words_and_its_stop(sentences):
    spoken = spell_out(" ".join(f"{words} {amount}." for words, amount in sentences), "en")
    assert re.fullmatch(" ".join(rf"{words} [A-Za-z ,]+\." for words, _ in sentences), spoken)


def test_a_language_without_rules_is_refused():
    with pytest.raises(UserError, match="cannot be spelled out in 'klingon'"):
        TextConfig(spell_out="klingon")


def test_a_named_language_overrides_the_script():
    assert (spell_out("3", "en"), spell_out("3", "zh")) == ("three", "三")


def test_long_text_is_spelled_like_its_sentences():
    english, chinese = "Dr. Lee has 3 cats.", "我有3只猫。"
    assert spell_out(" ".join([english] * 60), "en") == " ".join([spell_out(english, "en")] * 60)
    assert spell_out(chinese * 60, "zh") == spell_out(chinese, "zh") * 60


@given(st.text('0159 $£%#.,:/-"\\{}aMs好é😀½²', max_size=20), st.sampled_from(["en", "zh", "de"]))
@settings(derandomize=True, deadline=None, max_examples=600)
def test_odd_text_keeps_its_words_and_no_digit(text, language):
    spelled = spell_out(" ".join(f"before {text} after".split()), language)
    assert spelled.startswith("before") and spelled.endswith("after") and not re.search("[0-9]", spelled)
