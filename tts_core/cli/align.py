from statistics import median

from tts_core.base.files import check_not_overwritten
from tts_core.tasks.aligner.config import AlignFlags

Flags = AlignFlags
_SUSPECTS_SHOWN = 5


def run(flags: Flags) -> None:
    from tts_core.tasks.aligner.run import align_corpus

    check_not_overwritten(flags.manifest_dir, [flags.output_dir])
    ranked = align_corpus(flags)
    print(f"The transcripts that fit their audio worst (the median misfit is {median(s.misfit for s in ranked):.1f}):")
    for suspect in ranked[:_SUSPECTS_SHOWN]:
        print(f"  {suspect.misfit:5.1f}  {suspect.id}  {suspect.note or suspect.text[:70]}")
    if left_out := sum(bool(suspect.note) for suspect in ranked):
        print(f"{left_out} cuts could not be aligned, and are left out.")
    print(f"All are ranked in {flags.output_dir / 'suspects.tsv'}")
