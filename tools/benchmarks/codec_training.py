"""SpeechTokenizer's GAN step in fp32, against that of the speechtokenizer package's trainer on the same batches."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from lhotse import NumpyFilesWriter
from lhotse.utils import fastcopy
from measure import ONCE, Comparison, Figures, Repeats, Setup, Stopwatch, randomized, side_by_side
from peers import peer_module
from torch import Tensor, nn
from training import noise_cut, only_updates, run_loop, write_manifests

from tts_core.data.config import DataConfig
from tts_core.data.teacher import TeacherBatch, with_teacher
from tts_core.models.speech_tokenizer.architecture import CodecArchitecture
from tts_core.runtime.distributed import World
from tts_core.tasks.adversarial import DISCRIMINATOR
from tts_core.tasks.codec.config import CodecConfig, LossConfig
from tts_core.tasks.codec.task import CodecTask
from tts_core.tasks.flags import CodecFlags
from tts_core.train.config import OptimConfig

OPTIM = OptimConfig(betas=(0.9, 0.99), weight_decay=0, max_grad_norm=0)


class Sizes(NamedTuple):
    arch: CodecArchitecture
    """The generator's architecture. The discriminators always have the published size, the only one the package
    builds."""
    batch_size: int
    crop_s: float
    num_workers: int
    repeats: Repeats


SIZES = {
    "cuda": Sizes(CodecArchitecture(), 6, 3.0, 8, Repeats(3, 20)),
    "cpu": Sizes(CodecArchitecture(n_filters=16, dimension=256), 1, 0.3, 0, Repeats(1, 4)),
    "tiny": Sizes(CodecArchitecture(n_filters=2, dimension=8), 1, 0.14, 0, ONCE),
}


def compare(setup: Setup) -> Comparison:
    sizes = SIZES[setup.sizes]
    weights = _write_generator(setup.folder, sizes.arch)
    batches: list[TeacherBatch] = []
    return side_by_side("frames/s", setup, *(partial(side, setup, sizes, weights, batches) for side in (_ours, _peer)))


def _ours(setup: Setup, sizes: Sizes, weights: Path, batches: list[TeacherBatch]) -> Figures:
    flags = CodecFlags(
        codec=CodecConfig(sizes.crop_s, pretrained_model_path=str(weights)),
        data=DataConfig(
            _write_corpus(setup.folder, sizes),
            max_duration=None,
            max_cuts=sizes.batch_size,
            num_workers=sizes.num_workers,
        ),
        optim=OPTIM,
        train=only_updates(setup.folder / "exp", "float32", setup.compile),
    )
    stopwatch, task = Stopwatch(setup, sizes.repeats), CodecTask(flags, World(device=setup.device))
    randomized(task.roles[DISCRIMINATOR].module)
    run_loop(task, flags.data, flags.train, setup, stopwatch, _real_frames, batches)
    return stopwatch.figures


def _peer(setup: Setup, sizes: Sizes, weights: Path, batches: Sequence[TeacherBatch]) -> Figures:
    stopwatch, loss = Stopwatch(setup, sizes.repeats), peer_module("speechtokenizer", "trainer.loss")
    kinds, codec = (peer_module("speechtokenizer", name) for name in ("discriminators", "model"))
    generator = codec.SpeechTokenizer.load_from_checkpoint(weights.with_name("config.json"), weights).to(setup.device)
    discriminators = nn.ModuleDict(
        {
            "mpd": kinds.MultiPeriodDiscriminator(),
            "msd": kinds.MultiScaleDiscriminator(),
            "mstftd": kinds.MultiScaleSTFTDiscriminator(32),
        }
    )
    randomized(discriminators).to(setup.device)
    disc_optimizer, gen_optimizer = (
        torch.optim.Adam(net.parameters(), OPTIM.base_lr, OPTIM.betas) for net in (discriminators, generator)
    )
    for batch in stopwatch.over(batches, _real_frames):
        real, teacher = (each.to(setup.device, non_blocking=True) for each in (batch.audio[:, None], batch.teacher))
        fake, commitment, semantic = generator(real)
        _update(
            disc_optimizer,
            [loss.discriminator_loss(*disc(real, fake.detach())[:2]) for disc in discriminators.values()],
        )
        disc_outputs, shares = [disc(real, fake) for disc in discriminators.values()], LossConfig()
        terms = [
            *(
                loss.adversarial_loss(disc_output[1]) + loss.feature_loss(*disc_output[2:])
                for disc_output in disc_outputs
            ),
            *(share * loss.mel_loss(real, fake, **_mel(scale)) for scale, share in enumerate(shares.mel_weights)),
            shares.waveform_weight * loss.recon_loss(real, fake),
            shares.commitment_weight * commitment,
            shares.distill_weight * loss.d_axis_distill_loss(semantic, teacher),
        ]
        _update(gen_optimizer, terms)
    return stopwatch.figures


def _update(optimizer: torch.optim.Optimizer, terms: list[Tensor]) -> None:
    optimizer.zero_grad()
    torch.stack(terms).sum().backward()
    optimizer.step()


def _mel(scale: int) -> dict[str, Any]:
    sizes = {"n_fft": 1024 >> scale, "win_size": 1024 >> scale, "hop_size": 240 >> scale}
    return {**sizes, "num_mels": 80, "sample_rate": 16000, "fmin": 0, "fmax": None}


def _write_generator(folder: Path, arch: CodecArchitecture) -> Path:
    """Saves the package's generator for both sides to load. Its codebooks are initialised, so neither runs k-means."""
    torch.manual_seed(0)
    generator = peer_module("speechtokenizer", "model").SpeechTokenizer(asdict(arch))
    for book in (layer._codebook for layer in generator.quantizer.vq.layers):
        book.embed_avg.copy_(book.embed.normal_(std=0.1) * book.cluster_size.fill_(10)[:, None])
        book.inited.fill_(1)
    (folder / "config.json").write_text(json.dumps(asdict(arch)))
    torch.save(generator.state_dict(), folder / "SpeechTokenizer.pt")
    return folder / "SpeechTokenizer.pt"


def _write_corpus(folder: Path, sizes: Sizes, duration_s: float = 6) -> Path:
    arch, cut = sizes.arch, noise_cut(folder, duration_s, sizes.arch.sample_rate)
    features = torch.randn(arch.num_frames(cut.num_samples), arch.semantic_dimension)
    cut = with_teacher(cut, NumpyFilesWriter(folder / "teacher").store_array("noise", features.numpy()), "noise")
    count = sizes.batch_size * sum(sizes.repeats)
    return write_manifests(folder, [fastcopy(cut, id=f"cut-{number}") for number in range(count)])


def _real_frames(batch: TeacherBatch) -> int:
    return int(batch.num_teacher_frames.sum())
