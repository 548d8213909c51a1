"""The verdicts on a corpus and on a scored voice."""

import json
import re

import pytest
import soundfile

from tests import tones
from tests.evaluate.browser import fits_a_phone, opened
from tests.syllables import RATE, in_room, syllables, with_noise
from tts_core.base.tsv import write_tsv
from tts_core.data.manifests import SPLITS, manifest_path, write_lines
from tts_core.evaluate.verdicts import Finding, Verdict, read_verdict
from tts_core.evaluate.voice_verdict import judge_voice
from tts_core.tasks.aligner.suspects import Suspect

STEADY, FAST, LOST = [5, 7, 3, 9, 12, 6], [3, 3, 3, 4, 5, 6], [3, 3, 3, 3, 4, 44]


def write_cuts(folder, clips, speakers=None, **custom):
    cuts = []
    folder.mkdir()
    for number, samples in enumerate(clips):
        soundfile.write(path := folder / f"{number}.wav", samples, RATE)
        recording = {"sources": [{"type": "file", "source": str(path)}], "sampling_rate": RATE}
        said = {"text": "Hello.", "speaker": speakers[number] if speakers else None}
        times = {"start": 0, "duration": len(samples) / RATE}
        cuts.append({"id": f"u{number}", **times, "recording": recording, "supervisions": [said], "custom": custom})
    for split in SPLITS:
        write_lines(
            manifest_path(folder, split), (json.dumps(cut).encode() + b"\n" for cut in cuts if split == "train")
        )


@pytest.fixture
def judge(tmp_path):
    def judge(clips, *flags, frames=STEADY, speakers=None):
        write_cuts(tmp_path / "cuts", clips, speakers)
        tokens = [[" ", 90], ["ˈ", 3], *zip("abcdef", frames, strict=True)]
        write_cuts(tmp_path / "aligned", clips, speakers, token_frames=tokens)
        write_tsv(tmp_path / "aligned/suspects.tsv", Suspect._fields, [Suspect(0, "u", "", "", "", 0, 1)] * len(clips))
        tones.command("corpus-page", "--data-dir", tmp_path, "--quality", False, "--train-anyway", False, *flags)
        verdict = read_verdict(tmp_path / "verdict.json")
        return verdict.grade, [each.topic for each in verdict.findings]

    return judge


def dry(count=6):
    return [syllables(seed) for seed in range(count)]


@pytest.mark.parametrize("frames", [STEADY, FAST])
def test_a_dry_corpus_gets_no_warning(judge, frames):
    assert judge(dry(), frames=frames) == ("good", [])


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda clip, _: with_noise(clip, 15), ("fair", ["noise"])),
        (lambda clip, _: in_room(clip, 0.4), ("fair", ["echo"])),
        (lambda clip, _: in_room(clip, 1.0), ("poor", ["echo"])),
        (lambda clip, number: clip / (1 + 7 * (number % 2)), ("fair", ["levels"])),
    ],
)
def test_a_fault_is_named_in_the_log_and_on_the_page(judge, change, expected, tmp_path, capsys):
    assert judge([change(clip, number) for number, clip in enumerate(dry())]) == expected
    [finding] = read_verdict(tmp_path / "verdict.json").findings
    assert finding.advice in capsys.readouterr().out and finding.text in (tmp_path / "corpus.html").read_text()


def test_a_failed_alignment_stops_unless_the_user_insists(judge, tmp_path, capsys):
    with pytest.raises(SystemExit, match="1"):
        judge(dry(), frames=LOST)
    assert re.search("^error: .*--train-anyway True", capsys.readouterr().err)
    assert "cannot give a usable voice" in (tmp_path / "corpus.html").read_text()
    tones.command("corpus-page", "--data-dir", tmp_path, "--quality", False, "--train-anyway", True)
    assert read_verdict(tmp_path / "verdict.json").grade == "hopeless"


def test_a_new_model_needs_more_than_seconds(judge, tmp_path):
    (tmp_path / "start.json").write_text('{"kind": "scratch"}')
    assert judge(dry()) == ("poor", ["amount"])


def test_the_page_names_a_speakers_fault_and_plays_clips_before_and_after_cleaning(judge, tmp_path):
    clips = dry(12)
    write_cuts(tmp_path / "cleaned", [clip[:RATE] for clip in clips], cleaned="room")
    clips[7:] = [with_noise(clip, 20 - number) for number, clip in enumerate(clips[7:])]
    assert judge(clips, speakers=["anna"] * 7 + ["<b>ob"] * 5) == ("fair", ["noise"])
    with opened(tmp_path / "corpus.html") as page:
        assert re.search("Speaker <b>ob: There is noise.*Cleaning has reduced it", page.inner_text("#verdict"))
        assert page.locator("#sound tbody th").all_inner_texts() == ["all", "anna", "<b>ob"]
        assert page.locator("#sound .track b").all_inner_texts() == [
            "The best clip",
            "A typical clip",
            "The worst clip",
        ]
        page.wait_for_function("[...document.querySelectorAll('audio')].every(audio => audio.duration)")
        durations_s = page.locator("audio").evaluate_all("all => all.map(audio => audio.duration)")
        assert durations_s[1::2] == pytest.approx([1] * 3, abs=0.2) and min(durations_s[::2]) > 2
        assert page.locator("audio").last.get_attribute("aria-label") == "u11, after cleaning"
        assert fits_a_phone(page)


def test_what_is_no_speech_is_found_by_its_predicted_quality(judge, with_distillmos):
    assert judge(dry(1), "--quality", True) == ("fair", ["quality"])


def scores(cer, quality, floor=None, recording=None, failed=0, **parts):
    references = {"floor": floor, "recording": recording or floor, "original": None}
    rows = {name: pair and {"cer": pair[0], "quality": pair[1]} for name, pair in references.items()}
    counts = {"ok": 12 - failed, "failed": failed}
    return {"cer": cer, "quality": quality, **rows, "counts": counts, "by_speaker": parts, "by_language": {}}


@pytest.mark.parametrize(
    ("overview", "expected"),
    [
        (scores(0.04, 3.8, (0.02, 4.2)), None),
        (scores(0.04, 3.8), None),
        (scores(0.45, None, (0.4, None)), None),
        (scores(1.29, 2.0, (0.37, 2.1)), "129% .* 37% .*cause is the recordings"),
        (scores(0.05, 2.6, (0.02, 4.2)), "2.6 of 5, against 4.2 .*too little training"),
        (scores(0.05, 2.2, (0.03, 2.3), (0.02, 4.2)), "cause is the vocoder"),
        (scores(0.5, 3.0, (0.02, 3.5), failed=6), "6 of the outputs failed"),
        (scores(0.9, 3.0), "hard to understand"),
        (scores(0.1, 4, (0, 4), a=scores(0, 4, (0, 4)), b=scores(0.3, 4, (0, 4))), "^Part of .* Speaker b: "),
    ],
)
def test_a_voice_far_worse_than_its_floor_is_called_that(overview, expected):
    verdict = judge_voice(overview)
    assert verdict.grade == ("poor" if expected else "good")
    assert re.search(expected or "no grave fault", " ".join(verdict.lines()))


def test_a_voice_is_not_called_good_because_its_floor_is_not_understood_either():
    assert judge_voice(scores(0.95, 3, (0.9, 3))).grade == "fair"


def test_a_fault_of_the_corpus_is_the_likely_cause():
    corpus = Verdict("poor", "", [Finding("echo", "poor", "It echoes.", "Record again.")])
    assert judge_voice(scores(1.29, 2.0, (0.37, 2.1)), corpus).lines()[-1].endswith("It echoes. Record again.")
