from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.checkpoint.guard import check_not_in_a_bundle
from tts_core.data.manifests import manifest_path, read_cuts
from tts_core.tasks.cleaner.marks import is_mostly_from_rooms
from tts_core.tasks.guided_fit.config import TrainVocoderFlags
from tts_core.tasks.starting_point import copy_folder, has_speaker_vectors
from tts_core.tasks.voice_plans import adapting_plan

Flags = TrainVocoderFlags
_NEW_VOCODER_STEPS = 2400


def run(flags: Flags) -> None:
    check_not_in_a_bundle(flags.output_dir / "config.json", "--output-dir")
    start = flags.pretrained_model_path / "vocoder" if flags.pretrained_model_path else None
    if start and not (start / "config.json").is_file():
        raise UserError(f"{flags.pretrained_model_path} is no bundle with a vocoder inside: leave it out")
    num_steps = _default_steps(flags) if flags.max_steps is None else flags.max_steps
    if start and not num_steps:
        _check_replaceable(flags.output_dir, start)
        copy_folder(start, flags.output_dir)
        print(f"Copied {start} to {flags.output_dir}, with no further training")
        return
    from tts_core.tasks.guided_fit.run import train_vocoder

    train_vocoder(flags, num_steps, start)
    print(f"Wrote the vocoder to {flags.output_dir}")


def _default_steps(flags: Flags) -> int:
    if not (flags.pretrained_model_path and has_speaker_vectors(flags.pretrained_model_path)):
        return _NEW_VOCODER_STEPS  # any other voice's vocoder has heard that voice alone
    if is_mostly_from_rooms(train := manifest_path(flags.manifest_dir, "train")):
        return 0  # the base's vocoder made those waveforms itself, and has nothing to learn from them
    return adapting_plan(sum(read_cuts(train).durations()) / 60).vocoder_steps


def _check_replaceable(folder: Path, source: Path) -> None:
    if folder.exists() and {path.name for path in folder.iterdir()} - {path.name for path in source.iterdir()}:
        raise UserError(f"{folder} holds other files than a vocoder: choose a new or empty folder")
