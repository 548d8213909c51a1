"""tts-core segment on synthetic speech, with the real voice activity detector and Whisper."""

import csv
import shutil
from itertools import accumulate

import numpy as np
import pysubs2
import pytest
import soundfile
import soxr

from tests import tones
from tests.media import write_media
from tests.recipes import shell
from tests.shared import made_once, shared_folder
from tts_core.base.tsv import read_tsv
from tts_core.data.digits import voice_files
from tts_core.data.features import cut_audio
from tts_core.data.manifests import read_cuts
from tts_core.segment import corpus, hearing, speech

RATE = 16000
SENTENCES = [
    "This recording is in the public domain.",
    "The old mill stood by the river, cold and dark.",
    "A cart came down the road before sunrise.",
    "She drew some water from the deep well.",
    "Nobody had lit the stove that morning.",
]
UNREAD = "Everybody waited for the ferry until midnight."
TEXT = f"{SENTENCES[1]} {UNREAD}\n{' '.join(SENTENCES[2:])}"


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    def make(folder):
        piper = pytest.importorskip("piper")
        voice = piper.PiperVoice.load(*voice_files("ljspeech"))
        steady = piper.SynthesisConfig(length_scale=1.1, noise_scale=0, noise_w_scale=0, volume=0.5)
        for number, text in enumerate(SENTENCES):
            [said] = voice.synthesize(text, steady)
            audio = soxr.resample(said.audio_float_array, said.sample_rate, RATE)
            soundfile.write(folder / f"{number}.wav", np.pad(audio, RATE * 3 // 4), RATE)

    folder = made_once(shared_folder(tmp_path_factory) / "sentences", make)
    return [soundfile.read(folder / f"{number}.wav", dtype="float32")[0] for number in range(len(SENTENCES))]


@pytest.fixture
def folder(tmp_path, clips):
    (tmp_path / "in").mkdir()
    soundfile.write(tmp_path / "in/book.wav", np.concatenate(clips), RATE)
    return tmp_path / "in"


def segment(metadata, output_dir, *flags):
    tones.command("segment", metadata, "--language", "en", "--output-dir", output_dir, *flags)
    return list(read_cuts(output_dir / "cuts.jsonl.gz"))


def spoken_in(cut, clips):
    """Returns the sentence whose loud samples are those inside the cut."""
    levels = np.abs(np.concatenate(clips))
    owners = np.repeat(np.arange(len(clips)), list(map(len, clips)))
    loud = np.flatnonzero(levels > 0.02)
    inside = loud[(cut.start * RATE <= loud) & (loud < cut.end * RATE)]
    assert np.array_equal(inside, loud[owners[loud] == owners[inside[0]]])
    return SENTENCES[owners[inside[0]]]


def write_subtitles(path, clips):
    subtitles, ends = pysubs2.SSAFile(), [0, *accumulate(1000 * len(clip) // RATE for clip in clips)]
    subtitles.extend(pysubs2.SSAEvent(ends[n] + 1000, ends[n + 1] - 1100, text=SENTENCES[n]) for n in range(1, 5))
    subtitles.save(str(path))


def test_a_text_gives_the_cuts_its_words_and_a_rerun_recognises_nothing(folder, clips, tmp_path, monkeypatch):
    (folder / "book.txt").write_text(TEXT)
    cuts = segment(folder, tmp_path / "out")
    assert [cut.supervisions[0].text for cut in cuts] == [spoken_in(cut, clips) for cut in cuts] == SENTENCES[1:]
    assert {cut.recording.sources[0].source for cut in cuts} == {str(folder / "book.wav")}
    introduction, unread = read_tsv(tmp_path / "out/rejected.tsv")
    assert "public domain" in introduction["detail"] and (unread["text"], unread["line"]) == (UNREAD, "1")
    assert not (tmp_path / "out/transcripts.tsv").exists()

    monkeypatch.setattr(hearing, "_recognizer", None)
    soundfile.write(folder / "clip.wav", clips[0], RATE)
    (folder / "list.csv").write_text(f'audio,text,speaker\nclip.wav,Hello there.,bob\nbook.wav,"{TEXT}",ann\n')
    clip, *again = segment(folder / "list.csv", tmp_path / "out")
    assert (clip.id, clip.duration) == ("clip", len(clips[0]) / RATE)
    assert [(cut.id, cut.start, cut.supervisions[0].speaker) for cut in again] == [(c.id, c.start, "ann") for c in cuts]


def test_machine_made_transcripts_are_marked_and_can_be_corrected(folder, clips, tmp_path, capsys):
    out, table = tmp_path / "out", tmp_path / "out/transcripts.tsv"
    (folder / "broken.mp3").write_bytes(b"no audio")
    cuts = segment(folder, out, "--asr", "openai/whisper-tiny")
    assert [spoken_in(cut, clips) for cut in cuts] == SENTENCES and cuts[0].supervisions[0].text == SENTENCES[0]
    assert all(cut.supervisions[0].custom == {"machine_made": True} for cut in cuts)
    assert {row["made_by"] for row in csv.DictReader(table.open(encoding="utf-8-sig"), delimiter="\t")} == {"machine"}

    table.write_text(corrected := table.read_text().replace(SENTENCES[0], "'- Corrécted."))
    losses = list(read_tsv(out / "rejected.tsv"))
    with pytest.raises(SystemExit):
        segment(table, out, "--encoding", "cp1252")
    assert "is in UTF-8, not cp1252" in capsys.readouterr().err
    again = segment(table, out)
    assert [bool(cut.supervisions[0].custom) for cut in again] == [False, True, True, True, True]
    assert list(read_tsv(out / "rejected.tsv")) == losses and losses[0]["audio"] == "broken.mp3"
    assert [(cut.id, cut.start, cut.duration) for cut in again] == [(cut.id, cut.start, cut.duration) for cut in cuts]
    assert again[0].supervisions[0].text == "- Corrécted." and table.read_text() == corrected


@pytest.mark.parametrize(("name", "subtitles"), [("talk.mp3", "talk.srt"), ("talk.m4a", "Talk.en.vtt")])
def test_cuts_by_subtitles_point_into_a_compressed_file(tmp_path, clips, name, subtitles):
    audio = np.concatenate(clips)
    (write_media if name.endswith("m4a") else soundfile.write)(tmp_path / name, audio, RATE)
    write_subtitles(tmp_path / subtitles, clips)
    cuts = segment(tmp_path, tmp_path / "out", "--asr", "not/needed")
    assert [cut.supervisions[0].text for cut in cuts] == [spoken_in(cut, clips) for cut in cuts] == SENTENCES[1:]
    for cut in reversed(cuts):
        loaded = cut_audio(cut, RATE).numpy()
        assert np.corrcoef(loaded, audio[round(cut.start * RATE) :][: len(loaded)])[0, 1] > 0.95


def test_a_ctc_model_hears_each_phrase(folder, tmp_path, tiny_model, capsys):
    (folder / "book.txt").write_text(TEXT)
    with pytest.raises(SystemExit):
        segment(folder, tmp_path / "out", "--asr", tiny_model(always_a=True))
    assert "--asr openai/whisper-small" in capsys.readouterr().err
    assert next(read_tsv(tmp_path / "out/rejected.tsv"))["detail"].startswith("heard: A A A A A")


def test_what_cannot_be_segmented_is_listed(tmp_path, clips):
    soundfile.write(tmp_path / "silence.wav", np.zeros(25 * RATE), RATE)
    (tmp_path / "broken.mp3").write_bytes(b"no audio")
    for name in ("clip", "forgotten"):
        soundfile.write(tmp_path / f"{name}.wav", clips[0], RATE)
    shutil.copy(tmp_path / "silence.wav", tmp_path / "blank.wav")
    for name in ("twin.wav", "twin.au"):
        shutil.copy(tmp_path / "silence.wav", tmp_path / name)
    for name, text in {"clip": SENTENCES[0], "silence": TEXT, "broken": TEXT, "blank": "\n"}.items():
        (tmp_path / f"{name}.txt").write_text(text)
    assert [cut.id for cut in segment(tmp_path, tmp_path / "out", "--asr", "not/needed")] == ["clip"]
    assert {row["audio"]: row["cause"] for row in read_tsv(tmp_path / "out/rejected.tsv")} == {
        "blank.wav": "empty transcript",
        "broken.mp3": "unreadable audio",
        "forgotten.wav": "no .txt beside the audio",
        "silence.wav": "not speech",
        "twin.au": "duplicate",
        "twin.wav": "not speech",
    }


def test_a_bad_file_is_listed_and_the_rest_is_cut(folder, clips, tmp_path):
    write_subtitles(folder / "book.srt", clips)
    for name in ("empty", "wide", "latin"):
        shutil.copy(folder / "book.wav", folder / f"{name}.wav")
    (folder / "empty.srt").touch()
    (folder / "wide.srt").write_text((folder / "book.srt").read_text(), "utf-16")
    (folder / "latin.txt").write_text("Grüße. " * 200_000, "cp1252")
    soundfile.write(flac := folder / "short.flac", np.concatenate(clips), RATE)
    flac.write_bytes(flac.read_bytes()[:100_000])
    write_media(m4a := folder / "damaged.m4a", np.concatenate(clips[:2]), RATE)
    data = m4a.read_bytes()
    fifth = len(data) // 5
    m4a.write_bytes(data[:fifth] + b"\xff" * 3 * fifth + data[4 * fifth :])
    for name in ("short", "damaged", "stray"):
        shutil.copy(folder / "book.srt", folder / f"{name}.srt")
    assert len(segment(folder, tmp_path / "out")) == 4
    assert {row["audio"]: row["cause"] for row in read_tsv(tmp_path / "out/rejected.tsv")} == {
        "book.wav": "speech that the text lacks",
        "damaged.m4a": "unreadable audio",
        "empty.wav": "unreadable subtitles",
        "latin.wav": "unreadable transcript",
        "short.flac": "unreadable audio",
        "stray": "no audio beside the subtitles",
        "wide.wav": "unreadable subtitles",
    }


def test_cuts_cross_the_blocks_of_two_jobs_in_48_khz_stereo(folder, clips, tmp_path, monkeypatch, warm_jobs):
    write_subtitles(folder / "book.srt", clips)
    whole = segment(folder, tmp_path / "whole")
    audio = soxr.resample(np.concatenate(clips), RATE, 48000)
    soundfile.write(folder / "book.wav", np.stack([audio, audio / 2], axis=1), 48000)
    block_s = (len(audio) // 3 // 512 // 4 + 1) * 512 / RATE  # four blocks, of which the last goes to a process
    monkeypatch.setattr(speech, "_BLOCK_S", block_s)
    cuts = segment(folder, tmp_path / "out", "--num-jobs", 2)
    assert any(cut.start + 0.5 < n * block_s < cut.end - 0.5 for cut in cuts for n in (1, 2, 3))
    assert [cut.supervisions[0].text for cut in cuts] == [spoken_in(cut, clips) for cut in cuts] == SENTENCES[1:]
    assert np.allclose(*([(cut.start, cut.end) for cut in each] for each in (cuts, whole)), atol=0.07)


def test_a_memo_is_recognised_again_only_once_it_has_changed(tmp_path, clips, monkeypatch):
    """The output goes to the memo's own folder, where a rerun finds our tables."""
    answers = iter(SENTENCES)
    monkeypatch.setattr(corpus, "hear", lambda path, windows, **_: [next(answers)])
    for change, expected in ((1, SENTENCES[0]), (None, SENTENCES[0]), (0.99, SENTENCES[1])):
        if change:
            soundfile.write(tmp_path / "memo.wav", change * clips[0], RATE)
        assert [cut.supervisions[0].text for cut in segment(tmp_path, tmp_path)] == [expected]


def test_clips_are_imported_as_by_import_corpus(tmp_path):
    metadata = tones.write_corpus(tmp_path / "in", 3)
    tones.command("import-corpus", metadata, "--output-dir", tmp_path / "imported")
    assert segment(metadata, tmp_path / "out", "--asr", "not/needed") == list(
        read_cuts(tmp_path / "imported/cuts.jsonl.gz")
    )


def test_the_custom_recipe_prepares_clips_and_a_long_m4a(tmp_path, clips):
    recipe, recordings = shell.copy_of("custom/f5_tts", tmp_path / "f5"), tmp_path / "recordings"
    recordings.mkdir()
    write_media(recordings / "talk.m4a", np.concatenate([*clips, np.zeros(15 * RATE)]), RATE)
    write_subtitles(recordings / "talk.srt", clips)
    soundfile.write(recordings / "clip.wav", clips[0], RATE)
    (recordings / "clip.txt").write_text(SENTENCES[0])
    options = ("--language", "none", "--num-valid", 1, "--aligner-steps", 2, "--vocoder-steps", 1)
    shell.call(recipe, "./prepare.sh", "--metadata", recordings, *options, "--train-anyway", True)
    aligned = [cut for path in (tmp_path / "data/aligned").glob("cuts_*") for cut in read_cuts(path)]
    assert sorted(cut.supervisions[0].text for cut in aligned) == sorted(SENTENCES)
