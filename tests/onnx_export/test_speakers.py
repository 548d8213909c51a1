"""One file of several speakers, in the unmodified Piper and sherpa-onnx."""

import json
from dataclasses import replace

import pytest

import tts_core
from tests import tones, vowels
from tests.onnx_export.test_runtimes import in_sherpa, spoken_by
from tests.onnx_export.voices import assert_same_speech, mel_distance
from tests.tiny_voice import bundle, with_named_prompts
from tts_core.checkpoint.bundle import read_bundle, write_bundle
from tts_core.data.digits import load_piper_voice

TEXT = "a soi, as io."


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """By what a name stands for. Each has its bundle and its export, and bob as its default speaker."""
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in ("vectors", "prompts")}
    duo = read_bundle(bundle("duo"))
    duo.weights["intonation.corpus_range"][2] += 7
    config = duo.blueprint.config | {"default_voice": "bob"}
    write_bundle(folders["vectors"] / "bundle", replace(duo, blueprint=replace(duo.blueprint, config=config)))
    prompts = {"bob": ("oia soa aio.", vowels.LOW_HZ), "ann": ("sai oi.", vowels.HIGH_HZ)}
    write_bundle(folders["prompts"] / "bundle", with_named_prompts(prompts))
    for folder in folders.values():
        tones.command("export-onnx", "--model", folder / "bundle", "--output", folder / "voice.onnx")
    return folders


def in_pytorch(folder, speaker):
    return tts_core.load(folder / "bundle", device="cpu").synthesize(TEXT, speaker=speaker, noise_scale=0).audio


def in_piper(folder):
    return load_piper_voice(folder / "voice.onnx", folder / "voice.onnx.json")


@pytest.mark.parametrize("kind", ["vectors", "prompts"])
def test_pipers_speaker_ids_choose_the_speaker_and_the_default_is_the_first(folders, kind):
    voice, ann, bob = in_piper(folders[kind]), in_pytorch(folders[kind], "ann"), in_pytorch(folders[kind], "bob")
    assert voice.config.speaker_id_map == {"bob": 0, "ann": 1}
    assert_same_speech(spoken_by(voice, TEXT), bob)
    assert_same_speech(spoken_by(voice, TEXT, speaker_id=1), ann)
    assert mel_distance(ann[: len(bob)], bob[: len(ann)]) > 0.1


@pytest.mark.parametrize("series", ["1.13.", "2."])
def test_sherpa_onnxs_speaker_ids_do_too(folders, series, tmp_path):
    cases = {f"{kind}{sid}": (kind, sid) for kind in folders for sid in (0, 1)}
    jobs = {
        key: {"folder": folders[kind], "text": TEXT, "settings": {"sid": sid}} for key, (kind, sid) in cases.items()
    }
    spoken = in_sherpa(series, jobs, tmp_path)
    for key, (kind, sid) in cases.items():
        assert_same_speech(spoken[key], in_pytorch(folders[kind], ["bob", "ann"][sid]))


def test_pipers_default_is_the_safe_reading_and_its_usual_scale_gives_takes(folders):
    voice = in_piper(folders["vectors"])
    assert json.loads((folders["vectors"] / "voice.onnx.json").read_text())["inference"]["noise_w"] == 0
    safe, takes = (
        {len(spoken_by(voice, TEXT, noise_scale=None, noise_w_scale=scale)) for _ in range(8)} for scale in (None, 0.8)
    )
    assert safe == {len(in_pytorch(folders["vectors"], "bob"))} and len(takes) > 1
