"""In every language that a voice can have, a sign is read or reported, and never lost."""

import io
from itertools import combinations

import pytest

from tts_core.base.errors import UserError
from tts_core.cli.main import main
from tts_core.cli.normalize import default_reader
from tts_core.text.frontends.espeak_library import _voices, holding_espeak
from tts_core.text.frontends.language_codes import standard_code
from tts_core.text.script import read
from tts_core.text.tokenizer import Tokenizer
from tts_core.text.vocabulary import Vocabulary

pytest.importorskip("piper")

LANGUAGES = sorted({code for voice in _voices().values() if (code := standard_code(voice.split("-")[0]))})
# No two texts of a group may sound the same.
GROUPS = [
    [
        "7",
        "-7",
        "+7",
        "±7",
        "~7",
        "7%",
        "7‰",
        "7 €",
        "$7",
        "7 £",
        "₹7",
        "7 ₽",
        "7 ₫",
        "7 ₿",
        "7°",
        "7 °C",
        "7 kg",
        "7 km",
    ],
    ["7", "−7"],
    ["2 7", "27", "2,7", "2/7", "2-7", "2 + 7", "2 = 7", "2 < 7", "2 > 7", "2 × 7", "2 ÷ 7"],
    ["2 7", "27", "2.7", "2:7"],
]


def heard(reader, text, caplog):
    """The sounds and pauses of a text, or None if the user is told that something is not read."""
    caplog.clear()
    reader._said.clear()
    try:
        spoken = read(reader, text)
    except UserError:
        return None
    tokens = (reader.tokenizer or Tokenizer(reader.config, Vocabulary.build([]))).fit(spoken, by_word=False).tokens
    return None if "by nothing" in caplog.text else "".join(tokens).translate(dict.fromkeys(map(ord, "ˈˌ")))


@pytest.mark.parametrize("language", [*LANGUAGES, "en-GB", "es-MX", "pt-BR"])
def test_texts_that_differ_in_a_sign_give_different_tokens(language, caplog):
    reader = default_reader(language)
    with holding_espeak():
        for group in GROUPS:
            sounds = {text: each for text in group if (each := heard(reader, text, caplog)) is not None}
            same = [{one, other} for one, other in combinations(sounds, 2) if sounds[one] == sounds[other]]
            assert [pair for pair in same if pair != {"2 7", "27"}] == []


@pytest.mark.parametrize(
    "language", ["de", "es", "fr", "it", "nl", "pl", "pt", "ru", "hi", "ar", "vi", "cs", "tr", "bn"]
)
def test_the_usual_signs_are_read_and_not_only_reported(language, caplog):
    reader = default_reader(language)
    with holding_espeak():
        assert all(heard(reader, text, caplog) for text in ("-7", "7%", "7 €", "₹7", "7 ₽", "7 ₫", "7 °C", "2,7"))


def test_a_voice_that_leaves_digits_to_espeak_still_reads_signs(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("Hace -5 °C.\n"))
    main(["normalize", "--language", "es", "--spell-out", "none"])
    assert capsys.readouterr().out == "Hace menos 5 grados Celsius.\n"


@pytest.mark.parametrize(
    ("flags", "written", "printed"),
    [
        (["de"], "Am 3. Mai", "Am dritten Mai"),
        (["cs"], "Je -5 °C", "Je minus 5 stupňů Celsia"),
        (["fr", "--show-tokens", "True"], "5", "s ˈ ɛ ̃ k"),
        (["de"], "```python", ""),
    ],
)
def test_normalize_shows_what_a_default_voice_is_given(monkeypatch, capsys, flags, written, printed):
    monkeypatch.setattr("sys.stdin", io.StringIO(written))
    main(["normalize", "--language", *flags])
    assert capsys.readouterr().out == printed + "\n"


def test_arabic_number_words_keep_their_vowels(caplog):
    assert heard(default_reader("ar"), "25", caplog).startswith("χamsa wa")
