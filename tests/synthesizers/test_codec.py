"""Importing upstream's files, and encoding and decoding, with the PyPI package as the oracle."""

import json

import numpy as np
import pytest
import soundfile
import torch

import tts_core
from tests import peers
from tests.tiny_codec import HOP, command, write_upstream
from tts_core.checkpoint.bundle import read_bundle
from tts_core.models.speech_tokenizer.architecture import CodecArchitecture
from tts_core.models.speech_tokenizer.model import SpeechTokenizer

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


def imported(folder, **changes):
    upstream = write_upstream(folder, peers.speechtokenizer("model").SpeechTokenizer, codebook_size=32, **changes)
    command("import-model", folder / "SpeechTokenizer.pt", "--output-dir", folder / "bundle")
    return upstream.requires_grad_(False), tts_core.load_codec(folder / "bundle", device="cpu")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("codec")
    imported(folder)
    soundfile.write(folder / "a.wav", np.random.default_rng(0).uniform(-0.9, 0.9, (7001, 2)), 16000)
    return folder


@pytest.fixture(scope="module")
def codec(folder):
    return tts_core.load_codec(folder / "bundle", device="cpu")


def refusal(capsys, *args):
    with pytest.raises(SystemExit, match="1"):
        command(*args)
    return capsys.readouterr().err


@pytest.mark.parametrize(
    "changes",
    [
        {"n_filters": 4, "lstm_layers": 2, "n_q": 8},
        {"activation": "Snake", "bidirectional": False, "n_residual_layers": 2, "semantic_dimension": 8},
        {"lstm_layers": 0, "bidirectional": False, "strides": [5, 3, 2], "residual_kernel_size": 4},
    ],
)
def test_codes_audio_and_features_equal_upstreams(tmp_path, changes):
    upstream, codec = imported(tmp_path, **changes)
    for length in (1, 5, 321, 6400, 16123):
        audio = torch.randn(length)
        codes = upstream.encode(audio[None, None])
        assert torch.equal(codec.encode(audio), codes[:, 0])
        assert torch.equal(codec.encode(audio, num_layers=2), upstream.encode(audio[None, None], n_q=2)[:, 0])
        for first in (0, 1):
            wanted = upstream.decode(codes[first:], st=first)[0, 0]
            torch.testing.assert_close(codec.decode(codes[first:, 0], first), wanted, rtol=0, atol=1e-4)
        torch.testing.assert_close(codec.features(audio), torch.cat(upstream.forward_feature(audio[None, None])).mT)
    assert all(len(layer.unique()) > 3 for layer in codes)
    assert (codec.decode(codes[:, 0].flip(1)) - codec.decode(codes[:, 0])).abs().max() > 1e-2


def test_the_default_architecture_has_the_published_size():
    with torch.device("meta"):
        model = SpeechTokenizer(CodecArchitecture())
    assert round(sum(weight.numel() for weight in model.parameters()) / 1e6, 1) == 103.7


def test_later_layers_are_coded_from_the_residual_of_the_earlier_ones(codec):
    audio = torch.randn(20 * HOP)
    assert torch.equal(codec.encode(audio, first_layer=1), codec.encode(audio)[1:])
    assert torch.equal(codec.features(audio, 1, 1), codec.features(audio)[1:2])


def test_resynthesis_keeps_the_length_and_ignores_the_batch(folder, tmp_path):
    soundfile.write(tmp_path / "b.wav", np.random.default_rng(1).uniform(-0.9, 0.9, 1234), 16000)
    rows = [
        {"id": path.stem, "text": "a", "reference_audio": str(path)} for path in (folder / "a.wav", tmp_path / "b.wav")
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    outputs = []
    for flags in (("--batch-size", 2), ("--num-layers", 1)):
        paths = ("--input", tmp_path / "in.jsonl", "--output-dir", tmp_path / "out")
        command("synthesize", "--model", folder / "bundle", *paths, *flags)
        outputs.append((tmp_path / "out" / "b.wav").read_bytes())
    alone = tts_core.load(folder / "bundle").resynthesize(tmp_path / "b.wav")
    alone.save(tmp_path / "alone.wav")
    assert len(alone.audio) == 1234
    assert outputs[0] == (tmp_path / "alone.wav").read_bytes() != outputs[1]


def test_the_commands_carry_the_layers_and_the_length(folder, codec, tmp_path):
    model, codes = ("--model", folder / "bundle"), codec.encode(folder / "a.wav", first_layer=1)
    command("encode", folder / "a.wav", *model, "--output", tmp_path / "a.npz", "--first-layer", 1, "--features", True)
    stored = np.load(tmp_path / "a.npz")
    assert (stored["codes"].tolist(), stored["features"].shape) == (codes.tolist(), (2, 22, 8))
    command("decode", tmp_path / "a.npz", *model, "--output", tmp_path / "a.wav")
    wanted = codec.decode(codes, 1, 7001)
    np.testing.assert_allclose(soundfile.read(tmp_path / "a.wav")[0], wanted / max(1, wanted.abs().max()), atol=1e-4)

    np.save(tmp_path / "upstream.npy", codes[:, None].numpy().astype(np.uint16))
    command("decode", tmp_path / "upstream.npy", *model, "--output", tmp_path / "b.wav", "--first-layer", 1)
    assert soundfile.info(tmp_path / "b.wav").frames == 22 * HOP


@pytest.mark.parametrize(
    ("codes", "cause"),
    [
        (np.array([[0, 32]]), "codes are 0 to 31, not 0 to 32"),
        (np.array([[-1]]), "codes are 0 to 31"),
        (np.zeros((20, 3), int), "layers 0 to 2"),
        (np.zeros((3, 5)), "must be integers"),
        (np.zeros((3, 0), int), "must be integers"),
        (np.zeros((1, 40_000), int), "the limit is 600 s"),
        (np.array([{}]), "holds no codes"),
    ],
)
def test_bad_codes_are_refused(folder, tmp_path, capsys, codes, cause):
    np.save(tmp_path / "bad.npy", codes)
    error = refusal(
        capsys, "decode", tmp_path / "bad.npy", "--model", folder / "bundle", "--output", tmp_path / "a.wav"
    )
    assert cause in error and "bad.npy" in error
    assert not (tmp_path / "a.wav").exists()


def test_bad_audio_and_layers_are_refused(codec):
    for audio in (torch.zeros(0), torch.zeros(2, 100), torch.full((100,), torch.nan), torch.zeros(601 * 16000)):
        with pytest.raises(tts_core.UserError, match="audio"):
            codec.encode(audio)
    for layers in ((3, None), (-1, 2), (0, 0), (2, 2)):
        with pytest.raises(tts_core.UserError, match="layers 0 to 2"):
            codec.encode(torch.zeros(100), *layers)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda config: config.pop("n_q"), "has no n_q"),
        (lambda config: config.update(n_q=2), "does not fit the model"),
        (lambda config: config.update(n_filters="4"), "n_filters must be a whole number"),
        (lambda config: config.update(activation="Tanh"), "ELU or Snake"),
        (lambda config: config.update(strides=None), "other.json"),
    ],
)
def test_a_wrong_config_is_named(folder, tmp_path, capsys, change, cause):
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (tmp_path / "other.json").write_text(json.dumps(config))
    flags = ("--config", tmp_path / "other.json", "--output-dir", tmp_path / "bundle")
    assert cause in refusal(capsys, "import-model", folder / "SpeechTokenizer.pt", *flags)


def test_weights_without_a_config_say_what_is_missing(folder, tmp_path, capsys):
    (tmp_path / "alone.pt").write_bytes((folder / "SpeechTokenizer.pt").read_bytes())
    assert "--config" in refusal(capsys, "import-model", tmp_path / "alone.pt", "--output-dir", tmp_path / "bundle")


@pytest.mark.parametrize("is_on_hub", [False, True])
def test_the_folder_of_the_release_is_imported(folder, tmp_path, monkeypatch, is_on_hub):
    """With a folder in place of the hub."""
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda repository, **_: folder.parent)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda repository, name: folder.parent / name)
    command(
        "import-model", f"owner/release/{folder.name}" if is_on_hub else folder, "--output-dir", tmp_path / "bundle"
    )
    assert read_bundle(tmp_path / "bundle").digest() == read_bundle(folder / "bundle").digest()
