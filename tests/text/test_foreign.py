"""A word in another script, or with unknown accents, does not stop the speech."""

import pytest

from tests.text.test_reader import LOWER, of_characters, of_phonemes, spoken
from tts_core.base.errors import UserError
from tts_core.text.frontends.espeak_library import phonemize
from tts_core.text.frontends.espeak_reading import is_foreign, pronounceable
from tts_core.text.reader import Reader
from tts_core.text.script import read
from tts_core.text.tokenizer import TextConfig, Tokenizer
from tts_core.text.transliteration import romanized
from tts_core.text.vocabulary import Vocabulary

NAMES = {
    "Чайковский": "chaykovskiy",
    "Αθήνα": "athina",
    "محمد": "mahamad",
    "北京": "bei jing",
    "すずき": "suzuki",
    "서울": "seoul",
    "नमस्ते": "namaste",
    "Երևան": "erevan",
    "Nguyễn": "nguyen",
    "Đặng": "dang",
    "சென்னை": "chennai",
    "Я": "ya",
    "習": "shi",
    "राहुल": "rahul",
    "कृष्ण": "krishna",
    "Dvořák": "dvorak",
}


@pytest.mark.parametrize("reader", [lambda: of_characters(LOWER + "."), of_phonemes], ids=["characters", "espeak"])
def test_a_foreign_word_is_transliterated_and_named(reader, caplog):
    reader = reader()
    for name, latin in NAMES.items():
        assert read(reader, f"Ask {name} now.").lower() == f"ask {latin} now."
        assert repr(name) in caplog.text


def test_consonants_that_espeak_would_spell_get_a_vowel():
    assert read(of_phonemes(), "in თბილისი") == "in tabilisi"


def test_a_transliteration_is_no_roman_numeral():
    pytest.importorskip("piper")
    assert pronounceable("vi", "de") == "vih"


@pytest.mark.parametrize(
    ("letters", "text", "expected"),
    [
        ("абвгдежзийклмнопрстуфхцчшщыьэюя", "это Washington", "это вашингтон"),
        ("abcçdefgğhıijklmnoöprsştuüvyz", "bu Wexford", "bu veksford"),
        (LOWER, "two πr", "two pi r"),
    ],
)
def test_the_models_own_letters_are_used(letters, text, expected):
    assert spoken(of_characters(letters), text) == expected


def test_a_word_that_the_models_letters_cannot_write_is_left_out(caplog):
    reader = of_characters("onetw.")
    assert read(reader, "one жук.\n\nжук.\n\ntwo.") == "one. two."
    assert "'жук', which is left out" in caplog.text
    with pytest.raises(UserError, match="cannot read"):
        read(reader, "жук")


@pytest.mark.parametrize("voice", ["en-us", "de", "ru", "hi", "ar"])
def test_no_voice_spells_a_foreign_word(voice):
    pytest.importorskip("piper")
    config = TextConfig("espeak", espeak_voice=voice)
    reader = Reader(config, Tokenizer(config, Vocabulary.build([])), is_quiet=True)
    for word in [*NAMES, "Đorđe", "Kṛṣṇa", "กรุงเทพ", "ສະບາຍດີ", "ᏣᎳᎩ", "አዲስ"]:
        sounds = phonemize(reader.respelled(word), voice)
        assert 0 < len(sounds) <= 2 * len(romanized(word)) + 3, word


def test_a_voice_keeps_the_words_of_its_own_language():
    pytest.importorskip("piper")
    own = {"de": "Größe", "vi": "Nguyễn", "el": "Αθήνα", "hy": "Երևան", "hi": "नमस्ते", "ko": "서울", "sr": "Ђоковић"}
    own |= {"grc": "λόγος", "cmn": "北京", "yue": "香港", "ja": "ラーメン", "pl": "źdźbło", "fa": "می‌روم", "ur": "اردو"}
    assert not [voice for voice, word in own.items() if is_foreign(word, voice)]
