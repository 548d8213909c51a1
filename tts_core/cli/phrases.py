from dataclasses import dataclass
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.base.files import check_not_overwritten
from tts_core.base.flags import check_at_least
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts, write_cuts
from tts_core.runtime.progress import with_progress


@dataclass(frozen=True)
class Flags:
    """Cut aligned sentences into phrases at their pauses. Each keeps its words, mel, durations and semantic tokens."""

    manifest_dir: Path
    """The output of tts-core align, or of tts-core semantic-tokens on that."""
    output_dir: Path
    max_duration: float = 4.0
    """The longest phrase, in seconds. Speech that goes on for longer without a pause stays whole."""
    aligner: Path | None = None
    """The aligner's bundle. By default, the one in --manifest-dir."""

    def __post_init__(self) -> None:
        check_at_least(self, 1, "max_duration")


def run(flags: Flags) -> None:
    from tts_core.checkpoint.bundle import read_bundle
    from tts_core.data.phrases import phrases_of
    from tts_core.semantic.cuts import with_tokens_of
    from tts_core.specs.f5 import ALIGNER_FOLDER, AlignerSpec

    check_not_overwritten(flags.manifest_dir, [flags.output_dir])
    if not (aligner := flags.aligner or flags.manifest_dir / ALIGNER_FOLDER).is_dir():
        raise UserError(f"{aligner} is not a folder: give as --aligner the {ALIGNER_FOLDER}/ that tts-core align wrote")
    spec = AlignerSpec.of(read_bundle(aligner))
    for split in SPLITS:
        cuts = with_progress(read_cuts(manifest_path(flags.manifest_dir, split)), None, "cuts", f"Cutting {split}")
        phrases = (
            with_tokens_of(phrase, cut)
            for cut in cuts
            for phrase in phrases_of(cut, spec.tokenizer, spec.mel.frame_shift_s, flags.max_duration)
        )
        write_cuts(manifest_path(flags.output_dir, split), phrases)
    print(f"Wrote the phrases to {flags.output_dir}")
