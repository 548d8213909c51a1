from dataclasses import dataclass, field

from tts_core.base.errors import require
from tts_core.cli import import_corpus
from tts_core.segment.config import SegmentConfig


@dataclass(frozen=True)
class Flags(import_corpus.Flags):
    """Import a corpus as import-corpus does, and cut its long recordings into sentences of 2 to 20 s.

    Their words come from a .txt, .srt or .vtt file beside each, from the table, or else from a recogniser.
    """

    segment: SegmentConfig = field(default_factory=SegmentConfig)


def run(flags: Flags) -> None:
    from tts_core.data.corpus.locate import walk_files
    from tts_core.segment.sources import Source, find_sources
    from tts_core.segment.table import check_uncorrected, write_table

    rows, finder = import_corpus.read_rows(flags)
    is_plain_folder = flags.metadata.is_dir() and not (flags.metadata / "wav.scp").exists()
    files = list(walk_files(flags.metadata, flags.output_dir)) if is_plain_folder else []
    entries = find_sources(rows, finder, files, flags.segment, flags.encoding)
    sources = [entry for entry in entries if isinstance(entry, Source)]
    table, needs_table = flags.output_dir / "transcripts.tsv", not all(source.has_words for source in sources)
    if needs_table:
        check_uncorrected(table)
    parts = {}
    if sources:  # a corpus of clips needs neither the extra nor a model
        for module in ("anyascii", "pysubs2", "rapidfuzz"):
            require(module, "segment")
        from tts_core.segment.corpus import segment_sources

        parts = segment_sources(sources, flags.segment, flags.encoding, flags.output_dir / ".segment-cache")
    rows = [row for entry in entries for row in (parts[entry] if isinstance(entry, Source) else [entry])]
    cuts = import_corpus.write_corpus(flags, rows, finder)
    if needs_table:
        write_table(table, cuts)
        print(
            f"A recogniser wrote transcripts. Correct them in {table}, then name that table instead of the recordings."
        )
