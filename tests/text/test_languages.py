import random

import pytest
import torch
from lhotse import MonoCut, SupervisionSegment

from tests.text.test_vocabulary_command import vocabulary
from tts_core.audio.config import MELS
from tts_core.checkpoint.bundle import read_bundle
from tts_core.checkpoint.weights import with_nearest_rows
from tts_core.data.manifests import write_cuts
from tts_core.data.speech_batch import SpeechCollator
from tts_core.infer.request import Request
from tts_core.pretrained.shipped import BASE
from tts_core.speaking.pipeline import Pipeline
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.kinds import reader_of
from tts_core.text.frontends.espeak_library import holding_espeak, phonemize
from tts_core.text.frontends.ipa import ESPEAK_SYMBOLS
from tts_core.text.languages import text_config_for
from tts_core.text.splitting.pauses import MARKS
from tts_core.text.tokenizer import TextConfig, Tokenizer
from tts_core.text.vocabulary import Vocabulary

SENTENCES = {
    "en": "It costs $3, Dr. Lee!",
    "fr": "Un bon vin à 3 euros ?",
    "ru": "Щи стоят 3 рубля.",
    "hi": "भारत में 3 घर।",
}


def reader(language):
    return Tokenizer(text_config_for(language), Vocabulary.build([]))


def cut(text, language):
    return MonoCut(text, 0, 1, 0, supervisions=[SupervisionSegment(text, "a", 0, 1, text=text, language=language)])


@pytest.mark.parametrize(("language", "text"), [*SENTENCES.items(), ("en-GB", "Her car."), ("pt-BR", "Bom dia.")])
def test_a_cut_is_read_as_a_model_of_its_language_would_read_it(language, text):
    own = reader(language)
    assert (
        SpeechCollator(reader("de"), MELS["vocos"]).tokens(cut(text, language)) == own.split(own.normalize(text)).tokens
    )


@pytest.mark.parametrize("stored", [None, "English", "en", "eng", "en_GB", "zu", "xx"])
def test_a_name_or_the_same_language_leaves_the_chosen_settings(stored):
    british = Tokenizer(TextConfig("espeak", "none", espeak_voice="en-gb"), Vocabulary.build([]))
    assert british.in_language(stored) is british


def test_a_cutset_is_spoken_in_the_languages_of_its_cuts():
    pipeline = Pipeline.load(BASE, SpeakConfig(), torch.device("cpu"))
    requests = [Request("a", "Bon, 3", reference_audio=cut("Bon, 3", code)) for code in ("fr", "en", "English", None)]
    assert [pipeline.plan(each, 0)[0].part.spoken for each in requests] == ["Bon, trois", *["Bon, three"] * 3]
    [job] = pipeline.plan(Request("a", "Her car.", reference_audio=cut("Her car.", "en-GB")), 0)
    assert pipeline.model.reader(job.config, job.request).config == reader("en-GB").config


def test_normalize_reads_in_the_language_of_the_default_speaker():
    bundle = read_bundle(BASE)
    config = bundle.blueprint.config
    config["voices"][config["default_voice"]] = "fr"
    assert reader_of(bundle).config == reader("fr").config


def test_only_espeak_changes_language():
    letters = Tokenizer(TextConfig("char", "en"), Vocabulary.build([]))
    assert letters.in_language("fr") is letters


def test_the_list_has_every_symbol_that_a_voice_writes():
    rng = random.Random(0)
    with holding_espeak():
        for voice in ("de", "cs", "pl", "is", "vi", "cmn", "eu", "ga", "da", "tr", "cy", "sv", "si", "ar"):
            words = ["".join(rng.choices("abcdefghijklmnopqrstuvwxyzaeiouäéř", k=5)) for _ in range(40)]
            assert set(phonemize(" ".join([*words, *map(str, range(21))]), voice)) <= {" ", *MARKS, *ESPEAK_SYMBOLS}


def test_a_vocabulary_of_all_phonemes_knows_which_it_has_heard(tmp_path):
    write_cuts(tmp_path / "a.jsonl.gz", [cut(SENTENCES[code], code) for code in ("en", "ru")])
    base = vocabulary(tmp_path / "out", tmp_path / "a.jsonl.gz", "--language", "en", "--all-phonemes", "True")
    heard = {token for code in ("en", "ru") for token in reader(code).tokens(SENTENCES[code])}
    assert base.vocabulary.heard == heard and base.vocabulary.unheard == {*ESPEAK_SYMBOLS, *MARKS} - heard
    stored = Tokenizer.from_files(base.config, base.files())
    speaking = Tokenizer(stored.config, stored.vocabulary, uses_nearest=True).in_language("fr")
    assert "œ" in base.in_language("fr").tokens(SENTENCES["fr"]) and set(speaking.tokens(SENTENCES["fr"])) <= heard
    assert base.vocabulary.extended("œ").heard == heard | {"œ"}
    assert not vocabulary(tmp_path / "out", tmp_path / "a.jsonl.gz", "--language", "en").vocabulary.unheard


@pytest.mark.parametrize("num_leading", [0, 1])
def test_a_new_or_unheard_token_starts_from_the_row_of_its_nearest(num_leading):
    old = Vocabulary(tuple(" ,aihnsːyʃ"), unheard=frozenset("yʃ"))
    new = old.extended("ʰ̃;5É水")
    table = torch.randn(num_leading + len(old), 4)
    grown = with_nearest_rows({"table": table}, ["table"], old, new)["table"]
    assert len(grown) == num_leading + len(new) and grown[: num_leading + 8].equal(table[: num_leading + 8])
    for token, nearest in ["yi", "ʃs", "ʰh", "̃n", ";,", "5ː"]:
        assert grown[num_leading + new.tokens.index(token)].equal(table[num_leading + old.tokens.index(nearest)])
    assert not (grown[-1] == table).any()
