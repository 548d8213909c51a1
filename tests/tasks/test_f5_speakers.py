"""One small model with speaker vectors, trained on a low, dull speaker and a high, bright one."""

import json
import random

import numpy as np
import pytest
import soundfile
import torch
from piper import SynthesisConfig

import tts_core
from tests import tones, vowels
from tests.onnx_export.voices import assert_same_speech
from tests.shared import made_once, shared_folder
from tests.tasks.test_f5_pitch import brightness, heard
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import read_bundle
from tts_core.data.digits import load_piper_voice
from tts_core.data.manifests import read_cuts, write_cuts
from tts_core.models.f5.intonation import pitch_range, semitones

WITH_SPEAKERS = ("--pitch-conditioning", True, "--speaker-vectors", True, "--crop-duration", 0.8)
SPEAKERS = {"low": (vowels.LOW_HZ, False), "high": (vowels.HIGH_HZ, True)}
TEXT = "ias aoi sai oai."


def prepare(folder, speakers, count, pretrained=""):
    rng, lines = random.Random(0), ["id|text|speaker\n"]
    for number in range(count):
        name = list(speakers)[number % 3 % len(speakers)]  # the first speaks most
        text = " ".join("".join(rng.sample("aois", 3)) for _ in range(rng.randint(3, 4))) + rng.choice(".?")
        soundfile.write(folder / f"u{number}.wav", vowels.speak(text, *speakers[name]), vowels.RATE)
        lines.append(f"u{number}|{text}|{name}\n")
    (folder / "metadata.csv").write_text("".join(lines), "utf-8")
    steps = 2 if pretrained else 40
    return tones.prepare(folder / "metadata.csv", folder / "data", steps, pretrained, track_pitch=True) / "aligned"


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    def make(folder):
        settings = ("--max-steps", 200, "--base-lr", 1e-2, "--optimizer", "muon", "--sample-interval", 200)
        aligned = prepare(folder, SPEAKERS, 36)
        tones.train_f5(aligned, folder / "exp", *WITH_SPEAKERS, *settings, "--save-every-n-epochs", 100)
        tones.command("export", "--exp-dir", folder / "exp")

    return made_once(shared_folder(tmp_path_factory) / "speaker-vectors", make) / "exp/export"


@pytest.fixture(scope="module")
def voice(bundle):
    return tts_core.load(bundle, device="cpu")


def assert_pitch(result, pitch_hz):
    assert pitch_range(heard(result)).level == pytest.approx(float(semitones(torch.tensor(pitch_hz))), abs=1)


def test_a_name_picks_the_pitch_and_the_timbre_with_no_recording_in_the_bundle(voice, bundle):
    low, high = (voice.synthesize(TEXT, speaker=name) for name in SPEAKERS)
    assert_pitch(low, vowels.LOW_HZ)
    assert_pitch(high, vowels.HIGH_HZ)
    assert brightness(high.arrays["mel"]) > brightness(low.arrays["mel"]) + 1
    assert torch.equal(voice.synthesize(TEXT).audio, low.audio)
    assert not list(bundle.rglob("*.wav"))
    assert json.loads((bundle / "config.json").read_text())["format_version"] == 3
    with pytest.raises(UserError, match="no speaker 'Low': choose from high, low"):
        voice.synthesize(TEXT, speaker="Low")


def test_one_evaluation_lands_nearer_the_guided_steps_than_a_plain_step_does(bundle):
    voice, calls = tts_core.load(bundle, device="cpu"), []
    voice._pipeline.model.model.transformer.register_forward_hook(
        lambda _net, inputs, _out: calls.append(len(inputs[0]))
    )
    one = voice.synthesize(TEXT).arrays["mel"]
    assert calls == [1]
    guided, plain = (
        voice.synthesize(TEXT, num_steps=steps, cfg_strength=strength).arrays["mel"]
        for steps, strength in ((4, 1), (1, 1e-6))
    )
    assert (one - guided).abs().mean() < (plain - guided).abs().mean()


def test_another_seed_is_another_reading_unless_the_variation_is_zero(voice):
    def reading(seed, **keywords):
        result = voice.synthesize(TEXT, seed=seed, **keywords)
        return result.words, result.arrays["pitch"].tolist()

    assert reading(1, variation=2)[0] != reading(2, variation=2)[0]
    assert reading(1) == reading(1) != reading(2)
    assert reading(1, variation=0) == reading(2, variation=0)
    with pytest.raises(UserError, match="--variation must be from 0 to 2"):
        reading(1, variation=float("nan"))


def test_a_prompt_takes_the_default_speakers_place(voice, tmp_path):
    soundfile.write(tmp_path / "a.wav", vowels.speak("oia soa aio.", 165, True), vowels.RATE)
    assert_pitch(voice.synthesize(TEXT, prompt_audio=tmp_path / "a.wav", prompt_text="oia soa aio."), 165)
    edited = voice.edit(tmp_path / "a.wav", "oia soa aio.", "oia iao aio.")
    assert [edit.new_text for edit in edited.edits] == ["iao"]


def test_a_cutset_is_spoken_by_its_own_speakers_without_prompts(bundle, tmp_path):
    cuts = list(read_cuts(bundle.parents[1] / "data/cuts/cuts_train.jsonl.gz"))
    cuts = [cut for name in SPEAKERS for cut in [cut for cut in cuts if cut.supervisions[0].speaker == name][:2]]
    write_cuts(tmp_path / "cuts.jsonl.gz", cuts)
    out = tmp_path / "out"
    files = ("--input", tmp_path / "cuts.jsonl.gz", "--output-dir", out)
    tones.command("synthesize", "--model", bundle, *files, "--save-arrays", True)
    for cut in cuts:
        pitch = np.load(out / f"pitch/{cut.id}.npy")
        assert np.median(pitch[pitch > 0]) == pytest.approx(SPEAKERS[cut.supervisions[0].speaker][0], rel=0.2)
    assert not (out / "prompt").exists()


def test_packing_renames_a_voice_and_halves_the_size(voice, bundle, tmp_path, capsys):
    tones.command("pack-base", "--model", bundle, "--voices", "ada=high", "--output-dir", tmp_path)
    small, whole = tts_core.load(tmp_path).synthesize(TEXT), voice.synthesize(TEXT, speaker="high")
    assert small.duration_s == pytest.approx(whole.duration_s, abs=0.02)
    assert brightness(small.arrays["mel"]) == pytest.approx(brightness(whole.arrays["mel"]), abs=0.1)
    assert_pitch(small, vowels.HIGH_HZ)
    assert (tmp_path / "model.safetensors").stat().st_size < 0.52 * (bundle / "model.safetensors").stat().st_size
    with pytest.raises(SystemExit):
        tones.command("pack-base", "--model", tmp_path, "--voices", "low", "--output-dir", tmp_path / "again")
    assert "no speaker 'low': choose from ada" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        tones.command("pack-base", "--model", tmp_path, "--voices", "ada", "--output-dir", bundle)
    assert "holds a model that is not a packed base" in capsys.readouterr().err


def test_a_new_speaker_starts_as_the_one_of_the_nearest_pitch_and_speaks_at_their_own(bundle, tmp_path):
    """Though they have the name of the other."""
    aligned = prepare(tmp_path, {"low": (190, True)}, 9, bundle)
    tones.train_f5(aligned, tmp_path / "exp", "--pretrained-model-path", bundle, "--base-lr", 0)
    tones.command("export", "--exp-dir", tmp_path / "exp")
    old, new = (
        read_bundle(each).weights["transformer.speaker_embed.weight"] for each in (bundle, tmp_path / "exp/export")
    )
    assert torch.equal(new, old[[0, 1, 1]])  # any speaker's row, and that of "high" for both
    assert_pitch(tts_core.load(tmp_path / "exp/export").synthesize(TEXT, speaker="low"), 190)


def test_adding_a_speaker_keeps_the_others_but_not_a_bases_own(voice, bundle, tmp_path):
    aligned = prepare(tmp_path, {"middle": (160, False)}, 9, bundle)
    tones.command("pack-base", "--model", bundle, "--voices", "high", "--output-dir", tmp_path / "base")

    def adapted(start, name, steps):
        settings = ("--max-steps", steps, "--base-lr", 5e-3, "--optimizer", "muon", "--crop-duration", 0.8)
        tones.train_f5(
            aligned, tmp_path / name, "--pretrained-model-path", start, *settings, "--save-every-n-epochs", 99
        )
        tones.command("export", "--exp-dir", tmp_path / name)
        return tts_core.load(tmp_path / name / "export")

    more = adapted(bundle, "more", 45)
    assert_pitch(more.synthesize(TEXT), 160)
    before, after = (each.synthesize(TEXT, speaker="high", variation=0) for each in (voice, more))
    assert_pitch(after, vowels.HIGH_HZ)
    assert brightness(after.arrays["mel"]) == pytest.approx(brightness(before.arrays["mel"]), abs=0.3)
    assert after.duration_s == pytest.approx(before.duration_s, rel=0.05)
    with pytest.raises(UserError, match=r"no speaker 'high': choose from middle$"):
        adapted(tmp_path / "base", "instead", 1).synthesize(TEXT, speaker="high")


def test_the_decay_to_the_pretrained_weights_holds_all_but_the_speakers_vectors(bundle, tmp_path):
    settings = ("--base-lr", 0.01, "--decay", "none", "--warmup-steps", 0, "--decay-to-pretrained", 100)
    tones.train_f5(bundle.parents[1] / "data/aligned", tmp_path, "--pretrained-model-path", bundle, *settings)
    tones.command("export", "--exp-dir", tmp_path)
    old, new = read_bundle(bundle).weights, read_bundle(tmp_path / "export").weights
    moved = {name for name in old if not torch.allclose(old[name], new[name], atol=1e-5)}
    assert moved and all("speaker_embed" in name for name in moved)


def test_piper_speaks_as_pytorch_does_and_varies_by_its_noise_w_scale(voice, bundle, tmp_path):
    tones.command("export-onnx", "--model", bundle, "--speaker", "high", "--output", tmp_path / "a.onnx")
    piper = load_piper_voice(tmp_path / "a.onnx", tmp_path / "a.onnx.json")

    def say(**scales):
        [chunk] = piper.synthesize(TEXT, SynthesisConfig(normalize_audio=False, **scales))
        return chunk.audio_float_array

    assert_same_speech(say(noise_scale=0), voice.synthesize(TEXT, speaker="high", noise_scale=0, variation=0).audio)
    assert len({len(say(noise_w_scale=0)) for _ in range(6)}) == 1
    assert len({len(say(noise_w_scale=5)) for _ in range(12)}) > 1
