"""The aligner's verdicts, for a model that trains on the same corpus without its alignments."""

from dataclasses import dataclass

from lhotse.cut import Cut

from tts_core.base.errors import UserError
from tts_core.base.tsv import read_tsv
from tts_core.data.config import DataConfig
from tts_core.data.manifests import any_transcript
from tts_core.tasks.aligner.suspects import MISFIT


@dataclass(frozen=True)
class Misfits:
    cuts: frozenset[tuple[str, str]] = frozenset()
    """The id and the text of each, so that a corrected transcript is trained on again."""

    @classmethod
    def beside(cls, data: DataConfig) -> "Misfits":
        path = data.manifest_dir.resolve().parent / "aligned/suspects.tsv"
        rows = read_tsv(path) if path.is_file() else ()
        return cls(frozenset((row["id"], row["text"]) for row in rows if row["note"] == MISFIT))

    def check(self, cut: Cut) -> None:
        if (cut.id, any_transcript(cut)) in self.cuts:
            raise UserError(f"cut {cut.id}: the transcript does not fit the audio, by aligned/suspects.tsv")
