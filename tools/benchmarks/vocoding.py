"""BigVGAN v2 in fp32, against the bigvgan package without its optional CUDA kernel."""

from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import asdict
from io import StringIO
from typing import Any, NamedTuple

import torch
from measure import ONCE, Comparison, Figures, Repeats, Setup, Stopwatch, randomized, side_by_side
from torch import Tensor, nn

from tts_core.audio.config import MELS
from tts_core.base.errors import require
from tts_core.models.bigvgan import BigVGANArchitecture
from tts_core.pretrained.vocoders import vocoder_for_inference
from tts_core.specs.vocoder import StoredVocoder, VocoderSpec

MEL = MELS["bigvgan"]


class Sizes(NamedTuple):
    arch: BigVGANArchitecture
    durations_s: tuple[float, float]
    repeats: Repeats


SIZES = {
    "cuda": Sizes(BigVGANArchitecture(), (8, 12), Repeats(20, 80)),
    "cpu": Sizes(BigVGANArchitecture(upsample_initial_channel=512), (1.6, 2.4), Repeats(1, 8)),
    "tiny": Sizes(BigVGANArchitecture(upsample_initial_channel=64), (0.05, 0.1), ONCE),
}


def compare(setup: Setup) -> Comparison:
    sizes = SIZES[setup.sizes]
    bigvgan = require("bigvgan", "bigvgan")
    return side_by_side("s of speech/s", setup, lambda: _ours(setup, sizes), lambda: _peer(setup, sizes, bigvgan))


def _ours(setup: Setup, sizes: Sizes) -> Figures:
    stored = StoredVocoder(VocoderSpec(sizes.arch, MEL), randomized(sizes.arch.build(MEL)).state_dict(), "random")
    stopwatch, vocoder = Stopwatch(setup, sizes.repeats), vocoder_for_inference(stored).to(setup.device)
    if setup.compile:
        vocoder.compile_for_inference(min_calls=0)
    return _vocode(vocoder, setup, sizes, stopwatch)


def _peer(setup: Setup, sizes: Sizes, bigvgan: Any) -> Figures:
    stopwatch = Stopwatch(setup, sizes.repeats)
    with redirect_stdout(StringIO()):  # it prints
        generator = randomized(bigvgan.BigVGAN(bigvgan.env.AttrDict(asdict(sizes.arch), num_mels=MEL.num_mels)))
        generator.remove_weight_norm()
    return _vocode(generator.eval().to(setup.device), setup, sizes, stopwatch)


@torch.no_grad()
def _vocode(vocoder: nn.Module, setup: Setup, sizes: Sizes, stopwatch: Stopwatch) -> Figures:
    for mel in stopwatch.over(_mels(sizes), lambda mel: mel.shape[-1] * MEL.frame_shift_s):
        vocoder(mel.to(setup.device)).cpu()
    return stopwatch.figures


def _mels(sizes: Sizes) -> Iterator[Tensor]:
    generator = torch.Generator().manual_seed(0)
    while True:
        duration_s = float(torch.empty(()).uniform_(*sizes.durations_s, generator=generator))
        yield torch.randn(1, MEL.num_mels, round(duration_s / MEL.frame_shift_s), generator=generator)
