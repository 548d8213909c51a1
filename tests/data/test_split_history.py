"""Held-out sets that stay once a model has trained on them."""

import json
import shutil

import pytest

from tests import tones
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts, write_lines
from tts_core.data.split_history import history_path, note_training


def corpus(count, name="u", text="this is sentence"):
    return {f"{name}{number}": (f"{text} {number}", f"{name}{number}") for number in range(count)}


@pytest.fixture
def split(tmp_path):
    def split(cuts, *flags):
        """`cuts` maps ids to texts and checksums."""
        rows = (
            {
                "id": name,
                "duration": 2 + len(text) / 100,
                "supervisions": [{"text": text}],
                "custom": {"audio_crc32": crc},
            }
            for name, (text, crc) in cuts.items()
        )
        write_lines(tmp_path / "all.jsonl.gz", (json.dumps(row).encode() + b"\n" for row in rows))
        tones.command("split", tmp_path / "all.jsonl.gz", "--output-dir", tmp_path / "cuts", *flags)
        paths = {name: manifest_path(tmp_path / "cuts", name) for name in SPLITS}
        return {name: [cut.id for cut, _ in read_cuts(path).summaries()] for name, path in paths.items()}

    return split


@pytest.mark.parametrize(("count", "flags"), [(99, []), (99, ["--train-minutes", 1]), (4, ["--max-held-out", 0.1])])
def test_an_unchanged_corpus_keeps_its_manifests(split, tmp_path, count, flags):
    before = split(corpus(count), *flags)
    note_training(tmp_path / "fbank")
    assert split(corpus(count), *flags) == before


def test_sizes_can_change_only_before_training_or_with_another_corpus(split, tmp_path):
    split(corpus(60))
    before = split(corpus(60), "--num-test", 9)
    note_training(tmp_path / "fbank")
    assert len(before["test"]) == 9 and split(corpus(60), "--num-test", 3) == before
    assert len(split(corpus(60, "v", "quite another one"), "--num-test", 3)["test"]) == 3


def test_renumbered_files_keep_their_splits_and_a_held_out_text_is_not_trained_on(split, tmp_path):
    cuts = corpus(60)
    before = split(cuts)
    note_training(tmp_path / "fbank")
    shifted = {f"u{int(name[1:]) + 1}": (f"{text}!x", crc) for name, (text, crc) in cuts.items()}
    after = split(shifted | {"again": (cuts[before["test"][0]][0] + "x", "new")})
    assert {name: {shifted[each][1] for each in after[name]} for name in SPLITS} == {n: set(before[n]) for n in SPLITS}


def test_a_trained_split_outlasts_its_folder_and_another_corpus_until_its_history_is_deleted(split, tmp_path):
    before = split(corpus(60))
    note_training(tmp_path / "fbank")
    shutil.rmtree(tmp_path / "cuts")
    split(corpus(60, "v", "quite another one"))
    note_training(tmp_path / "fbank")
    shutil.rmtree(tmp_path / "cuts")
    corrected = {name: (f"{text} indeed", crc) for name, (text, crc) in corpus(200).items()}
    after = split(corrected, "--seed", 1)
    assert [set(after[name]) for name in ("valid", "test")] == [set(before[name]) for name in ("valid", "test")]
    shutil.rmtree(tmp_path / "cuts")
    history_path(tmp_path / "cuts").unlink()
    assert len(split(corrected)["test"]) == 10


def test_manifests_from_before_histories_count_as_trained_on(split, tmp_path):
    before = split(corpus(60))
    (tmp_path / "cuts/.untrained-split").unlink()
    assert split(corpus(60), "--num-test", 9) == before
    shutil.rmtree(tmp_path / "cuts")
    assert split(corpus(60), "--num-test", 9) == before
