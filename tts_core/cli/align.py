from collections import Counter

from tts_core.base.files import check_not_overwritten
from tts_core.tasks.aligner.config import AlignFlags

Flags = AlignFlags
_SUSPECTS_SHOWN = 5
_NOTES_SHOWN = 10


def run(flags: Flags) -> None:
    from tts_core.tasks.aligner.run import align_corpus

    check_not_overwritten(flags.manifest_dir, [flags.output_dir])
    ranked = align_corpus(flags)
    print("The transcripts that fit their audio worst, by their misfit above the median:")
    for suspect in ranked[:_SUSPECTS_SHOWN]:
        print(f"  {suspect.misfit:5.1f}  {suspect.id}  {suspect.text[:70]}")
    for note, count in Counter(suspect.note for suspect in ranked if suspect.note).most_common(_NOTES_SHOWN):
        print(f"{count} of {len(ranked)} cuts {note}")
    print(f"All are ranked in {flags.output_dir / 'suspects.tsv'}")
