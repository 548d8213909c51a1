import json
import random
import shutil
from collections import deque

import numpy as np
import pytest
import safetensors.torch
import soundfile
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import tts_core
from tests import tones
from tests.checkpoint.parts import refusal
from tts_core.base.errors import UserError
from tts_core.infer.request import Request
from tts_core.models.f5.ode import SamplingConfig
from tts_core.recipe import InferFlags, run_inference
from tts_core.speaking.pipeline import Pipeline
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.f5.timing import whole_frames
from tts_core.text.tokenizer import Tokenizer

FRAME_S = 256 / 24000
QUICK = SpeakConfig(sampling=SamplingConfig(num_steps=2))
PROMPT_TEXT = "abc def ghi jkl."
both = pytest.mark.parametrize("kind", ["aligned", "padded"])


@pytest.fixture
def prompt(tmp_path):
    def write(text=PROMPT_TEXT, audio=None, rate=24000):
        path = tmp_path / f"prompt-{len(list(tmp_path.iterdir()))}.wav"
        soundfile.write(path, tones.speak(text) if audio is None else audio, rate, "FLOAT")
        return {"prompt_audio": path, "prompt_text": text}

    return write


@pytest.fixture
def planned(tone_bundles):
    def write(kind, text, **request):
        with torch.no_grad():
            planner = Pipeline.load(tone_bundles[kind], QUICK, torch.device("cpu")).model.planner
            return planner(Request("id", text, **request), QUICK)

    return write


@both
def test_duration_and_speed_govern_the_new_speech_only(tone_bundles, prompt, kind):
    voice, five_s = tts_core.load(tone_bundles[kind]), prompt(tones.sentence(random.Random(0), 17))
    assert voice.synthesize("bad cafe", duration=3.2, num_steps=1, **five_s).duration_s == pytest.approx(
        3.2, abs=FRAME_S
    )
    normal, slow = (voice.synthesize("bad cafe", speed=speed, num_steps=1, **five_s).duration_s for speed in (1, 0.5))
    assert slow == pytest.approx(2 * normal, abs=2 * FRAME_S)
    assert normal == pytest.approx(len(tones.speak("bad cafe")) / 24000, rel=0.3)


@both
def test_a_short_item_is_the_same_alone_or_beside_a_long_one(tone_bundles, prompt, kind):
    synthesizer = Pipeline.load(tone_bundles[kind], QUICK, torch.device("cpu")).model

    @torch.no_grad()
    def mels(*requests):
        utterances = [synthesizer.planner(request, QUICK) for request in requests]
        passes = [synthesizer.passes(each, torch.Generator().manual_seed(0))[0] for each in utterances]
        return deque(synthesizer.trajectories(passes)).pop()

    short, long = Request("a", "bad cafe", duration_s=1, **prompt()), Request("b", "face ball", duration_s=20)
    torch.testing.assert_close(mels(long, short)[1], mels(short)[0], rtol=0, atol=1e-4)


@both
def test_short_texts_get_room_and_no_jump(planned, prompt, kind):
    voice = prompt()
    frames = [planned(kind, "abcdefghijkl"[:size] + ".", **voice).plans[0].num_new_frames for size in range(2, 12)]
    assert frames[0] * FRAME_S > 2.5 * tones.LETTER_S
    assert all(0 < step < 2 * tones.LETTER_S / FRAME_S for step in np.diff(frames))


@both
def test_long_text_without_punctuation_is_chunked_and_joined(tone_bundles, planned, kind):
    text = tones.sentence(random.Random(0), 500)
    assert len(text) >= 2000
    plans = planned(kind, text).plans
    assert len(plans) > 5 and max(plan.num_new_frames for plan in plans) * FRAME_S < 25
    result = tts_core.load(tone_bundles[kind]).synthesize(text[:600], duration=25, num_steps=1, cfg_strength=0)
    assert result.duration_s == pytest.approx(25, abs=FRAME_S)
    if kind == "aligned":
        assert [word.text for word in result.words] == text[:600].split()
        times = [time for word in result.words for time in word[1:]]
        assert times == sorted(times) and 24 < times[-1] <= 25


@both
def test_a_prompt_is_downmixed_resampled_trimmed_and_levelled(tone_bundles, planned, prompt, kind):
    quiet = np.pad(tones.speak(PROMPT_TEXT, 48000, level=0.01), (3 * 48000, 0))
    messy, clean = prompt(audio=np.stack([quiet, quiet], axis=1), rate=48000), prompt()
    prompts = [planned(kind, "bad", **each).prompt for each in (messy, clean)]
    assert abs(len(prompts[0].mel) - len(prompts[1].mel)) <= 5
    assert prompts[0].gain == pytest.approx(10 * prompts[1].gain, rel=0.05)

    voice, soft = tts_core.load(tone_bundles[kind]), prompt(audio=tones.speak(PROMPT_TEXT) / 8)
    loud, restored = (voice.synthesize("bad", num_steps=1, **each).audio for each in (clean, soft))
    torch.testing.assert_close(8 * restored, loud)


@both
def test_a_prompt_without_a_full_stop_gets_one(tone_bundles, planned, prompt, kind):
    tokens = Tokenizer.load(tone_bundles[kind] / "tokens.txt").vocabulary.tokens
    [plan] = planned(kind, "bad", **prompt("abc def")).plans
    assert "".join(tokens[index] for index in plan.ids).strip() == "abc def. bad"


def test_a_long_prompt_is_cut_with_its_transcript_or_refused(planned, prompt):
    text = tones.sentence(random.Random(1), 68)
    voice = prompt(text)
    assert soundfile.info(voice["prompt_audio"]).duration > 19
    cut = planned("aligned", "bad", **voice).prompt
    kept = "".join(cut.text.tokens).strip()
    assert text.startswith(kept + " ")
    assert 6 < len(cut.mel) * FRAME_S <= 12 and cut.durations.sum() == len(cut.mel)
    assert len(cut.mel) * FRAME_S == pytest.approx(len(tones.speak(kept)) / 24000, abs=tones.SPACE_S)
    with pytest.raises(UserError, match="a prompt may have 12 s"):
        planned("padded", "bad", **voice)


def test_only_an_aligned_model_speaks_with_no_prompt_at_all(tone_bundles):
    result = tts_core.load(tone_bundles["aligned"]).synthesize("bad", default_prompt=False, num_steps=1)
    assert result.duration_s > 0.2 and not result.companions
    with pytest.raises(UserError, match="--prompt-audio"):
        tts_core.load(tone_bundles["padded"]).synthesize("bad", default_prompt=False)


def test_the_command_and_python_say_the_same_and_leave_the_global_generator_alone(tone_bundles, tmp_path):
    bundle, output = tone_bundles["aligned"], tmp_path / "command.wav"
    tones.command("synthesize", "--model", bundle, "--text", "a bad cafe", "--output", output, "--seed", 3)
    voice, state = tts_core.load(bundle), torch.get_rng_state()
    with pytest.raises(UserError, match="one of euler, midpoint, rk4"):
        voice.synthesize("bad", solver="Euler")
    result = voice.synthesize("a bad cafe", seed=3)
    assert torch.equal(state, torch.get_rng_state())
    result.save(tmp_path / "python.wav")
    assert output.read_bytes() == (tmp_path / "python.wav").read_bytes()
    assert json.loads((tmp_path / "command.words.json").read_text()) == [word._asdict() for word in result.words]


@both
@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--text", ""], "the text is empty"),
        (["--text", "..."], "no letter or digit"),
        (["--text", "bad 7"], "U+0037"),
        (["--text", "bad", "--duration", "0.01"], "raise --duration"),
        (["--text", "bad", "--duration", "1e9"], "up to 45 s"),
        (["--text", "bad", "--speed", "0"], "--speed must be"),
        (["--text", "bad", "--prompt-text", "abc"], "both its audio and its transcript"),
        (["--text", "bad", "--prompt-text", "abc", "--prompt-audio", "lost.wav"], "lost.wav: no such audio file"),
        (["--text", "bad", "--prompt-text", "abc", "--prompt-audio", __file__], "as audio"),
        (["--text", "bad", "--vocoder", "/nowhere"], "/nowhere is not a folder"),
    ],
)
def test_bad_input_is_named_and_overwrites_nothing(tone_bundles, tmp_path, capsys, kind, args, message):
    output = tmp_path / "out.wav"
    output.write_text("precious")
    assert message in refusal(capsys, "synthesize", "--model", tone_bundles[kind], "--output", output, *args)
    assert output.read_text() == "precious"


def test_a_silent_prompt_or_a_wrong_transcript_is_refused(planned, prompt):
    with pytest.raises(UserError, match="is silent"):
        planned("padded", "bad", **prompt(audio=np.zeros(24000)))
    with pytest.raises(UserError, match="too long for its audio"):
        planned("aligned", "bad", **prompt("abc " * 100, audio=tones.speak("abc def")))


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("--text abc --output a.wav --input texts.txt", "do not go with --text"),
        ("--source-audio b.wav --output a.wav --save-arrays True", "do not go with --text or --source-audio"),
        ("--input texts.txt --output-dir out --output a.wav", "leave out --output-dir"),
    ],
)
def test_flags_of_the_other_way_of_speaking_are_refused_rather_than_ignored(args, message, capsys):
    with pytest.raises(SystemExit, match="1"):
        tones.command("synthesize", "--model", "unread", *args.split())
    assert message in capsys.readouterr().err


def test_a_text_takes_the_place_of_a_recipes_test_set(tone_bundles, tmp_path):
    defaults = {"input": tmp_path / "missing.txt", "output_dir": tmp_path / "test"}
    run_inference(InferFlags(model=str(tone_bundles["aligned"]), text="abc", output=tmp_path / "a.wav", **defaults))
    assert [path.name for path in tmp_path.rglob("*.wav")] == ["a.wav"]


def test_an_unknown_keyword_gets_the_known_ones(tone_bundles):
    with pytest.raises(UserError, match=r"no keyword steps .* num_steps"):
        tts_core.load(tone_bundles["aligned"]).synthesize("abc", steps=2)


def test_a_speaker_is_refused_rather_than_ignored(tone_bundles):
    with pytest.raises(UserError, match="no named speakers"):
        tts_core.load(tone_bundles["aligned"]).synthesize("bad", speaker="john")


def test_nan_gives_a_failed_status_and_no_file(tone_bundles, tmp_path, capsys):
    bundle = shutil.copytree(tone_bundles["padded"], tmp_path / "bundle")
    weights = safetensors.torch.load((bundle / "model.safetensors").read_bytes())
    weights["transformer.proj_out.bias"][0] = torch.nan
    safetensors.torch.save_file(weights, bundle / "model.safetensors")
    (tmp_path / "texts.txt").write_text("bad\n")
    args = ("--model", bundle, "--input", tmp_path / "texts.txt", "--output-dir", tmp_path / "out", "--num-steps", 1)
    assert "NaN" in refusal(capsys, "synthesize", *args)
    assert json.loads((tmp_path / "out/results.jsonl").read_text())["status"] == "failed"
    assert not list((tmp_path / "out").glob("*.wav"))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=50), st.integers(0, 2000), st.integers(0, 1))
def test_whole_frames_add_up(shares, extra, minimum):
    shares = torch.tensor(shares)
    frames = whole_frames(shares, len(shares) + extra, minimum)
    assert frames.sum() == len(shares) + extra and frames.min() >= minimum
    if not minimum:
        assert (frames - shares / shares.sum() * frames.sum()).abs().max() <= 1.001
