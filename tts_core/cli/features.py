from dataclasses import dataclass
from pathlib import Path

from tts_core.audio.config import MELS, MelName
from tts_core.base.flags import check_at_least
from tts_core.data.manifests import SPLITS, manifest_path


@dataclass(frozen=True)
class Flags:
    """Compute the mel spectrograms of the train, valid and test cuts, and store them in a few archives."""

    manifest_dir: Path
    output_dir: Path
    mel: MelName = "vocos"
    pretrained_model_path: str | None = None
    """Use the mel settings of this bundle instead of --mel."""
    num_jobs: int = 1

    def __post_init__(self) -> None:
        check_at_least(self, 1, "num_jobs")


def run(flags: Flags) -> None:
    from tts_core.checkpoint.bundle import read_bundle
    from tts_core.data.features import keep_other_mels, store_features
    from tts_core.specs.f5 import F5Spec

    mel = F5Spec.of(read_bundle(flags.pretrained_model_path)).mel if flags.pretrained_model_path else MELS[flags.mel]
    keep_other_mels(flags.output_dir, mel)
    for split in SPLITS:
        source, target = manifest_path(flags.manifest_dir, split), manifest_path(flags.output_dir, split)
        store_features(source, target, mel, flags.num_jobs)
    print(f"Stored the {mel.name} mels in {flags.output_dir}")
