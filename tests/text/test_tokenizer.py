import pickle
from functools import cache
from itertools import pairwise

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.peers import PEERS, f5_tts
from tts_core.base.errors import UserError
from tts_core.text.building import cover, new_tokenizer
from tts_core.text.tokenizer import MAX_TEXT_CHARS, TextConfig, Tokenizer, check_speakable
from tts_core.text.vocabulary import SPACE, Vocabulary

FRONTENDS = ["char", "byte", "sentencepiece", "espeak", "pinyin"]
CORPUS = [
    "The cat sat on the mat.",
    "Then the man, the cat and the hat left!",
    "你好，世界。你好吗？你好。",
    "Привет, мир",
]
CHINESE = "你好 银行 行走 不是 一个 一起 老虎 重庆 女儿 长大 了 的 嗯 T恤 卡拉OK 〇 㐀 𠮶 ㄅ"
MARKS = "， 。 ！ ？ ； ： 、 “ ” ‘ ’ （ ） …… —"
OTHER = "a I hello World it's 3.5 50% C++ e-mail café да の Ａ , . ; : ' \" - ( ) ▁ 😀"
mixed_text = st.lists(st.sampled_from([*f"{CHINESE} {MARKS} {OTHER}".split(), *" " * 15]), max_size=14).map(
    lambda parts: " ".join("".join(parts).split())
)


@cache
def tokenizer_for(frontend):
    if frontend == "espeak":
        pytest.importorskip("piper")
    tokenizer = new_tokenizer(TextConfig(frontend), CORPUS, 500)
    return cover(tokenizer, map(tokenizer.without_unreadable, CORPUS))[0]


def spans(frontend, text):
    tokens, words = tokenizer_for(frontend).split(text)
    return [(word.text, "".join(tokens[word.start : word.end])) for word in words]


def test_normalising_keeps_the_text_but_for_its_layout():
    tokenizer = Tokenizer(TextConfig(), Vocabulary.build(""))
    assert tokenizer.normalize("\ufeff Cafe\u0301\u00a0\t3\r\n好，Ａ… co\u00adop ") == "Café 3 好，Ａ… coop"
    assert Tokenizer(TextConfig(lowercase=True), Vocabulary.build("")).normalize("Да Yes") == "да yes"


@pytest.mark.parametrize("frontend", ["char", "byte", "pinyin"])
def test_words_keep_their_punctuation(frontend):
    words = [word for word, _ in spans(frontend, '"Well, it\'s so - да!" 他说：“好”ok')]
    assert words == ['"Well,', "it's", "so", 'да!"', "他", "说：", "“好”", "ok"]


def test_espeak_words_keep_their_punctuation():
    tokenizer = Tokenizer(TextConfig("espeak", espeak_voice="cmn"), tokenizer_for("espeak").vocabulary)
    words = [word.text for word in tokenizer.split('"Well, it\'s so - no!" 他说：“好”ok').words]
    assert words == ['"Well,', "it's", "so", 'no!"', "他", "说：", "“好”", "ok"]


def test_words_point_at_their_own_tokens():
    assert spans("char", "Hi, you") == [("Hi,", "Hi,"), ("you", "you")]
    assert spans("byte", "é a") == [("é", "\xc3\xa9"), ("a", "a")]
    assert spans("pinyin", "银行，ok") == [("银", "yin2"), ("行，", "hang2，"), ("ok", "ok")]
    subwords = [(word, pieces.lstrip("▁")) for word, pieces in spans("sentencepiece", "the cat mat. zq")]
    assert subwords == [("the", "the"), ("cat", "cat"), ("mat.", "mat."), ("zq", "zq")]


def test_characters_that_share_a_subword_are_one_word():
    assert [word for word, _ in spans("sentencepiece", "世界你好。")] == ["世", "界", "你好。"]


def test_espeak_words_are_read_in_context_and_still_located():
    words = dict(spans("espeak", "In the year 1984, a man left."))
    assert (words["In"], words["the"], words["a"], words["man"]) == ("ɪn", "ðə", "ɐ", "mˈæn")
    assert words["1984,"].startswith("nˈaɪntiːn") and words["1984,"].endswith("fˈɔːɹ,")
    assert {phonemes for _, phonemes in spans("espeak", " ".join(["cat,"] * 205))} == {"kˈæt,"}


def test_an_unknown_espeak_voice_is_named():
    tokenizer = Tokenizer(TextConfig("espeak", espeak_voice="zz"), tokenizer_for("espeak").vocabulary)
    with pytest.raises(UserError, match="no voice 'zz'"):
        tokenizer.tokens("hello")


@pytest.mark.parametrize("frontend", FRONTENDS)
@given(text=mixed_text)
@settings(derandomize=True, deadline=None, max_examples=60)
def test_spans_are_ordered_and_cover_every_letter(frontend, text):
    tokenizer = tokenizer_for(frontend)
    text = " ".join(tokenizer.without_unreadable(text).split())
    tokens, words = tokenizer.split(text)
    assert tokens == tokenizer.tokens(text)
    assert all(0 <= word.start < word.end <= len(tokens) and word.text in text for word in words)
    assert all(SPACE not in (tokens[word.start], tokens[word.end - 1]) for word in words)
    assert all(left.end <= right.start for left, right in pairwise(words))
    if frontend != "espeak":  # it has no sound for some letters
        assert [char for word in words for char in word.text if char.isalnum()] == list(filter(str.isalnum, text))


@given(mixed_text)
@example("我在银行工作，不是一个人；He said: “hello世界”。")
@settings(derandomize=True, deadline=None, max_examples=500)
def test_pinyin_tokens_are_those_of_f5(text):
    assert tokenizer_for("pinyin").tokens(text) == f5_tts("model.utils").convert_char_to_pinyin([text])[0]


def test_pinyin_and_byte_ids_are_those_of_f5():
    utils = f5_tts("model.utils")
    path = PEERS / "f5_tts/infer/examples/vocab.txt"
    text = "对，这就是我，万人敬仰的太乙真人。Some call me nature; “others” don’t！"
    expected = utils.list_str_to_idx(utils.convert_char_to_pinyin([text]), utils.get_tokenizer(str(path), "custom")[0])
    assert Tokenizer.load(path, TextConfig("pinyin")).encode(text) == expected[0].tolist()
    assert tokenizer_for("byte").encode(text) == utils.list_str_to_tensor([text])[0].tolist()


@pytest.mark.parametrize("frontend", FRONTENDS)
def test_a_tokenizer_survives_pickles_folders_and_bundles(tmp_path, frontend):
    tokenizer = tokenizer_for(frontend)
    assert SPACE in tokenizer.vocabulary
    tokenizer.save(tmp_path)
    texts = list(map(tokenizer.without_unreadable, CORPUS))
    for copy in (
        pickle.loads(pickle.dumps(tokenizer)),
        Tokenizer.load(tmp_path / "tokens.txt"),
        Tokenizer.from_files(tokenizer.config, tokenizer.files()),
    ):
        assert copy == tokenizer
        assert list(map(copy.encode, texts)) == list(map(tokenizer.encode, texts))


@pytest.mark.parametrize("frontend", ["char", "sentencepiece", "pinyin"])
def test_unseen_characters_are_reported_one_by_one(frontend):
    with pytest.raises(UserError, match=r"'ñ' \(U\+00F1\), 'ß' \(U\+00DF\)"):
        tokenizer_for(frontend).encode("the ñß")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("text.json", "{", "line 1: not valid JSON"),
        ("text.json", '{"frontend": "bpe"}', "frontend must be one of char, byte"),
        ("text.json", '{"lowercase": "no"}', "lowercase must be a bool"),
        ("text.json", '{"case": 1}', "setting 'case'"),
        ("sentencepiece.model", "", "needs sentencepiece.model"),
        ("sentencepiece.model", "junk", "sentencepiece.model is damaged"),
    ],
)
def test_damaged_files_are_named(tmp_path, name, content, message):
    tokenizer_for("sentencepiece").save(tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=message):
        Tokenizer.load(tmp_path / "tokens.txt").encode("the")


@pytest.mark.parametrize(
    ("text", "message"),
    [(" \n", "empty"), ("...", "no letter or digit"), ("a\udcff", "UTF-8"), ("a" * (MAX_TEXT_CHARS + 1), "100,000")],
    ids=["blank", "dots", "surrogate", "long"],
)
def test_unspeakable_text_is_refused(text, message):
    check_speakable("好")
    with pytest.raises(UserError, match=message):
        check_speakable(text)
