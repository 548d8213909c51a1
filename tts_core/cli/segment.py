from dataclasses import dataclass, field, replace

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
    from tts_core.segment.corrections import Corrections
    from tts_core.segment.sources import Source, find_sources
    from tts_core.segment.table import TABLE, Ledger, earlier_losses, is_own_table

    table, table_encoding = flags.output_dir / TABLE, "utf-8-sig"
    ledger = Ledger.read(table)
    folder = ledger.folder(table) if table.exists() and flags.metadata.resolve() == table.resolve() else None
    if folder:  # the table stands for its folder, which may have gained recordings
        table_encoding, flags = flags.encoding, replace(flags, metadata=folder, encoding=ledger.encoding)
    rows, finder = import_corpus.read_rows(flags)
    is_plain_folder = flags.metadata.is_dir() and not (flags.metadata / "wav.scp").exists()
    files = list(walk_files(flags.metadata, flags.output_dir)) if is_plain_folder else []
    entries = find_sources(rows, finder, files, flags.segment, flags.encoding)
    corrections, losses = None, earlier_losses(flags.metadata, flags.output_dir)
    has_wordless = any(isinstance(entry, Source) and not entry.has_words for entry in entries)
    if has_wordless or (is_plain_folder and is_own_table(table) and table.exists()):
        corrections = Corrections(table, table_encoding, flags.metadata, entries, finder, keep_all=bool(folder))
        entries, losses = corrections.entries, corrections.losses()
    parts = {}
    if sources := [entry for entry in entries if isinstance(entry, Source)]:  # clips need neither the extra nor a model
        for module in ("anyascii", "rapidfuzz"):
            require(module, "segment")
        from tts_core.segment.corpus import segment_sources

        parts = segment_sources(sources, flags.segment, flags.encoding, flags.output_dir / ".segment-cache")
    rows = [row for entry in entries for row in (parts[entry] if isinstance(entry, Source) else [entry])]
    cuts = import_corpus.write_corpus(flags, rows, finder, losses)
    if corrections and corrections.update_table(cuts, flags.encoding):
        print(f"A recogniser wrote transcripts. Correct them in {table}, and run the same command again.")
