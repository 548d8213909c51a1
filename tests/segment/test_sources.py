"""Where the words of a recording come from, and what the user is told about it."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import torch

from tts_core.base.errors import UserError
from tts_core.data.corpus.locate import walk_files
from tts_core.data.corpus.rows import Excerpt, Fault, Row
from tts_core.data.corpus.sources import open_corpus
from tts_core.segment import corpus, pairing, word_times
from tts_core.segment.config import SegmentConfig
from tts_core.segment.sources import Source, find_sources


def entries(folder, files, language=None):
    """Takes the length of each recording, and the content of each other file."""
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        if name.endswith(".wav"):
            soundfile.write(folder / name, np.zeros(2000 * content), 2000)
        else:
            (folder / name).write_text(content)
    found = list(walk_files(folder, folder / "out"))
    return find_sources(*open_corpus(folder, folder / "out"), found, SegmentConfig(language), "utf-8")


@pytest.fixture
def warnings(monkeypatch):
    said = []
    for module in (corpus, pairing):
        monkeypatch.setattr(module.log, "warning", lambda text, *values: said.append(text % values))
    return said


@pytest.mark.parametrize(
    ("tags", "language", "expected"),
    [
        (["de", "en"], "de-AT", "talk.de.srt"),
        (["deu", "eng"], "en", "talk.eng.srt"),
        (["en", "final"], "de", "talk.final.srt"),
        (["en"], None, "talk.en.srt"),
        (["en"], "de", "talk.en.srt is not in --language de"),
        (["de", "en"], None, "there are both talk.de.srt and talk.en.srt"),
    ],
)
def test_the_language_chooses_the_subtitles(tmp_path, tags, language, expected):
    [entry] = entries(tmp_path, {"talk.wav": 30} | {f"talk.{tag}.srt": "" for tag in tags}, language)
    assert (entry.subtitles.name if isinstance(entry, Source) else entry.fault.detail.split(":")[0]) == expected


@pytest.mark.parametrize("last_s", [3, 31])
@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("metadata.csv", "{}|Hello."),
        ("metadata.txt", "{} Hello."),
        ("train.list", "D:\\wavs\\{}.wav|ann|EN|Hello."),
        ("sub/metadata.jsonl", '{{"audio": "{}.wav", "text": "Hello."}}'),
    ],
)
def test_a_table_in_the_folder_is_not_replaced_by_a_recogniser(tmp_path, name, row, last_s):
    table = "\n".join(map(row.format, ["a_1", "a_2"]))
    with pytest.raises(UserError, match=f"{name} lists recordings.*name that metadata file"):
        entries(tmp_path, {"sub/a_1.wav": 3, "sub/a_2.wav": last_s, name: table})


@pytest.mark.parametrize("name", ["talk_en.srt", "subs/talk.srt", "talk_en.txt"])
def test_a_text_without_a_recording_is_named_before_recognition(tmp_path, warnings, name):
    source, stray = entries(tmp_path, {"talk.wav": 30, name: "Talk to me.", "costs.csv": "tape,12"})
    assert not source.has_words and stray.fault.cause.startswith("no audio beside")
    assert name in warnings[0]


@pytest.mark.parametrize(("subtitles", "cure"), [(Path("a.srt"), "times in a.srt"), (None, "larger recogniser")])
def test_a_great_loss_is_reported_for_every_kind_of_source(warnings, subtitles, cure):
    path = Path("a.wav")
    lost = Row(path, 1, end_s=30, fault=Fault("lost", "", Excerpt(path, 0, 30)))
    corpus._report(Source(Row(path, 1), path, 40, subtitles), [lost, Row(path, 1, start_s=30, end_s=40)])
    assert cure in warnings[0]


def test_a_distilled_whisper_may_list_the_heads_of_its_teacher():
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    sizes = {
        f"{part}_{name}": 2 for part in ("encoder", "decoder") for name in ("layers", "attention_heads", "ffn_dim")
    }
    model, encoded = WhisperForConditionalGeneration(WhisperConfig(d_model=8, **sizes)).eval(), torch.randn(9, 8)
    expected = word_times._attention(model, [1, 2, 3], encoded, 9)
    model.generation_config.alignment_heads = [[25, 6]]
    assert torch.equal(word_times._attention(model, [1, 2, 3], encoded, 9), expected)


def test_a_window_whose_text_overflows_the_decoder_is_halved(monkeypatch):
    """The stand-in for Whisper says a token for each sample, and has room for ten."""
    whisper = SimpleNamespace(
        sample_rate=1,
        model=SimpleNamespace(config=SimpleNamespace(max_target_positions=10)),
        tokenizer=SimpleNamespace(eos_token_id=0),
        encode=lambda audios: SimpleNamespace(last_hidden_state=audios),
        generate=lambda encoded, _: [[*audio.tolist(), 0][:10] for audio in encoded.last_hidden_state],
    )
    monkeypatch.setattr(word_times, "_deal_out", lambda _, tokens, __, times: [f"{len(tokens)} tokens"] * len(times))
    window = [torch.ones(size) for size in (4, 5, 3, 12)]
    assert word_times.transcribe_phrases(whisper, [window]) == [["10 tokens", "10 tokens", "4 tokens", ""]]
