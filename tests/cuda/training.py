"""Every task on a given device: its gradients, and its real loop with resuming and export."""

from dataclasses import dataclass
from functools import partial

import torch
from torch.utils._pytree import tree_map_only

from tests import tiny_codec, tiny_lm, tones
from tests.cuda.comparing import CPU, HostDraws, difference, flat
from tests.tasks.tiny_vocoder import vocoder_flags
from tests.tiny_tacotron import tacotron_flags
from tts_core.audio.config import MELS
from tts_core.base.flags import parse_flags
from tts_core.checkpoint.bundle import read_bundle
from tts_core.checkpoint.store import load_checkpoint
from tts_core.data.config import DataConfig
from tts_core.data.speech_batch import SpeechCollator
from tts_core.models.aligner import AlignerArchitecture
from tts_core.models.cleaner import CleanerArchitecture
from tts_core.runtime.devices import autocast
from tts_core.runtime.distributed import World
from tts_core.specs.cleaner import CleanerSpec
from tts_core.specs.f5 import AlignerSpec
from tts_core.tasks.adversarial import DISCRIMINATOR
from tts_core.tasks.aligner.task import AlignerTask
from tts_core.tasks.cleaner.task import CleanerTask
from tts_core.tasks.config import TaskFlags
from tts_core.tasks.guided_fit.task import GuidedFitTask
from tts_core.tasks.run import train_task
from tts_core.text.tokenizer import Tokenizer
from tts_core.train.config import TrainConfig
from tts_core.train.task import MODEL


@dataclass(frozen=True, kw_only=True)
class AlignerFlags(TaskFlags):
    """tts-core align has no flags for the precision or for resuming, but its task goes through the same loop."""

    def task(self, world):
        tokenizer, mel = Tokenizer.load(self.data.tokens_path(None)), MELS["vocos"]
        task = AlignerTask(AlignerSpec(AlignerArchitecture(len(tokenizer.vocabulary)), mel, tokenizer), num_steps=4)
        task.collate = SpeechCollator(tokenizer, mel, edge_silence=True)
        return task


@dataclass(frozen=True, kw_only=True)
class GuidedFitFlags(TaskFlags):
    """The same holds for tts-core train-vocoder."""

    def task(self, world):
        return GuidedFitTask(MELS["vocos"], self.optim)


@dataclass(frozen=True, kw_only=True)
class CleanerFlags(TaskFlags):
    """And for tts-core train-cleaner."""

    def task(self, world):
        return CleanerTask(CleanerSpec(CleanerArchitecture(dim=16, band_dim=4), MELS["vocos"]), self.optim)


def _on_tones(flags, inputs, exp_dir, *args):
    data, train = DataConfig(inputs.tones / "fbank", num_workers=0), TrainConfig(exp_dir, max_steps=1)
    return parse_flags(flags, flags(train=train, data=data), list(map(str, args)))


def _token_f5(inputs, exp_dir, *args):
    return tones.f5_flags(inputs.semantic / "tokens", exp_dir, "--use-cosyvoice-semantic-token", True, *args)


def _distill(inputs, exp_dir, *args):
    own = ("--num-steps", 2, "--teacher-num-steps", 3, "--teacher-noise-scale", 1)
    return tones.distill_flags(inputs.bundle("f5-pitch"), inputs.tones / "aligned", exp_dir, *own, *args)


def _lm(inputs, exp_dir, *args):
    own = ("--exp-dir", exp_dir, "--llm-model-name-or-path", inputs.base_lm)
    return tiny_lm.lm_flags(inputs.few_words, *own, *args)


def _tacotron(inputs, exp_dir, *args):
    own = ("--reduction-factor", 16, "--final-reduction-factor", 12, "--reduction-steps", 2)  # so few decoder steps
    return tacotron_flags(inputs.tones / "fbank", exp_dir, *own, *args)


def _vocoder(generator):
    own = ("--generator", generator, "--mel-only-steps", 0, "--stft-weight", 1)
    return lambda inputs, exp_dir, *args: vocoder_flags(inputs.codec_corpus / "cuts", exp_dir, *own, *args)


def _codec(inputs, exp_dir, *args):
    own = ("--codebook-size", 2)  # so that the first batch is enough to start the codebooks
    return tiny_codec.flags_of(inputs.codec_corpus / "teacher", exp_dir, " ".join(map(str, (*own, *args))))


TRAININGS = {
    "aligner": partial(_on_tones, AlignerFlags),
    "guided-fit": partial(_on_tones, GuidedFitFlags),
    "cleaner": partial(_on_tones, CleanerFlags),
    "f5-aligned": lambda inputs, *args: tones.f5_flags(inputs.tones / "aligned", *args, "--optimizer", "muon"),
    "f5-pitch": lambda inputs, *args: tones.f5_flags(inputs.tones / "aligned", *args, "--pitch-conditioning", True),
    "f5-padded": lambda inputs, *args: tones.f5_flags(inputs.tones / "fbank", *args),
    "f5-token": _token_f5,
    "f5-distill": _distill,
    "speech-lm": _lm,
    "speech-lm-guided": lambda *args: _lm(*args, "--guidance-weight", 1),
    "tacotron": _tacotron,
    "vocos": _vocoder("vocos-tiny"),
    "bigvgan": _vocoder("bigvgan-tiny"),
    "codec": _codec,
}
"""Each gives a task's flags, from the inputs, an experiment folder and more flags."""

GANS = ("vocos", "bigvgan", "codec")
IN_FLOAT16 = ("f5-aligned", "f5-pitch", "f5-padded", "f5-token", "f5-distill", *GANS)
CASES = [*((name, "bfloat16") for name in TRAININGS), *((name, "float16") for name in IN_FLOAT16)]

# Convolutions in float32 may use TF32, which has the 10 bits of float16.
LOSS_TOLERANCE = {"float32": 2e-3, "float16": 1e-2, "bfloat16": 3e-2}
GRADIENT_TOLERANCE = {"float32": 2e-2, "float16": 3e-2, "bfloat16": 1e-1}
GAN_GRADIENT_TOLERANCE = {"float32": 5e-2, "float16": 1e-1, "bfloat16": 2e-1}
"""The log of a faint mel band has a steep slope, and an L1 loss's gradient jumps where a difference changes sign."""
RESUMING_TOLERANCE = 0.1
"""Of the change in the weights. A GPU sums gradients in no fixed order, and Adam magnifies the smallest of them."""
_LOSS_SCALE = 64


def build(name, inputs, exp_dir, device, dtype, *args):
    """A task and its flags. It starts from the same weights on any device."""
    common = ("--dtype", dtype, "--compile", False, "--max-cuts", 2, "--tensorboard", False)
    flags = TRAININGS[name](inputs, exp_dir, *common, *args)
    torch.manual_seed(0)
    task = flags.task(World(device=device))
    with torch.no_grad():
        for weight in task.roles[MODEL].module.parameters():
            if not weight.any():  # layers that start at zero would hide all that comes before them
                weight.normal_(std=0.05)
    return task, flags


def train(name, inputs, exp_dir, device, dtype, *args):
    task, flags = build(name, inputs, exp_dir, device, dtype, *args)
    train_task(task, flags, World(device=device))
    return task


def _first_batch(task, flags):
    cuts = flags.data.first_cuts("train", 2)
    return task.collate(list(task.cropping.crops(cuts, 0, 1)) if task.cropping else cuts)


def gradients(name, inputs, folder, device, dtype):
    """Each role's loss and gradient, from the same weights, batch and draws as on the CPU."""
    # A random Vocos leaves some mel bands almost empty, and bfloat16's rounding then decides the slope of their log.
    args = ("--mel-weight", 0) if (name, dtype) == ("vocos", "bfloat16") else ()
    (task, flags), (reference, _) = (build(name, inputs, folder, each, dtype, *args) for each in (device, CPU))
    batch = _first_batch(task, flags)
    if name == "codec":  # it starts its codebooks from its first batch
        _backward(reference, batch, CPU, "float32")
    if name in GANS:  # new discriminators hardly hear their input, so their real and fake gradients would cancel
        for weight in reference.roles[DISCRIMINATOR].module.parameters():
            weight.data *= 2 if weight.ndim > 1 else 0.1
    for role in task.roles:
        task.roles[role].module.load_state_dict(reference.roles[role].module.state_dict())
    actual, expected = _backward(task, batch, device, dtype), _backward(reference, batch, CPU, "float32")
    assert actual.keys() == expected.keys() == task.roles.keys()
    tolerances = LOSS_TOLERANCE[dtype], (GAN_GRADIENT_TOLERANCE if name in GANS else GRADIENT_TOLERANCE)[dtype]
    return [
        difference(f"{role} {part}", *compared)
        for role in expected
        for part, *compared in zip(("loss", "gradient"), actual[role], expected[role], tolerances, strict=True)
    ]


def _backward(task, batch, device, dtype):
    """Each role's loss and flat gradient. No role is updated."""
    modules, found = {name: role.module.to(device).train() for name, role in task.roles.items()}, {}
    torch.manual_seed(0)
    losses = task.losses(modules, tree_map_only(torch.Tensor, lambda each: each.to(device), batch), 1)
    for _ in modules:
        with HostDraws(), autocast(device, getattr(torch, dtype)):
            loss = next(losses)
        (_LOSS_SCALE * loss.value).backward()
        weights = modules[loss.role].parameters()
        found[loss.role] = (
            loss.value,
            flat(torch.zeros(each.shape) if each.grad is None else each.grad for each in weights),
        )
        modules[loss.role].zero_grad()
    return found


def loop(name, inputs, folder, device, dtype, last=None):
    """Train for `last` updates, with validation, samples and averages; go back one and make it again; export."""
    last = last or (14 if dtype == "float16" else 4)  # the codec skips ten updates while its loss scale falls
    settings = ("--max-steps", last, "--save-every-n", last - 1, "--save-every-n-epochs", 100)
    settings += ("--average-period", 1, "--ema-decay", 0.9)
    plain = ("--sample-interval", 0, "--oom-check", False)
    whole = ("--sample-interval", last, "--oom-check", True) if dtype != "float16" else plain  # once is enough
    train(name, inputs, folder, device, dtype, *settings, *whole)
    start, unbroken = (load_checkpoint(folder / f"checkpoint-{step}.pt") for step in (last - 1, last))
    task = train(name, inputs, folder, device, dtype, *settings, *plain, "--start-batch", last - 1)
    resumed = load_checkpoint(folder / f"checkpoint-{last}.pt")

    def change(checkpoint, key):
        """Of the parameters. A codebook's rare entries are replaced at random."""
        module = task.roles.get(key, task.roles[MODEL]).module
        return flat(checkpoint[key][name] - start[key][name] for name, _ in module.named_parameters())

    tones.command("export", "--exp-dir", folder, "--weights", "last")
    exported, live = read_bundle(folder / "export").weights, task.roles[MODEL].module.state_dict()
    assert all(weight.device.type == device.type for weight in live.values())
    return [
        *(
            difference(f"resumed {key}", change(resumed, key), change(unbroken, key), RESUMING_TOLERANCE)
            for key in (*task.roles, "model_avg")
        ),
        difference("exported", flat(exported.values()), flat(live[name] for name in exported), 0),
    ]
