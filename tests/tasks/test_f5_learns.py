"""F5 learns to say what it is given, from recordings to audio, in the language of tones."""

import random
import textwrap

import tts_core
from tests import tones
from tts_core.evaluate.error_rates import compare

TRAINING = "--max-steps 100 --decoder-dim 64 --optimizer muon --base-lr 1e-2 --warmup-steps 5 --save-every-n-epochs 100"


def letter_error_rate(texts, transcripts):
    return compare(*(" ".join(filter(str.isalpha, "".join(each))) for each in (texts, transcripts))).wer


def test_an_aligned_f5_says_texts_that_it_was_not_trained_on(tone_data, tmp_path):
    """Each text has every letter once, so only their order tells the texts apart."""
    rng = random.Random(1)
    texts = [" ".join(textwrap.wrap("".join(rng.sample(tones.LETTERS, len(tones.LETTERS))), 3)) for _ in range(4)]
    assert letter_error_rate(texts, [tones.transcribe(tones.speak(text)) for text in texts]) == 0

    tones.train_f5(tone_data / "aligned", tmp_path, *TRAINING.split(), "--vocoder", "griffin-lim")
    tones.command("export", "--exp-dir", tmp_path)
    voice = tts_core.load(tmp_path / "export")
    heard = [tones.transcribe(voice.synthesize(text, num_steps=4).audio) for text in texts]
    assert letter_error_rate(texts, heard) < 0.25, heard
    assert letter_error_rate(texts, heard[::-1]) > 0.6  # what speech that ignored its text would get
