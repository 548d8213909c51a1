import json
import shutil
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

import pytest
import soundfile
import torch
from lhotse import Recording, SupervisionSegment

from tests import vowels
from tests.evaluate.browser import fits_a_phone, opened, playing_after_starting_all
from tts_core.audio.io import write_wav
from tts_core.cli.main import main
from tts_core.data.manifests import write_cuts
from tts_core.evaluate import report


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed((folder / "report.html").read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if data.strip():
            self.texts.append((self.lasttag, data.strip()))

    def inside(self, wanted):
        return [text for tag, text in self.texts if tag == wanted]


@pytest.fixture(scope="module")
def asr(tiny_model):
    return str(tiny_model(always_a=True))


@pytest.fixture
def score(tmp_path, asr):
    def score(rows, wavs, *flags):
        lines = [json.dumps({"status": "ok", "duration": 0.2, **row}) for row in rows]
        (tmp_path / "results.jsonl").write_text("\n".join(lines))
        for name in wavs:
            write_wav(tmp_path / f"{name}.wav", 0.1 * torch.randn(4800), 24000)
        main(["score", str(tmp_path), "--asr", asr, "--device", "cpu", *flags])
        return json.loads((tmp_path / "score.json").read_text())

    return score


def test_failed_missing_and_unreadable_outputs_are_all_errors(score, tmp_path, capsys):
    (tmp_path / "junk.wav").write_text("not audio")
    rows = [
        {"id": "good", "text": "A."},
        {"id": "cut", "text": "a b c d", "status": "truncated"},
        {"id": "stale", "text": "a", "status": "failed", "error": "NaN"},
        {"id": "gone", "text": "a"},
        {"id": "junk", "text": "a"},
        {"id": "wordless", "text": "..."},
    ]
    result = score(rows, ["good", "cut", "stale"], "--batch-size", "2")
    assert (result["wer"], result["cer"]) == (6 / 8, 9 / 11)
    assert (result["mean_wer"], result["mean_cer"]) == pytest.approx((3.75 / 5, (3 + 6 / 7) / 5))
    assert (result["num_utterances"], result["floor"], result["speaker_similarity"]) == (5, None, None)
    assert result["counts"] == {"ok": 1, "truncated": 1, "failed": 1, "missing": 2}
    assert [row["hypothesis"] for row in result["utterances"]] == ["A", "A", "", "", ""]
    assert Page(tmp_path).inside("h3") == ["stale", "gone", "junk", "cut", "good"]
    printed = capsys.readouterr()
    assert "75.00%" in printed.out and str(tmp_path / "report.html") in printed.out
    assert "gone.wav" in printed.err and "1 of 6 texts have no words" in printed.err


def test_an_output_is_read_in_its_own_format(score, tmp_path):
    soundfile.write(tmp_path / "x.flac", 0.1 * torch.randn(4800).numpy(), 24000)
    assert score([{"id": "x", "text": "a", "format": "flac"}], [])["wer"] == 0


def test_only_listed_floors_count(score):
    rows = [
        {"id": "x", "text": "a", "companions": ["floor"]},
        {"id": "lost", "text": "a b c", "companions": ["floor"]},
        {"id": "stale", "text": "b"},
    ]
    floor = score(rows, ["x", "lost", "stale", "floor/x", "floor/stale"])["floor"]
    expected = {"wer": 3 / 4, "cer": 5 / 6, "mean_wer": 0.5, "mean_cer": 0.5, "num_utterances": 2}
    assert floor.items() >= expected.items() and floor["intervals"]["wer"] == [0, 1]


def test_speaker_similarity(score, tiny_model, tmp_path):
    tone = torch.sin(torch.arange(3000) * 0.1)
    for name in ("same", "prompt/same", "prompt/other", "prompt/stale"):
        write_wav(tmp_path / f"{name}.wav", tone, 24000)
    rows = [{"id": name, "text": "a", "companions": ["prompt"]} for name in ("same", "other", "lost")]
    model = str(tiny_model("Wav2Vec2ForXVector"))
    result = score([*rows, {"id": "stale", "text": "a"}], ["other", "lost", "stale"], "--speaker-model", model)
    same, other, *rest = (row["speaker_similarity"] for row in result["utterances"])
    assert same == pytest.approx(1) and other < 0.999 and rest == [None, None]
    assert result["speaker_similarity"] == pytest.approx((same + other) / 2)


def test_markup_stays_text_and_links_lead_to_the_files(score, tmp_path):
    name, text = "a&amp; #1 %20 'é'", "<script>a</script> {{ 7*7 }}"
    rows = [
        {"id": name, "text": text, "companions": ["floor", "prompt"]},
        {"id": "b", "text": "b", "status": "failed", "error": "<script>"},
    ]
    score(rows, [name, f"floor/{name}", f"prompt/{name}"])
    page = Page(tmp_path)
    assert not page.inside("script") and text in page.inside("p") and name in page.inside("h3")
    assert "seven" in page.inside("del")
    links = [(tag, tmp_path / unquote(urlsplit(attrs["src"]).path)) for tag, attrs in page.tags if "src" in attrs]
    assert [tag for tag, _ in links] == ["audio", "audio", "audio", "img", "img"]
    assert all(path.is_file() for _, path in links)


def test_the_report_keeps_the_worst_rows_and_says_so(score, tmp_path, monkeypatch):
    rows = [{"id": "best", "text": "a"}, {"id": "worst", "text": "b"}]
    score(rows, ["best", "worst"])
    monkeypatch.setattr(report, "MAX_ROWS", 1)
    assert len(score(rows, [])["utterances"]) == 2
    assert Page(tmp_path).inside("h3") == ["worst"]
    assert "The worst 1 of 2" in (tmp_path / "report.html").read_text()
    assert [path.name for path in (tmp_path / report.PICTURES).iterdir()] == ["output-worst.jpg"]


def test_errors_that_matter_come_first(score, tmp_path):
    rows = [
        {"id": "one-word", "text": "b"},
        {"id": "excused", "text": "b c d e f", "companions": ["recording"]},  # its recording is misheard alike
        {"id": "sentence", "text": "a b c d"},
    ]
    score(rows, ["one-word", "excused", "recording/excused", "sentence"])
    assert Page(tmp_path).inside("h3") == ["sentence", "one-word", "excused"]


def test_spectrograms_have_axes_and_words(score, tmp_path):
    words = [{"text": "<i>", "start_s": 0.1}, {"text": "late", "start_s": 9}]
    score([{"id": "x", "text": "a", "words": words}, {"id": "y", "text": "a", "words": [1]}], ["x", "y"])
    page = Page(tmp_path)
    assert {"0 s", "4 kHz", "<i>"} <= set(page.inside("span")) and "late" not in page.inside("span")
    assert any(attrs.get("style", "").startswith("left: 10px") for _, attrs in page.tags)


GOOD = '{"id": "a", "text": "a", "status": "ok"}\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "results.jsonl does not exist"),
        ("\n", "is empty"),
        (GOOD + GOOD[:20], "line 2 is damaged"),
        (GOOD + "[]", "line 2: expected an object"),
        (GOOD + GOOD, "line 2: the id 'a' is used twice"),
        (GOOD.replace('"a"', '"../a"', 1), "not a safe file name"),
        (GOOD.replace("}", ', "format": "pcm"}'), "the format 'pcm' cannot be scored"),
        (GOOD.replace("ok", "fine"), "the status 'fine'"),
        (GOOD.replace('"text": "a"', '"text": ""'), "nothing to score"),
        pytest.param(GOOD.replace('"text": "', '"text": "' + "a " * 50_000), "over 100,000 characters", id="long"),
    ],
)
def test_a_bad_folder_gets_one_line(tmp_path, asr, capsys, content, message):
    if content:
        (tmp_path / "results.jsonl").write_text(content)
    with pytest.raises(SystemExit, match="1"):
        main(["score", str(tmp_path), "--asr", asr])
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "score.json").exists()


def test_a_browser_plays_an_utterances_tracks_side_by_side_and_one_at_a_time(score, tmp_path):
    companions = ["floor", "recording", "prompt"]
    rows = [{"id": name, "text": text, "companions": companions} for name, text in (("x", "a b c"), ("y", "a"))]
    score(rows, [f"{folder}/{name}" for folder in (".", *companions) for name in "xy"])
    with opened(tmp_path / "report.html") as page:
        players = page.locator("article").first.locator("audio")
        names = [each.get_attribute("aria-label") for each in players.all()]
        assert names == [f"{name} of {page.inner_text('h3')}" for name in ("output", *companions)]
        assert len({each.bounding_box()["y"] for each in players.all()[:3]}) == 1
        assert playing_after_starting_all(players) == [False, False, False, True]
        assert "true recording are subtracted" in page.inner_text("body") and str(tmp_path) not in page.title()
        assert fits_a_phone(page)


def test_each_speaker_is_scored_against_their_own_recordings(score, tmp_path, capsys):
    cuts = []
    for number, (name, pitch_hz) in enumerate([("low", 110), ("<high>", 220)] * 2):
        path = tmp_path / f"data/{number}.wav"
        write_wav(path, torch.from_numpy(vowels.speak("aoi sao", pitch_hz, pitch_hz > 200)), vowels.RATE)
        cuts.append(Recording.from_file(path).to_cut())
        cuts[-1].supervisions = [SupervisionSegment(name, str(number), 0, cuts[-1].duration, speaker=name)]
        shutil.copy(tmp_path / "data/0.wav", tmp_path / f"{number}.wav")  # every output has the low voice
    write_cuts(tmp_path / "data/cuts/cuts.jsonl.gz", cuts)
    echo = {"topic": "echo", "grade": "poor", "text": "The room echoes.", "advice": "Record again."}
    (tmp_path / "data/verdict.json").write_text(json.dumps({"grade": "poor", "summary": "", "findings": [echo]}))
    rows = [{"id": "0", "text": "a", "speaker": "low"}, {"id": "1", "text": "b", "speaker": "<high>"}]
    result = score(rows, [], "--recordings", str(tmp_path / "data/cuts/cuts.jsonl.gz"), "--quality", "False")
    low, high = (result["by_speaker"][name] for name in ("low", "<high>"))
    assert (low["wer"], high["wer"], result["wer"], result["by_language"]) == (0, 1, 0.5, {})
    assert low["voice_similarity"] == pytest.approx(1, abs=1e-3) and high["voice_similarity"] < 0.95
    assert {"low", "<high>"} <= set(Page(tmp_path).inside("th")) and result["verdict"]["grade"] == "poor"
    for shown in (capsys.readouterr().out, (tmp_path / "report.html").read_text()):
        assert "far worse" in shown and "The room echoes." in shown and "2 spoken" in shown and "2 ok" not in shown


def test_numbers_are_spelled_in_each_texts_own_language(score):
    rows = [{"id": code, "text": "21", "language": code} for code in ("deu", "ru", "English")]
    result = score(rows, ["deu", "ru", "English"], "--language", "en", "--quality", "False")
    spelled = ["einundzwanzig", "двадцать один", "twenty one"]
    assert [row["num_characters"] for row in result["utterances"]] == list(map(len, spelled))
    assert list(result["by_language"]) == ["de", "not given", "ru"]
