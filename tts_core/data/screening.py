"""Finding the cuts that a task cannot train on, before one of them stops a run in the middle of an epoch."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from lhotse.cut import Cut

from tts_core.base.errors import UserError
from tts_core.base.files import read_text, write_text
from tts_core.data.config import DataConfig
from tts_core.data.manifests import Manifest
from tts_core.runtime.distributed import World
from tts_core.runtime.progress import with_progress

_MIN_BYTES_TO_REMEMBER = 2**22  # some 30,000 cuts. A smaller manifest is checked again in seconds
_MIN_CUTS_TO_GIVE_UP = 1000

log = logging.getLogger(__name__)


def fault_of(cut: Cut, collate: object) -> str | None:
    """Returns the message with which `collate.check(cut)` refuses the cut. A collator need not have that method."""
    try:
        getattr(collate, "check", lambda _: None)(cut)
    except UserError as error:
        return str(error)
    return None


def usable(cuts: Sequence[Cut], collate: object) -> Sequence[Cut]:
    """Returns the cuts that the collator takes. If it takes none, they all stay, for `Screening` to say why."""
    return [cut for cut in cuts if not fault_of(cut, collate)] or cuts


@dataclass(frozen=True)
class Screening:
    collate: object
    settings: str
    """A string that differs whenever the collator might refuse other cuts."""
    config: DataConfig
    log_dir: Path
    world: World
    misfits: object = None
    """A further `check(cut)`, for the transcripts that were found not to fit their audio."""

    def passed(self, manifest: Manifest, split: str) -> Manifest:
        """Returns the manifest without the cuts that the collator refuses, and lists those. All ranks must call it."""
        if not hasattr(self.collate, "check"):
            return manifest
        faults, num_cuts = self._remembered_faults(manifest)
        # A few validation cuts may well be unusual. Where most training cuts are refused, the flags must be wrong.
        if faults and len(faults) > (num_cuts / 2 if split == "train" else num_cuts - 1):
            raise UserError(f"{faults[0][1]}\n{len(faults)} of {num_cuts} cuts checked in {manifest.path} are refused")
        with self.world.together():
            if self.world.is_main:
                self._list([message for _, message in faults], split)
        return replace(manifest, left_out=frozenset(index for index, _ in faults))

    def _list(self, messages: list[str], split: str) -> None:
        path = self.log_dir / f"left-out-{split}.txt"
        if messages:
            write_text(path, "".join(f"{message}\n" for message in messages))
            log.warning("%d %s cuts are left out, and listed in %s. First: %s", len(messages), split, path, messages[0])
        else:
            path.unlink(missing_ok=True)

    def _remembered_faults(self, manifest: Manifest) -> tuple[list[tuple[int, str]], int]:
        """Returns `_faults`. That of a large manifest is stored, so that a requeued job does not wait for it again."""
        path, stored = None, None
        with self.world.together():
            if self.world.is_main and manifest.path.stat().st_size >= _MIN_BYTES_TO_REMEMBER:
                with manifest.open() as file:
                    key = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]
                limits = self.config.filter_min_duration, self.config.filter_max_duration
                key.update(repr([self.settings, limits, version("tts-core")]).encode())
                path = self.log_dir / f".checked-{key.hexdigest()[:16]}.json"
                stored = json.loads(read_text(path)) if path.exists() else None
        if stored := self.world.gather(stored)[0]:
            return stored
        found = self._faults(manifest)
        with self.world.together():
            if path:
                write_text(path, json.dumps(found))
        return found

    def _faults(self, manifest: Manifest) -> tuple[list[tuple[int, str]], int]:
        """Returns the index and the fault of each refused cut, and the number of cuts checked. The ranks share them."""
        world, faults, num_cuts = self.world, [], 0
        with world.together():
            mine = manifest.where(lambda index: index % world.size == world.rank)
            for index, cut in with_progress(mine, None, "cuts", f"Checking {manifest.path.name}", world.is_main):
                if self.config.keeps(cut):
                    num_cuts += 1
                    if fault := fault_of(cut, self.misfits) or fault_of(cut, self.collate):
                        faults.append((index, fault))
                if len(faults) == num_cuts >= _MIN_CUTS_TO_GIVE_UP:
                    raise UserError(f"{faults[0][1]}\nThe first {num_cuts} cuts of {manifest.path} are all refused")
        return sorted(fault for share in world.gather(faults) for fault in share), sum(world.gather(num_cuts))
