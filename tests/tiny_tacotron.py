"""Very small Tacotrons, random or briefly trained."""

from pathlib import Path

import torch

from tts_core.audio.config import MELS
from tts_core.base.flags import parse_flags
from tts_core.checkpoint.bundle import Bundle
from tts_core.data.config import DataConfig
from tts_core.models.tacotron.architecture import TacotronArchitecture
from tts_core.models.tacotron.model import Tacotron
from tts_core.runtime.distributed import World
from tts_core.specs.tacotron import TacotronSpec
from tts_core.tasks.flags import TacotronFlags
from tts_core.tasks.run import train_task
from tts_core.tasks.tacotron.config import TacotronConfig
from tts_core.tasks.tacotron.task import TacotronTask
from tts_core.text.tokenizer import TextConfig, Tokenizer
from tts_core.text.vocabulary import Vocabulary
from tts_core.train.config import OptimConfig, TrainConfig

TOKENS = tuple(" .abcdefghijklmnopqrstuvwxyz")
SIZES = {"embedding_dim": 8, "prenet_dim": 8, "bank_size": 4, "attention_rnn_dim": 12, "attention_dim": 6}


@torch.no_grad()
def tiny_tacotron(stop=None, stay=0.0, num_mels=100, max_reduction=2):
    """`stop` is a constant stop logit, and `stay` the attention's bias."""
    torch.manual_seed(0)
    arch = TacotronArchitecture(len(TOKENS), num_mels, 3, max_reduction, decoder_dim=16, postnet_dim=8, **SIZES)
    model = Tacotron(arch).eval()
    model.voices.normal_()
    model.decoder.attention.gain.fill_(2)
    model.decoder.attention.bias.fill_(stay)
    if stop is not None:
        model.decoder.head.weight[num_mels :: num_mels + 1] = 0
        model.decoder.head.bias[num_mels :: num_mels + 1] = stop
    return model


def tiny_bundle(text=None, mel="vocos", **settings):
    model = tiny_tacotron(num_mels=MELS[mel].num_mels, **settings)
    tokenizer = Tokenizer(text or TextConfig(), Vocabulary(TOKENS))
    spec = TacotronSpec(model.arch, MELS[mel], tokenizer, ("ann", "bob"), 30, "griffin-lim")
    return Bundle(spec.blueprint(), model.state_dict())


def tacotron_flags(manifest_dir, exp_dir, *args):
    defaults = TacotronFlags(
        model=TacotronConfig("tiny", vocoder="griffin-lim", reduction_factor=6, final_reduction_factor=4),
        data=DataConfig(Path(manifest_dir), max_duration=None, max_cuts=3, num_workers=0),
        optim=OptimConfig(base_lr=3e-3, decay="none"),
        train=TrainConfig(Path(exp_dir), max_steps=2, sample_interval=0, tensorboard=False, oom_check=False),
    )
    return parse_flags(TacotronFlags, defaults, ["--device", "cpu", *map(str, args)])


def train_tacotron(flags, world=None):
    world = world or World()
    task = TacotronTask(flags, world)
    train_task(task, flags, world)
    return task


def unbroken_and_resumed(args, world):
    """One run straight through, and one that stops before its reduction factor drops and then goes on."""
    manifest_dir, folder = args
    for name, steps in (("unbroken", 4), ("resumed", 1), ("resumed", 4)):
        settings = ("--max-steps", steps, "--reduction-steps", 2, "--average-period", 1, "--halve-every", 2)
        task = train_tacotron(tacotron_flags(manifest_dir, Path(folder, name), *settings), world)
    torch.save(task.roles["model"].module.state_dict(), Path(folder, f"rank-{world.rank}.pt"))
