"""tts-core import-model and export-f5."""

import io

import pytest
import soundfile
import torch
import yaml
from safetensors.torch import load_file

from tests.checkpoint.parts import GOLDEN, TOKENS, assert_same, command, open_bundle, refusal, tiny_bundle
from tests.models.tiny import assert_within, inputs, velocity
from tests.peers import f5_tts
from tts_core.audio.io import write_wav
from tts_core.checkpoint.bundle import read_bundle, write_bundle
from tts_core.pretrained.vocoders import VOCOS_24KHZ
from tts_core.text.tokenizer import BYTE_VOCABULARY, TextConfig, Tokenizer
from tts_core.text.vocabulary import Vocabulary

MLX = GOLDEN / "mlx_f5/f5tts_100.safetensors"


def test_import_stores_a_default_prompt(tmp_path):
    write_wav(tmp_path / "voice.wav", 0.1 * torch.randn(16000), 16000)
    prompt = "--prompt-audio", tmp_path / "voice.wav", "--prompt-text", "hello there."
    command("import-model", MLX, "--output-dir", tmp_path / "bundle", *prompt)
    stored = open_bundle(tmp_path / "bundle")[0].default_prompt
    info = soundfile.info(io.BytesIO(stored.wav))
    assert (info.samplerate, info.duration, stored.text) == (24000, 1, "hello there.")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--prompt-text", "hello"], "go together"),
        (["--prompt-audio", "voice.wav", "--prompt-text", ""], "the text is empty"),
        (["--prompt-audio", "long.wav", "--prompt-text", "hello"], "long.wav has 13.0 s of speech"),
        (["--prompt-audio", "voice.wav", "--prompt-text", "hжllo"], "not in the vocabulary: 'ж'"),
        (["--prompt-audio", "silence.wav", "--prompt-text", "hello"], "silence.wav is silent"),
        (["--vocoder", "grifin-lim"], "grifin-lim is not a folder"),
        (["--vocab", "lost.txt"], "cannot read lost.txt"),
    ],
)
def test_a_refused_import_writes_nothing(tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    write_wav(tmp_path / "voice.wav", 0.1 * torch.randn(8000), 8000)
    write_wav(tmp_path / "long.wav", 0.1 * torch.randn(13 * 8000), 8000)
    write_wav(tmp_path / "silence.wav", torch.zeros(800), 8000)
    assert message in refusal(capsys, "import-model", MLX, "--output-dir", "bundle", *flags)
    assert not (tmp_path / "bundle").exists()


@pytest.mark.parametrize("name", ["lost.pt", "exp/lost.pt", "exp/lost", "lost/model.safetensors", "/lost/model.pt", ""])
def test_a_mistyped_path_is_named(tmp_path, monkeypatch, capsys, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "exp").mkdir()
    assert refusal(capsys, "import-model", name, "--output-dir", "bundle").startswith(f"{name or '.'} is not a ")


@pytest.mark.parametrize("changes", [{"variant": "v0"}, {"variant": "v1", "qk_norm": True, "long_skip": True}], ids=str)
def test_upstream_loads_the_export_with_the_printed_settings(tmp_path, capsys, changes):
    write_bundle(tmp_path / "bundle", tiny_bundle(**changes))
    command("export-f5", tmp_path / "bundle", "--output-dir", tmp_path / "f5")
    settings = yaml.safe_load(capsys.readouterr().out.split("\n\n")[1])["model"]
    ids, size = f5_tts("model.utils").get_tokenizer(tmp_path / "f5/vocab.txt", settings["tokenizer"])
    assert tuple(ids) == TOKENS
    dit = f5_tts("model.backbones.dit").DiT(**settings["arch"], text_num_embeds=size)
    theirs = f5_tts("model.cfm").CFM(dit, mel_spec_kwargs=settings["mel_spec"]).eval()
    ema = torch.nn.ModuleDict({"ema_model": theirs})  # the members of the EMA that its trainer loads into
    ema.register_buffer("initted", torch.tensor(False))
    ema.register_buffer("step", torch.tensor(0))
    ema.load_state_dict(load_file(tmp_path / "f5/model.safetensors"), strict=True)

    spec, ours = open_bundle(tmp_path / "bundle")
    assert_within(theirs.transformer(*inputs(spec.arch)), velocity(ours, *inputs(spec.arch)), 1e-5)


@pytest.mark.parametrize(
    "tokenizer", [Tokenizer(TextConfig(), Vocabulary(TOKENS)), Tokenizer(TextConfig("byte"), BYTE_VOCABULARY)]
)
def test_export_then_import_changes_nothing(tmp_path, tokenizer):
    bundle = tiny_bundle(
        {"tokenizer": tokenizer, "vocoder": VOCOS_24KHZ}, vocab_size=len(tokenizer.vocabulary), dropout=0.1
    )
    write_bundle(tmp_path / "bundle", bundle)
    command("export-f5", tmp_path / "bundle", "--output-dir", tmp_path / "f5")
    hints = "--variant", "v1", "--mel", "vocos"
    command("import-model", tmp_path / "f5/model.safetensors", "--output-dir", tmp_path / "back", *hints)
    assert read_bundle(tmp_path / "back").blueprint == bundle.blueprint
    assert_same(read_bundle(tmp_path / "back").weights, bundle.weights)


@pytest.mark.parametrize(
    ("spec_changes", "arch_changes", "reason"),
    [
        ({"aligner": tiny_bundle()}, {"conditioning": "aligned"}, "aligned conditioning"),
        ({}, {"frames_per_position": 2}, "several frames"),
        ({}, {"prediction": "mel"}, "mel prediction"),
        ({}, {"normalize_mel": True}, "normalised mel"),
        ({}, {"local_window": 4}, "local attention"),
        ({"tokenizer": Tokenizer(TextConfig("espeak"), Vocabulary(TOKENS))}, {}, "espeak front end"),
    ],
)
def test_what_f5_lacks_is_not_exported(tmp_path, capsys, spec_changes, arch_changes, reason):
    write_bundle(tmp_path / "bundle", tiny_bundle(spec_changes, **arch_changes))
    assert reason in refusal(capsys, "export-f5", tmp_path / "bundle", "--output-dir", tmp_path / "f5")
    assert not (tmp_path / "f5").exists()


def test_export_can_be_repeated_but_overwrites_nothing(tmp_path, capsys):
    bundle = tiny_bundle()
    write_bundle(tmp_path / "bundle", bundle)
    for _ in range(2):
        command("export-f5", tmp_path / "bundle", "--output-dir", tmp_path / "f5")
    assert "overwritten" in refusal(capsys, "export-f5", tmp_path / "bundle", "--output-dir", tmp_path / "bundle")
    assert_same(read_bundle(tmp_path / "bundle").weights, bundle.weights)
