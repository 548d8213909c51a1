"""What chat models and authors write, as clean words and pauses."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.text.test_script import ENGLISH, PLAIN, outline, passages, sentences, shape, splits
from tts_core.base.errors import UserError
from tts_core.text.markup.lexicon import Lexicon
from tts_core.text.reader import Reader
from tts_core.text.script import Script, read
from tts_core.text.tokenizer import NothingToSay, TextConfig

INLINE = {
    "Well done! 🎉 See you soon 👋🏽": "Well done! See you soon",
    "Good 👨‍👩‍👧🇫🇷❤️! One🎉two :tada: 1️⃣ Acme™": "Good! One two 1 Acme™",
    'Read [the **big** manual](https://example.com/a_(b) "Its title") first.': "Read the big manual first.",
    "See ![a cat](cat.png), ![](x.png) [this][1] and <https://a.org>.": "See a cat, this and https://a.org.",
    "Es **muy** *fácil*, __да__ _sí_ ***très*** ~~run~~ ==so== `a*b*`.": "Es muy fácil, да sí très run so a*b*.",
    "**S**mart, un**believ**able, **Note:**this, ** odd **.": "Smart, unbelievable, Note:this, odd .",
    "这是**“重点”**内容，**你好。**再见": "这是“重点”内容，你好。再见",
    "*It is. Very\ngood.* Yes": "It is. Very good. Yes",
    "**Half of a pair.": "Half of a pair.",
    "The other half.**": "The other half.",
    "Salt &amp; pepper&nbsp;&#233; \\*x\\*": "Salt & pepper é *x*",
    'Pack <b>warm</b> <span class="a b">socks</span><!-- no. No -->, m<sup>2</sup>.': "Pack warm socks, m².",
    "<answer>It is so</answer> <think>hm, no</think>.": "It is so.",
    "It is old[^1]. So it is.[2][3] Yes【4:0†a b】 [[5]](http://a.b).": "It is old. So it is. Yes.",
    "Let $n$ be $2k$, and $r^2$ or \\(a_1 - b\\).": "Let n be 2k, and r^2 or a 1 − b.",
    "So $\\frac{a+b}{2} \\leq \\sqrt{x^{10}} \\cdot \\pi$ holds": "So (a + b) ÷ 2 ≤ √ x^10 × π holds",
    "At $90^\\circ$, $\\frac{1}{2}$ is $50\\%$ of \\boxed{1{,}000}": "At 90°, 1/2 is 50% of 1,000",
    "The $i$th of $\\alpha + \\beta \\in \\mathbb{R}$, x<sup>n</sup>": "The ith of α + β ∈ R, x^n",
    "$\\sum_{i=1}^{n} i$": "∑ i = 1 … n, i",
    "So \ue200cite\ue202turn0search1\ue201. Yes [cite: 3, 4] ★★☆.<|im_end|>": "So. Yes.",
    "$-b - c$": "−b − c",
    "So ** Note:** this": "So Note: this",
    "$\\frac{\\sqrt{2}}{\\text{a b}} = \\sin x$": "√ 2 ÷ a b = sin x",
}
BLOCKS = {
    "### next steps ###\ngo": ["next steps", 0.75, "go"],
    "Title\n=====\ngo\n\n## **Two** {#id}": ["Title", 0.75, "go", 0.75, "Two"],
    "> Be kind.\n> > Always.": ["Be kind. Always."],
    "> [!NOTE]\n> be kind": ["Note: be kind"],
    "Do:\n1. **One**: a\n   - [x] b\n     * c\n2. d": ["Do:", 0.4, "1. One: a", 0.4, "b", 0.4, "c", 0.4, "2. d"],
    "###Tight\ngo": ["Tight", 0.75, "go"],
    "Run: ```sh\nls```\n**Done**": ["Run:", 0.75, "ls", 0.4, "Done"],
    "・一\n・二": ["一", 0.4, "二"],
    "```sh\n# list them\nls\n```": ["list them", 0.4, "ls"],
    "42. ": ["42."],
    "* alone": ["alone"],
    "✅ fast\n✅ cheap\n**Age:** 3": ["fast", 0.4, "cheap", 0.4, "Age: 3"],
    "Run:\n```python\nx = a*b*c\n\n```\nDone": ["Run:", 0.75, "x = a*b*c", 0.75, "Done"],
    "- a\n  ~~~sh\n  ls\n  ~~~": ["a", 0.75, "ls"],
    "```markdown\n# A\n**b**\n```": ["A", 0.75, "b"],
    "| Name | Age |\n|:--|--:|\n| **Al** | 3 |\n| ✅ | a<br>b |": ["Name, Age", 0.4, "Al, 3", 0.4, "a, b"],
    "Full name | Age\n--- | ---\nAl | 3\n\na | b": ["Full name, Age", 0.4, "Al, 3", 0.75, "a | b"],
    "---\ntitle: A\ntags:\n  - b\n---\nText": ["Text"],
    "---\nJust a rule.\n---\nText": ["Just a rule.", 0.75, "Text"],
    "<!-- a\n\nb -->\n<think>\nHm.\n\nNo.\n</think>Yes": ["Yes"],
    "<!-- never closed\n\nText": ["<!-- never closed", 0.75, "Text"],
    "One.<br>Two.\n<ul><li>a</li><li>b</li></ul>": ["One.", 0.4, "Two.", 0.4, "a", 0.4, "b"],
    "<table><tr><td>a</td><td>b</td></tr></table>": ["a, b"],
    'A[^n].\n\n[^n]: The note.\n[1]: https://a.org/b "T"': ["A.", 0.75, "The note."],
    "So\n$$\na = b\n- c\n$$\nand\n\\[\nx^2\n\\]": ["So", 0.4, "a = b − c", 0.4, "and", 0.4, "x^2"],
}
PROSE = [
    *("2 * 3 and 4 * 5", "5*3*2", "2**3", "a < b and c > d", "x<y and y>z", "List<String>", "snake_case_name", "AT&T"),
    *("It costs $5 and $10.", "$5-$10", "$5 or US$ 7", "$HOME/$USER", "5$ or 6$", "#1 fan", ">5 people", "-5 degrees"),
    *("x *y", "*.txt and *.md", "f**k", "x ** y and a ** b", "$7; 5$", "From $5 to $10/month ($120/year)."),
    *("a[i][j]", "see [1]", "[sic]", "C:\\Users\\me", "~5 or ~6", "dial *69", "an A* grade", "3:4:5", "a == b", "© Al"),
]


@pytest.mark.parametrize(("text", "clean"), INLINE.items())
def test_inline_markup_leaves_its_words(text, clean):
    [part] = passages(text)
    assert part.text == part.spoken == clean


@pytest.mark.parametrize(("text", "expected"), BLOCKS.items())
def test_blocks_leave_their_words_and_pauses(text, expected):
    assert outline(text, passages) == expected


@pytest.mark.parametrize("text", [*PROSE, "[Anna]: Hello", "    An indented line."])
def test_prose_is_unchanged(text):
    assert read(PLAIN, text) == text.strip()


WORDS = st.text(st.characters(categories=["Lu", "Ll", "Nd"], max_codepoint=0x24F), min_size=1, max_size=8)


@given(st.lists(WORDS | st.sampled_from(["2 * 3", "a < b", "b > a", "$5", "R&D,", "(so)", "a_b", "it's."]), min_size=1))
@settings(derandomize=True, deadline=None, max_examples=100)
def test_no_plain_word_is_rewritten(words):
    assert read(PLAIN, " ".join(words)) == " ".join(words)


MARKS = [*"*_`$[]()<>|\\#- \n\r\t🎉好。a1", "**", "\n\n", "\r\n", "```", "---", "$$", "<!--", "-->", "1. ", "word " * 9]


@given(st.lists(st.sampled_from([*INLINE, *BLOCKS, *PROSE]) | st.sampled_from(MARKS), max_size=12), st.data())
@settings(derandomize=True, deadline=None, max_examples=150)
def test_a_stream_in_any_pieces_says_what_the_whole_text_says(pieces, data):
    text = "".join(pieces) + "\n\nend"
    assert shape(sentences(*data.draw(splits(text)))) == shape(sentences(text))


@pytest.mark.parametrize(
    "start", ["It costs $5.", "Take 2 * 3.", "**Yes.**", "- A [link](a.b).", "<!-- a -->\nSo.", "2 ** 3."]
)
def test_closed_markup_and_lone_signs_do_not_hold_a_stream_back(start):
    assert Script(PLAIN).feed(f"{start} Then the rest of this line goes on and on and ")


def test_maths_is_normalised_and_a_lexicon_can_name_an_emoji():
    assert read(ENGLISH, "The area is $r^2$.") == "The area is r squared."
    reader = Reader(TextConfig(), lexicon=Lexicon({"👍": "fine"}))
    assert read(reader, "All 👍 🎉") == read(reader, "<speak>All 👍 🎉</speak>") == "All fine"


@pytest.mark.parametrize("text", ["<br>", "![](a.png)", "<!-- a -->", "```python\n```"])
def test_markup_alone_is_nothing_to_say(text):
    with pytest.raises(NothingToSay):
        sentences(text)


@pytest.mark.parametrize("mark", ["> ", "[", "*a ", "- ", "<b>", "${", "<!--\n"])
def test_deep_nesting_loses_no_word(mark):
    assert "end" in read(PLAIN, mark * 1200 + " end")


def test_an_endless_line_of_markup_is_refused():
    with pytest.raises(UserError, match="over the limit"):
        sentences("# " + "a " * 60_000, "")
