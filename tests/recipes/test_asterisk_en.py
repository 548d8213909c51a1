"""The asterisk_en recipe on a miniature of Debian's packages, and the custom recipe's --language."""

import csv
import gzip
import hashlib
import json
import re

import numpy as np
import pytest
import soundfile

from tests import tones
from tests.recipes import miniatures
from tests.recipes.shell import EGS, call, copy_of
from tts_core.data.manifests import read_cuts, transcript

av = pytest.importorskip("av")
pytest.importorskip("piper")

RECIPE = EGS / "asterisk_en/TTS/f5_tts"


def write_g722(path, level):
    path.parent.mkdir(parents=True, exist_ok=True)
    samples = (level * 32767 * np.sin(2 * np.pi * 440 * np.arange(16000) / 16000)).astype(np.int16)
    frame = av.AudioFrame.from_ndarray(samples[None], format="s16", layout="mono")
    frame.sample_rate = 16000
    with av.open(str(path), "w", format="g722") as container:
        stream = container.add_stream("g722", rate=16000, layout="mono")
        container.mux([*stream.encode(frame), *stream.encode(None)])


def test_the_layout_of_the_packages_is_prepared_uncleaned(tmp_path):
    folder, share = copy_of("asterisk_en/f5_tts", tmp_path / "f5"), tmp_path / "download/asterisk-en/usr/share"
    spoken = {"ask": "Is it 5?", "hold": "Note: hold on...", "bye": "Bye for now.", "digits/1": "one", "odd": "Say 水"}
    texts = spoken | {"beep": "[a beep]", "silence/1": "(1 second of silence)"}
    for name in texts:
        write_g722(share / f"asterisk/sounds/en_US_f_Allison/{name}.g722", 0 if "silence" in name else 0.3)
    lines = ["; A comment", "", *(f"{name}: {text}" for name, text in texts.items()), "lost: No recording."]
    listing = share / "doc/asterisk-core-sounds-en/core-sounds-en.txt.gz"
    listing.parent.mkdir(parents=True)
    listing.write_bytes(gzip.compress("\n".join(lines).encode()))

    call(folder, "./prepare.sh", "--aligner-steps", 1, "--vocoder-steps", 0)
    data = tmp_path / "data"
    kept = {cut.id: transcript(cut) for cut in read_cuts(data / "corpus/cuts.jsonl.gz")}
    assert kept == {name.replace("/", "_"): text for name, text in spoken.items()}
    audio, rate = soundfile.read(data / "recordings/wavs/digits/1.wav")
    assert (len(audio), rate, np.abs(np.fft.rfft(audio)).argmax()) == (16000, 16000, 440)
    with (data / "corpus/rejected.tsv").open() as file:
        assert [row["cause"] for row in csv.DictReader(file, delimiter="\t")] == [
            *["not speech"] * 2,
            "audio not found",
        ]
    assert "odd\tleft out: espeak's voice 'en-us' cannot read" in (data / "aligned/suspects.tsv").read_text("utf-8")
    page = (data / "corpus.html").read_text("utf-8")
    assert "Not speech: 2" in page and "Say 水" in page and page.count("<audio") == 6
    assert "? " in (data / "lang/tokens.txt").read_text("utf-8")
    assert (folder / "local/everyday_test.txt").is_file()

    held_out = {path: path.read_bytes() for path in data.glob("cuts/cuts_[tv][ea]*")}
    assert "train: 1 cuts" in call(folder, "./prepare.sh", "--minutes", 0.01, "--stop-stage", 1)
    assert len(held_out) == 2 and all(path.read_bytes() == content for path, content in held_out.items())


def test_a_package_is_unpacked_only_if_its_checksum_is_right(tmp_path):
    miniatures.write_lines(tmp_path / "usr/prompt.txt", ["hello"])
    call(tmp_path, "bash", "-c", "tar -cJf data.tar.xz usr && ar rc a_1_all.deb data.tar.xz")
    checksum = hashlib.sha256((tmp_path / "a_1_all.deb").read_bytes()).hexdigest()
    unpack = ("bash", "-ec", 'source "$0"; unpack_debian_packages out a/a/a_1_all.deb "$1"')
    library = EGS.parent / "tts_core/shell/debian.sh"
    assert "is damaged" in call(tmp_path, *unpack, library, "0" * 64, status=1)
    assert not (tmp_path / "out").exists()
    call(tmp_path, *unpack, library, checksum)
    assert (tmp_path / "out/usr/prompt.txt").read_text() == "hello\n"
    (tmp_path / "out/usr/prompt.txt").rename(tmp_path / "out/usr/mine.txt")
    call(tmp_path, *unpack, library, checksum)
    assert sorted(path.name for path in tmp_path.glob("out*/usr/*")) == ["mine.txt", "prompt.txt"]


def test_the_everyday_sentences_for_choosing_settings_are_not_those_of_the_test():
    test, valid = ((RECIPE / f"local/everyday_{name}.txt").read_text().splitlines() for name in ("test", "valid"))
    assert (len(test), len(valid), len({*test, *valid})) == (48, 40, 88)


def test_the_language_of_the_custom_recipe_reaches_the_front_end_and_the_recogniser(tmp_path):
    folder, metadata = copy_of("custom/f5_tts", tmp_path / "f5"), tones.write_corpus(tmp_path / "voice", 4)
    call(folder, "./prepare.sh", "--metadata", metadata, "--language", "none", "--stop-stage", 1)

    def text_settings(*options):
        call(folder, "./prepare.sh", "--stage", 3, "--stop-stage", 3, *options)
        return list(json.loads((tmp_path / "data/lang/text.json").read_text()).values())

    assert text_settings() == ["char", "none", True, "en-us"]
    assert text_settings("--language", "tr", "--frontend", "byte") == ["byte", "tr", True, "tr"]
    assert text_settings() == ["byte", "tr", True, "tr"]
    assert text_settings("--language", "nb-NO") == ["espeak", "none", False, "nb"]
    traced = call(folder, "bash", "-x", "./run.sh", "--stage", 5, "--sentences", metadata, status=1)  # with no outputs
    assert re.search(r"tts-core score .* --language no ", traced)
