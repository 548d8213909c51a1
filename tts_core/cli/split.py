from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from tts_core.base.files import check_not_overwritten
from tts_core.base.flags import check_at_least
from tts_core.base.progress import with_progress
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts, write_cuts


@dataclass(frozen=True)
class Flags:
    """Shuffle a cutset, and split it into train, valid and test cuts that share no transcript."""

    cuts: Positional[Path]
    output_dir: Path
    num_valid: int | None = None
    """The number of validation cuts. By default, one cut in 30, and at most 200."""
    num_test: int | None = None
    """The number of test cuts. By default, one cut in 20: at most 100, and at least 6 of 60 or more."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_at_least(self, 1, "num_valid", "num_test")


def run(flags: Flags) -> None:
    from tts_core.data.splits import split_cuts

    check_not_overwritten(flags.cuts, (manifest_path(flags.output_dir, split) for split in SPLITS))
    corpus = with_progress(read_cuts(flags.cuts), None, "cuts", "Reading")
    for split, cuts in split_cuts(corpus, flags.num_valid, flags.num_test, flags.seed).items():
        write_cuts(manifest_path(flags.output_dir, split), with_progress(cuts, len(cuts), "cuts", f"Writing {split}"))
        print(f"{split}: {len(cuts)} cuts, {sum(cut.duration for cut in cuts) / 60:.1f} minutes")
