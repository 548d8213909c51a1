from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.data.config import DataConfig, ShardConfig
from tts_core.data.manifests import manifest_path, read_cuts


@dataclass(frozen=True)
class Flags:
    """Store Tacotron's teacher-forced mels for the train and valid cuts.

    Use the output as the --manifest-dir of a vocoder recipe.
    """

    model: str
    """A Tacotron bundle: a folder or a hub name."""
    manifest_dir: Path
    """Cuts with recordings and transcripts."""
    output_dir: Path
    max_duration: float = 200.0
    """Seconds of audio in a batch."""
    filter_min_duration: float = DataConfig.filter_min_duration
    """Leave out shorter cuts, in seconds."""
    filter_max_duration: float = DataConfig.filter_max_duration
    """Leave out longer cuts, in seconds."""
    seed: int = 0
    shards: ShardConfig = field(default_factory=ShardConfig)


def run(flags: Flags) -> None:
    from tts_core.checkpoint.bundle import read_bundle
    from tts_core.data.shards import extract_in_shards
    from tts_core.tasks.tacotron.teacher_forcing import TeacherForcing

    shortest_s, longest_s = flags.filter_min_duration, flags.filter_max_duration
    limits = DataConfig(max_duration=flags.max_duration, filter_min_duration=shortest_s, filter_max_duration=longest_s)
    make_extractor = partial(TeacherForcing, flags.model, limits, flags.seed)
    settings = f"{read_bundle(flags.model).digest()} {flags.seed} {shortest_s} {longest_s}"
    sources = {split: read_cuts(manifest_path(flags.manifest_dir, split)) for split in ("train", "valid")}
    for source in sources.values():
        if not any(map(limits.keeps, source)):
            raise UserError(f"no cut of {source.path} lies within --filter-min-duration and --filter-max-duration")
    for split, source in sources.items():
        extract_in_shards(source.path, manifest_path(flags.output_dir, split), make_extractor, settings, flags.shards)
    print(f"Stored the teacher-forced mels of the cuts from {shortest_s:g} to {longest_s:g} s in {flags.output_dir}")
