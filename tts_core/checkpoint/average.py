"""Averaging weights over a window of training, with icefall's conventions."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.checkpoint.config import Series
from tts_core.checkpoint.store import (
    Checkpoint,
    DamagedCheckpoint,
    checkpoint_path,
    load_checkpoint,
    map_checkpoint,
    save_checkpoint,
    saved_numbers,
    saved_path,
)
from tts_core.checkpoint.weights import Weights

log = logging.getLogger(__name__)


def num_samples(checkpoint: Checkpoint) -> int:
    """Returns how many snapshots of the weights went into `model_avg`."""
    return checkpoint["batch_idx_train"] // checkpoint["average_period"] if "model_avg" in checkpoint else 0


def write_average(exp_dir: Path, series: Series, number: int, avg: int) -> Path:
    output = average_path(exp_dir, series, number, avg)
    with suppress(DamagedCheckpoint):
        if output.exists() and "format_version" not in load_checkpoint(output, lazy=True):
            raise UserError(f"{output} is another trainer's average, and would be overwritten: use it, or move it")
    save_checkpoint(output, average(exp_dir, series, number, avg))
    return output


def average_path(exp_dir: Path, series: Series, number: int, avg: int) -> Path:
    return exp_dir / f"{series}-{number}-avg-{avg}.pt"


def average(exp_dir: Path, series: Series, number: int, avg: int) -> Checkpoint:
    """Returns the average over the `avg` epochs, or save intervals, that end at `number`.

    If the checkpoints have `model_avg`, the result is the mean of every snapshot taken in that window. Otherwise it is
    the mean of the window's `avg` files.
    """
    if avg < 1:
        raise UserError(f"--avg must be at least 1, not {avg}")
    if series == "epoch":
        numbers = list(range(max(0, number - avg), number + 1))
    else:
        numbers = [0, *(each for each in saved_numbers(exp_dir, series) if each <= number)][-avg - 1 :]
    if len(numbers) <= avg:
        raise UserError(f"--avg {avg} is too many: {exp_dir} has {len(numbers) - 1} {series} files up to {number}")
    first, *paths = (checkpoint_path(exp_dir, series, each) for each in numbers)
    end = map_checkpoint(saved_path(exp_dir, series, numbers[-1]))
    if "model" not in end:
        raise UserError(f"{paths[-1]} has no weights under 'model'")

    def load_matching(number: int) -> Checkpoint:
        checkpoint = end if number == numbers[-1] else map_checkpoint(saved_path(exp_dir, series, number))
        path = checkpoint_path(exp_dir, series, number)
        if _shapes(checkpoint) != _shapes(end):
            raise UserError(f"{path} holds another model than {paths[-1].name}, perhaps of an older run: lower --avg")
        return checkpoint

    if "model_avg" not in end:
        log.info("There is no model_avg: taking the mean of %s to %s", paths[0].name, paths[-1].name)
        mean = _file_mean(map(load_matching, numbers[1:]), len(paths))
    elif numbers[0] > 0:
        log.info("Averaging from %s (excluded) to %s", first.name, paths[-1].name)
        mean = _window_mean(load_matching(numbers[0]), end, paths[-1])
    elif series == "epoch":
        log.info("Averaging from the start to %s", paths[-1].name)
        mean = _window_mean({}, end, paths[-1])
    else:  # earlier saves may have been pruned, so the start of the run is no safe guess
        raise UserError(f"--avg {avg} needs {avg + 1} checkpoints up to {number}, and {exp_dir} has {avg}")

    model = averaged_model(end, mean)
    kept: Checkpoint = {
        key: end[key] for key in ("blueprint", "batch_idx_train", "use_cosyvoice_semantic_token") if key in end
    }
    return {"model": model, **kept}


def averaged_model(checkpoint: Checkpoint, mean: Weights) -> Weights:
    """Returns `mean`, except that counters and the blueprint's `not_averaged` parts keep their last values."""
    not_averaged = tuple(checkpoint.get("blueprint", {}).get("config", {}).get("not_averaged", ()))
    return {
        name: mean[name].to(last.dtype) if last.is_floating_point() and not name.startswith(not_averaged) else last
        for name, last in _without_ddp_prefix(checkpoint["model"]).items()
    }


def _without_ddp_prefix(weights: Weights) -> Weights:
    return {name.removeprefix("module."): weight for name, weight in weights.items()}


def _shapes(checkpoint: Checkpoint) -> dict[str, tuple[int, ...]]:
    return {name: weight.shape for name, weight in _without_ddp_prefix(checkpoint.get("model", {})).items()}


def _window_mean(start: Checkpoint, end: Checkpoint, end_path: Path) -> Weights:
    if start and (start.get("average_period") != end["average_period"] or "model_avg" not in start):
        raise UserError(f"--average-period changed within the window that ends at {end_path}: lower --avg")
    before, after = num_samples(start), num_samples(end)
    if after <= before:
        raise UserError(
            f"no weights were sampled in the window that ends at {end_path} "
            f"(they are sampled every {end['average_period']} updates): raise --avg"
        )
    sums = {name: weight.double() * after for name, weight in _without_ddp_prefix(end["model_avg"]).items()}
    for name, weight in _without_ddp_prefix(start.get("model_avg", {})).items():
        sums[name] -= weight.double() * before
    return {name: total / (after - before) for name, total in sums.items()}


def _file_mean(checkpoints: Iterable[Checkpoint], count: int) -> Weights:
    mean: Weights = {}
    for checkpoint in checkpoints:
        for name, weight in _without_ddp_prefix(checkpoint["model"]).items():
            mean[name] = weight.double() / count + mean.get(name, 0)
    return mean
