import io
import json
import weakref
from pathlib import Path

import av
import pytest
import soundfile
import torch

import tts_core
from tests.checkpoint.parts import refusal
from tests.tiny_voice import RELEASED, bundle
from tests.tones import command
from tts_core.base.errors import UserError
from tts_core.cli import synthesize
from tts_core.models.aligner import Aligner
from tts_core.speaking import pipeline

CLIP, PROMPT = RELEASED.parent / "clips/u0.wav", RELEASED / "f5_aligned/prompt.wav"
TEXT = "bad cab. dab a cab. add."


@pytest.fixture(scope="module")
def voice():
    return tts_core.load(bundle(), device="cpu")


@pytest.fixture
def spoken(monkeypatch):
    """Each text that a stream has had spoken, with the number of earlier results that were still in memory."""
    calls, made = [], []

    def recording(synthesizer, requests, seed, real=pipeline.run_seeded):
        calls.append((requests[0].text, sum(each() is not None for each in made)))
        results = real(synthesizer, requests, seed)
        made.append(weakref.ref(results[0].arrays["mel"]))
        return results

    monkeypatch.setattr(pipeline, "run_seeded", recording)
    return calls


def test_a_stream_yields_sentences_with_their_words(voice):
    pieces = list(voice.stream(TEXT, speed=0.8, seed=2))
    assert [piece.text for piece in pieces] == ["bad cab.", "dab a cab.", "add."]
    assert [word.text for piece in pieces for word in piece.words] == TEXT.split()
    assert pieces[2].start_s == pytest.approx(pieces[0].duration_s + pieces[1].duration_s)
    assert torch.equal(pieces[0].audio, voice.synthesize("bad cab.", speed=0.8, seed=2).audio)


def test_fragments_are_read_only_as_far_as_needed_and_sound_the_same(voice):
    fragments = iter([None, *TEXT])
    pieces = voice.stream(fragments)
    assert next(pieces).text == "bad cab." and "".join(fragments).endswith("a cab. add.")
    for one, other in zip(voice.stream(iter(TEXT)), voice.stream(TEXT), strict=True):
        assert torch.equal(one.audio, other.audio)


def test_a_prompt_is_aligned_once_and_a_changed_one_anew(voice, monkeypatch):
    calls, align = [], Aligner.align
    monkeypatch.setattr(Aligner, "align", lambda *args: calls.append(1) or align(*args))
    for number, (clip, transcript) in enumerate([(CLIP, "ab cd."), (CLIP, "ab dc."), (PROMPT, "ab dc.")], start=1):
        list(voice.stream("bad. cab.", prompt_audio=clip, prompt_text=transcript))
        assert len(calls) == number


def test_no_piece_clips(voice, tmp_path):
    audio, rate = soundfile.read(PROMPT)
    soundfile.write(tmp_path / "loud.wav", 1000 * audio, rate, "FLOAT")
    loud = {"prompt_audio": tmp_path / "loud.wav", "prompt_text": "ab cd."}
    assert voice.synthesize("bad", **loud).audio.abs().max() > 1
    assert next(voice.stream("bad", **loud)).audio.abs().max() == 1


def test_faults_are_reported_before_anything_is_spoken(voice, spoken):
    with pytest.raises(UserError, match=r"U\+0037"):
        next(voice.stream("bad.\n\ncab. 7."))
    for keyword, message in (("duration", "give speed instead"), ("steps", "no keyword steps")):
        with pytest.raises(UserError, match=message):
            voice.stream("bad", **{keyword: 2})
    for name in ("vocos", "token_f5"):
        with pytest.raises(UserError, match="speaks no text"):
            tts_core.load(bundle(name)).stream("bad")
    assert not spoken


def test_a_long_text_is_written_in_sentences_that_are_not_kept(tmp_path, spoken):
    text = "bad cab. dab. " * 8
    command("synthesize", "--model", bundle(), "--text", text, "--output", tmp_path / "a.flac")
    assert " ".join(block for block, _ in spoken) == text.strip() and len(spoken) == 16
    assert max(num_kept for _, num_kept in spoken) <= 2
    words = json.loads((tmp_path / "a.words.json").read_text())
    times = [word[end] for word in words for end in ("start_s", "end_s")]
    assert [word["text"] for word in words] == text.split() and times == sorted(times)
    assert times[-1] == pytest.approx(soundfile.info(tmp_path / "a.flac").duration, abs=0.3)


def test_a_file_and_standard_input_say_what_the_flag_says(tmp_path, monkeypatch):
    data = "\ufeffbad cab.\r\nadd.\r\n".encode()
    (tmp_path / "a.txt").write_bytes(data)
    monkeypatch.setattr("os.isatty", lambda _: False)
    sources = [("--text", "bad cab. add."), ("--text-file", tmp_path / "a.txt"), ("--text-file", "-"), ()]
    (tmp_path / "b.txt").write_text("bad cab. add.", "utf-16")
    sources.append(("--text-file", tmp_path / "b.txt", "--encoding", "utf-16"))
    for number, source in enumerate(sources):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        command(
            "synthesize", "--model", bundle(), *source, "--output", tmp_path / f"{number}.wav", "--sample-rate", 16000
        )
    assert len({path.read_bytes() for path in tmp_path.glob("*.wav")}) == 1
    assert soundfile.info(tmp_path / "0.wav").samplerate == 16000


@pytest.mark.parametrize("model", ["voice", "tacotron"])
def test_subtitles_follow_the_sentences_with_or_without_word_times(tmp_path, model):
    outputs = ("--output", tmp_path / "a.wav", "--subtitles", tmp_path / "a.srt")
    command("synthesize", "--model", bundle(model), "--text", TEXT, *outputs)
    with av.open(tmp_path / "a.srt") as container:
        cues = [(bytes(each).decode(), each.pts, each.pts + each.duration) for each in container.demux() if each.size]
    assert [text for text, *_ in cues] == ["bad cab.", "dab a cab.", "add."]
    times = [time / 1000 for _, *own in cues for time in own]
    assert times == sorted(times) and -0.001 < soundfile.info(tmp_path / "a.wav").duration - times[-1] < 0.3


def test_subtitles_of_a_given_duration_leave_the_breaks_out(tmp_path):
    text = '<speak>bad. <break time="2s"/> cab.</speak>'
    outputs = ("--output", tmp_path / "a.wav", "--subtitles", tmp_path / "a.srt")
    command("synthesize", "--model", bundle(), "--text", text, "--duration", 4, *outputs)
    with av.open(tmp_path / "a.srt") as container:
        first, second = [(each.pts, each.pts + each.duration) for each in container.demux() if each.size]
    assert second[0] - first[1] >= 1990 and soundfile.info(tmp_path / "a.wav").duration == pytest.approx(4, abs=0.03)


def test_a_file_of_requests_is_made_again_for_a_telephone(tmp_path):
    (tmp_path / "texts.txt").write_text("bad\n")
    for flags, expected in (((), (24000, "PCM_16")), (("--mu-law", True), (8000, "ULAW"))):
        command(
            "synthesize",
            "--model",
            bundle(),
            "--input",
            tmp_path / "texts.txt",
            "--output-dir",
            tmp_path / "out",
            *flags,
        )
        info = soundfile.info(tmp_path / "out/000001.wav")
        assert (info.samplerate, info.subtype) == expected


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("--text a --output a.m4a", "ends in .wav, .flac, .mp3, .opus"),
        ("--text a --output a.opus --sample-rate 44100", "not 44100"),
        ("--text a --output a.mp3 --mu-law True", "cannot hold"),
        ("--text a --output a.wav --format ogg", "end it in .ogg"),
        ("--text a --output a.wav --loudness 16", "from -50 to -12 LUFS"),
        ("--text a --output folder.wav", "is a folder"),
        ("--text a --output a.wav --subtitles a.txt", "ends in .srt or .vtt"),
        ("--text a --text-file utf16.srt --output a.wav", "either --text or --text-file"),
        ("--text-file utf16.srt --output a.wav --subtitles utf16.srt", "would overwrite the text"),
        ("--text-file utf16.srt --output a.wav", "utf16.srt is not UTF-8"),
        ("--text-file utf16.srt --encoding utf-61 --output a.wav", "no text encoding"),
        ("--text-file lost.txt --output a.wav", "lost.txt"),
        ("--text-file long.txt --output a.wav", "over the limit of 10 characters"),
        ("--input long.txt --output-dir out --subtitles a.srt", "--subtitles needs --text"),
    ],
)
def test_bad_flags_are_refused_before_the_model_is_read(tmp_path, monkeypatch, capsys, args, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(synthesize, "MAX_FILE_CHARS", 10)
    Path("utf16.srt").write_text("bad", "utf-16")
    Path("long.txt").write_text("a" * 11)
    Path("folder.wav").mkdir()
    assert message in refusal(capsys, "synthesize", "--model", "unread", *args.split())
