"""One small model with pitch, trained on four synthetic speakers: low or high, and dull or bright."""

import json
import random
from pathlib import Path

import pytest
import soundfile
import torch
from torchaudio.functional import resample

import tts_core
from tests import tones, vowels
from tts_core.audio.config import MELS
from tts_core.audio.mel import log_mel, mel_filters
from tts_core.audio.pitch import track_pitch
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import read_bundle
from tts_core.models.f5.intonation import pitch_range, semitones
from tts_core.models.layers import pad_to
from tts_core.runtime.distributed import World
from tts_core.speaking.pipeline import Pipeline
from tts_core.synthesizers.config import SpeakConfig
from tts_core.tasks.f5.config import F5Config

WITH_PITCH = ("--pitch-conditioning", True, "--crop-duration", 0.8)
PROMPT_TEXT, TEXT = "oia soa aio.", "ias aoi sai oai"
MEL = MELS["vocos"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return vowels.prepare(tmp_path_factory.mktemp("vowels"), 46)


@pytest.fixture(scope="module")
def bundle(data):
    exp_dir, settings = data.parent / "exp", ("--max-steps", 250, "--base-lr", 1e-2, "--optimizer", "muon")
    tones.train_f5(
        data / "aligned", exp_dir, *WITH_PITCH, *settings, "--save-every-n-epochs", 100, "--sample-interval", 250
    )
    tones.command("export", "--exp-dir", exp_dir)
    return exp_dir / "export"


@pytest.fixture
def say(bundle, tmp_path):
    voice = tts_core.load(bundle, device="cpu")

    def speak(text=TEXT + ".", pitch_hz=vowels.LOW_HZ, bright=False, **keywords):
        soundfile.write(tmp_path / "prompt.wav", vowels.speak(PROMPT_TEXT, pitch_hz, bright), vowels.RATE, "FLOAT")
        return voice.synthesize(text, prompt_audio=tmp_path / "prompt.wav", prompt_text=PROMPT_TEXT, **keywords)

    return speak


def heard(result):
    """The pitch of the waveform, rather than the pitch that the model was given."""
    return track_pitch(result.audio, result.sample_rate, MEL.frame_shift_s)


def brightness(mel):
    """How far the band at 4 kHz lies below the one at 200 Hz, in a typical frame."""
    low, high = (
        int(mel_filters(MEL, mel.device)[round(hz * MEL.n_fft / MEL.sample_rate)].argmax()) for hz in (200, 4000)
    )
    return float((mel[:, high - 3 : high + 3].logsumexp(dim=1) - mel[:, : 2 * low].logsumexp(dim=1)).median())


@pytest.mark.parametrize("pitch_hz", [vowels.LOW_HZ, vowels.HIGH_HZ])
def test_a_prompt_picks_both_the_pitch_and_the_timbre(say, pitch_hz):
    real = [torch.from_numpy(vowels.speak(TEXT + ".", pitch_hz, bright)) for bright in (False, True)]
    real = torch.tensor([brightness(log_mel(resample(each, vowels.RATE, MEL.sample_rate), MEL)) for each in real])
    for bright in (False, True):
        result = say(pitch_hz=pitch_hz, bright=bright)
        assert pitch_range(heard(result)).level == pytest.approx(float(semitones(torch.tensor(pitch_hz))), abs=1)
        assert abs(brightness(result.arrays["mel"]) - real[int(bright)]) < (real[1] - real[0]) / 3


def test_without_a_prompt_the_pitch_is_one_speakers_and_not_their_average(bundle):
    level = pitch_range(heard(tts_core.load(bundle).synthesize(TEXT + ".", default_prompt=False))).level
    assert (semitones(torch.tensor([vowels.LOW_HZ, vowels.HIGH_HZ])) - level).abs().min() < 1.5


@pytest.mark.parametrize(("mark", "direction"), [("?", 1), (".", -1)])
def test_a_question_rises_and_a_statement_falls_as_far_as_in_the_corpus(say, mark, direction):
    pitch = heard(say(TEXT + mark, vowels.HIGH_HZ))
    contour = semitones(pitch[pitch > 0])
    assert direction * (contour[-15:].median() - contour[:40].median()) > vowels.RISE / 2
    real = track_pitch(torch.from_numpy(vowels.speak(TEXT + mark, vowels.HIGH_HZ, False)), vowels.RATE, 0.01)
    assert pitch_range(pitch).spread == pytest.approx(pitch_range(real).spread, rel=0.25)


def test_the_pitch_flag_moves_the_voice_by_semitones_and_keeps_the_timing(say, bundle, tmp_path):
    plain, lowered = say(pitch_hz=vowels.HIGH_HZ), say(pitch_hz=vowels.HIGH_HZ, pitch=-3)
    assert pitch_range(heard(lowered)).level - pitch_range(heard(plain)).level == pytest.approx(-3, abs=0.5)
    assert lowered.words == plain.words
    prompt = ("--prompt-audio", tmp_path / "prompt.wav", "--prompt-text", PROMPT_TEXT)
    tones.command(
        "synthesize", "--model", bundle, "--text", TEXT + ".", *prompt, "--pitch", -3, "--output", tmp_path / "a.wav"
    )
    lowered.save(tmp_path / "b.wav")  # which limits its peaks, as the command does
    torch.testing.assert_close(*(soundfile.read(tmp_path / name)[0] for name in ("a.wav", "b.wav")), atol=1e-3, rtol=0)
    plain, lowered = (Pipeline.load(bundle, SpeakConfig(pitch=each), torch.device("cpu")) for each in (0, -3))
    assert plain.fingerprint != lowered.fingerprint  # or a rerun would keep the old outputs
    for bad in (13, float("nan")):
        with pytest.raises(UserError, match="within 12 semitones"):
            say(pitch=bad)


def test_a_long_text_has_a_pitch_for_every_frame(say):
    result = say(". ".join(tones.sentence(random.Random(seed), 10, "aois") for seed in range(7)), num_steps=1)
    assert result.duration_s > 22 and len(result.arrays["pitch"]) == len(result.arrays["mel"])


def test_the_bundle_samples_by_its_own_settings_unless_a_keyword_overrides_one(say, bundle):
    own, plain = json.loads((bundle / "config.json").read_text())["sampling"], say().arrays["mel"]
    assert torch.equal(say(**own).arrays["mel"], plain)
    for name, value in {"num_steps": 32, "cfg_strength": 0, "noise_scale": 0, "contrast": 1}.items():
        changed = say(**{name: value}).arrays["mel"]
        assert not torch.equal(changed, plain) and torch.equal(changed, say(**own | {name: value}).arrays["mel"])
    assert torch.equal(say(noise_scale=0, seed=1).arrays["mel"], say(noise_scale=0, seed=2).arrays["mel"])


def test_pitch_is_the_default_where_the_cuts_have_it_unless_the_run_began_without(data, tmp_path):
    def has_pitch(name, *args):
        return tones.train_f5(data / "aligned", tmp_path / name, *args).blueprint.config["architecture"]["pitch"]

    assert has_pitch("new", "--max-steps", 1)
    assert not has_pitch("old", "--max-steps", 1, "--pitch-conditioning", False)
    assert not has_pitch("old", "--max-steps", 2)


def test_more_padding_leaves_the_pitch_losses_as_they_are(data, tmp_path):
    flags = tones.f5_flags(data / "aligned", tmp_path, "--pitch-conditioning", True, "--crop-duration", 3)
    task = flags.task(World())
    task.roles["model"].module.eval()
    batch = task.collate(flags.data.first_cuts("train", 3))
    sequences = {name: getattr(batch, name) for name in ("mel", "pitch", "ids", "durations", "phrasing")}
    padded = batch._replace(**{name: pad_to(each, each.shape[1] + 7) for name, each in sequences.items()})
    for name in ("pitch_loss", "voicing_loss"):
        torch.testing.assert_close(task.evaluate(padded)[name], task.evaluate(batch)[name])


def test_fine_tuning_keeps_the_pitch_grows_both_embeddings_and_takes_the_new_range(bundle, tmp_path):
    data = tones.prepare(tones.write_corpus(tmp_path / "download", 9), tmp_path / "data", 2, bundle)
    model = tones.train_f5(data / "aligned", tmp_path, "--pretrained-model-path", bundle).roles["model"].module
    old = read_bundle(bundle).weights
    assert len(model.intonation.embed.weight) == model.arch.vocab_size + 1 > len(old["intonation.embed.weight"])
    assert model.intonation.corpus_range[0] > old["intonation.corpus_range"][0] + 3


def test_what_pitch_needs_is_asked_for(data, bundle, tmp_path):
    without = tones.prepare(tones.write_corpus(tmp_path / "download", 9), tmp_path / "data", 1, track_pitch=False)
    with pytest.raises(UserError, match="has no pitch"):
        tones.train_f5(without / "aligned", tmp_path, *WITH_PITCH)
    with pytest.raises(UserError, match="needs --conditioning aligned"):
        tones.train_f5(data / "fbank", tmp_path, *WITH_PITCH)
    with pytest.raises(UserError, match="architecture pitch is False, was True"):
        tones.train_f5(data / "aligned", bundle.parent, "--pitch-conditioning", False)
    with pytest.raises(UserError, match="--default-noise-scale must be"):
        F5Config(default_noise_scale=-1)
    with pytest.raises(UserError, match="trained with --pitch-conditioning"):
        tts_core.load(Path(__file__).parents[1] / "released/format_1/bundles/f5_aligned").synthesize("bad.", pitch=1)


@pytest.mark.parametrize(("pitch_hz", "level"), [(vowels.LOW_HZ, 1), (vowels.HIGH_HZ, 0.1)])
def test_an_edit_takes_the_recordings_pitch_and_loudness(bundle, tmp_path, pitch_hz, level):
    text, new_text = "oia soa aio sia.", "oia iao aio sia."
    soundfile.write(tmp_path / "a.wav", level * vowels.speak(text, pitch_hz, False), vowels.RATE, "FLOAT")
    wanted = level * torch.from_numpy(vowels.speak(new_text, pitch_hz, False))
    voice = tts_core.load(bundle, device="cpu")

    def second_word(audio):
        word = audio[round(0.47 * vowels.RATE) : round(0.67 * vowels.RATE)]
        return float(semitones(track_pitch(word, vowels.RATE, 0.01)).median()), float(word.std())

    true_pitch, true_level = second_word(wanted)
    for shift in (0, 3):
        pitch, loudness = second_word(voice.edit(tmp_path / "a.wav", text, new_text, pitch=shift).audio)
        assert pitch == pytest.approx(true_pitch + shift, abs=1)
        assert 0.5 < loudness / true_level < 2
