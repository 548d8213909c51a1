"""Processing a manifest in shards, which processes or a job array divide. A rerun skips the finished shards."""

import hashlib
import inspect
import logging
import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import torch
from lhotse.cut import Cut

from tts_core.base.files import atomic_path, check_not_overwritten, file_digest, remove_partials
from tts_core.base.job_arrays import array_task
from tts_core.base.sources import code_digest
from tts_core.data.config import ShardConfig
from tts_core.data.jobs import job_pool
from tts_core.data.manifests import Manifest, read_cuts, write_cuts
from tts_core.runtime.devices import pick_device, wants_gpu
from tts_core.runtime.progress import progress_bar, with_progress

Extract = Callable[[list[Cut], Path], Iterable[Cut]]
"""A function that maps a shard's cuts to new cuts. It may store their arrays at the given path plus a suffix."""
MakeExtractor = Callable[[torch.device], Extract]

# The size does not depend on the number of jobs, so that a rerun with another number keeps what is done.
_MIN_SHARD_CUTS = 100
_MAX_SHARDS = 256
_KEY_LENGTH = 12

log = logging.getLogger(__name__)


def extract_in_shards(
    source: Path, target: Path, make_extractor: MakeExtractor, settings: str, config: ShardConfig
) -> None:
    """Writes the new cuts to `target`, in order. A job array's task makes only its own shards, and not `target`.

    `make_extractor` must be a module's function, or a `partial` of one. `settings` must differ whenever the same code
    would give another result.
    """
    manifest, target = read_cuts(source), target.resolve()
    check_not_overwritten(source, [target])
    stem = target.name.split(".")[0]
    # The key includes the target, since cuts refer to their archives by absolute paths.
    code = code_digest([Path(inspect.getfile(getattr(make_extractor, "func", make_extractor)))])
    key = hashlib.sha256(repr([file_digest(source), settings, code, str(target)]).encode()).hexdigest()[:_KEY_LENGTH]
    num_cuts = manifest.count()
    shards = _Shards(manifest, target.with_name(f"{stem}.{key}"), max(_MIN_SHARD_CUTS, num_cuts // _MAX_SHARDS + 1))
    numbers, task = range(math.ceil(num_cuts / shards.size)), array_task()
    mine = numbers[task.number :: task.num_tasks] if task else numbers
    _run_jobs(shards, [number for number in mine if not shards.path(number).exists()], make_extractor, config)
    if task:
        return
    with atomic_path(target) as partial, partial.open("wb") as merged:
        for number in numbers:  # concatenated gzip files form a valid gzip file
            merged.write(shards.path(number).read_bytes())
    remove_partials(shards.folder)
    # Any manifest, anywhere, may point into the shards of other inputs or settings, so only the user can delete them.
    for folder in target.parent.glob(f"{stem}.{'[0-9a-f]' * _KEY_LENGTH}"):
        if folder != shards.folder:
            megabytes = sum(path.stat().st_size for path in folder.glob("[0-9]*")) / 1e6
            log.info("Keeping %s (%.0f MB) of an earlier run: delete it if no recipe uses that", folder, megabytes)


@dataclass(frozen=True)
class _Shards:
    source: Manifest
    folder: Path
    size: int

    def path(self, number: int) -> Path:
        """Returns the path of the shard's manifest.

        It is written last, so its presence means that the shard is done.
        """
        return self.folder / f"{number}.jsonl.gz"

    def make(self, numbers: Sequence[int], make_extractor: MakeExtractor, device: torch.device, show: bool) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        extract, wanted = make_extractor(device), set(numbers)
        cuts = self.source.where(lambda index: index // self.size in wanted)
        shards = groupby(cuts, lambda indexed: indexed[0] // self.size)
        for number, shard in with_progress(shards, len(numbers), "shards", self.source.path.name, show):
            write_cuts(self.path(number), extract([cut for _, cut in shard], self.folder / str(number)))

    def follow(self, numbers: Sequence[int], jobs: set[Future[None]]) -> None:
        """Shows the progress of the other processes, until they all end or one fails."""
        with progress_bar(len(numbers), "shards", self.source.path.name) as bar:
            while jobs:
                ended, jobs = wait(jobs, timeout=5)  # each poll costs one stat per shard, perhaps over NFS
                for job in ended:
                    job.result()
                bar.update(sum(self.path(number).exists() for number in numbers) - bar.n)


def _run_jobs(shards: _Shards, numbers: list[int], make_extractor: MakeExtractor, config: ShardConfig) -> None:
    num_jobs = min(config.num_jobs, len(numbers))
    num_gpus = torch.cuda.device_count() if wants_gpu(config.device) and ":" not in config.device else 1
    devices = [pick_device(config.device, job % max(1, num_gpus)) for job in range(num_jobs)]
    if num_jobs == 1:
        shards.make(numbers, make_extractor, devices[0], show=True)
    elif num_jobs > 1:
        one_core_each = config.device == "cpu" and num_jobs >= torch.get_num_threads()
        with job_pool(num_jobs, forked=one_core_each) as pool:
            jobs = {
                pool.submit(shards.make, numbers[job::num_jobs], make_extractor, device, show=False)
                for job, device in enumerate(devices)
            }
            shards.follow(numbers, jobs)
