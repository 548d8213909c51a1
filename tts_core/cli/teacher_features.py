from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from tts_core.base.files import check_not_overwritten
from tts_core.data.config import ShardConfig
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts, write_cuts


@dataclass(frozen=True)
class Flags:
    """Extract the teacher features, which SpeechTokenizer distils into its first RVQ layer, for every split."""

    manifest_dir: Path
    output_dir: Path
    teacher: str = "facebook/hubert-base-ls960"
    """The teacher model: a speech encoder in transformers format, by hub name or folder."""
    layer: str = "avg"
    """The index of the hidden state to use, where 0 is the input of the first layer; or avg for the mean of all."""
    pad_to_window: bool = True
    """Pad the audio to Whisper's 30 s, as in its training. False is several times faster on short cuts."""
    feature_lists: tuple[Path, ...] = ()
    """Attach precomputed features instead, from lists with audio<TAB>feature.npy on each line. The lists may omit the
    test cuts."""
    shards: ShardConfig = field(default_factory=ShardConfig)


def run(flags: Flags) -> None:
    from tts_core.semantic.encoder import parse_layer
    from tts_core.semantic.extraction import store_teacher_features

    check_not_overwritten(flags.manifest_dir, [flags.output_dir])
    if flags.feature_lists:
        _attach(flags)
    else:
        teacher = flags.teacher, parse_layer(flags.layer), flags.pad_to_window
        store_teacher_features(*teacher, flags.manifest_dir, flags.output_dir, flags.shards)
        print(f"Stored the features of {flags.teacher} (layer {flags.layer}) in {flags.output_dir}")


def _attach(flags: Flags) -> None:
    from tts_core.data.teacher_lists import FeatureLists

    splits = {split: read_cuts(manifest_path(flags.manifest_dir, split)) for split in SPLITS}
    lists = FeatureLists(flags.feature_lists, chain(*splits.values()))
    for split, cuts in splits.items():
        # The feature lists of the original SpeechTokenizer repository have no test set.
        attached = (cut if split == "test" and not lists.names(cut) else lists.attach(cut) for cut in cuts)
        write_cuts(manifest_path(flags.output_dir, split), attached)
    print(f"Attached the listed features to the cuts in {flags.output_dir}")
