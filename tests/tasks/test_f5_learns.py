"""F5 learns to say what it is given, from recordings to audio, in the language of tones."""

import random
import textwrap

import pytest
import soundfile

import tts_core
from tests import tones
from tts_core.evaluate.error_rates import compare

TRAINING = "--max-steps 100 --decoder-dim 64 --optimizer muon --base-lr 1e-2 --warmup-steps 5 --save-every-n-epochs 100"


def letter_error_rate(texts, transcripts):
    return compare(*(" ".join(filter(str.isalpha, "".join(each))) for each in (texts, transcripts))).wer


@pytest.fixture(scope="module")
def voice(tone_data, tmp_path_factory):
    exp_dir = tmp_path_factory.mktemp("learns")
    without_pitch = ("--pitch-conditioning", False)  # these letters are pitches, which it would fit to a voice's range
    tones.train_f5(tone_data / "aligned", exp_dir, *TRAINING.split(), *without_pitch, "--vocoder", "griffin-lim")
    tones.command("export", "--exp-dir", exp_dir)
    return tts_core.load(exp_dir / "export")


def test_an_aligned_f5_says_texts_that_it_was_not_trained_on(voice):
    """Each text has every letter once, so only their order tells the texts apart."""
    rng = random.Random(1)
    texts = [" ".join(textwrap.wrap("".join(rng.sample(tones.LETTERS, len(tones.LETTERS))), 3)) for _ in range(4)]
    assert letter_error_rate(texts, [tones.transcribe(tones.speak(text)) for text in texts]) == 0

    heard = [tones.transcribe(voice.synthesize(text, num_steps=4).audio) for text in texts]
    assert letter_error_rate(texts, heard) < 0.25, heard
    assert letter_error_rate(texts, heard[::-1]) > 0.6  # what speech that ignored its text would get


@pytest.mark.parametrize(
    "new_text", ["abc kge ghi jkl.", "abc def ghi cea jkl.", "abc ghi jkl.", "lik def ghi.", "kb abc def ghi jkl fa."]
)
def test_an_edited_recording_says_the_new_text(voice, new_text, tmp_path):
    text = "abc def ghi jkl."
    soundfile.write(tmp_path / "a.wav", tones.speak(text, 16000), 16000)
    result = voice.edit(tmp_path / "a.wav", text, new_text, num_steps=4)
    assert tones.transcribe(result.audio, 16000) == "".join(filter(str.isalpha, new_text))
