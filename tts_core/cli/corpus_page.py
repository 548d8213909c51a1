from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Flags:
    """Write corpus.html: a prepared corpus's hours, durations and band limit, and what was left out or is in doubt."""

    data_dir: Path
    """The folder of prepare.sh. It has cuts/, and may have corpus/rejected.tsv and aligned/suspects.tsv."""


def run(flags: Flags) -> None:
    from tts_core.evaluate.corpus_page import write_corpus_page

    print(write_corpus_page(flags.data_dir))
