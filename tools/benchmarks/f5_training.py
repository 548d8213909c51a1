"""F5 training, against the step of f5-tts's trainer on the same batches."""

from typing import NamedTuple

import torch
from measure import ONCE, Comparison, Figures, Repeats, Setup, Stopwatch, randomized, side_by_side
from peers import peer_module
from torch import nn
from training import MEL, only_updates, run_loop, write_speech

from tts_core.base.flags import Dtype
from tts_core.data.config import DataConfig
from tts_core.data.speech_batch import SpeechBatch
from tts_core.models.f5.architecture import F5Architecture
from tts_core.models.layers import length_mask
from tts_core.runtime.devices import autocast, pick_dtype
from tts_core.runtime.distributed import World
from tts_core.tasks.f5.config import F5Config, Size
from tts_core.tasks.f5.task import F5Task
from tts_core.tasks.flags import F5Flags
from tts_core.train.task import MODEL


class Sizes(NamedTuple):
    depth: int | None
    batch_frames: int
    durations_s: tuple[float, float]
    num_cuts: int
    num_workers: int
    dtype: Dtype
    repeats: Repeats


SIZES = {
    "cuda": Sizes(None, 38_400, (3, 15), 10_000, 8, "bfloat16", Repeats(10, 60)),
    "cpu": Sizes(2, 500, (1, 2.5), 200, 0, "float32", Repeats(2, 8)),
    "tiny": Sizes(1, 50, (0.3, 0.5), 9, 0, "float32", ONCE),
}


class Fed:
    """What our side, which goes first, passes to the peer."""

    arch: F5Architecture

    def __init__(self) -> None:
        self.batches: list[SpeechBatch] = []


def compare(setup: Setup, size: Size) -> Comparison:
    sizes = SIZES[setup.sizes]
    peer_module("f5_tts", "model")  # import it now, so that it counts towards neither side's memory
    fed = Fed()
    return side_by_side("frames/s", setup, lambda: _ours(setup, sizes, size, fed), lambda: _peer(setup, sizes, fed))


def peer_f5(arch: F5Architecture) -> nn.Module:
    """Builds f5-tts's model with the settings of its F5TTS_v1 configs, whose attention has no padding mask."""
    dit = peer_module("f5_tts", "model.backbones.dit").DiT(
        dim=arch.dim,
        depth=arch.depth,
        heads=arch.heads,
        ff_mult=arch.ff_mult,
        text_num_embeds=arch.vocab_size,
        text_dim=arch.text_dim,
        conv_layers=arch.text_depth,
    )
    return randomized(peer_module("f5_tts", "model.cfm").CFM(dit))


def _ours(setup: Setup, sizes: Sizes, size: Size, fed: Fed) -> Figures:
    cuts = write_speech(setup.folder, *sizes.durations_s, sizes.num_cuts)
    flags = F5Flags(
        model=F5Config(size, num_decoder_layers=sizes.depth),
        data=DataConfig(cuts, max_duration=sizes.batch_frames * MEL.frame_shift_s, num_workers=sizes.num_workers),
        train=only_updates(setup.folder / "exp", sizes.dtype, setup.compile),
    )
    stopwatch, task = Stopwatch(setup, sizes.repeats), F5Task(flags, World(device=setup.device))
    randomized(task.roles[MODEL].module)
    fed.arch = F5Architecture(**task.blueprint.config["architecture"])
    run_loop(task, flags.data, flags.train, setup, stopwatch, real_frames, fed.batches)
    return stopwatch.figures


def _peer(setup: Setup, sizes: Sizes, fed: Fed) -> Figures:
    stopwatch, model = Stopwatch(setup, sizes.repeats), peer_f5(fed.arch).to(setup.device)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    for batch in stopwatch.over(fed.batches, real_frames):
        ids = batch.ids.where(length_mask(batch.num_tokens, batch.ids.shape[1]), -1)
        mel, ids, num_frames = (each.to(setup.device, non_blocking=True) for each in (batch.mel, ids, batch.num_frames))
        with autocast(setup.device, pick_dtype(sizes.dtype, setup.device)):
            loss, *_ = model(mel, ids, lens=num_frames)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    return stopwatch.figures


def real_frames(batch: SpeechBatch) -> int:
    return int(batch.num_frames.sum())
