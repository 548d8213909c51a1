import json
from contextlib import nullcontext
from dataclasses import dataclass, field

import pytest
import torch
from lhotse import MonoCut, SupervisionSegment

from tts_core.base.errors import UserError
from tts_core.infer.loop import InferConfig, infer
from tts_core.infer.request import Request, Result
from tts_core.runtime.distributed import World


@dataclass
class Noise:
    """A synthesizer that says a tenth of a second of noise a letter."""

    fingerprint: str = "a"
    batches: list = field(default_factory=list)

    def cost(self, request):
        return len(request.text)

    def __call__(self, requests, generators):
        self.batches.append([request.id for request in requests])
        results = []
        for request, generator in zip(requests, generators, strict=True):
            if request.text == "crash":
                raise RuntimeError("no luck")
            audio = torch.rand(100 * len(request.text), generator=generator)
            speech = audio * torch.nan if request.text == "nan" else audio
            results.append(Result(speech, 1000, companions={"floor": audio}, arrays={"mel": audio}))
        return results


def requests(*texts):
    return [Request(f"r{number}", text) for number, text in enumerate(texts)]


def made(folder, batch, synthesizer=None, **options):
    synthesizer = synthesizer or Noise()
    infer(synthesizer, batch, InferConfig(folder, **options), World())
    return synthesizer.batches


def test_batches_go_by_cost_and_results_by_the_input(tmp_path):
    assert made(tmp_path, requests("a", "ccc", "bb"), batch_size=2) == [["r1", "r2"], ["r0"]]
    rows = [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]
    assert [(row["id"], row["text"], row["status"], row["duration"]) for row in rows] == [
        ("r0", "a", "ok", 0.1),
        ("r1", "ccc", "ok", 0.3),
        ("r2", "bb", "ok", 0.2),
    ]


def test_an_output_depends_on_the_seed_and_the_id_but_not_on_the_batch(tmp_path):
    for name, options in {"one": {"batch_size": 1}, "all": {}, "seeded": {"seed": 1}}.items():
        made(tmp_path / name, requests("aa", "aa"), **options)
    one, both, seeded = ((tmp_path / name / "r1.wav").read_bytes() for name in ("one", "all", "seeded"))
    assert one == both != seeded
    assert one != (tmp_path / "one/r0.wav").read_bytes()


def test_a_rerun_makes_only_what_is_missing_changed_or_made_otherwise(tmp_path):
    batch = requests("a", "b", "c", "d", "e")
    made(tmp_path, batch)
    with (tmp_path / ".journal/rank-0.jsonl").open("a") as journal:
        journal.write('\n["half a li')
    assert made(tmp_path, batch) == []
    (tmp_path / "r0.wav").unlink()
    (tmp_path / "r1.wav").write_bytes(b"RIFF")
    (tmp_path / "floor/r2.wav").unlink()
    batch[3] = Request("r3", "x")
    assert made(tmp_path, batch) == [["r0", "r1", "r2", "r3"]]
    assert len(made(tmp_path, batch, Noise("other"))[0]) == 5
    assert len(made(tmp_path, batch, seed=1)[0]) == 5
    assert len(made(tmp_path, batch)[0]) == 5  # the files on disk are no longer those of the first settings


def test_a_failure_spares_the_other_requests_and_writes_no_audio(tmp_path):
    report = infer(Noise(), requests("fine", "nan", "crash"), InferConfig(tmp_path), World())
    assert [row["status"] for row in report.rows] == ["ok", "failed", "failed"]
    assert "NaN" in report.rows[1]["error"] and report.rows[2]["error"] == "RuntimeError: no luck"
    assert [path.name for path in tmp_path.glob("*.wav")] == ["r0.wav"]


def test_a_request_that_now_fails_loses_its_old_files(tmp_path):
    made(tmp_path, requests("fine", "good"), save_arrays=True)
    (tmp_path / "floor/.partial-0123abcd-r9.wav").touch()
    made(tmp_path, requests("fine", "crash"), save_arrays=True)
    files = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*r?.*")}
    assert files == {"r0.wav", "floor/r0.wav", "mel/r0.npy"}


@pytest.mark.parametrize("name", ["r1.wav", "floor/r1.wav", "results.jsonl"])
@pytest.mark.parametrize("text", ["fine", "crash"])
def test_a_file_of_the_users_is_neither_overwritten_nor_deleted(tmp_path, name, text):
    if name != "results.jsonl":
        made(tmp_path, requests("fine"))
    (tmp_path / name).write_text('{"id": "r1", "text": "mine"}')
    is_in_the_way = text == "fine" or "/" not in name
    with pytest.raises(UserError, match=f"{name} was not made by tts-core") if is_in_the_way else nullcontext():
        made(tmp_path, requests("fine", text))
    assert "mine" in (tmp_path / name).read_text()


@pytest.mark.parametrize("ids", [["../up"], ["a/b"], [""], [".hidden"], ["x" * 300], ["a\n"], ["a", "a"], ["a", "A"]])
def test_unsafe_and_repeated_ids_are_refused_before_anything_is_written(tmp_path, ids):
    with pytest.raises(UserError, match=r"cannot be a file name|the same id"):
        made(tmp_path / "out", [Request("good", "a"), *(Request(name, "a") for name in ids)])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["voice.wav", "prompt/voice.wav"])
def test_a_prompt_is_never_overwritten(tmp_path, name):
    with pytest.raises(UserError, match="could overwrite the recording"):
        made(tmp_path, [Request("voice", "a"), Request("b", "a", tmp_path / name, "hello")])


def test_outputs_of_requests_that_are_gone_are_deleted_but_nothing_of_the_users(tmp_path):
    made(tmp_path, requests("a", "secret", "c", "d"), save_arrays=True)
    for name in ("r2.wav", "floor/r3.wav", "mine.wav", "floor/mine.wav"):
        (tmp_path / name).write_text("the user's")
    batch = [*requests("a"), Request("new", "e", prompt_audio=tmp_path / "r3.wav")]
    assert made(tmp_path, batch, save_arrays=True) == [["new"]]
    left = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.stem in ("r1", "r2", "r3", "mine")}
    assert left == {"r2.wav", "r3.wav", "floor/r3.wav", "mine.wav", "floor/mine.wav"}
    assert "secret" not in (tmp_path / ".journal/rank-0.jsonl").read_text()
    assert made(tmp_path, batch, save_arrays=True) == []
    with pytest.raises(UserError, match=r"r2\.wav was not made by tts-core"):
        made(tmp_path, requests("a", "b", "c"))


def test_files_that_only_a_list_of_results_names_are_not_deleted(tmp_path):
    (tmp_path / "results.jsonl").write_text('{"id": "theirs", "text": "a", "status": "ok"}')
    (tmp_path / "theirs.wav").write_text("another system's")
    made(tmp_path, requests("a"))
    assert (tmp_path / "theirs.wav").exists()


def test_the_outputs_of_another_list_stay(tmp_path):
    out, one, two = tmp_path / "out", tmp_path / "one.jsonl", tmp_path / "two.jsonl"

    def after(source, *names):
        made(out, [Request(name, "a") for name in names], source=source)
        return "".join(sorted(path.stem for path in out.glob("*.wav")))

    assert after(one, "a", "b", "c") == "abc"
    assert after(two, "c", "d") == "abcd"
    assert after(one, "a") == "acd"
    assert after(one, "e") == "acde"  # a script that writes each chapter's list to the same file


def test_copies_of_recordings_go_even_if_the_whole_list_is_new(tmp_path):
    class WithRecording(Noise):
        def __call__(self, requests, generators):
            return [Result(torch.zeros(9), 1000, companions={"recording": torch.zeros(9)}) for _ in requests]

    for name in "ab":
        made(tmp_path, [Request(name, "a")], WithRecording())
    assert [path.stem for path in tmp_path.rglob("*.wav")] == ["b", "b"]


def test_results_name_the_speaker_and_the_language_of_a_cut(tmp_path):
    cut = MonoCut("c", 0, 1, 0, [SupervisionSegment("c", "c", 0, 1, language="de", speaker="anna")])
    made(tmp_path, [Request("a", "a", reference_audio=cut), Request("b", "crash", reference_audio=cut), *requests("c")])
    rows = [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]
    assert [(row.get("speaker"), row.get("language")) for row in rows] == [("anna", "de"), ("anna", "de"), (None, None)]
