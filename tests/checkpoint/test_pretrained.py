import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import get_args, get_type_hints

import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.checkpoint.parts import GOLDEN, TOKENS, UpstreamRun, assert_same, tiny_bundle, write_vocab
from tests.models.tiny import assert_within, inputs, tiny_f5, velocity
from tests.peers import f5_tts
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import write_bundle
from tts_core.checkpoint.store import save_checkpoint
from tts_core.models.f5.flow import F5
from tts_core.pretrained.config import Hints
from tts_core.pretrained.f5.read import read_pretrained
from tts_core.pretrained.vocoders import BIGVGAN_V2, VOCOS_24KHZ
from tts_core.specs.vocoder import MEL_FIT
from tts_core.text.tokenizer import Frontend, TextConfig

V1 = Hints(variant="v1", mel="vocos")
LEGACY_MEL = {
    "mel_spec.mel_stft.mel_scale.fb": torch.ones(513, 100),
    "mel_spec.mel_stft.spectrogram.window": torch.ones(9),
}


@pytest.fixture(scope="module")
def run():
    return UpstreamRun(qk_norm=True, long_skip=True)


@pytest.fixture
def saved(tmp_path):
    """Writes a checkpoint, with a vocabulary beside it."""

    def save(content, name="model.pt", tokens=TOKENS):
        (save_file if name.endswith(".safetensors") else torch.save)(content, tmp_path / name)
        if tokens:
            write_vocab(tmp_path / "vocab.txt", tokens)
        return str(tmp_path / name)

    return save


def prefixed(prefix, weights):
    return {prefix + name: weight for name, weight in weights.items()}


def old_checkpoint(run):
    """Counts 8 batches where AdamW made 2 updates, and stores the mel filters."""
    content = {**run.checkpoint(), "step": 8}
    del content["update"]
    content["model_state_dict"] = {**LEGACY_MEL, **content["model_state_dict"]}
    content["ema_model_state_dict"].update(prefixed("ema_model.", LEGACY_MEL))
    return content


def icefall_checkpoint(run):
    weights, optimizer = prefixed("module.", run.live.state_dict()), run.optimizer.state_dict()
    flags = {"accumulate_grad_steps": 4, "exp_dir": Path("exp"), "env_info": {"torch-version": torch.__version__}}
    return {"model": weights, "optimizer": optimizer, "batch_idx_train": 4800, **flags}


LAYOUTS = {
    "full.pt": UpstreamRun.checkpoint,
    "old.pt": old_checkpoint,
    "pruned.pt": lambda run: {"ema_model_state_dict": run.ema_state()},
    "pruned-unprefixed.pt": lambda run: {"ema_model_state_dict": run.ema.state_dict()},
    "no-ema.pt": lambda run: {"model_state_dict": run.ema.state_dict()},
    "bare-compiled.pt": lambda run: prefixed("_orig_mod.", run.ema.state_dict()),
    "ema.safetensors": UpstreamRun.ema_state,
    "old.safetensors": lambda run: old_checkpoint(run)["ema_model_state_dict"],
    "raw.safetensors": lambda run: run.ema.state_dict(),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_f5_layout_gives_the_ema(run, saved, name):
    found = read_pretrained(saved(LAYOUTS[name](run), name), V1)
    assert_same(found.weights, run.ema.state_dict())
    assert found.continuation is None


@pytest.mark.parametrize(
    ("changes", "mel", "vocoder"),
    [
        ({"variant": "v0"}, "bigvgan", BIGVGAN_V2),
        ({"variant": "v1", "qk_norm": True, "depth": 11, "ff_mult": 4, "text_depth": 0}, "vocos", VOCOS_24KHZ),
        ({"variant": "v1", "long_skip": True, "heads": 1, "head_dim": 48, "num_mels": 80}, "bigvgan", MEL_FIT),
    ],
)
def test_sizes_come_from_the_tensors(saved, changes, mel, vocoder):
    run = UpstreamRun(**changes)
    found = read_pretrained(saved(run.checkpoint()), Hints(variant=changes["variant"], mel=mel))
    assert found.spec.arch == replace(run.arch, dropout=0.1)
    assert (found.spec.mel.name, found.spec.mel.num_mels, found.spec.vocoder) == (mel, run.arch.num_mels, vocoder)
    model, given = F5(found.spec.arch).eval(), inputs(run.arch)
    model.load_state_dict(found.weights)
    assert_within(velocity(model, *given), run.ema.transformer(*given), 1e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_widened_and_gets_its_rotary_frequencies_back(run, saved, dtype):
    exact, inv_freq = run.ema.state_dict(), "transformer.rotary_embed.inv_freq"
    half = {name: weight.to(dtype) for name, weight in exact.items()}
    assert not half[inv_freq].float().equal(exact[inv_freq])
    expected = {name: weight.float() for name, weight in half.items()} | {inv_freq: exact[inv_freq]}
    assert_same(read_pretrained(saved(half, "half.safetensors"), V1).weights, expected)


def test_one_error_asks_for_all_that_is_missing(run, saved):
    name = saved(run.checkpoint(), tokens=None)
    with pytest.raises(UserError, match=r"(?s)--variant v1 \(F5TTS_v1_Base.*--mel vocos.*--vocab FILE .* 12 tokens"):
        read_pretrained(name, Hints())
    with pytest.raises(UserError, match=r"Give:\n  --vocab [^\n]*$"):
        read_pretrained(name, V1)


def test_an_official_release_needs_no_flags(run, saved, tmp_path):
    (tmp_path / "F5TTS_Base_bigvgan").mkdir()
    name = saved(run.checkpoint(), "F5TTS_Base_bigvgan/model_1250000.pt")
    spec = read_pretrained(name, Hints(vocab=write_vocab(tmp_path / "tokens"))).spec
    assert (spec.arch.variant, spec.mel.name) == ("v0", "bigvgan")
    (tmp_path / "F5TTS_v1_Base").mkdir()
    write_vocab(tmp_path / "F5TTS_v1_Base/vocab.txt")  # not every release has one of its own
    assert read_pretrained(name, Hints()).spec == spec


def test_the_vocabulary_must_have_the_models_size(run, saved, tmp_path):
    name = saved(run.checkpoint(), tokens=TOKENS[:-1])
    with pytest.raises(UserError, match=r"vocab.txt has 11 tokens, and .* with 12"):
        read_pretrained(name, V1)
    right = write_vocab(tmp_path / "right.txt")
    assert read_pretrained(name, replace(V1, vocab=right)).spec.tokenizer.vocabulary.tokens == TOKENS


@pytest.mark.parametrize(
    ("last_token", "frontend", "expected"),
    [
        ("1", None, TextConfig("char")),
        ("zhong1", None, TextConfig("pinyin", "auto")),
        ("zhong1", "char", TextConfig("char")),
        ("1", "pinyin", TextConfig("pinyin", "auto")),
    ],
)
def test_front_end(run, saved, last_token, frontend, expected):
    name = saved(run.checkpoint(), tokens=(*TOKENS[:-1], last_token))
    assert read_pretrained(name, replace(V1, frontend=frontend)).spec.tokenizer.config == expected


def test_every_front_end_can_be_asked_for():
    assert get_args(Frontend) == get_args(get_type_hints(TextConfig)["frontend"])


def test_f5s_own_vocabulary_gives_f5s_ids(saved):
    upstream = f5_tts("model.utils")
    vocab, text = Path(upstream.__file__).parents[1] / "infer/examples/vocab.txt", "Hello, 你好世界."
    found = read_pretrained(saved(tiny_f5(vocab_size=2545).state_dict()), replace(V1, vocab=vocab))
    ids = upstream.list_str_to_idx(upstream.convert_char_to_pinyin([text]), upstream.get_tokenizer(vocab, "custom")[0])
    tokenizer = found.spec.tokenizer
    assert tokenizer.vocabulary.ids(tokenizer.split(text).tokens) == ids[0].tolist()


def test_a_byte_model_needs_no_vocabulary(run, saved):
    name, as_bytes = saved(tiny_f5(vocab_size=256).state_dict(), tokens=None), replace(V1, frontend="byte")
    with pytest.raises(UserError, match="or --frontend byte"):
        read_pretrained(name, V1)
    assert read_pretrained(name, as_bytes).spec.tokenizer.encode("aя") == list("aя".encode())
    with pytest.raises(UserError, match="--frontend byte has 256 tokens"):
        read_pretrained(saved(run.checkpoint()), as_bytes)


@pytest.mark.parametrize(
    ("layout", "update", "has_ema"),
    [(UpstreamRun.checkpoint, 1200, True), (old_checkpoint, 2, True), (icefall_checkpoint, 1200, False)],
)
def test_continuing_takes_the_live_weights_and_each_ones_moments(run, saved, layout, update, has_ema):
    found = read_pretrained(saved(layout(run)), V1, continue_training=True)
    assert_same(found.weights, run.live.state_dict())
    assert found.continuation.update == update
    assert_same(found.continuation.moments, {name: run.optimizer.state[w] for name, w in run.live.named_parameters()})
    assert_same(found.continuation.ema or {}, run.ema.state_dict() if has_ema else {})


def test_icefalls_parameters_are_in_our_order():
    found = read_pretrained(str(GOLDEN / "icefall_f5/epoch-3.pt"), Hints())
    assert list(found.weights) == list(F5(found.spec.arch).state_dict())


def test_continuing_needs_adamw_on_the_whole_model(run, saved):
    def trained_with(optimizer):
        state = {
            weight: dict(run.optimizer.state[weight]) for group in optimizer.param_groups for weight in group["params"]
        }
        optimizer.state.update(state)
        return {**run.checkpoint(), "optimizer_state_dict": optimizer.state_dict()}

    weights = list(run.live.parameters())
    eight_bit = {"state": {0: {"step": 2, "state1": torch.ones(1), "state2": torch.ones(1)}}}
    for content, message in [
        ({"ema_model_state_dict": run.ema_state()}, "no AdamW state"),
        ({**run.checkpoint(), "optimizer_state_dict": eight_bit}, "no AdamW state"),
        ({**icefall_checkpoint(run), "optimizer": None}, "no AdamW state"),
        (trained_with(torch.optim.AdamW(weights[1:])), "whole model"),
        (trained_with(torch.optim.AdamW([{"params": weights[:3]}, {"params": weights[3:]}])), "one group"),
    ]:
        with pytest.raises(UserError, match=f"{message}.*leave out --continue-training"):
            read_pretrained(saved(content), V1, continue_training=True)


def test_icefalls_conventions_hold_unless_a_flag_overrules_them(run, saved):
    name = saved({"model": run.live.state_dict()})  # as its averaging script writes
    specs = [read_pretrained(name, hints).spec for hints in (Hints(), Hints(mel="vocos"))]
    assert [(spec.arch.variant, spec.mel.name) for spec in specs] == [("v0", "bigvgan"), ("v0", "vocos")]


def test_a_semantic_token_model_must_have_cosyvoice_2s_codes(run, saved):
    with pytest.raises(UserError, match="takes 12 semantic tokens"):
        read_pretrained(saved({**icefall_checkpoint(run), "use_cosyvoice_semantic_token": True}), Hints())


@pytest.mark.parametrize("backbone", ["UNetT", "MMDiT"])
def test_other_backbones_are_refused_by_name(saved, backbone):
    network = getattr(f5_tts(f"model.backbones.{backbone.lower()}"), backbone)(dim=32, depth=2, heads=2, dim_head=8)
    with pytest.raises(UserError, match=backbone):
        read_pretrained(saved(network.state_dict(prefix="ema_model.transformer.")), V1)


def test_quantised_mlx_files_are_refused(saved):
    weights = load_file(GOLDEN / "mlx_f5/f5tts_100.safetensors")
    weights["transformer.proj_out.weight"] = torch.zeros(100, 8, dtype=torch.uint32)
    weights |= {f"transformer.proj_out.{part}": torch.ones(100, 1) for part in ("scales", "biases")}
    with pytest.raises(UserError, match="quantised by MLX"):
        read_pretrained(saved(weights, "model_v1_4b.safetensors"), Hints())


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("transformer.norm_out.linear.bias", None, "norm_out.linear.bias is missing"),
        ("transformer.proj_out.weight", None, "not an F5 model"),
        ("transformer.proj_out.weight", torch.ones(3), "not an F5 model"),
        ("transformer.adapter.weight", torch.ones(3), "adapter.weight is not part of the model"),
        ("transformer.proj_out.bias", torch.ones(3), r"shape \[3\], not \[100\]"),
        ("transformer.proj_out.bias", torch.ones(100, dtype=torch.int8), "unquantised"),
        ("generator", {}, "not a checkpoint of"),
        ("model", "a name", "not a checkpoint of"),
    ],
)
def test_loading_is_strict(run, saved, name, value, message):
    weights = {key: each for key, each in {**run.ema.state_dict(), name: value}.items() if each is not None}
    with pytest.raises(UserError, match=message):
        read_pretrained(saved(weights), V1)


def test_a_truncated_safetensors_file(run, saved):
    path = Path(saved(run.ema_state(), "model.safetensors"))
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(UserError, match="is damaged"):
        read_pretrained(str(path), V1)


@pytest.fixture
def ours(tmp_path):
    bundle = tiny_bundle(variant="v0")
    write_bundle(tmp_path / "export", bundle)
    save_checkpoint(tmp_path / "epoch-1.pt", {"model": bundle.weights, "blueprint": asdict(bundle.blueprint)})
    return bundle


@pytest.mark.parametrize("name", ["export", "export/model.safetensors", "epoch-1.pt"])
def test_our_own_files_need_no_hints_and_refuse_wrong_ones(ours, tmp_path, name):
    name = str(tmp_path / name)
    for hints in (Hints(), Hints(write_vocab(tmp_path / "same.txt"), "v0", "vocos", "char")):
        found = read_pretrained(name, hints)
        assert found.spec.blueprint() == ours.blueprint
        assert_same(found.weights, ours.weights)
    shuffled = write_vocab(tmp_path / "shuffled.txt", (" ", *TOKENS[:0:-1]))
    for flag, value in {"vocab": shuffled, "variant": "v1", "mel": "bigvgan", "frontend": "pinyin"}.items():
        with pytest.raises(UserError, match=f"^--{flag} "):
            read_pretrained(name, Hints(**{flag: value}))


@pytest.mark.parametrize(
    ("name", "message"), [("export", "no AdamW state"), ("epoch-1.pt", "keep that run's --exp-dir")]
)
def test_our_own_files_are_not_continued_this_way(ours, tmp_path, name, message):
    with pytest.raises(UserError, match=message):
        read_pretrained(str(tmp_path / name), Hints(), continue_training=True)


def test_hub_names(ours, run, saved, tmp_path, monkeypatch):
    """With a folder in place of the hub."""
    cache = tmp_path / "cache"

    def download(repository, name):
        (cache / repository / name).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(tmp_path.parent / repository.removeprefix("owner/") / name, cache / repository / name)

    def snapshot(repository, repo_type, allow_patterns):
        (cache / repository).mkdir(parents=True, exist_ok=True)
        for name in allow_patterns:
            if (tmp_path / "export" / name).exists() and repository == "owner/bundle":
                shutil.copy(tmp_path / "export" / name, cache / repository)
        return cache / repository

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot)
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda _: ["README.md", "v1/model.safetensors"])
    for name in ("owner/bundle", "hf://owner/bundle"):
        assert_same(read_pretrained(name, Hints()).weights, ours.weights)
    with pytest.raises(UserError, match=r"not a bundle.*checkpoint file.*\n  owner/checkpoints/v1/model.safetensors$"):
        read_pretrained("owner/checkpoints", Hints())
    saved(run.checkpoint(), tokens=None)
    with pytest.raises(UserError, match="--vocab FILE"):
        read_pretrained(f"owner/{tmp_path.name}/model.pt", V1)
    write_vocab(tmp_path / "vocab.txt")
    for name in (f"owner/{tmp_path.name}/model.pt", f"hf://owner/{tmp_path.name}/model.pt"):
        assert_same(read_pretrained(name, V1).weights, run.ema.state_dict())
    vocab = write_vocab(tmp_path / "tokens.list")
    hints = replace(V1, vocab=Path(f"hf://owner/{tmp_path.name}/{vocab.name}"))
    assert read_pretrained(name, hints).spec.tokenizer.vocabulary.tokens == TOKENS
