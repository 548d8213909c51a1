import shutil
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import huggingface_hub
import pytest
import torch

import tts_core
from tests import tones
from tests.checkpoint.parts import GOLDEN, assert_same, command, refusal, tiny_bundle
from tests.checkpoint.published_vocoders import BIGVGAN_CONFIG, save_bigvgan, save_vocos
from tests.models.tiny import assert_within
from tts_core.audio.config import MELS
from tts_core.audio.io import write_wav
from tts_core.audio.mel import log_mel
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Bundle, read_bundle, write_bundle
from tts_core.models import vocoder as chunking
from tts_core.pretrained.vocoders import VOCOS_24KHZ, load_vocoder, read_vocoder, vocoder_to_record
from tts_core.specs.vocoder import default_vocoder


@pytest.mark.parametrize("padding", ["center", "same"])
def test_vocos_equals_the_package_from_audio_to_audio(tmp_path, padding):
    audio, mel = 0.1 * torch.randn(2, 5000), replace(MELS["vocos"], centered=padding == "center")
    expected = save_vocos(tmp_path, padding)(audio)
    assert expected.std() > 0.03
    frames = log_mel(audio, mel).mT
    output = load_vocoder(str(tmp_path), mel)(frames)
    assert output.shape == (2, 1, frames.shape[-1] * 256)
    assert_within(output[:, 0, : expected.shape[-1]], expected, 1e-4)


@pytest.mark.parametrize("weight_norm", [True, False])
@pytest.mark.parametrize("version", [1, 2])
def test_bigvgan_equals_the_package(tmp_path, capsys, weight_norm, version):
    config = {key: value for key, value in BIGVGAN_CONFIG.items() if version == 2 or not key.endswith("_at_final")}
    mel = torch.randn(2, 100, 5)
    expected = save_bigvgan(tmp_path, weight_norm, config)(mel)
    assert expected.shape == (2, 1, 5 * 256) and 1e-3 < expected.std() < 0.5
    capsys.readouterr()
    assert_within(load_vocoder(str(tmp_path), MELS["bigvgan"])(mel), expected, 1e-6)
    assert not capsys.readouterr().out


@pytest.fixture(params=["vocos", "bigvgan", "griffin-lim", "mel-fit"])
def vocoder(request, tmp_path):
    if request.param in ("griffin-lim", "mel-fit"):
        return load_vocoder(request.param, MELS["vocos"])
    {"vocos": save_vocos, "bigvgan": save_bigvgan}[request.param](tmp_path)
    return load_vocoder(str(tmp_path), MELS[request.param])


def test_batched_equals_single_whatever_the_padding(vocoder):
    mel, lengths = torch.randn(3, 100, 20), [20, 7, 1]
    batched = vocoder(mel, torch.tensor(lengths))
    for row, length in enumerate(lengths):
        assert torch.equal(batched[row, :, : length * 256], vocoder(mel[row : row + 1, :, :length])[0])
        assert not batched[row, :, length * 256 :].any()
    assert torch.equal(vocoder(mel)[0], batched[0])


def test_long_input_goes_in_bounded_pieces_with_no_seams(vocoder, monkeypatch):
    mel = log_mel(0.1 * torch.randn(450 * 256, generator=torch.Generator().manual_seed(0)), vocoder.mel).T[None]
    whole, seen = vocoder(mel), []
    vocoder.generator.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].shape[-1]))
    monkeypatch.setattr(chunking, "CHUNK_FRAMES", 128)
    pieces = vocoder(mel)
    assert max(seen) <= 128 + 2 * vocoder.context_frames < 450 and not pieces.requires_grad
    assert_within(pieces, whole, 2e-3 * float(whole.abs().max()))  # Griffin-Lim magnifies rounding


@pytest.mark.parametrize("save", [save_vocos, save_bigvgan])
def test_no_sample_depends_on_a_frame_beyond_the_context(tmp_path, save):
    save(tmp_path)
    stored = read_vocoder(tmp_path)
    mel = torch.randn(1, 100, 61, requires_grad=True)
    stored.generator()(mel)[..., 30 * 256 : 31 * 256].sum().backward()
    reach = (mel.grad[0].any(dim=0).nonzero() - 30).abs().max()
    assert reach <= stored.spec.arch.context_frames(stored.spec.mel) <= 2 * reach


@pytest.mark.parametrize(
    ("mel", "changes", "message"),
    [
        ("vocos", {}, "the vocos mel .* would give noise"),
        ("bigvgan", {"sampling_rate": 22050}, "22050 Hz"),
        ("bigvgan", {"fmax": 8000}, "up to 8000 Hz"),
        ("bigvgan", {"upsample_initial_channel": 2**20}, "does not fit"),
        ("bigvgan", {"upsample_rates": [16, 8]}, "do not multiply to the hop"),
        ("bigvgan", {"activation": "relu"}, "describes no such vocoder"),
        ("bigvgan", {"n_fft": None}, "not a BigVGAN config"),
    ],
)
def test_a_bigvgan_that_does_not_fit_is_refused(tmp_path, mel, changes, message):
    save_bigvgan(tmp_path, **changes)
    with pytest.raises(UserError, match=message):
        load_vocoder(str(tmp_path), MELS[mel])


@pytest.mark.parametrize(
    ("mel", "old", "new", "message"),
    [
        ("bigvgan", "", "", "takes the vocos mel .* makes the bigvgan mel .* would give noise"),
        ("vocos", "center", "same", "not centred"),
        ("vocos", "MelSpectrogramFeatures", "EncodecFeatures", "only MelSpectrogramFeatures"),
        ("vocos", " dim: 16", " dim: 99999999", "does not fit"),
        ("vocos", "num_layers: 2", "num_layers: 99999999", "describes no such vocoder"),
        ("vocos", "head:", "head: [", "not a Vocos config"),
        ("vocos", "24000", "!!python/name:builtins.int", "not a Vocos config"),
    ],
)
def test_a_vocos_that_does_not_fit_is_refused(tmp_path, mel, old, new, message):
    save_vocos(tmp_path)
    (tmp_path / "config.yaml").write_text((tmp_path / "config.yaml").read_text().replace(old, new))
    with pytest.raises(UserError, match=message):
        load_vocoder(str(tmp_path), MELS[mel])


def test_a_folder_of_something_else(tmp_path):
    with pytest.raises(UserError, match="not a vocoder's folder"):
        load_vocoder(str(tmp_path), MELS["vocos"])
    write_bundle(tmp_path / "export", tiny_bundle())
    with pytest.raises(UserError, match=r"use .*export"):
        load_vocoder(str(tmp_path), MELS["vocos"])
    with pytest.raises(UserError, match="kind f5, where vocoder is needed"):
        load_vocoder(str(tmp_path / "export"), MELS["vocos"])


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serves the folders under `hub`, and only the files that are asked for."""

    def download(name, allow_patterns, **_):
        (cache := tmp_path / "cache" / name).mkdir(parents=True, exist_ok=True)
        for path in filter(Path.is_file, (tmp_path / "hub" / name).rglob("*")):
            file = path.relative_to(tmp_path / "hub" / name)
            if any(fnmatch(file, pattern) for pattern in allow_patterns):
                (cache / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, cache / file)
        return cache

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda name: [])
    return tmp_path / "hub"


@pytest.mark.parametrize("save", [save_vocos, save_bigvgan])
def test_by_hub_name_as_published_or_as_a_bundle(hub, save):
    (hub / "someone").mkdir(parents=True)
    save(hub / "someone/published")
    (hub / "someone/published/discriminator.pt").write_text("gigabytes")
    stored, mel = read_vocoder(hub / "someone/published"), torch.randn(1, 100, 4)
    write_bundle(hub / "someone/bundle", Bundle(stored.spec.blueprint(), stored.weights))
    for name in ("someone/published", "someone/bundle"):
        assert_within(load_vocoder(name, stored.spec.mel)(mel), stored.generator()(mel), 1e-6)
    assert not list(hub.parent.glob("cache/**/discriminator.pt"))


@pytest.mark.parametrize("part", ["vocoder", "my vocos", "./parts/vocos"])
def test_a_bundle_may_name_a_vocoder_in_a_folder_of_its_own_also_in_a_subfolder_of_the_hub(hub, part):
    folder = hub / "someone/voices/anna"
    write_bundle(folder, tiny_bundle({"vocoder": part}))
    (folder / part).mkdir(parents=True)
    save_vocos(folder / part)
    (folder.parent / "model.safetensors").write_text("gigabytes")
    wanted = read_vocoder(folder / part).weights
    for name in (folder, "someone/voices/anna", "hf://someone/voices/anna/"):
        assert_same(read_vocoder(default_vocoder(read_bundle(name))).weights, wanted)
    assert not (hub.parent / "cache/someone/voices/model.safetensors").exists()


def test_an_imported_f5_speaks_through_the_published_vocos(hub, tmp_path):
    (hub / VOCOS_24KHZ).mkdir(parents=True)
    save_vocos(hub / VOCOS_24KHZ)
    command("import-model", GOLDEN / "mlx_f5/f5tts_100.safetensors", "--output-dir", tmp_path / "bundle")
    write_wav(tmp_path / "prompt.wav", torch.from_numpy(tones.speak("abc def abc def")), 24000)
    prompt = {"prompt_audio": tmp_path / "prompt.wav", "prompt_text": "abc def abc def", "num_steps": 1}
    default, named, other = (
        tts_core.load(tmp_path / "bundle", vocoder=name).synthesize("bad", **prompt).audio
        for name in (None, hub / VOCOS_24KHZ, "griffin-lim")
    )
    assert torch.equal(default, named) and not torch.equal(default, other)


def test_a_folder_is_checked_before_a_bundle_records_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_vocos(tmp_path / "vocoder")
    assert vocoder_to_record("vocoder", MELS["vocos"]) == str(tmp_path / "vocoder")
    assert vocoder_to_record(VOCOS_24KHZ, MELS["vocos"]) == VOCOS_24KHZ
    with pytest.raises(UserError, match="would give noise"):
        vocoder_to_record("vocoder", MELS["bigvgan"])


def test_import_checks_its_vocoder_and_copies_it_into_the_bundle(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_bigvgan(tmp_path / "vocoder")
    flags = "--output-dir", "bundle", "--vocoder", "vocoder"
    assert "would give noise" in refusal(capsys, "import-model", GOLDEN / "mlx_f5/f5tts_100.safetensors", *flags)
    command("import-model", GOLDEN / "icefall_f5/epoch-3.pt", *flags)
    assert str(tmp_path) not in (tmp_path / "bundle/config.json").read_text()
    assert_same(read_vocoder("bundle/vocoder").weights, read_vocoder("vocoder").weights)
