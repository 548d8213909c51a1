"""Reruns with a corrected table of transcripts. The recogniser says each file's name."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests import tones
from tts_core.data.manifests import read_cuts
from tts_core.segment import corpus, corrections
from tts_core.segment.table import Ledger

TABLE = Path("out/transcripts.tsv")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project/in").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(corpus, "voice_activity", lambda path, block: [100] * round(block.duration_s / 0.032))
    monkeypatch.setattr(corpus, "hear", lambda path, windows, **_: [f"This is the memo of {path.stem}."])
    record("ann", "bob", "cid")
    segment()


def record(*names, length_s=3, level=0.3):
    for name in names:
        soundfile.write(f"in/{name}.wav", level * np.sin(np.arange(8000 * length_s) / 3), 8000)


def segment(metadata="in"):
    tones.command("segment", metadata, "--language", "en", "--output-dir", "out")
    cuts = list(read_cuts(Path("out/cuts.jsonl.gz")))
    assert all(Path(cut.recording.sources[0].source).parent == Path("in").resolve() for cut in cuts)
    return [cut.supervisions[0].text.split()[-1] for cut in cuts]


def correct():
    """Changes ann's row, deletes bob's, and adds a column of notes."""
    lines = TABLE.read_text("utf-8-sig").replace("of ann.", "of Anne.").splitlines()
    TABLE.write_text("".join(f"{line}\tnote\n" for line in lines if "bob" not in line))


@pytest.mark.parametrize("metadata", ["in", TABLE])
def test_recordings_come_and_go_and_the_corrections_stay(metadata, monkeypatch):
    correct()
    record("dan")
    assert segment(metadata) == segment(metadata) == ["Anne.", "cid.", "dan."]
    assert TABLE.read_text().count("note") == 3 and "dan." in TABLE.read_text()

    TABLE.write_text(TABLE.read_text().replace("of dan.", "of Dana."))
    record("ann", level=0.2)
    Path("in/cid.wav").unlink()
    monkeypatch.chdir(Path.cwd().rename(Path.cwd().with_name("moved")))
    assert segment(metadata) == ["Anne.", "Dana."] and "cid" not in TABLE.read_text()

    monkeypatch.chdir(shutil.copytree(".", "../copy"))
    assert segment() == ["Anne.", "Dana."]


@pytest.mark.parametrize("change", [lambda: record("ann", length_s=4), lambda: Path("in/ann.txt").write_text("Mine.")])
def test_corrections_that_may_no_longer_fit_are_neither_used_nor_lost(change, capsys):
    correct()
    change()
    with pytest.raises(SystemExit):
        segment()
    assert "has changed since you corrected" in capsys.readouterr().err and "Anne." in TABLE.read_text()
    TABLE.write_text("".join(line for line in TABLE.read_text().splitlines(True) if "Anne." not in line))
    assert segment()[0] in ("ann.", "Mine.")


@pytest.mark.parametrize("writes", [1, 2])
def test_a_kill_while_the_table_is_written_corrects_nothing(writes, monkeypatch):
    def killed(write):
        def then_die(*args):
            write(*args)
            done.append(write)
            if len(done) == writes:
                raise MemoryError

        return then_die

    done = []
    record("dan")
    with monkeypatch.context() as patch, pytest.raises((MemoryError, SystemExit)):
        patch.setattr(Ledger, "write", killed(Ledger.write))
        patch.setattr(corrections, "write_table", killed(corrections.write_table))
        segment()
    record("dan", level=0.2)
    monkeypatch.setattr(corpus, "hear", lambda path, windows, **_: ["This memo has been heard again."])
    assert segment() == ["ann.", "bob.", "cid.", "again."]


def test_without_a_record_every_row_is_kept_and_recordings_can_be_added():
    TABLE.write_text(TABLE.read_text().replace("of ann.", "of Anne."))
    Path("out/.transcripts.tsv.sha256").write_text("0f" * 32)
    record("dan")
    assert segment() == segment(TABLE) == ["Anne.", "bob.", "cid.", "dan."]
