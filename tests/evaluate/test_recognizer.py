import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tts_core.base.errors import UserError
from tts_core.base.hub import find_file
from tts_core.evaluate.error_rates import compare
from tts_core.evaluate.recognizer import is_runaway, load_recognizer, split_at_pauses
from tts_core.runtime.transformers_models import model_folder

WHISPER = "openai/whisper-tiny"
TEXTS = ["The weather is very nice today.", "She bought twenty one apples at the market."]
RATE = 22050


@pytest.fixture(scope="module")
def speech():
    """Synthetic speech of TEXTS."""
    piper = pytest.importorskip("piper")
    name = "rhasspy/piper-voices/en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    voice = piper.PiperVoice.load(find_file(name), find_file(f"{name}.json"))
    steady = piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return [torch.tensor(np.concatenate([c.audio_float_array for c in voice.synthesize(t, steady)])) for t in TEXTS]


def edited_whisper(folder, **generation):
    for file in model_folder(WHISPER).iterdir():
        if file.name == "generation_config.json":
            config = json.loads(file.read_text()) | generation
            (folder / file.name).write_text(json.dumps({key: config[key] for key in config if config[key] is not None}))
        else:
            (folder / file.name).symlink_to(file)
    return folder


def test_whispers_language_is_part_of_its_fingerprint():
    assert len({load_recognizer(WHISPER, language, "cpu").fingerprint() for language in (None, "en", "EN-us")}) == 2


def test_whisper_hears_short_speech_and_all_of_long_speech(speech):
    long = torch.cat([speech[0], torch.zeros(28 * RATE), speech[1]])
    recognizer, counts = load_recognizer(WHISPER, None, "cpu", batch_size=2), []
    short_text, long_text = recognizer.transcribe([speech[1], long], RATE, counts.append)
    assert counts == [1, 0, 1]  # the first counts within its batch, and the long one with the last of its pieces
    assert compare(TEXTS[1], short_text).wer == 0
    assert compare(" ".join(TEXTS), long_text).wer == 0


def test_text_that_overflows_the_decoder_is_heard_in_halves(speech):
    recognizer = load_recognizer(WHISPER, "EN-us", "cpu")
    recognizer.model.config.max_target_positions = 16  # either sentence fits, but not both
    [text] = recognizer.transcribe([torch.cat([speech[0], torch.zeros(4 * RATE), speech[1]])], RATE)
    assert compare(" ".join(TEXTS), text).wer == 0


def test_an_english_only_whisper_is_given_no_language(speech, tmp_path):
    prompt = [[1, 50259], [2, 50359], [3, 50363]]  # what these multilingual weights need in place of one
    folder = edited_whisper(
        tmp_path, is_multilingual=False, lang_to_id=None, task_to_id=None, forced_decoder_ids=prompt
    )
    assert compare(TEXTS[0], *load_recognizer(folder, "en", "cpu").transcribe(speech[:1], RATE)).wer == 0
    with pytest.raises(UserError, match="does not know the language 'ru'"):
        load_recognizer(folder, "ru", "cpu")


def test_a_looping_whisper_is_stopped_by_its_own_audio_not_the_batch(tmp_path):
    the = 264
    folder = edited_whisper(tmp_path, suppress_tokens=[token for token in range(51865) if token != the])
    texts = load_recognizer(folder, "en", "cpu").transcribe([torch.zeros(16000), torch.zeros(32000)], 16000)
    assert [text.split() for text in texts] == [["the"] * 24, ["the"] * 36]


def test_only_a_loop_that_outgrows_its_audio_is_a_runaway():
    assert is_runaway([9, 8, *[1, 2, 3] * 20], duration_s=2)
    assert not is_runaway([9, 8, *[1, 2, 3] * 20], duration_s=10)
    assert not is_runaway([*range(300), 1, 1, 1], duration_s=2)


def test_ctc_text_does_not_depend_on_the_batch(tiny_model):
    recognizer = load_recognizer(tiny_model(), None, "cpu")
    audios = [torch.randn(size) for size in (8000, 30000, 1)]
    together = recognizer.transcribe(audios, 24000)
    assert together == [recognizer.transcribe([audio], 24000)[0] for audio in audios]
    assert 0 < len(together[0]) < len(together[1])
    assert recognizer.transcribe([], 24000) == []


def test_wrong_models_and_languages_are_refused(tiny_model, tmp_path):
    with pytest.raises(UserError, match="unknown language 'klingon'"):
        load_recognizer(WHISPER, "klingon", "cpu")
    with pytest.raises(UserError, match=r"no config\.json"):
        load_recognizer(tmp_path, None, "cpu")
    with pytest.raises(UserError, match="lacks weights such as lm_head"):
        load_recognizer(tiny_model("Wav2Vec2Model"), None, "cpu")


def test_long_audio_is_cut_in_its_pause():
    audio = torch.ones(45_000)
    audio[20_000:20_300] = 0
    first, _ = split_at_pauses(audio, 1000, 30)
    assert 20_000 < len(first) < 20_300


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 200_000))
def test_pieces_hold_every_sample_and_fit_the_window(size):
    audio = torch.randn(size, generator=torch.Generator().manual_seed(size))
    pieces = split_at_pauses(audio, 1000, 30)
    assert torch.equal(torch.cat(pieces), audio)
    assert all(min(size, 7500) <= len(piece) <= 30_000 for piece in pieces)


def test_a_recogniser_in_another_language_shares_the_weights_but_not_the_cache(speech):
    russian = load_recognizer(WHISPER, "ru", "cpu")
    english = russian.in_language("en-GB")
    assert english.model is russian.model and english.fingerprint() != russian.fingerprint()
    assert (russian.task["language"], russian.in_language("nb").language) == ("ru", "no")
    assert compare(TEXTS[0], *english.transcribe(speech[:1], RATE)).wer == 0
