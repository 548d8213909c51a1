"""Choosing the weights of a run that go into its bundle."""

import logging
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.checkpoint.average import average, average_path, averaged_model, num_samples
from tts_core.checkpoint.bundle import Bundle
from tts_core.checkpoint.config import Series, WeightsChoice
from tts_core.checkpoint.store import (
    Checkpoint,
    blueprint_of,
    checkpoint_path,
    load_checkpoint,
    map_checkpoint,
    newest_checkpoint,
    saved_numbers,
    saved_path,
)

# An average lags behind weights that are still improving quickly, so a window may not start earlier than this.
EARLIEST_UPDATE = 1000
EARLIEST_SHARE = 0.8

log = logging.getLogger(__name__)


def bundle_of_checkpoint(path: Path, checkpoint: Checkpoint, ema: bool = False) -> Bundle:
    blueprint = blueprint_of(checkpoint, path)
    if ema and "model_ema" not in checkpoint:
        raise UserError(f"{path} has no EMA weights: train with --ema-decay 0.9999")
    weights = averaged_model(checkpoint, checkpoint["model_ema"]) if ema else checkpoint["model"]
    return Bundle(blueprint, weights, str(path))


def has_settled_ema(checkpoint: Checkpoint) -> bool:
    return "model_ema" in checkpoint and checkpoint["batch_idx_train"] >= EARLIEST_UPDATE


def bundle_at(
    exp_dir: Path, series: Series, number: int, avg: int | None, weights: WeightsChoice | None = None
) -> Bundle:
    """Returns the bundle of one checkpoint, or of the average over exactly `avg` saves that end with it."""
    if series == "checkpoint":
        number = max((each for each in saved_numbers(exp_dir, series) if each <= number), default=number)
    path = saved_path(exp_dir, series, number)
    if avg:
        return bundle_of_checkpoint(average_path(exp_dir, series, number, avg), average(exp_dir, series, number, avg))
    checkpoint = map_checkpoint(path)
    return bundle_of_checkpoint(path, checkpoint, ema=weights == "ema" if weights else has_settled_ema(checkpoint))


def bundle_of_run(exp_dir: Path, choice: WeightsChoice, avg: int) -> Bundle:
    """Returns the bundle of the run's newest checkpoint. An average covers up to `avg` saves."""
    newest = newest_checkpoint(exp_dir)
    if newest is None:
        raise UserError(f"{exp_dir} has no checkpoint: train first")
    path, checkpoint = newest
    if choice == "average":
        ends: dict[Series, int] = {"checkpoint": checkpoint.get("batch_idx_train", 0)}
        if path.name.startswith("epoch"):  # such a run usually has a numbered checkpoint of the same update, too
            ends = {"epoch": int(path.stem.removeprefix("epoch-")), **ends}
        for series, number in ends.items():
            if number in saved_numbers(exp_dir, series) and (
                width := _widest_window(exp_dir, series, number, checkpoint, avg)
            ):
                return bundle_at(exp_dir, series, number, width)
        log.info("The run is too short for an averaging window: exporting its last weights")
    return bundle_of_checkpoint(path, checkpoint, ema=choice == "ema")


def _widest_window(exp_dir: Path, series: Series, number: int, end: Checkpoint, avg: int) -> int:
    earliest = max(EARLIEST_UPDATE, EARLIEST_SHARE * end.get("batch_idx_train", 0))
    earlier = [each for each in saved_numbers(exp_dir, series) if each < number]
    widest = 0
    for count, each in enumerate(reversed(earlier), start=1):
        width = number - each if series == "epoch" else count
        if width > avg:
            break
        try:
            start = load_checkpoint(checkpoint_path(exp_dir, series, each), lazy=True)
        except UserError:
            continue
        if start["batch_idx_train"] < earliest:
            break
        if _reduction_factor(start) != _reduction_factor(end):
            log.info("The reduction factor changed after update %d: no average reaches back", start["batch_idx_train"])
            break
        if "model_avg" not in end or num_samples(end) - num_samples(start) > 1:
            widest = width
    return widest


def _reduction_factor(checkpoint: Checkpoint) -> int | None:
    """Returns a Tacotron's. Weights from before and after it changes are those of two different models."""
    is_tacotron = checkpoint.get("blueprint", {}).get("config", {}).get("kind") == "tacotron"
    return int(checkpoint["model"]["reduction"]) if is_tacotron else None
