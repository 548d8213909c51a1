"""Which changes make a rerun speak its finished outputs again."""

import shutil
from dataclasses import fields
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

import tts_core
from tts_core.checkpoint.bundle import Bundle
from tts_core.recipe import LmSampling, SamplingConfig, SpeakConfig
from tts_core.speaking.pipeline import Pipeline

RELEASED = Path(__file__).parents[1] / "released/format_1"
BUNDLES = RELEASED / "bundles"
CHANGES = {
    "speed": 2.0,
    "loudness": -20.0,
    "vocoder": str(BUNDLES / "vocos"),
    "default_prompt": False,
    "num_layers": 1,
    "speaker": "bob",
    "stop_threshold": 0.5,
    "dtype": "float32",
    "compile": True,
    "sampling": SamplingConfig(num_steps=3),
    "lm": LmSampling(top_k=3),
    "pitch": 2.0,
    "lexicon": Path(__file__).with_name("lexicon.tsv"),
    "language": "fr",
    "spell_out": "de",
}
TEXT = {"lexicon", "language", "spell_out"}
F5 = {"speed", "vocoder", "default_prompt", "dtype", "sampling"} | TEXT
# For each bundle: the settings that change its output, and those that it refuses.
MODELS = {
    "f5_padded": (F5, {"speaker", "pitch"}),
    "llm_f5": (F5 | {"lm"}, {"speaker", "pitch"}),
    "tacotron": ({"vocoder", "speaker", "stop_threshold", "dtype"} | TEXT, {"speed", "pitch"}),
    "token_f5/semantic_tokenizer": ({"num_layers"}, set()),
    "vocos": (set(), set()),
}


def fingerprint(folder, **changes):
    config = SpeakConfig(**{"vocoder": "griffin-lim", **changes})
    return Pipeline.load(folder, config, torch.device("cpu"), hashed=True).fingerprint


@pytest.mark.parametrize("name", MODELS)
def test_only_a_models_own_settings_change_its_fingerprint(name):
    assert set(CHANGES) == {field.name for field in fields(SpeakConfig)}  # a new setting needs its place above
    own, refused = MODELS[name]
    before = fingerprint(BUNDLES / name)
    changed = {key for key in CHANGES.keys() - refused if fingerprint(BUNDLES / name, **{key: CHANGES[key]}) != before}
    assert changed == own | {"loudness"}
    # The user is warned of every other setting.
    reads = Pipeline.load(BUNDLES / name, SpeakConfig(vocoder="griffin-lim"), torch.device("cpu")).model.abilities.reads
    assert reads & CHANGES.keys() - refused - {"compile"} == own


@pytest.mark.parametrize(("name", "part"), [*((name, ".") for name in MODELS), ("llm_f5", "llm")])
def test_other_weights_change_the_fingerprint_and_another_folder_does_not(name, part, tmp_path):
    copy = shutil.copytree(BUNDLES / name, tmp_path / "copy")
    assert (before := fingerprint(copy)) == fingerprint(BUNDLES / name)
    weights = load_file(path := copy / part / "model.safetensors")
    first = min(key for key in weights if key.endswith(("weight", "bias")))
    save_file({key: weight + 1 if key == first else weight.clone() for key, weight in weights.items()}, path)
    assert fingerprint(copy) != before


@pytest.mark.parametrize("name", MODELS)
def test_a_single_request_hashes_no_weights(name, monkeypatch):
    monkeypatch.setattr(Bundle, "digest", lambda bundle: pytest.fail(f"{bundle.source} was hashed"))
    voice, clip = tts_core.load(BUNDLES / name, vocoder=BUNDLES / "vocos", device="cpu"), RELEASED / "clips/u0.wav"
    if "vocoder" not in MODELS[name][0]:
        result = voice.resynthesize(clip)
    else:
        prompt = {"prompt_audio": clip, "prompt_text": "bad."} if name == "f5_padded" else {}
        result = voice.synthesize("bad cab.", num_steps=1, max_new_tokens=8, **prompt)
    assert result.duration_s > 0
