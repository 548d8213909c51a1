"""What the espeak front end makes of case, pauses, foreign characters and language codes."""

import pytest

from tts_core.base.errors import UserError
from tts_core.text.building import cover, new_tokenizer
from tts_core.text.splitting.pauses import MARKS
from tts_core.text.tokenizer import BYTE_VOCABULARY, TextConfig, Tokenizer, normalize
from tts_core.text.vocabulary import Vocabulary

pytest.importorskip("piper")


def reader(voice="en-us", **settings):
    return Tokenizer(TextConfig("espeak", espeak_voice=voice, **settings), BYTE_VOCABULARY)


def read(text, voice="en-us", **settings):
    return "".join(reader(voice, **settings).tokens(text))


def marks(text, voice="en-us", **settings):
    """The mark that ends each spoken word, or _ for none."""
    tokenizer = reader(voice, **settings)
    tokens, words = tokenizer.split(tokenizer.normalize(text))
    return "".join(tokens[word.end - 1] if tokens[word.end - 1] in MARKS else "_" for word in words)


def test_espeak_sees_the_case_of_the_text_unless_it_is_all_capitals():
    assert read("Tell US Steel.") != read("tell us steel.") == read("Tell US Steel.", lowercase=True)
    assert read("LET US SEE IT.") == read("let us see it.")


@pytest.mark.parametrize(
    ("voice", "text", "expected"),
    [
        ("en-us", "Snow fell. Birds left. Night came.", "_._._."),
        ("en-us", "snow fell. birds left.", "_._."),
        ("en-us", "Well... maybe… not", ",,_"),
        ("en-us", "Stay — or go - now -- please", ";_;;_"),
        ("en-us", 'He asked "why?" then left!? Odd: very; yes!', "__?_?:;!"),
        ("en-us", "Pay 1,200.50 by 4:15, e.g. online etc. today", "___,____"),
        ("en-us", "Take 5%, then 6%.", "_,_."),
        ("de", "Obst, Brot usw. kaufen. Gut?", ",__.?"),
        ("ru", "Снег идёт. Кто там?", "_._?"),
        ("fr", "Vraiment ? Oui !", "?!"),
        ("es", "¿Vienes? ¡Claro!", "?!"),
        ("el", "Πού είσαι; Εδώ· έλα.", "_?;."),
        ("hy", "Ո՞ւր ես։ Տանը։", "_?."),
        ("ar", "أين أنت؟ هنا، تعال.", "_?,."),
        ("ur", "وہ آیا۔ کون؟", "_.?"),
        ("hi", "पानी लाओ। कौन है?", "_._?"),
        ("bn", "জল দাও। এসো।", "_.."),
        ("am", "ሰላም። ደህና፣ ነህ፧", ".,?"),
        ("ko", "네. 왜요?", ".?"),
        ("cmn", "好，走吧。谁？", ",_.?"),
        ("ja", "はい、そう。だれ？", "_,_._?"),
    ],
)
def test_every_stop_and_pause_is_kept_with_its_word(voice, text, expected):
    assert marks(text, voice, lowercase=True) == expected


def test_a_german_ordinal_does_not_end_a_sentence():
    assert "drˈɪtə" in read("Er kam am 3. Oktober.", "de")
    assert marks("Im 19. Jahrhundert, bis 3. Mai. Es waren 12. Dann", "de") == "__,__.__._"


def test_a_letter_can_end_a_sentence():
    assert marks("Take vitamin C. It helps.") == "__._."


def test_a_pause_needs_no_spaces():
    assert read("Come—or stay...please") == read("Come; or stay, please")
    assert read("pages 3–9") == read("pages 3 9")


def test_spelling_out_keeps_the_stops():
    assert marks("Snow fell. 12 left. Mr. Fox stayed.", spell_out="en") == "_._.__."
    assert marks("Come at 6 p.m. We eat at 7 p.m.", spell_out="en") == "___.____."
    assert marks("Come at 6 p.m. Friday?", spell_out="en") == "____?"


@pytest.mark.parametrize(
    ("voice", "written", "plain"),
    [
        ("en-us", "Room ③, Ｂ, ﬁne, ٤", "Room 3, B, fine, 4"),
        ("en-us", "Act III and Pius Ⅻ", "Act 3 and Pius 12"),
        ("fr", "Louis XVI", "Louis 16"),
        ("de", "Teil VII", "Teil 7"),
    ],
)
def test_numerals_and_variant_letters_are_read_as_the_plain_ones(voice, written, plain):
    assert read(written, voice) == read(plain, voice)


def test_words_that_look_like_roman_numerals_stay_words():
    assert read("vi", "it") != read("6", "it") and read("size XL") != read("size 40")


@pytest.mark.parametrize(
    ("voice", "text", "named"),
    [
        ("ja", "うみと空", "空"),
        ("en-us", "a letter: 水", "水"),
        ("hi", "घर 水", "水"),
        ("de", "Er sagte нет", "нет"),
        ("ru", "руна ᚢ", "ᚢ"),
        ("cmn", "好的ね", "ね"),
        ("en-us", "five ☆", "☆"),
    ],
)
def test_what_the_voice_cannot_read_is_refused_by_name(voice, text, named):
    with pytest.raises(UserError, match="cannot read") as refusal:
        read(text, voice)
    assert {char for char in text if repr(char) in str(refusal.value)} == set(named)
    assert read(reader(voice).without_unreadable(text), voice)


@pytest.mark.parametrize(
    ("voice", "text"), [("ja", "ケーキ"), ("ru", "съешь Wi-Fi"), ("en-us", "naïve β letter"), ("vi", "chữ ở đâu")]
)
def test_what_the_voice_can_read_is_not_refused(voice, text):
    assert reader(voice).without_unreadable(text) == text and read(text, voice)


@pytest.mark.parametrize(
    ("code", "name"),
    [("en-GB", "en"), ("fr_FR", "fr"), ("de-AT", "de"), ("es-MX", "es-419"), ("no", "nb"), ("zh", "cmn")],
)
def test_a_voice_is_found_by_its_usual_codes(code, name):
    assert read("Zorro 75", code) == read("Zorro 75", name) != read("Zorro 75", "en-us")


def test_a_mark_that_the_vocabulary_lacks_becomes_the_nearest_until_fine_tuning_adds_it():
    old = cover(new_tokenizer(TextConfig("espeak"), [], 0), ["Go, go."])[0]
    assert old.encode("Go—go? Go: go!") == old.encode("Go, go. Go, go.")
    assert old.split("Go… go?").tokens == old.tokens("Go, go.")
    bare = old.with_vocabulary(Vocabulary.build(set(old.vocabulary.tokens) - set(MARKS)))
    assert "".join(bare.tokens("Go… go?")) == "ɡˈoʊ ɡˈoʊ"
    assert cover(old, ["Go?"])[0].tokens("Go?")[-1] == "?"


def test_lower_case_follows_the_language():
    assert normalize("IRMAK İçin", TextConfig(lowercase=True, espeak_voice="tr-TR")) == "ırmak için"
    assert normalize("IRMA", TextConfig(lowercase=True)) == "irma"


@pytest.mark.parametrize(
    ("text", "num_letters"),
    [
        *[("Plan A is ready.", 1), ("Take vitamin A daily.", 1), ("A is for apple, from A to B.", 2)],
        *[("If a is big, take a plus b.", 2), ("It is a plus, and a for loop.", 0)],
        *[("A dog barks. A cat too.", 0), ("I read A Tale of Two Towns.", 0), ('He said: "A dog."', 0)],
    ],
)
def test_the_letter_a_is_told_from_the_article(text, num_letters):
    assert read(text).strip(".").split().count("ˈeɪ") == num_letters
    assert "".join(reader().split(text)[0]) == read(text)


def test_interjections_are_not_spelled_but_abbreviations_are():
    assert read("Shh!") == "ʃ!" and read("Brrr, shhh.") == "bˈɜː, ʃ."
    assert "ˈeɪtʃ" in read("Use ssh") and "ˈeɪtʃ" in read("Run a.sh")
