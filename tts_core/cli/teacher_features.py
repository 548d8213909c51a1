from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.data.config import ShardConfig
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts, write_cuts


@dataclass(frozen=True)
class Flags:
    """Give the train, valid and test cuts the features that SpeechTokenizer distils into its first layer."""

    manifest_dir: Path
    output_dir: Path
    teacher: str = "facebook/hubert-base-ls960"
    """A speech encoder of transformers: a hub name or a folder."""
    layer: str = "avg"
    """The number of a hidden state, where 0 is the first layer's input; or avg, for the mean of all."""
    feature_lists: tuple[Path, ...] = ()
    """Attach the files of these lists instead, with audio<TAB>feature.npy on each line. Test cuts may be unlisted."""
    shards: ShardConfig = field(default_factory=ShardConfig)


def run(flags: Flags) -> None:
    from tts_core.semantic.encoder import parse_layer
    from tts_core.semantic.extraction import store_teacher_features

    if flags.output_dir.resolve() == flags.manifest_dir.resolve():
        raise UserError(f"the output would overwrite the manifests in {flags.manifest_dir}: use another --output-dir")
    if flags.feature_lists:
        _attach(flags)
    else:
        layer = parse_layer(flags.layer)
        store_teacher_features(flags.teacher, layer, flags.manifest_dir, flags.output_dir, flags.shards)
        print(f"Stored the features of {flags.teacher} (layer {flags.layer}) in {flags.output_dir}")


def _attach(flags: Flags) -> None:
    from tts_core.data.teacher_lists import FeatureLists

    splits = {split: read_cuts(manifest_path(flags.manifest_dir, split)) for split in SPLITS}
    lists = FeatureLists(flags.feature_lists, chain(*splits.values()))
    for split, cuts in splits.items():
        # Upstream's own lists have no test set.
        attached = (cut if split == "test" and not lists.names(cut) else lists.attach(cut) for cut in cuts)
        write_cuts(manifest_path(flags.output_dir, split), attached)
    print(f"Attached the listed features to the cuts in {flags.output_dir}")
