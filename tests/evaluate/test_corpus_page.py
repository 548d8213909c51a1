import base64
import io
import re
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from tests import tones
from tests.evaluate.browser import fits_a_phone, opened, playing_after_starting_all
from tts_core.base.tsv import write_tsv
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts
from tts_core.tasks.aligner.suspects import MISFIT, POOR_FIT, Suspect

MARKUP = "<img src=x onerror=document.title='ran'>"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Six sentences in one recording, a clip that is too long, a noise, and a row without audio."""
    folder = tmp_path_factory.mktemp("corpus")
    words = ["abc", "def", "ghi", "jkl", "lkj", "ihg", "fed"]
    soundfile.write(
        folder / "talk.flac", np.concatenate([tones.speak(word + " " * 11)[:24000] for word in words]), 24000
    )
    soundfile.write(folder / "long.wav", tones.speak("abc   def   " * 44), 24000)
    rows = [f"talk|{n}|{n + 1}|{word}|anna" for n, word in enumerate([*words[:-1], "[a bell]"])]
    rows += ["long|||abc def|bob", f"gone|||{MARKUP} Hello."]
    (folder / "m.csv").write_text("\n".join(["audio|start|end|text|speaker", *rows]))
    tones.command("import-corpus", folder / "m.csv", "--output-dir", folder / "corpus")
    tones.command("split", folder / "corpus/cuts.jsonl.gz", "--output-dir", folder / "cuts")
    return folder


def page_with(data, notes):
    cuts = [cut for split in SPLITS for cut in read_cuts(manifest_path(data / "cuts", split)).entries()]
    ids = [cut["id"] for cut in sorted(cuts, key=lambda cut: cut["duration"])]
    suspects = [Suspect(9, ids[n], note, "=1", str(data / "talk.flac"), n, n + 1) for n, note in enumerate(notes)]
    write_tsv(data / "aligned/suspects.tsv", Suspect._fields, suspects)
    tones.command("corpus-page", "--data-dir", data, "--quality", False)
    return (data / "corpus.html").read_text("utf-8")


def heard(page):
    clips = re.findall(r'src="data:audio/mpeg;base64,([^"]*)"', page.partition('id="left-out"')[2])
    return [tones.transcribe(soundfile.read(io.BytesIO(base64.b64decode(clip)))[0][:12000]) for clip in clips]


def test_the_page_counts_the_corpus_and_plays_just_what_was_left_out_or_is_in_doubt(data):
    page = page_with(data, [MISFIT, "", "", POOR_FIT, "", "", ""])
    figures = re.findall(r"<div><b>(.*?)</b>", page)
    assert [each for each in figures if "kHz" not in each] == ["0.01", "7", "2", "4", "1"]
    assert re.findall(r"<b>(.*): 1</b>", page) == [
        *["Not speech", "Audio not found", "The transcript does not fit the audio", "Too long"],
        "The transcript fits the audio poorly",
    ]
    assert [letters[:3] for letters in heard(page)] == ["fed", "abc", "abc", "jkl"]
    assert "0 to 1 s: 6 clips" in page and "over 30 s: 1 clips" in page and ">=1<" in page and MARKUP not in page


def test_the_verdicts_on_an_earlier_corpus_are_not_shown(data):
    page = page_with(data, [MISFIT])
    assert "The aligner has not checked" in page and "does not fit" not in page


def test_the_page_is_written_without_torch(data):
    code = "import sys, tts_core.cli.main as cli; cli.main(); sys.exit('torch' in sys.modules)"
    flags = ["--data-dir", data, "--quality", "False"]
    assert subprocess.run([sys.executable, "-c", code, "corpus-page", *flags]).returncode == 0


def test_a_browser_plays_a_copy_of_the_page(data, tmp_path):
    (tmp_path / "copy.html").write_text(page_with(data, [MISFIT, *[""] * 6]), "utf-8")
    with opened(tmp_path / "copy.html") as page:
        load = "audio => new Promise(done => { audio.onloadeddata = audio.onerror = done; audio.load(); })"
        durations_s = page.locator("audio").evaluate_all(
            f"async all => {{ await Promise.all(all.map({load})); return all.map(audio => audio.duration); }}"
        )
        assert durations_s == pytest.approx([30, 1, 1, 30], abs=0.2)
        assert page.title() != "ran" and MARKUP in (text := page.inner_text("body"))
        assert str(data) not in page.content()
        assert "The red bar is the clips of over 30 s" in text and "The misfit says how much" in text
        *used, left_out, imported = map(int, page.locator("#counts td:nth-child(2)").all_inner_texts())
        assert (sum(used), left_out, imported) == (5, 2, 7) and "Another 2 could not be imported, which makes 4" in text
        assert playing_after_starting_all(page.locator("audio")) == [False, False, False, True]
        assert fits_a_phone(page)
