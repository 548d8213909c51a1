from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tts_core.base.errors import UserError
from tts_core.tasks.flags import DistillFlags
from tts_core.train.config import OptimConfig

if TYPE_CHECKING:
    from tts_core.runtime.distributed import World

Flags = DistillFlags


def defaults_for(flags: Flags) -> Flags:
    from tts_core.checkpoint.bundle import read_bundle
    from tts_core.specs.f5 import f5_spec_of

    arch, on_gpu = f5_spec_of(read_bundle(flags.model.teacher)).arch, flags.launch.on_gpu
    lr = 5e-4 if arch.dim <= 256 else 2e-4 if arch.dim <= 512 else 2e-5
    batch_s = 100 if on_gpu else 6 if arch.conditioning == "aligned" else 34  # a padded model takes whole recordings
    return replace(
        flags,
        optim=OptimConfig("muon" if arch.pitch else "adamw", base_lr=lr, warmup_steps=10, betas=(0.9, 0.95)),
        data=replace(flags.data, max_duration=batch_s, num_workers=4 if on_gpu else 0),
        train=replace(flags.train, max_steps=3000 if on_gpu else 300),
    )


def run(flags: Flags) -> None:
    from tts_core.runtime.distributed import launch

    if flags.bundle_dir.resolve() == Path(flags.model.teacher).resolve():
        raise UserError(f"the student would overwrite its teacher, {flags.bundle_dir}: give another --output-dir")
    launch(_distill, flags, flags.launch)


def _distill(flags: Flags, world: "World") -> None:
    from tts_core.checkpoint.export import bundle_of_run
    from tts_core.checkpoint.replacing import replace_bundle
    from tts_core.tasks.run import train_rank

    train_rank(flags, world)
    if world.is_main:
        exp_dir, voice_dir = flags.train.exp_dir.resolve(), flags.bundle_dir.resolve().parent
        # A recipe's students, each from a folder below distill/, are exports of the voice's run.
        owner = voice_dir if exp_dir.parent == voice_dir / "distill" else exp_dir
        replace_bundle(flags.bundle_dir, bundle_of_run(flags.train.exp_dir, "last", avg=1), owner)
        print(f"Wrote the student to {flags.bundle_dir}")
