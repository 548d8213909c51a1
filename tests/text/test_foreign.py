"""A word in another script, or with unknown accents, does not stop the speech."""

import pytest

from tests.text.test_reader import LOWER, of_characters, of_phonemes, spoken
from tts_core.base.errors import UserError
from tts_core.text.frontends.espeak_reading import is_foreign
from tts_core.text.script import read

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
}


@pytest.mark.parametrize("reader", [lambda: of_characters(LOWER + "."), of_phonemes], ids=["characters", "espeak"])
def test_a_foreign_word_is_transliterated_and_named(reader, caplog):
    reader = reader()
    for name, latin in NAMES.items():
        assert read(reader, f"Ask {name} now.").lower() in (f"ask {latin} now.", f"ask na{latin[1:]} now.")
        assert repr(name) in caplog.text


def test_consonants_that_espeak_would_spell_get_a_vowel():
    assert read(of_phonemes(), "in თბილისი") == "in tabilisi"


@pytest.mark.parametrize(
    ("letters", "text", "expected"),
    [
        ("абвгдежзийклмнопрстуфхцчшщыьэюя", "это Washington", "это вашингтон"),
        ("abcçdefgğhıijklmnoöprsştuüvyz", "bu Wexford", "bu veksford"),
        (LOWER, "two π", "two pi"),
    ],
)
def test_the_models_own_letters_are_used(letters, text, expected):
    assert spoken(of_characters(letters), text) == expected


def test_a_word_with_no_transliteration_is_left_out(caplog):
    reader = of_characters(LOWER + ".")
    assert read(reader, "one ᚢᚠ.\n\nᚠᚠ.\n\ntwo.") == "one. two."
    assert "'ᚢᚠ', which is left out" in caplog.text
    with pytest.raises(UserError, match="cannot read"):
        read(reader, "ᚢᚠ")


def test_a_voice_keeps_the_words_of_its_own_language():
    pytest.importorskip("piper")
    own = {"de": "Größe", "vi": "Nguyễn", "el": "Αθήνα", "hy": "Երևան", "hi": "नमस्ते", "ko": "서울", "sr": "Ђоковић"}
    assert not [voice for voice, word in own.items() if is_foreign(word, voice)]
