import json

import numpy as np
import pytest
import soundfile
import torch
from lhotse import Recording, SupervisionSegment

import tts_core
from tests import tones
from tests.checkpoint.parts import command, refusal
from tests.checkpoint.published_vocoders import save_vocos
from tests.models.tiny import assert_within
from tests.tiny_tacotron import tiny_bundle
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import write_bundle
from tts_core.data.manifests import write_cuts
from tts_core.infer.loop import synthesize_batch
from tts_core.infer.request import Request
from tts_core.runtime.compiling import is_compiled
from tts_core.speaking.pipeline import Pipeline
from tts_core.synthesizers import tacotron
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.tacotron import TacotronSynthesizer
from tts_core.text.tokenizer import TextConfig

LONG = "a bad cab hid a big jade bead. " * 9


def load(bundle=None, **config):
    config = SpeakConfig(**config)
    return Pipeline(TacotronSynthesizer.load(bundle or tiny_bundle(stop=-2), config, torch.device("cpu")), config)


def speak(synthesizer, text="a bad cab", seed=0):
    return synthesize_batch(synthesizer, [Request("a", text)], seed)[0]


def rows(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tacotron")
    write_bundle(folder, tiny_bundle(stop=-2))
    return folder


def test_a_request_gives_the_same_mel_alone_as_in_a_batch():
    synthesizer, requests = load(), [Request("short", "hi"), Request("long", LONG), Request("third", "a bad cab")]
    for request, result in zip(requests, synthesize_batch(synthesizer, requests, 0), strict=True):
        assert_within(result.arrays["mel"], synthesize_batch(synthesizer, [request], 0)[0].arrays["mel"], 1e-4)
        assert len(result.audio) == 256 * len(result.arrays["mel"]) and result.status == "ok"


def test_the_seed_and_the_speaker_change_the_speech():
    def first_frame(seed=0, **config):
        return tuple(speak(load(**config), seed=seed).arrays["mel"][0].tolist())

    assert first_frame() == first_frame(speaker="ann")
    assert len({first_frame(), first_frame(seed=1), first_frame(speaker="bob")}) == 3


def test_a_long_text_is_spoken_in_chunks_that_each_have_their_own_noise():
    mel = speak(load(stop_threshold=0.01), LONG).arrays["mel"]  # each stops after one frame
    assert len(mel.unique(dim=0)) == len(mel) == 9


def test_speech_that_never_ends_is_cut_off_and_marked(tmp_path):
    write_bundle(tmp_path / "model", tiny_bundle(stop=-50, stay=50))
    (tmp_path / "in.txt").write_text("abcd\n")
    command(
        "synthesize", "--model", tmp_path / "model", "--input", tmp_path / "in.txt", "--output-dir", tmp_path / "out"
    )
    [row] = rows(tmp_path / "out")
    assert row["status"] == "truncated" and row["duration"] == pytest.approx(2 + 4 * 0.25, abs=0.01)


def test_a_model_that_gives_nan_ends_and_fails():
    broken = tiny_bundle()
    broken.weights["voices"].fill_(torch.nan)
    with pytest.raises(UserError, match="NaN"):
        speak(load(broken), "a")


def test_the_bundles_front_end_cleans_the_text():
    synthesizer = load(tiny_bundle(TextConfig(spell_out="en", lowercase=True), stop=-2))
    assert speak(synthesizer, "Dr. Lee  has 42").audio.equal(speak(synthesizer, "doctor lee has forty two").audio)


def test_the_default_mel_suits_vocos_and_the_originals_is_refused_by_it(tmp_path):
    save_vocos(tmp_path / "vocos")
    neural, plain = (speak(load(vocoder=name)).audio for name in (str(tmp_path / "vocos"), "griffin-lim"))
    assert neural.shape == plain.shape and neural.any() and not neural.equal(plain)
    original = tiny_bundle(mel="tacotron", stop=-2)
    result = speak(load(original))
    assert result.arrays["mel"].shape == (len(result.audio) / 300, 80)
    with pytest.raises(UserError, match="would give noise"):
        load(original, vocoder=str(tmp_path / "vocos"))


def test_a_cutset_is_spoken_in_its_own_voices_despite_its_prompts(bundle, tmp_path):
    def cut(name, speaker):
        soundfile.write(tmp_path / f"{name}.wav", tones.speak("a bad cab"), 24000)
        whole = Recording.from_file(tmp_path / f"{name}.wav").to_cut().with_id(name)
        whole.supervisions = [SupervisionSegment(name, name, 0, whole.duration, text="a bad cab", speaker=speaker)]
        return whole

    write_cuts(tmp_path / "cuts.jsonl.gz", [cut("a", "bob"), cut("b", "bob"), cut("c", "stranger")])
    out = tmp_path / "out"
    command(
        "synthesize", "--model", bundle, "--input", tmp_path / "cuts.jsonl.gz", "--output-dir", out, "--save-arrays", 1
    )
    assert [(row["status"], row["companions"]) for row in rows(out)] == [("ok", ["floor", "recording"])] * 3
    for name, speaker in (("a", "bob"), ("c", "ann")):
        [expected] = synthesize_batch(load(speaker=speaker), [Request(name, "a bad cab")], 0)
        assert_within(torch.from_numpy(np.load(out / "mel" / f"{name}.npy")), expected.arrays["mel"], 1e-4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--prompt-audio", "me.wav", "--prompt-text", "abc"), "cannot follow a prompt"),
        (("--prompt-text", "abc"), "cannot follow a prompt"),
        (("--duration", 2), "leave out the duration"),
        (("--speed", 1.5), "leave out --speed"),
        (("--speaker", "eve"), "choose from ann, bob"),
        (("--text", "..."), "no letter"),
        (("--text", "a7b"), "U+0037"),
    ],
)
def test_what_it_cannot_do_is_refused(bundle, tmp_path, capsys, flags, message):
    output = tmp_path / "out.wav"
    assert message in refusal(capsys, "synthesize", "--model", bundle, "--text", "abc", "--output", output, *flags)
    assert not output.exists()


def test_compiling_waits_until_the_job_is_long(monkeypatch):
    monkeypatch.setattr(tacotron, "_STEPS_BEFORE_COMPILING", 20)
    expected, synthesizer = speak(load(), "abc"), load(compile=True)
    with torch.compiler.set_stance(force_backend="aot_eager"):
        for compiled in (False, True):  # each takes 16 steps
            assert_within(speak(synthesizer, "abc").arrays["mel"], expected.arrays["mel"], 1e-5)
            assert is_compiled(synthesizer.model.model.decoder) == compiled


def test_python_can_ask_for_compiling(bundle):
    models = [tts_core.load(bundle, device="cpu", compile=flag)._pipeline.model.model for flag in (None, True)]
    assert [model.tuned is not None for model in models] == [False, True]


def test_from_python(bundle):
    voice = tts_core.load(bundle)
    assert voice.synthesize("abc", speaker="bob", stop_threshold=0.01).arrays["mel"].shape == (1, 100)
    with pytest.raises(UserError, match="no speaker 'eve'"):
        voice.synthesize("abc", speaker="eve")
    with pytest.raises(UserError, match="cannot convert"):
        voice.convert("me.wav")


@pytest.mark.parametrize("change", [{"speakers": ["ann"]}, {"decoder_dim": 17}, {"decoder_dim": -1}, {"size": 1}])
def test_a_damaged_config_is_refused(change):
    damaged = tiny_bundle()
    damaged.blueprint.config["architecture"].update(change)
    with pytest.raises(UserError, match="the model"):
        load(damaged)
