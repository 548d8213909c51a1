"""Exported voices in the unmodified programs that load them, against PyTorch."""

import json
import os
import socket
import subprocess
import sys
from itertools import repeat, takewhile
from pathlib import Path

import numpy as np
import onnx
import piper
import pytest
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP
from piper.phonemize_espeak import ESPEAK_DATA_DIR
from wyoming.event import read_event, write_event
from wyoming.info import Describe, Info
from wyoming.tts import Synthesize, SynthesizeVoice

from tests.onnx_export.voices import MEL, Exported, assert_same_speech, mel_distance
from tests.ranks import wait_until
from tts_core.onnx_export.phrases import MAX_CHUNK_TOKENS

RUNTIMES = Path(sys.prefix) / "runtimes"


@pytest.fixture(scope="module")
def characters(tmp_path_factory):
    return Exported.shared(tmp_path_factory, "char")


@pytest.fixture(scope="module")
def phonemes(tmp_path_factory):
    return Exported.shared(tmp_path_factory, "espeak")


@pytest.fixture(scope="module")
def in_piper(characters):
    voice = characters.piper()
    return lambda text, **settings: spoken_by(voice, text, **settings)


def spoken_by(voice, text, **settings):
    config = piper.SynthesisConfig(**{"noise_scale": 0, "normalize_audio": False, **settings})
    return np.concatenate([each.audio_float_array for each in voice.synthesize(text, config)])


def with_runtimes():
    if not RUNTIMES.is_dir():
        pytest.skip("the programs of tests/runtimes.txt are not installed: run tools/test.sh")
    return os.environ | {"PYTHONPATH": str(RUNTIMES)}


def in_sherpa(series, jobs, folder):
    command = [sys.executable, Path(__file__).with_name("in_sherpa.py"), json.dumps(jobs, default=str), folder / "out"]
    done = subprocess.run(command, env=None if series == "2." else with_runtimes(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    spoken = np.load(folder / "out.npz")
    assert str(spoken["version"]).startswith(series) and spoken["sample_rate"] == MEL.sample_rate
    return spoken


@pytest.mark.parametrize("speed", [1, 0.6, 1.7])
def test_piper_speaks_characters_as_pytorch_does_at_any_speed(characters, in_piper, speed):
    assert_same_speech(in_piper(characters.text, length_scale=1 / speed), characters.in_pytorch(speed=speed))


def test_piper_speaks_phonemes_as_pytorch_does(phonemes):
    assert_same_speech(
        spoken_by(piper.PiperVoice.load(phonemes.folder / "voice.onnx"), phonemes.text), phonemes.in_pytorch()
    )


def test_a_port_to_the_browser_may_send_pipers_own_ids_and_sounds_that_the_voice_lacks(phonemes):
    voice = phonemes.piper()
    voice.config.phoneme_id_map = DEFAULT_PHONEME_ID_MAP
    assert_same_speech(spoken_by(voice, phonemes.text), phonemes.in_pytorch())
    assert np.isfinite(voice.phoneme_ids_to_audio(list(range(256)))).all()


def test_the_graph_has_no_float64_which_the_webgpu_runtime_lacks(characters, phonemes):
    def types_in(graph):
        yield from (each.data_type for each in graph.initializer)
        for each in (attribute for node in graph.node for attribute in node.attribute):
            yield from (each.t.data_type, each.i if each.name in ("to", "dtype") else 0, *types_in(each.g))

    for voice in (characters, phonemes):
        assert onnx.TensorProto.DOUBLE not in set(types_in(onnx.load(voice.folder / "voice.onnx").graph))


def test_the_prompt_is_in_the_graph(characters, in_piper):
    audio, other = in_piper(characters.text), characters.in_pytorch(prompt_audio=None, prompt_text=None)
    assert mel_distance(audio[: len(other)], other[: len(audio)]) > 0.2


def test_pipers_usual_noise_is_the_voices_own(characters, in_piper):
    ours = mel_distance(in_piper(characters.text, noise_scale=None), in_piper(characters.text))
    assert ours == pytest.approx(
        mel_distance(characters.in_pytorch(noise_scale=None), characters.in_pytorch()), rel=0.15
    )


def test_a_long_text_is_spoken_whole_in_chunks_of_sentences(characters, in_piper):
    count = MAX_CHUNK_TOKENS // (len(characters.text) + 1)
    chunk, last = " ".join([characters.text] * count), " ".join(["Ёж a café, мой."] * 4)
    audio = in_piper(f"{chunk}\n{chunk} {last}", length_scale=0.25)
    pieces = [in_piper(text, length_scale=0.25) for text in (chunk, last)]
    np.testing.assert_array_equal(audio, np.concatenate([pieces[0], *pieces]))


def test_the_shortest_inputs_are_speech_or_true_silence(characters, in_piper):
    assert_same_speech(in_piper("a"), characters.in_pytorch("a"))
    for text in ("?", " ", "_^$", "日本"):
        assert not in_piper(text, normalize_audio=True).any()
    assert np.isfinite(in_piper("a", length_scale=0)).all()


@pytest.mark.parametrize("series", ["1.13.", "2."])
def test_sherpa_onnx_speaks_as_pytorch_does(characters, phonemes, series, tmp_path):
    jobs = {
        "characters": {"folder": characters.folder, "text": characters.text, "settings": {"speed": 1.25}},
        "phonemes": {"folder": phonemes.folder, "text": phonemes.text},
    }
    if series == "2.":  # it has no espeak, and takes the phonemes from its caller
        jobs["phonemes"]["settings"] = {"tokens": phonemes.piper().phonemize(phonemes.text)}
    else:
        jobs["phonemes"]["vits"] = {"data_dir": ESPEAK_DATA_DIR}
    spoken = in_sherpa(series, jobs, tmp_path)
    assert_same_speech(spoken["characters"], characters.in_pytorch(speed=1.25))
    assert_same_speech(spoken["phonemes"], phonemes.in_pytorch())


def test_home_assistants_piper_server_lists_the_voice_and_speaks_it(phonemes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a socket's path must be short
    command = [sys.executable, "-m", "wyoming_piper", "--data-dir", phonemes.folder, "--voice", "voice"]
    with subprocess.Popen([*command, "--uri", "unix:socket", "--noise-scale", "0"], env=with_runtimes()) as server:
        try:
            with socket.socket(socket.AF_UNIX) as client, client.makefile("rwb") as stream:
                wait_until(lambda: client.connect_ex("socket") == 0 or server.poll() is not None)
                for request in (Describe(), Synthesize(phonemes.text, SynthesizeVoice("voice"))):
                    write_event(request.event(), stream)
                info, *events = takewhile(lambda event: event.type != "audio-stop", map(read_event, repeat(stream)))
        finally:
            server.kill()
    [listed] = [voice for voice in Info.from_event(info).tts[0].voices if voice.name == "voice"]
    assert listed.languages == ["en-us"]
    audio, expected = np.frombuffer(b"".join(each.payload or b"" for each in events), np.int16), phonemes.in_pytorch()
    assert_same_speech(audio / 32767, expected / expected.abs().max())


def test_a_voice_of_characters_is_listed_under_the_given_language(characters):
    assert characters.config["language"] == {"code": "ru"}
