"""Preparation and inference, killed midway."""

import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial

import pytest
import torch
from lhotse import CutSet, MonoCut
from lhotse.utils import fastcopy

from tests.ranks import PROCESSES, finish, start
from tts_core.audio.io import read_audio
from tts_core.base.errors import UserError
from tts_core.cli.main import main
from tts_core.data.config import ShardConfig
from tts_core.data.manifests import read_cuts, write_cuts
from tts_core.data.shards import extract_in_shards
from tts_core.infer.loop import InferConfig, infer
from tts_core.infer.request import Request, Result

IDS = [f"cut-{number}" for number in range(450)]


def marking(folder, fatal_id, _device):
    def extract(cuts, archive):
        with (folder / "calls").open("a") as calls:
            calls.write(archive.name)
        for cut in cuts:
            if cut.id == fatal_id:
                os.kill(os.getpid(), signal.SIGKILL)
            yield fastcopy(cut, custom={"shard": archive.name})

    return extract


def extract(folder, fatal_id=None, settings="", num_jobs=1):
    """The shards that it worked on."""
    (folder / "calls").write_text("")
    make = partial(marking, folder, fatal_id)
    extract_in_shards(folder / "in.jsonl.gz", folder / "out.jsonl.gz", make, settings, ShardConfig(num_jobs, "cpu"))
    return (folder / "calls").read_text()


@pytest.fixture
def folder(tmp_path):
    write_cuts(tmp_path / "in.jsonl.gz", (MonoCut(name, 0, 1, 0) for name in IDS))
    return tmp_path


def assert_whole(folder):
    cuts = CutSet.from_file(folder / "out.jsonl.gz")
    assert [(cut.id, cut.shard) for cut in cuts] == [(name, str(number // 100)) for number, name in enumerate(IDS)]
    assert not list(folder.rglob(".partial-*"))


def test_a_killed_extraction_redoes_only_the_unfinished_shards(folder):
    process = PROCESSES.Process(target=extract, args=(folder, "cut-250"))
    process.start()
    assert finish([process]) == [-signal.SIGKILL]
    assert list(folder.rglob(".partial-*")) and not (folder / "out.jsonl.gz").exists()
    assert extract(folder) == "234"
    assert_whole(folder)
    assert extract(folder) == ""
    assert extract(folder, settings="other") == "01234"
    assert extract(folder) == ""  # other manifests may still point into the first shards


def test_shards_that_were_moved_are_made_again_since_they_name_their_archives(folder, tmp_path_factory):
    extract(folder)
    assert extract(shutil.copytree(folder, tmp_path_factory.mktemp("moved") / "data")) == "01234"


def test_the_tasks_of_an_array_do_their_own_shards_and_leave_the_merge(folder, monkeypatch):
    monkeypatch.setenv("TTS_CORE_SHARD", "1/2")
    assert extract(folder) == "13"
    assert not (folder / "out.jsonl.gz").exists()
    monkeypatch.setenv("TTS_CORE_SHARD", "2/2")
    with pytest.raises(UserError, match="I from 0 to N-1"):
        extract(folder)
    monkeypatch.delenv("TTS_CORE_SHARD")
    assert extract(folder) == "024"
    assert_whole(folder)


def test_the_manifests_durations_are_those_of_its_cuts(tmp_path):
    cuts = [MonoCut(name, 0.5, duration, 0) for name, duration in (('"duration": 9,', 1.5), ("b", 2), ("c", 1e-05))]
    write_cuts(tmp_path / "cuts.jsonl.gz", cuts)
    assert list(read_cuts(tmp_path / "cuts.jsonl.gz").durations()) == [1.5, 2, 1e-05]


def test_a_step_that_was_killed_is_not_taken_as_done(tmp_path):
    made, script = tmp_path / "made", "import os, sys; open(sys.argv[1], 'a').write('x'); os.environ.get('DIE') and "
    args = ["once", "--makes", str(made), "--", sys.executable, "-c", script + "os.kill(os.getpid(), 9)", str(made)]
    code = "import sys; from tts_core.cli.main import main; main(sys.argv[1:])"
    assert subprocess.run([sys.executable, "-c", code, *args], env=os.environ | {"DIE": "1"}).returncode == 137
    main(args)
    main(args)
    assert made.read_text() == "xx"


def test_a_step_is_redone_once_its_folder_has_moved(tmp_path, monkeypatch):
    (tmp_path / "old").mkdir()
    for name in ("old", "new"):
        monkeypatch.chdir((tmp_path / "old").rename(tmp_path / name))
        main(["once", "--makes", "made", "--", "bash", "-c", "pwd -P > made"])
        assert (tmp_path / name / "made").read_text().strip() == str(tmp_path / name)


@dataclass
class Noise:
    fatal_id: str | None
    fingerprint = ""

    def cost(self, request):
        return 0

    def __call__(self, requests, generators):
        print(*(f"made {request.id};" for request in requests), flush=True)
        if self.fatal_id in [request.id for request in requests]:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.1 if self.fatal_id else 0)  # so that this rank is still at work when the other dies
        return [Result(torch.rand(100, generator=generator), 1000) for generator in generators]


def speak_on_ranks(folder, size, fatal_id=None):
    speak = partial(infer, Noise(fatal_id), [Request(name, "a") for name in IDS[:12]])
    return finish(start(speak, InferConfig(folder, batch_size=2), size, output=folder.with_name("rank")))


def test_killed_inference_is_finished_by_a_rerun_on_any_ranks(tmp_path):
    assert speak_on_ranks(tmp_path / "broken", 2, "cut-5") == [1, -signal.SIGKILL]
    assert not (tmp_path / "broken/results.jsonl").exists()
    (tmp_path / "broken/cut-1.wav").write_bytes(b"RIFF")
    assert speak_on_ranks(tmp_path / "broken", 1) == [0]
    made = [line.strip() for line in (tmp_path / "rank-0.out").read_text().split(";")]
    assert [line for line in made if line.startswith("made")] == [f"made cut-{number}" for number in (1, 5, 7, 9, 11)]
    assert speak_on_ranks(tmp_path / "whole", 3) == [0, 0, 0]
    for name in IDS[:12]:
        assert torch.equal(*(read_audio(tmp_path / run / f"{name}.wav", 1000) for run in ("broken", "whole")))
    assert (tmp_path / "broken/results.jsonl").read_text() == (tmp_path / "whole/results.jsonl").read_text()


def test_a_killed_rerun_leaves_no_results_of_the_run_before(tmp_path):
    assert speak_on_ranks(tmp_path / "out", 1) == [0]
    shutil.rmtree(tmp_path / "out/.journal")  # as with another model, no output counts as done
    assert speak_on_ranks(tmp_path / "out", 1, "cut-5") == [-signal.SIGKILL]
    assert not (tmp_path / "out/results.jsonl").exists()


def test_inference_says_so_when_rank_0_dies(tmp_path):
    assert speak_on_ranks(tmp_path / "out", 2, "cut-0") == [-signal.SIGKILL, 1]
    output = (tmp_path / "rank-1.out").read_text()
    assert "error: rank 1 stops, since another rank" in output and "Traceback" not in output
