import json
import shutil
from dataclasses import replace

import pytest
import s3tokenizer
import torch
import torch.nn.functional as F
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from lhotse import Recording
from lhotse.utils import fastcopy

from tests import peers, tiny_codec, tiny_tokens, tones
from tests.checkpoint.parts import refusal, tiny_bundle
from tests.tiny_tokens import V2
from tts_core.base.errors import UserError
from tts_core.base.files import file_digest
from tts_core.checkpoint.bundle import read_bundle, write_bundle
from tts_core.data.features import cut_audio
from tts_core.data.manifests import manifest_path, read_cuts
from tts_core.semantic.bundles import read_tokenizer, tokens_of
from tts_core.semantic.config import KMeansConfig
from tts_core.semantic.cuts import cut_tokens, tokenizer_of, with_tokens
from tts_core.semantic.encoder import SpeechEncoder
from tts_core.semantic.kmeans import fit_kmeans
from tts_core.semantic.token_spec import COSYVOICE2, S3_TOKENS, TokenSpec
from tts_core.semantic.tokenizer import SemanticTokenizer, load_tokenizer

CPU = torch.device("cpu")


def speech(duration_s):
    audio = torch.from_numpy(tones.speak("abc def ghi jkl", 16000))
    return audio.repeat(int(duration_s) + 1)[: round(16000 * duration_s)]


def tokenizer(name):
    return load_tokenizer(read_tokenizer(str(name)), CPU)


def imported_s3(name, folder):
    torch.save((model := tiny_tokens.s3(name)).state_dict(), folder / "model.pt")
    tones.command("import-model", folder / "model.pt", "--s3-tokenizer-name", name, "--output-dir", folder / "bundle")
    return model, tokenizer(folder / "bundle")


def packages_tokens(model, audio):
    codes, lengths = model.quantize(*s3tokenizer.padding([s3tokenizer.log_mel_spectrogram(audio)]))
    return codes[0, : lengths[0]].long()


def train_cuts(folder):
    return list(read_cuts(manifest_path(folder, "train")))


@pytest.mark.parametrize("name", S3_TOKENS)
def test_s3_gives_the_packages_tokens_at_the_rate_of_its_name(name, tmp_path):
    model, ours = imported_s3(name, tmp_path)
    tokens = ours(speech(2))
    assert tokens.tolist() == packages_tokens(model, speech(2)).tolist()
    assert len(tokens) == 2 * ours.spec.rate_hz and len(tokens.unique()) > 5
    assert ours.spec.is_same(S3_TOKENS[name]) and len(ours(speech(0.001))) == 1


def test_s3_loses_no_tokens_past_30_s(tmp_path):
    model, ours = imported_s3(V2, tmp_path)
    for duration_s in (29.9, 30.1, 52.4, 53):
        assert len(ours(speech(duration_s))) == pytest.approx(25 * duration_s, abs=1)
    assert len(packages_tokens(model, speech(53))) == 1275
    assert (ours(speech(40)) == packages_tokens(model, speech(40))).float().mean() > 0.99  # where it loses none


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 120_000), st.sampled_from([20, 40, 60, 70]))
def test_windows_join_without_a_gap_or_a_repeat(num_samples, hop):
    """Each token tells where it began."""
    clock = SemanticTokenizer(TokenSpec("clock", 1, 1000 / hop), 1000, lambda audio: audio[::hop], CPU)
    assert clock(torch.arange(num_samples).float()).tolist() == list(range(0, num_samples, hop))


def test_cosyvoices_file_is_read_by_path_and_by_its_official_name(tmp_path, monkeypatch):
    model = tiny_tokens.s3()
    path = tiny_tokens.save_onnx(model, tmp_path / "v1 or v3.ONNX")  # the package would go by such a name
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setitem(s3tokenizer._MODELS, V2, (tmp_path / "missing").as_uri())
    with pytest.raises(UserError, match=rf"put its file at .*cache/s3tokenizer/{V2}\.onnx"):
        read_tokenizer(V2)
    monkeypatch.setitem(s3tokenizer._MODELS, V2, path.as_uri())
    monkeypatch.setitem(s3tokenizer._SHA256S, V2, file_digest(path))
    for name in (path, V2):
        assert tokenizer(name)(speech(1)).tolist() == packages_tokens(model, speech(1)).tolist()


def test_files_that_are_no_tokenizer_or_hide_their_rate_are_refused(tmp_path, capsys):
    torch.save(tiny_tokens.s3("speech_tokenizer_v1").state_dict(), tmp_path / "v1.pt")
    (tmp_path / "page.onnx").write_text("<html>Sign in</html>")
    for args, cure in (
        ([tmp_path / "v1.pt"], "--s3-tokenizer-name speech_tokenizer_v1 or speech_tokenizer_v1_25hz"),
        ([tmp_path / "v1.pt", "--s3-tokenizer-name", V2], "is S3Tokenizer v1"),
        ([tmp_path / "page.onnx"], "is not the .onnx file of S3Tokenizer"),
    ):
        assert cure in refusal(capsys, "import-model", *args, "--output-dir", tmp_path / "out")
    with pytest.raises(UserError, match=f"none of the names .*{V2}"):
        tokenizer("speech_tokenizer_v2")
    write_bundle(tmp_path / "f5", tiny_bundle())
    with pytest.raises(UserError, match="kind f5, which is no semantic tokenizer"):
        tokenizer(tmp_path / "f5")


def test_speech_tokenizers_first_layer_is_a_tokenizer(tmp_path):
    upstream = tiny_codec.write_upstream(tmp_path, peers.speechtokenizer("model").SpeechTokenizer)
    tones.command("import-model", tmp_path / "SpeechTokenizer.pt", "--output-dir", tmp_path / "bundle")
    ours, audio = tokenizer(tmp_path / "bundle"), torch.randn(16000)
    assert (ours.spec.vocab_size, ours.spec.rate_hz) == (4, 50)
    assert ours(audio).tolist() == upstream.encode(audio[None, None])[0, 0].tolist()
    assert len(ours(audio).unique()) > 1


@pytest.mark.parametrize("layer", [0, 1, 3])
def test_an_encoder_without_its_late_layers_gives_the_same_state(tmp_path, layer):
    model = tiny_tokens.save_hubert(tmp_path, do_stable_layer_norm=True)  # which ends in a norm
    encoder = SpeechEncoder.pretrained(str(tmp_path), layer)
    wanted = model(speech(1)[None], output_hidden_states=True).hidden_states[layer][0]
    torch.testing.assert_close(encoder(speech(1)), wanted)
    assert len(encoder.network.encoder.layers) == min(layer + 1, 3)


def test_kmeans_tokens_are_the_nearest_centroids_and_need_only_the_bundle(data, tmp_path):
    weights, cut = read_bundle(data / "kmeans").weights, train_cuts(data / "tokens")[0]
    model = transformers.HubertModel.from_pretrained(data / "hubert")
    audio = cut_audio(cut, 16000)
    states = model(audio[None], output_hidden_states=True).hidden_states[1]
    pooled = F.avg_pool1d(states.mT, 2, ceil_mode=True)[0].T / weights["scale"]
    wanted = (pooled[:, None] - weights["centroids"]).norm(dim=-1).argmin(dim=1)
    assert str(data) not in "".join(path.read_text() for path in (data / "kmeans").rglob("*.json"))
    ours = tokenizer(shutil.copytree(data / "kmeans", tmp_path / "moved"))
    assert ours(audio).tolist() == wanted.tolist() == cut_tokens(cut, ours.spec).tolist()
    assert (ours.spec.vocab_size, ours.spec.rate_hz) == (16, 25) and len(wanted.unique()) > 5
    assert len(ours(speech(61))) == pytest.approx(25 * 61, abs=1)


def test_fitting_again_gives_the_same_tokenizer(tmp_path):
    model = tiny_tokens.save_hubert(tmp_path)
    del model.masked_spec_embed  # as in wav2vec2-base-960h
    model.save_pretrained(tmp_path)
    config = KMeansConfig(str(tmp_path), "1", num_codes=4)
    first, second = (fit_kmeans(SpeechEncoder.pretrained(config.encoder, 1), [speech(2)], config) for _ in range(2))
    assert tokens_of(first) == tokens_of(second)


def test_whispers_encoder_can_be_clustered(tmp_path):
    sizes = {f"{side}_{n}": 2 for side in ("encoder", "decoder") for n in ("layers", "attention_heads", "ffn_dim")}
    transformers.WhisperModel(transformers.WhisperConfig(d_model=8, **sizes)).save_pretrained(tmp_path / "whisper")
    transformers.WhisperFeatureExtractor().save_pretrained(tmp_path / "whisper")
    config = KMeansConfig(str(tmp_path / "whisper"), "0", num_codes=4, frames_per_token=4)
    write_bundle(tmp_path / "bundle", fit_kmeans(SpeechEncoder.pretrained(config.encoder, 0), [speech(2)], config))
    ours = tokenizer(tmp_path / "bundle")
    assert ours.spec.rate_hz == 12.5 and len(ours(speech(4))) == 50


def test_kmeans_refuses_too_many_codes_and_an_encoder_that_is_not_one(data, tmp_path, capsys):
    command = ("kmeans-tokenizer", "--manifest-dir", data / "cuts", "--output-dir", tmp_path / "out", "--encoder")
    assert "too few for --num-codes 500" in refusal(capsys, *command, data / "hubert", "--layer", "avg")
    assert "has layers 0 to 3" in refusal(capsys, *command, data / "hubert")
    assert "0.5 tokens a second" in refusal(capsys, *command, data / "hubert", "--layer", 1, "--frames-per-token", 100)
    bundle = read_bundle(data / "kmeans")
    bundle.blueprint.files["encoder/preprocessor_config.json"] = json.dumps({"feature_extractor_type": "Trainer"})
    with pytest.raises(UserError, match="cannot build the encoder"):
        load_tokenizer(bundle, CPU)


def test_extraction_is_kept_until_the_tokenizer_changes(data, tmp_path):
    def extract():
        folders = ("--manifest-dir", data / "cuts", "--output-dir", tmp_path / "tokens")
        tones.command("semantic-tokens", *folders, "--semantic-tokenizer", tmp_path / "kmeans", "--device", "cpu")
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "tokens").glob("*/*.gz")}

    write_bundle(tmp_path / "kmeans", bundle := read_bundle(data / "kmeans"))
    shards, before = extract(), train_cuts(tmp_path / "tokens")[0]
    assert len(shards) == 3 and extract() == shards
    old = tokens_of(bundle)
    bundle.weights["centroids"] = bundle.weights["centroids"].flip(0)
    write_bundle(tmp_path / "kmeans", bundle)
    extract()
    after = train_cuts(tmp_path / "tokens")[0]
    assert cut_tokens(after, tokens_of(bundle)).tolist() == (15 - cut_tokens(before, old)).tolist()
    with pytest.raises(UserError, match=f"cut {after.id} has the tokens of k-means"):
        cut_tokens(after, old)


def icefalls_cut(data, tokens):
    cut = train_cuts(data / "cuts")[0]
    return fastcopy(cut, duration=0.2, supervisions=[fastcopy(cut.supervisions[0], custom={"speech_tokens": tokens})])


@pytest.mark.parametrize("stored", ["0 6560 7 7 3", " 0  6560\t7 7 3\n", [0, 6560, 7, 7, 3]])
def test_icefalls_cuts_have_cosyvoice_2s_tokens(data, stored):
    cut = icefalls_cut(data, stored)
    assert tokenizer_of(cut) == (COSYVOICE2, V2)
    assert cut_tokens(cut, replace(COSYVOICE2, digest="any")).tolist() == [0, 6560, 7, 7, 3]


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        ("", "no semantic tokens"),
        ("1 2 6561 4 5", "the token 6561"),
        ("1 2 -1 4 5", "the token -1"),
        ("1,2,3,4,5", "not whole numbers"),
        ([1.5] * 5, "not whole numbers"),
        (f"1 2 3 4 {10**30}", "is not one of"),
        ("1 " * 10, "10 tokens, and its 0.20 s make 5"),
    ],
)
def test_tokens_that_do_not_fit_their_cut_are_refused(data, stored, cause):
    with pytest.raises(UserError, match=cause):
        cut_tokens(icefalls_cut(data, stored), COSYVOICE2)


def test_a_cut_needs_no_transcript_to_hold_tokens(data):
    cut = Recording.from_file(data / "download/wavs/u0.wav").to_cut()
    with pytest.raises(UserError, match="tts-core semantic-tokens"):
        cut_tokens(cut, COSYVOICE2)
    tokens = torch.arange(round(25 * cut.duration))
    assert cut_tokens(with_tokens(cut, tokens, COSYVOICE2, V2), COSYVOICE2).tolist() == tokens.tolist()
