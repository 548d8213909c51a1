"""A small aligned F5 on crops, as the festvox_ru recipe trains it, against itself without --compile."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from f5_training import real_frames
from measure import ONCE, Comparison, Figures, Repeats, Setup, Stopwatch, side_by_side
from training import MEL, only_updates, run_loop, write_manifests, write_speech

from tts_core.checkpoint.bundle import Bundle, write_bundle
from tts_core.data.config import DataConfig
from tts_core.data.features import num_frames
from tts_core.data.manifests import transcript, with_custom
from tts_core.data.speech_batch import ALIGNMENT
from tts_core.models.aligner import Aligner, AlignerArchitecture
from tts_core.models.f5.text import token_frames
from tts_core.runtime.distributed import World
from tts_core.specs.f5 import ALIGNER_FOLDER, AlignerSpec
from tts_core.tasks.f5.config import F5Config
from tts_core.tasks.f5.task import F5Task
from tts_core.tasks.flags import F5Flags
from tts_core.text.tokenizer import Tokenizer
from tts_core.train.config import OptimConfig


class Sizes(NamedTuple):
    model: F5Config
    optim: OptimConfig
    batch_s: float
    num_cuts: int
    num_workers: int
    repeats: Repeats


SIZES = {
    "cuda": Sizes(F5Config("medium", "aligned", crop_duration=5), OptimConfig("muon"), 200, 570, 8, Repeats(20, 150)),
    "cpu": Sizes(F5Config("mini", "aligned", crop_duration=2.5), OptimConfig(), 21, 200, 0, Repeats(3, 30)),
    "tiny": Sizes(F5Config("tiny", "aligned", crop_duration=0.5), OptimConfig(), 1, 3, 0, ONCE),
}


def compare(setup: Setup) -> Comparison:
    sizes = SIZES[setup.sizes]
    data = DataConfig(_write_aligned(setup.folder, sizes), max_duration=sizes.batch_s, num_workers=sizes.num_workers)
    train = partial(_train, setup, sizes, data)
    ours, eager = partial(train, setup.folder / "ours", setup.compile), partial(train, setup.folder / "eager", False)
    return side_by_side("frames/s", setup, ours, eager)


def _train(setup: Setup, sizes: Sizes, data: DataConfig, exp_dir: Path, compile: bool) -> Figures:
    config = only_updates(exp_dir, "auto", compile)
    flags = F5Flags(model=sizes.model, data=data, optim=sizes.optim, train=config)
    stopwatch, task = Stopwatch(setup, sizes.repeats), F5Task(flags, World(device=setup.device))
    run_loop(task, data, config, setup, stopwatch, real_frames)
    return stopwatch.figures


def _write_aligned(folder: Path, sizes: Sizes) -> Path:
    """Writes cuts of 6 to 14 s with evenly spaced tokens, and an untrained aligner. Returns their folder."""
    cuts = []
    for cut in DataConfig(write_speech(folder, 6, 14, sizes.num_cuts)).cuts("train"):
        text = transcript(cut)
        frames = token_frames(len(text), num_frames(cut.duration, MEL) / len(text))
        cuts.append(with_custom(cut, {ALIGNMENT: list(zip(text, frames.tolist(), strict=True))}))
    manifest_dir, tokenizer = write_manifests(folder, cuts), Tokenizer.load(folder / "lang/tokens.txt")
    spec = AlignerSpec(AlignerArchitecture(len(tokenizer.vocabulary)), MEL, tokenizer)
    weights = Aligner(spec.arch, tokenizer.vocabulary.tokens).state_dict()
    write_bundle(manifest_dir / ALIGNER_FOLDER, Bundle(spec.blueprint(), weights))
    return manifest_dir
