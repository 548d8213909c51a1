"""How loading, resuming, preparing and inference grow with the corpus, on synthetic manifests."""

import gzip
import json
import multiprocessing
import random
import resource
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from lhotse.cut import Cut

from tts_core.base.flags import parse_flags
from tts_core.cli.main import main as tts_core
from tts_core.data.config import DataConfig, ShardConfig
from tts_core.data.loader import TrainLoader
from tts_core.data.manifests import manifest_path
from tts_core.data.shards import Extract, extract_in_shards
from tts_core.infer.loop import InferConfig, infer
from tts_core.infer.request import Request, Result
from tts_core.infer.request_files import read_requests
from tts_core.runtime.distributed import World

Figures = dict[str, float]
RATE = 24000


@dataclass(frozen=True)
class Flags:
    """Print a Markdown table. Each group of rows is measured in a process of its own."""

    num_cuts: tuple[int, ...] = (100_000, 1_000_000)
    """The corpus sizes, one per column. Inference gets a tenth as many requests."""
    work_dir: Path | None = None
    """The scratch folder, which needs 1 GB per million cuts. By default, the system's temporary folder."""


def write_corpus(path: Path, count: int) -> None:
    """Writes a manifest of cuts of 1 to 15 s. Their audio does not exist, so any attempt to read it fails."""
    rng = random.Random(0)
    with gzip.open(path, "wt", compresslevel=1) as file:
        for number in range(count):
            name, samples = f"cut-{number:07d}", rng.randint(RATE, 15 * RATE)
            span = {"id": name, "start": 0.0, "duration": samples / RATE, "channel": 0}
            text = "".join(rng.choices("abcdefghijklmnopqrstuvwxyz     ", k=15 * samples // RATE))
            source = {"type": "file", "channels": [0], "source": f"/corpus/wavs/{name}.wav"}
            recording = {"id": name, "sources": [source], "sampling_rate": RATE, "num_samples": samples}
            recording |= {"duration": samples / RATE, "channel_ids": [0]}
            supervision = {**span, "recording_id": name, "text": text, "speaker": f"speaker-{number % 1000}"}
            print(
                json.dumps({**span, "supervisions": [supervision], "recording": recording, "type": "MonoCut"}),
                file=file,
            )


def peak_memory_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def prepare(folder: Path, _count: int) -> Figures:
    """Times corpus preparation without the audio processing, which costs the same for each cut."""
    started = time.monotonic()
    tts_core(["split", str(folder / "all.jsonl.gz"), "--output-dir", str(folder / "cuts")])
    source = manifest_path(folder / "cuts", "train")
    tts_core(["vocabulary", str(source), "--output-dir", str(folder / "lang")])
    extract_in_shards(source, manifest_path(folder, "train"), _unchanged, "", ShardConfig(device="cpu"))
    return {"split, vocabulary and sharding, s": time.monotonic() - started}


def _unchanged(_device: torch.device) -> Extract:
    return lambda cuts, _archive: cuts


def load(folder: Path, _count: int) -> Figures:
    """Times the loader as a run with --num-epochs starts, and as it resumes near the end of its first epoch."""
    collated: list[Sequence[Cut]] = []
    imports_mb = peak_memory_mb()
    config, started = DataConfig(folder, num_workers=0), time.monotonic()
    loader = TrainLoader(config.cuts("train"), collated.append, config)
    loader.batches_per_epoch(World(), 0)
    ready_s = time.monotonic() - started
    next(next(loader.epochs(World(), 0, 1)))
    first_s = time.monotonic() - started
    late = deque((position for _, position in loader._sample(World(), 0, 1, 0)), maxlen=2)[0]
    started = time.monotonic()
    next(next(loader.epochs(World(), 0, 1, late)))
    return {
        "first batch, s": first_s,
        "first batch on resuming just before the end of an epoch, s": ready_s + time.monotonic() - started,
        "skipped batches that were read": len(collated) - 2,
        "the loader's peak memory beyond the imports, MB": peak_memory_mb() - imports_mb,
    }


class Noise:
    """A synthesizer of noise. Each result holds 1 MB, but only 1,000 samples are written, to spare the disk."""

    fingerprint = ""

    def cost(self, request: Request) -> float:
        return len(request.text)

    def __call__(self, requests: Sequence[Request], generators: Sequence[torch.Generator]) -> Sequence[Result]:
        return [Result(torch.zeros(2**18)[:1000].uniform_(generator=each), RATE) for each in generators]


def speak(folder: Path, count: int) -> Figures:
    (folder / "texts.txt").write_text("A sentence of about the length that a test set has.\n" * (count // 10))
    started = time.monotonic()
    infer(Noise(), read_requests(folder / "texts.txt"), InferConfig(folder / "spoken"), World())
    return {"the inference loop, s": time.monotonic() - started, "its peak memory, MB": peak_memory_mb()}


def measure(flags: Flags, count: int) -> Iterator[tuple[str, float]]:
    parts: tuple[Callable[[Path, int], Figures], ...] = (prepare, load, speak)
    with TemporaryDirectory(dir=flags.work_dir) as folder:
        write_corpus(Path(folder, "all.jsonl.gz"), count)
        for part in parts:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                yield from process.submit(part, Path(folder), count).result().items()


def main(flags: Flags) -> None:
    columns = [dict(measure(flags, count)) for count in flags.num_cuts]
    print("\n| cuts |" + "".join(f" {count:,} |" for count in flags.num_cuts))
    print("|---" * (1 + len(columns)) + "|")
    for name in columns[0]:
        print(f"| {name} |" + "".join(f" {column[name]:.0f} |" for column in columns))


if __name__ == "__main__":
    main(parse_flags(Flags))
