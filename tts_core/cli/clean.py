from tts_core.tasks.cleaner.config import CleanFlags
from tts_core.tasks.cleaner.marks import LEVEL, ROOM

Flags = CleanFlags


def run(flags: Flags) -> None:
    from tts_core.tasks.cleaner.corpus import clean_corpus

    counts = clean_corpus(flags)
    if counts[ROOM]:
        print(
            f"Took noise and echo out of {counts[ROOM]} of {counts.total()} clips, in copies under {flags.output_dir}"
        )
    if counts[LEVEL]:
        print(f"Evened out the level of {counts[LEVEL]} of {counts.total()} clips, in copies under {flags.output_dir}")
    if not counts[ROOM] + counts[LEVEL]:
        print("The recordings need no cleaning")
