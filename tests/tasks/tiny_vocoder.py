"""A very small vocoder run. It can stall in mid-update, to be killed."""

import time
from pathlib import Path

from tests.tiny_gan import few_discriminators
from tts_core.base.flags import parse_flags
from tts_core.data.config import DataConfig
from tts_core.runtime.distributed import World
from tts_core.tasks.config import AdversarialConfig
from tts_core.tasks.flags import VocoderFlags
from tts_core.tasks.run import train_task
from tts_core.tasks.vocoder.config import VocoderConfig
from tts_core.tasks.vocoder.task import VocoderTask
from tts_core.train.config import OptimConfig, TrainConfig

STALLED = "stalled"


def vocoder_flags(manifest_dir, exp_dir, *args):
    defaults = VocoderFlags(
        model=VocoderConfig("vocos-tiny", crop_samples=2048),
        adversarial=AdversarialConfig(mel_only_steps=1, discriminator_channels=1),
        data=DataConfig(Path(manifest_dir), max_duration=None, max_cuts=2, num_workers=0, filter_min_duration=0),
        optim=OptimConfig(base_lr=1e-3, decay="cosine"),
        train=TrainConfig(Path(exp_dir), max_steps=2, sample_interval=0, tensorboard=False, oom_check=False),
    )
    return parse_flags(VocoderFlags, defaults, ["--device", "cpu", *map(str, args)])


@few_discriminators()
def train_vocoder(flags, world=None, kind=VocoderTask):
    world = world or World()
    task = kind(flags, world)
    train_task(task, flags, world)
    return task


class Stalling(VocoderTask):
    def losses(self, nets, batch, step):
        for loss in super().losses(nets, batch, step):
            if step == 5 and loss.role == "model":  # the discriminators are a step ahead, and nothing is saved
                print(STALLED, flush=True)
                time.sleep(600)
            yield loss


def runs(args, world):
    manifest_dir, *exp_dirs = args
    settings = ("--max-steps", 7, "--save-every-n", 2, "--average-period", 1, "--accumulate-grad-steps", 2)
    for exp_dir in exp_dirs:
        kind = Stalling if exp_dir.name == "killed" and not Path(exp_dir, "checkpoint-4.pt").exists() else VocoderTask
        train_vocoder(vocoder_flags(manifest_dir, exp_dir, *settings, "--max-cuts", 1), world, kind)
