import json
import math
import random

from tests import tones
from tts_core.base.tsv import read_tsv
from tts_core.data.corpus.rows import KEPT
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts
from tts_core.tasks.aligner.config import AlignFlags
from tts_core.tasks.aligner.corpus import AlignedPiece
from tts_core.tasks.aligner.run import _write_without_misfits
from tts_core.tasks.aligner.suspects import MISFIT, POOR_FIT, Suspect, judged

SWAPPED = {"u0", "u1", "u2", "u3"}


def ids(folder):
    return {split: [cut.id for cut in read_cuts(manifest_path(folder, split))] for split in SPLITS}


def notes(scores, held_out=()):
    suspects = [Suspect(score, str(score), "", "", "", 0, 1) for score in scores]
    return {each.id: each.note for each in judged(suspects, {each.id for each in suspects} - {*held_out}) if each.note}


def test_swapped_transcripts_are_left_out_of_training_unless_they_are_kept(tone_data, tmp_path):
    every = ids(tone_data / "fbank")
    assert ids(tone_data / "aligned") == every  # with --keep-misfits True
    inputs = ("--manifest-dir", tone_data / "fbank", "--tokens", tone_data / "lang/tokens.txt")
    tones.command("align", *inputs, "--output-dir", tmp_path, "--max-steps", 120, "--max-duration", 15)
    assert ids(tmp_path) == every | {"train": [name for name in every["train"] if name not in SWAPPED]}
    listed = {row["id"]: row["note"] for row in read_tsv(tmp_path / "suspects.tsv")}
    assert {name for name, note in listed.items() if note == MISFIT} == SWAPPED & set(every["train"]) != set()


def test_a_misfit_that_the_user_has_marked_to_keep_is_only_in_doubt(tmp_path):
    def line(name):
        said = {"custom": {KEPT: True}} if name == "kept" else {}
        return json.dumps({"id": name, "duration": 1, "supervisions": [said]}).encode() + b"\n"

    misfits = {"kept": 20, "swapped": 20, "a": 0, "b": 0, "c": 0}
    piece = AlignedPiece(list(map(line, misfits)), [Suspect(n, name, "", "", "", 0, 1) for name, n in misfits.items()])
    flags = AlignFlags(manifest_dir=tmp_path, tokens=tmp_path, output_dir=tmp_path)
    ranked = _write_without_misfits({"train": [piece], "valid": [], "test": []}, flags)
    assert [each.note for each in ranked[:2]] == [POOR_FIT, MISFIT]
    assert [cut["id"] for cut in read_cuts(manifest_path(tmp_path, "train")).entries()] == ["kept", "a", "b", "c"]


def test_outliers_are_judged_against_the_corpus():
    rng = random.Random(0)
    tight, varied = ([rng.uniform(-spread, spread) - 3 for _ in range(200)] for spread in (2, 12))
    assert notes(tight) == notes(varied) == {}
    assert notes([*tight, 3, 9, 10], held_out=["10"]) == {"3": POOR_FIT, "9": MISFIT, "10": POOR_FIT}
    assert notes([*varied, 10, 60]) == {"60": MISFIT}


def test_a_cut_that_could_not_be_aligned_keeps_its_cause():
    unaligned = Suspect(math.inf, "a", "left out: more tokens than frames", "", "", 0, 1)
    assert judged([unaligned], {"a"}) == [unaligned]
