"""A very small SpeechTokenizer, a corpus for it, and a train.py that can be killed."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import soundfile
import torch
from lhotse import Recording

from tests.tiny_gan import few_discriminators
from tts_core import load_codec
from tts_core.base.flags import parse_flags
from tts_core.cli.main import main as tts_core
from tts_core.data.config import DataConfig
from tts_core.data.features import cut_audio
from tts_core.data.manifests import manifest_path, read_cuts, write_cuts
from tts_core.data.teacher import load_teacher
from tts_core.models.speech_tokenizer.architecture import CodecArchitecture
from tts_core.runtime.distributed import World
from tts_core.tasks.codec.config import CodecConfig
from tts_core.tasks.codec.task import CodecTask
from tts_core.tasks.config import AdversarialConfig
from tts_core.tasks.flags import CodecFlags
from tts_core.tasks.run import train_task
from tts_core.train.config import OptimConfig, TrainConfig

ARCH = CodecArchitecture(n_filters=2, dimension=8, semantic_dimension=6, lstm_layers=1, n_q=3, codebook_size=4)
HOP, WIDTH = 320, 6
LENGTHS = {"train": [1500, 4000, 4321, 5000, 6400, 7001], "valid": [900, 3000, 4100], "test": [3333]}
"""In samples: shorter than a crop, off the frame grid, and on it."""


def command(*args):
    tts_core([str(arg) for arg in args])


def write_corpus(folder):
    """Noise whose level changes at each frame. The teacher says that level, and lacks the last frame as HuBERT does."""
    rng, lines = np.random.default_rng(0), []
    for split, lengths in LENGTHS.items():
        cuts = []
        for length in lengths:
            name, levels = f"{split}-{length}", rng.uniform(0.01, 0.3, length // HOP + 1)
            audio = rng.choice([-1, 1], length) * levels.repeat(HOP)[:length]
            soundfile.write(folder / f"{name}.wav", audio, 16000, "FLOAT")
            np.save(folder / f"{name}.npy", levels[None, : (length - 80) // HOP, None].repeat(WIDTH, axis=2))
            cuts.append(Recording.from_file(folder / f"{name}.wav").to_cut())
            lines.append(f"{name}.wav\t{name}.npy\n")
        write_cuts(manifest_path(folder / "cuts", split), cuts)
    (folder / "list.txt").write_text("".join(lines))
    return folder


def attach(corpus, *lists):
    folders = ("--manifest-dir", corpus / "cuts", "--output-dir", corpus / "teacher")
    command("teacher-features", *folders, "--feature-lists", *(lists or [corpus / "list.txt"]))
    return corpus / "teacher"


def probe_by_code(bundle, manifest_dir):
    """What score-codes should find. With fewer codes than dimensions, a linear probe gives each code its mean."""
    codec = load_codec(bundle)

    def frames(split):
        pairs = [
            (codec.encode(cut_audio(cut, codec.sample_rate))[0], load_teacher(cut))
            for cut in read_cuts(manifest_path(manifest_dir, split))
        ]
        return map(torch.cat, zip(*((x[: len(y)], y[: len(x)]) for x, y in pairs), strict=True))

    (codes, teacher), (test_codes, test_teacher) = frames("train"), frames("test")
    predicted = torch.stack([teacher[codes == code].mean(dim=0) for code in test_codes]) - teacher.mean(dim=0)
    true = test_teacher - teacher.mean(dim=0)
    return {
        "explained_variance": float(1 - (predicted - true).square().sum() / true.square().sum()),
        "cosine": float(torch.cosine_similarity(predicted, true).mean()),
    }


def write_upstream(folder, model_class, **changes):
    """A random model of the PyPI package, in the layout of the released one. Its codes are all in reach."""
    config = {**vars(ARCH), **changes, "learning_rate": 1e-4}
    torch.manual_seed(0)
    model = model_class(config).eval()
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.mul_(0.05 if "bias" in name else 1 + torch.rand_like(weight))
        residual = model.encoder(torch.randn(1, 1, 200 * HOP))[0].T
        for layer in model.quantizer.vq.layers:
            book = layer._codebook
            book.embed.copy_(residual[torch.randperm(len(residual))[: len(book.embed)]])
            book.embed_avg.copy_(2 * book.embed)
            book.cluster_size.fill_(2)
            book.inited.fill_(1)
            residual = residual - book.decode(book.encode(residual))
    (folder / "config.json").write_text(json.dumps(config))
    torch.save(model.state_dict(), folder / "SpeechTokenizer.pt")
    return model


DEFAULTS = CodecFlags(
    arch=ARCH,
    codec=CodecConfig(crop_duration=0.14),
    adversarial=AdversarialConfig(discriminator_channels=1),
    data=DataConfig(Path(), max_duration=None, max_cuts=2, num_workers=0, filter_min_duration=0),
    optim=OptimConfig(base_lr=1e-3, warmup_steps=2, decay="cosine"),
    train=TrainConfig(max_steps=3, sample_interval=0, tensorboard=False, oom_check=False),
)


def flags_of(manifest_dir, exp_dir, args=""):
    folders = ["--manifest-dir", str(manifest_dir), "--exp-dir", str(exp_dir), "--device", "cpu"]
    return parse_flags(CodecFlags, DEFAULTS, [*folders, *args.split()])


class Mortal(CodecTask):
    def losses(self, nets, batch, step):
        for loss in super().losses(nets, batch, step):
            yield loss
            if os.environ.get("KILL_AT") == str(step):  # between the two networks' updates
                os.kill(os.getpid(), signal.SIGKILL)


@few_discriminators()
def main(flags, world=World()):  # noqa: B008 (immutable)
    task = Mortal(flags, world)
    train_task(task, flags, world)
    return task


def run(manifest_dir, exp_dir, args=""):
    return main(flags_of(manifest_dir, exp_dir, args))
