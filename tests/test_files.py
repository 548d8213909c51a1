import errno
import resource
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from lhotse import MonoCut

from tests.checkpoint.parts import refusal, tiny_bundle
from tts_core.audio.io import write_wav
from tts_core.base.errors import UserError
from tts_core.base.files import atomic_path, write_text
from tts_core.checkpoint.bundle import write_bundle
from tts_core.data.manifests import write_cuts


@contextmanager
def room_for(num_bytes):
    """The kernel then fails a write as it does on a full disk: with an error that names no file."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (num_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def write_array(path):
    with atomic_path(path) as partial:
        np.save(partial, np.zeros(9999))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("export/model.safetensors", lambda path: write_bundle(path.parent, tiny_bundle())),
        ("a.wav", lambda path: write_wav(path, torch.zeros(9999), 8000)),
        ("a.npy", write_array),
        ("cuts.jsonl.gz", lambda path: write_cuts(path, (MonoCut(str(each**9), 0, 1, 0) for each in range(999)))),
    ],
)
def test_a_full_disk_names_the_file_and_leaves_nothing(tmp_path, name, write):
    with pytest.raises(UserError, match=f"^cannot write {tmp_path / name} .*make room") as caught, room_for(4000):
        write(tmp_path / name)
    assert isinstance(caught.value, OSError) and caught.value.errno in (errno.EFBIG, None)
    assert not list(tmp_path.iterdir())


def test_writing_a_file_deletes_what_a_killed_job_left_of_it_and_nothing_else(tmp_path):
    others = [".partial-0123abcd-b.txt", ".partial-0123abcd-aa.txt", ".partial-notes-a.txt"]
    for name in (".partial-0123abcd-a.txt", *others):
        (tmp_path / name).touch()
    write_text(tmp_path / "a.txt", "")
    assert {path.name for path in tmp_path.iterdir()} == {"a.txt", *others}


def test_two_jobs_may_write_the_same_file_at_once(tmp_path):
    with atomic_path(tmp_path / "a.txt") as partial:
        partial.write_text("first")
        write_text(tmp_path / "a.txt", "second")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["second"]


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("cuts_train.jsonl.gz", "split cuts_train.jsonl.gz"),
        ("cuts_train.jsonl.gz", "features --manifest-dir ."),
        ("cuts_train.jsonl.gz", "align --manifest-dir . --tokens tokens.txt"),
        ("cuts_train.jsonl.gz", "teacher-features --manifest-dir ."),
        ("metadata.csv", "make-digits"),
    ],
)
def test_no_command_overwrites_a_corpus_with_what_it_makes(tmp_path, monkeypatch, capsys, name, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text("mine")
    assert "overwrit" in refusal(capsys, *command.split(), "--output-dir", tmp_path)
    assert (tmp_path / name).read_text() == "mine"
