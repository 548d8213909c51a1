"""Training checkpoints in an experiment folder, under icefall's names."""

import heapq
import logging
import pickle
import re
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
import torch
from torch.torch_version import TorchVersion

from tts_core.base.errors import UserError, first_line
from tts_core.base.files import atomic_path
from tts_core.checkpoint.bundle import FORMAT_VERSION, Blueprint, check_version
from tts_core.checkpoint.config import Series
from tts_core.checkpoint.upgrade import upgrade
from tts_core.runtime.threads import LOADING

BEST = "best-valid-loss.pt"
CHOSEN = "chosen.json"
"""Names the checkpoint that the user chose to export, until the run saves another."""
Checkpoint = dict[str, Any]

# icefall stores every flag, its environment and its sampler beside the weights. Paths load as pure ones, which cannot
# touch the disk and exist on every system. NumPy's numbers come from Lhotse's buckets and from losses.
_SAFE_GLOBALS: list[Any] = [
    TorchVersion,
    *((PurePosixPath, f"{module}.PosixPath") for module in ("pathlib", "pathlib._local")),
    *((PureWindowsPath, f"{module}.WindowsPath") for module in ("pathlib", "pathlib._local")),
    *((np.float64().__reduce__()[0], f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
    np.dtype,
    *(type(np.dtype(name)) for name in ("bool", "int32", "int64", "float32", "float64")),
]

log = logging.getLogger(__name__)


class DamagedCheckpoint(UserError):
    pass


def checkpoint_path(exp_dir: Path, series: Series, number: int) -> Path:
    return exp_dir / f"{series}-{number}.pt"


def saved_numbers(exp_dir: Path, series: Series) -> list[int]:
    """Returns the numbers of the series' files, in ascending order."""
    matches = (re.fullmatch(rf"{series}-(\d+)\.pt", path.name) for path in exp_dir.glob(f"{series}-*.pt"))
    return sorted(int(match[1]) for match in matches if match)


def saved_path(exp_dir: Path, series: Series, number: int) -> Path:
    """Returns the path of a saved checkpoint, or raises a UserError that lists the ones that exist."""
    path = checkpoint_path(exp_dir, series, number)
    if not path.is_file():
        there = ", ".join(map(str, saved_numbers(exp_dir, series)[-10:])) or "none"
        flags = (
            "--save-every-n-epochs and --keep-last-epochs" if series == "epoch" else "--save-every-n and --keep-last-k"
        )
        raise UserError(f"{path} does not exist. The newest {series} files: {there}. {flags} decide which are kept")
    return path


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    try:
        with atomic_path(path) as partial, partial.open("wb") as file:
            torch.save({**checkpoint, "format_version": FORMAT_VERSION}, file)
    except (RuntimeError, OSError) as error:  # torch reports a failed write as a RuntimeError
        raise UserError(
            f"cannot write {path}; is the disk full? ({first_line(error.__cause__ or error)})\n"
            "The earlier checkpoints are intact: make room, and run the same command again"
        ) from error


def load_checkpoint(path: Path, lazy: bool = False) -> Checkpoint:
    """Loads a checkpoint of ours or of another trainer, without running code from the file.

    With `lazy`, the tensors are memory-mapped and the checksums are not verified.
    """
    if not path.is_file():
        raise UserError(f"{path} does not exist")
    with _reading(path):
        if not lazy:
            _check_archive(path)
        with LOADING, torch.serialization.safe_globals(_SAFE_GLOBALS):
            checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=lazy)
    if not isinstance(checkpoint, dict):
        raise UserError(f"{path} is not a checkpoint")
    check_version(checkpoint.get("format_version", 0), FORMAT_VERSION, path)
    upgrade(checkpoint.get("blueprint", {}).get("config", {}))
    return checkpoint


def map_checkpoint(path: Path) -> Checkpoint:
    """Verifies every checksum, then loads the tensors memory-mapped, so that the ranks on a node share one copy."""
    with _reading(path):
        _check_archive(path)
    return load_checkpoint(path, lazy=True)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except pickle.UnpicklingError as error:
        culprit = re.search(r"GLOBAL (\S+)", str(error))
        raise UserError(
            f"{path} holds {culprit[1] if culprit else 'an object'}, which is not safe to load: "
            "if you trust the file, save its tensors alone in a new one"
        ) from error
    except PermissionError:
        raise
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError) as error:
        raise DamagedCheckpoint(f"{path} is damaged, or not a checkpoint ({first_line(error)})") from error


def _check_archive(path: Path, tensors: bool = True) -> None:
    """Verifies the zip archive's index and checksums.

    torch.load notices a truncated file, but not changed bytes, and it skips a tensor that is marked as a folder.
    """
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            if entry.file_size and entry.external_attr & stat.FILE_ATTRIBUTE_DIRECTORY:
                raise zipfile.BadZipFile("its index is wrong")
            if tensors or PurePosixPath(entry.filename).parent.name != "data":
                with archive.open(entry) as file:
                    while file.read(2**20):  # which compares the checksum at the end
                        pass


def blueprint_of(checkpoint: Checkpoint, path: Path) -> Blueprint:
    if "blueprint" not in checkpoint:
        raise UserError(f"{path} was not written by tts-core: use tts-core import-model, or --pretrained-model-path")
    return Blueprint(**checkpoint["blueprint"])


def position(checkpoint: Checkpoint) -> tuple[int, int]:
    """Returns a sort key for a run's checkpoints. An epoch's file comes after a numbered one of the same update."""
    return checkpoint.get("batch_idx_train", 0), checkpoint.get("epochs_done", 0)


def newest_checkpoint(exp_dir: Path) -> tuple[Path, Checkpoint] | None:
    """Returns the latest intact checkpoint with its path, or None if the folder has no checkpoints.

    Damaged files are skipped with a warning, and it is an error if all are damaged. Only the chosen file's tensors are
    read, to verify them. They stay memory-mapped, as with `map_checkpoint`.
    """
    damage: list[DamagedCheckpoint] = []
    all_series: tuple[Series, ...] = ("epoch", "checkpoint")
    candidates = (_mapped_newest_first(exp_dir, series, damage) for series in all_series)
    for path, checkpoint in heapq.merge(*candidates, key=lambda found: position(found[1]), reverse=True):
        try:
            with _reading(path):
                _check_archive(path)
        except DamagedCheckpoint as error:
            damage.append(error)
        else:
            for each in damage:
                log.warning("%s: using %s", each, path.name)
            return path, checkpoint
    if damage:
        raise UserError(f"{damage[0]}, and there is no earlier one: restore it, or use another --exp-dir")
    return None


def _mapped_newest_first(
    exp_dir: Path, series: Series, damage: list[DamagedCheckpoint]
) -> Iterator[tuple[Path, Checkpoint]]:
    """Yields the series' checkpoints, newest first, without reading or verifying their tensors.

    A file that is damaged outside its tensors is not yielded, and its error is added to `damage`.
    """
    for number in reversed(saved_numbers(exp_dir, series)):
        path = checkpoint_path(exp_dir, series, number)
        try:
            with _reading(path):
                _check_archive(path, tensors=False)
            yield path, load_checkpoint(path, lazy=True)
        except DamagedCheckpoint as error:
            damage.append(error)


def prune(exp_dir: Path, series: Series, newest: int, keep: int) -> None:
    """Deletes all but the last `keep` of the files numbered up to `newest`. If `keep` is 0, nothing is deleted."""
    if keep:
        for number in [each for each in saved_numbers(exp_dir, series) if each <= newest][:-keep]:
            checkpoint_path(exp_dir, series, number).unlink()
