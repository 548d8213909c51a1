"""F5 Base sampling with CFG, from a prompt's mel to the new mel, against f5-tts's `sample`."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from f5_training import peer_f5
from measure import ONCE, Comparison, Figures, Repeats, Setup, Stopwatch, randomized, side_by_side
from peers import peer_module
from torch import Tensor
from training import MEL, TOKENS_PER_S

from tts_core.models.f5.architecture import F5Architecture
from tts_core.models.f5.flow import F5
from tts_core.models.f5.ode import SamplingConfig
from tts_core.models.f5.text import Text
from tts_core.models.layers import length_mask
from tts_core.runtime.devices import autocast


class Sizes(NamedTuple):
    arch: F5Architecture
    prompt_s: float
    new_s: tuple[float, float]
    sampling: SamplingConfig
    dtype: torch.dtype
    repeats: dict[int, Repeats]
    """The repeat counts for each batch size."""


SIZES = {
    "cuda": Sizes(
        F5Architecture(2545), 5, (8, 12), SamplingConfig(16), torch.float16, {1: Repeats(8, 30), 16: Repeats(2, 6)}
    ),
    "cpu": Sizes(
        F5Architecture(2545, dim=512, depth=4, heads=8, text_dim=256),
        0.5,
        (0.8, 1.2),
        SamplingConfig(2),
        torch.float32,
        {1: Repeats(2, 20), 16: Repeats(1, 2)},
    ),
    "tiny": Sizes(
        F5Architecture(2545, dim=32, depth=1, heads=1, text_dim=8),
        0.1,
        (0.1, 0.2),
        SamplingConfig(2),
        torch.float32,
        {1: ONCE, 16: ONCE},
    ),
}


class Requests(NamedTuple):
    prompt: Tensor
    """[batch, frames, mels]"""
    num_frames: Tensor
    """The total number of frames of each request, including the prompt."""
    text: Text

    def new_seconds(self) -> float:
        return float((self.num_frames - self.prompt.shape[1]).sum()) * MEL.frame_shift_s


def compare(setup: Setup, batch_size: int) -> Comparison:
    sizes = SIZES[setup.sizes]
    peer_module("f5_tts", "model")  # import it now, so that it counts towards neither side's memory
    return side_by_side("s of speech/s", setup, *(partial(side, setup, sizes, batch_size) for side in (_ours, _peer)))


@torch.no_grad()
def _ours(setup: Setup, sizes: Sizes, batch_size: int) -> Figures:
    device, stopwatch = setup.device, Stopwatch(setup, sizes.repeats[batch_size])
    model = randomized(F5(sizes.arch)).eval().to(device)
    if setup.compile:
        model.compile_for_sampling(device, sizes.dtype, min_calls=0)
    for prompt, num_frames, text in stopwatch.over(_requests(sizes, batch_size), Requests.new_seconds):
        whole = F.pad(prompt.to(device), (0, 0, 0, int(num_frames.max()) - prompt.shape[1]))
        lengths = torch.full((batch_size,), prompt.shape[1], device=device), num_frames.to(device)
        text = Text(text.ids.to(device), text.lengths.to(device))
        with autocast(device, sizes.dtype):
            deque(model.trajectory(torch.randn_like(whole), whole, *lengths, text, sizes.sampling), maxlen=1)[0].cpu()
    return stopwatch.figures


def _peer(setup: Setup, sizes: Sizes, batch_size: int) -> Figures:
    stopwatch, config = Stopwatch(setup, sizes.repeats[batch_size]), sizes.sampling
    model: Any = peer_f5(sizes.arch).to(setup.device, sizes.dtype)
    settings = {
        "steps": config.settled().num_steps,
        "cfg_strength": config.settled().cfg_strength,
        "sway_sampling_coef": config.sway,
    }
    for prompt, num_frames, text in stopwatch.over(_requests(sizes, batch_size), Requests.new_seconds):
        ids = text.ids.where(length_mask(text.lengths, text.ids.shape[1]), -1)
        model.sample(*(each.to(setup.device) for each in (prompt, ids, num_frames)), use_epss=False, **settings)[
            0
        ].cpu()
    return stopwatch.figures


def _requests(sizes: Sizes, batch_size: int) -> Iterator[Requests]:
    generator = torch.Generator().manual_seed(0)
    prompt = torch.randn(batch_size, round(sizes.prompt_s / MEL.frame_shift_s), MEL.num_mels, generator=generator)
    while True:
        seconds = sizes.prompt_s + torch.empty(batch_size).uniform_(*sizes.new_s, generator=generator)
        num_tokens = (TOKENS_PER_S * seconds).long()
        ids = torch.randint(sizes.arch.vocab_size, (batch_size, int(num_tokens.max())), generator=generator)
        yield Requests(prompt, (seconds / MEL.frame_shift_s).long(), Text(ids, num_tokens))
