from tests import tones
from tts_core.base.tsv import write_tsv
from tts_core.data.manifests import manifest_path, read_cuts, write_cuts
from tts_core.tasks.aligner.suspects import MISFIT


def test_a_padded_f5_leaves_out_the_transcripts_that_the_aligner_did(tone_data, tmp_path, monkeypatch):
    monkeypatch.setattr("tts_core.data.screening._MIN_BYTES_TO_REMEMBER", 0)  # as for a large corpus
    wrong, *_ = cuts = list(read_cuts(manifest_path(tone_data / "fbank", "train")))
    for split in ("train", "valid"):
        write_cuts(manifest_path(tmp_path / "fbank", split), cuts[:6])
    flags = "--tokens", tone_data / "lang/tokens.txt", "--max-steps", 1
    tones.train_f5(tmp_path / "fbank", tmp_path / "exp", *flags)
    write_tsv(
        tmp_path / "aligned/suspects.tsv", ("id", "note", "text"), [(wrong.id, MISFIT, wrong.supervisions[0].text)]
    )
    tones.train_f5(tmp_path / "fbank", tmp_path / "exp", *flags)  # the finished run's corpus is still the same
    [line] = (tmp_path / "exp/log/left-out-train.txt").read_text().splitlines()
    assert line.startswith(f"cut {wrong.id}: the transcript does not fit")
