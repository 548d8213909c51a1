from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from tts_core.data.manifests import SPLITS, manifest_path, read_cuts, write_cuts
from tts_core.data.teacher_lists import FeatureLists
from tts_core.distributed import LaunchConfig, World, launch
from tts_core.errors import UserError
from tts_core.tasks.codec.teacher import Teacher, store_teacher_features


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
    launch: LaunchConfig = field(default_factory=LaunchConfig)


def run(flags: Flags) -> None:
    if flags.output_dir.resolve() == flags.manifest_dir.resolve():
        raise UserError(f"the output would overwrite the manifests in {flags.manifest_dir}: use another --output-dir")
    if flags.feature_lists:
        _attach(flags)
    else:
        launch(_extract, flags, flags.launch)


def _extract(flags: Flags, world: World) -> None:
    if flags.layer.lower() != "avg" and not flags.layer.isdecimal():
        raise UserError(f"--layer must be a number or avg, not {flags.layer}")
    with world.together():
        sources = {split: read_cuts(manifest_path(flags.manifest_dir, split)).path for split in SPLITS}
        teacher = Teacher(flags.teacher, int(flags.layer) if flags.layer.isdecimal() else None, world.device)
    for split, source in sources.items():
        store_teacher_features(teacher, source, manifest_path(flags.output_dir, split), world)
    if world.is_main:
        print(f"Stored the features of {flags.teacher} (layer {flags.layer}) in {flags.output_dir}")


def _attach(flags: Flags) -> None:
    splits = {split: read_cuts(manifest_path(flags.manifest_dir, split)) for split in SPLITS}
    lists = FeatureLists(flags.feature_lists, chain(*splits.values()))
    for split, cuts in splits.items():
        # Upstream's own lists have no test set.
        attached = (cut if split == "test" and not lists.names(cut) else lists.attach(cut) for cut in cuts)
        write_cuts(manifest_path(flags.output_dir, split), attached)
    print(f"Attached the listed features to the cuts in {flags.output_dir}")
