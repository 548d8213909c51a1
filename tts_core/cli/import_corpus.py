from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from tts_core.base.errors import UserError
from tts_core.data.corpus.rows import Row

if TYPE_CHECKING:
    from lhotse.cut import Cut

    from tts_core.data.corpus.locate import AudioFinder

_OUTPUTS = ("cuts.jsonl.gz", "rejected.tsv")


@dataclass(frozen=True)
class Flags:
    """Turn recordings and transcripts into a Lhotse cutset."""

    metadata: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="METADATA")]
    """A table (audio|text, with pipes, tabs, commas or semicolons), JSONL, a folder of audio with a .txt beside
    each, or a Kaldi data folder."""
    output_dir: Annotated[Path, tyro.conf.arg(metavar="DIR")]
    """The folder in which to write cuts.jsonl.gz and rejected.tsv."""
    audio_dir: Annotated[Path | None, tyro.conf.arg(metavar="DIR")] = None
    """Where the audio is, if it is not beside or below the metadata. Subfolders are searched."""
    encoding: Annotated[str, tyro.conf.arg(metavar="NAME")] = "utf-8-sig"
    """The encoding of the metadata, such as cp1252, gb18030 or utf-16."""
    folder_speakers: bool | None = None
    """Whether the subfolders that hold the audio name its speakers. By default they do in a folder of recordings,
    unless they look like sessions or chapters."""
    keep_non_speech: bool = False
    """Keep clips of near silence or steady noise, and those whose transcript is only a note, such as [laughter]. Also
    keep the notes, speakers' labels and time stamps in a clip's .txt."""
    keep_clipped: bool = False
    """Keep clips of which over 1% of the samples are clipped."""


def run(flags: Flags) -> None:
    from tts_core.segment.table import earlier_losses

    write_corpus(flags, *read_rows(flags), earlier_losses(flags.metadata, flags.output_dir))


def read_rows(flags: Flags) -> tuple[list[Row], "AudioFinder"]:
    from tts_core.data.corpus.sources import open_corpus

    if flags.metadata.resolve() in ((flags.output_dir / name).resolve() for name in _OUTPUTS):
        raise UserError(f"{flags.metadata} would be overwritten: choose another --output-dir")
    rows, finder = open_corpus(
        flags.metadata, flags.output_dir, flags.audio_dir, flags.encoding, flags.folder_speakers, flags.keep_non_speech
    )
    flags.output_dir.mkdir(parents=True, exist_ok=True)  # fail now, not after hours of decoding
    return rows, finder


def write_corpus(flags: Flags, rows: list[Row], finder: "AudioFinder", losses: list[dict[str, str]]) -> list["Cut"]:
    """`losses` are the rows of the last rejected.tsv that still hold."""
    from tts_core.data.corpus.cuts import make_cuts  # Lhotse is slow to import, so check the metadata first
    from tts_core.data.corpus.report import count_causes, describe, write_rejected
    from tts_core.data.manifests import write_cuts

    cuts_path, rejected_path = (flags.output_dir / name for name in _OUTPUTS)
    cuts, rejected = make_cuts(rows, finder, flags.keep_non_speech, flags.keep_clipped)
    write_rejected(rejected_path, rejected, losses)
    causes = count_causes(rejected)
    if not rows:
        raise UserError(f"{flags.metadata} holds no rows: list each recording as audio|text")
    if not cuts:
        cause, count = causes[0]
        line, detail = next((row.line, row.fault.detail) for row in rejected if row.fault and row.fault.cause == cause)
        raise UserError(
            f"{flags.metadata}: no row was kept. The commonest cause, in {count} of {len(rows)} rows, is: {cause} "
            f"(line {line}{': ' if detail else ''}{detail}). See {rejected_path}"
        )
    write_cuts(cuts_path, cuts)
    print(f"kept {len(cuts)} of {len(rows)} rows: {cuts_path}")
    if rejected:
        print(f"rejected {len(rejected)}: {rejected_path}")
        print("\n".join(f"  {cause}: {count}" for cause, count in causes))
    print(describe(cuts))
    return cuts
