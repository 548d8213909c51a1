import numpy as np
import pytest
import soundfile
import torch
from lhotse import CutSet, validate

from tests import tones
from tts_core.audio.config import MELS
from tts_core.audio.io import read_audio
from tts_core.audio.mel import log_mel
from tts_core.base.errors import UserError
from tts_core.data import shards
from tts_core.data.features import cut_audio, cut_mel, store_features
from tts_core.data.manifests import read_cuts

VOCOS = MELS["vocos"]


@pytest.mark.parametrize("name", MELS)
def test_stored_and_on_the_fly_features_are_the_mel_of_the_file(tone_data, tmp_path, name):
    mel = MELS[name]
    store_features(tone_data / "cuts/cuts_test.jsonl.gz", tmp_path / "cuts.jsonl.gz", mel, 1)
    cuts = CutSet.from_file(tmp_path / "cuts.jsonl.gz")
    validate(cuts.to_eager(), read_data=True)
    for cut in cuts:
        computed = cut_mel(cut, mel, on_the_fly=True)
        torch.testing.assert_close(cut_mel(cut, mel), computed, rtol=0, atol=0.02)  # lilcom's steps are 1/32
        exact = log_mel(read_audio(tone_data.parent / f"download/wavs/{cut.id}.wav", 24000), mel)
        assert abs(len(exact) - len(computed)) <= 1
        torch.testing.assert_close(computed[:-1, :70], exact[: len(computed) - 1, :70], rtol=0, atol=0.02)


def test_parallel_jobs_keep_the_order_and_the_values(tone_data, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_MIN_SHARD_CUTS", 20)
    store_features(tone_data / "cuts/cuts_train.jsonl.gz", tmp_path / "cuts.jsonl.gz", VOCOS, 2)
    assert len(list(tmp_path.glob("*/*.lca"))) == 3
    alone = read_cuts(tone_data / "fbank/cuts_train.jsonl.gz")
    for cut, expected in zip(read_cuts(tmp_path / "cuts.jsonl.gz"), alone, strict=True):
        assert cut.id == expected.id
        torch.testing.assert_close(cut_mel(cut, VOCOS), cut_mel(expected, VOCOS), rtol=0, atol=0.04)


def test_any_rate_depth_and_format_gives_the_features_of_the_clean_file(tmp_path):
    def tone(rate, channels=1):
        time = np.arange(rate) / rate
        return np.repeat(sum(0.1 * np.sin(2 * np.pi * hz * time) for hz in (300, 1100, 3000))[:, None], channels, 1)

    for name, rate, channels, subtype in [
        ("clean.wav", 24000, 1, "PCM_16"),
        ("float.wav", 48000, 2, "FLOAT"),
        ("deep.wav", 44100, 1, "PCM_24"),
        ("packed.flac", 48000, 2, "PCM_16"),
        ("lossy.mp3", 44100, 2, "MPEG_LAYER_III"),
    ]:
        soundfile.write(tmp_path / name, tone(rate, channels), rate, subtype)
        (tmp_path / name).with_suffix(".txt").write_text("a chord")
    tones.command("import-corpus", tmp_path, "--output-dir", tmp_path / "out")
    store_features(tmp_path / "out/cuts.jsonl.gz", tmp_path / "out/stored.jsonl.gz", VOCOS, 1)
    mels = {cut.id: cut_mel(cut, VOCOS)[5:85] for cut in read_cuts(tmp_path / "out/stored.jsonl.gz")}
    audible = mels["clean"] > mels["clean"].max() - 4
    assert len(mels) == 5
    for name, mel in mels.items():
        assert (mel - mels["clean"])[audible].abs().max() < (0.3 if name == "lossy" else 0.1), name


def test_audio_at_the_files_own_rate_does_not_pass_through_that_of_the_mel(tone_data):
    cut = next(iter(read_cuts(tone_data / "fbank/cuts_test.jsonl.gz")))
    assert cut.sampling_rate == 24000
    assert torch.equal(cut_audio(cut, 16000), read_audio(tone_data.parent / f"download/wavs/{cut.id}.wav", 16000))


def test_a_wrong_mel_or_a_lost_file_is_named(tone_data):
    cut = next(iter(read_cuts(tone_data / "fbank/cuts_test.jsonl.gz")))
    with pytest.raises(UserError, match=f"cut {cut.id} has features of type tts-core-vocos.*--mel bigvgan"):
        cut_mel(cut, MELS["bigvgan"])
    cut.features.storage_path = cut.recording.sources[0].source = "/lost/file"
    for on_the_fly in (False, True):
        with pytest.raises(UserError, match=f"of cut {cut.id} from /lost/file"):
            cut_mel(cut, VOCOS, on_the_fly)


def test_a_damaged_manifest_is_named(tone_data, tmp_path):
    (tmp_path / "cuts.jsonl.gz").write_bytes((tone_data / "cuts/cuts_train.jsonl.gz").read_bytes()[:-50])
    with pytest.raises(UserError, match=r"cuts\.jsonl\.gz, line \d+: not a Lhotse cutset"):
        list(read_cuts(tmp_path / "cuts.jsonl.gz"))
