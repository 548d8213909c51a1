"""The state of a training run, and how it is saved and resumed."""

import logging
import math
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict, dataclass, fields, replace
from itertools import count
from pathlib import Path
from typing import Any

from tts_core.base.errors import UserError
from tts_core.checkpoint import store
from tts_core.checkpoint.bundle import Blueprint
from tts_core.checkpoint.config import Series
from tts_core.checkpoint.replacing import forget_exports
from tts_core.checkpoint.weights import load_weights
from tts_core.data.loader import CORPUS, signature_changes
from tts_core.data.split_history import note_training
from tts_core.runtime.distributed import World
from tts_core.train.averages import Averages
from tts_core.train.config import TrainConfig
from tts_core.train.learner import Learner
from tts_core.train.origin import ORIGIN, origin_difference, origin_of
from tts_core.train.task import MODEL, Task

_SAMPLING_FLAGS = {f"default_{name}": name for name in ("num_steps", "cfg_strength", "noise_scale", "contrast")}
_BUNDLE_FLAGS = ("vocoder", "store_prompt", *_SAMPLING_FLAGS)
"""The flags that only set the bundle's defaults. Each keeps the run's value unless it is given again."""

log = logging.getLogger(__name__)


@dataclass
class Progress:
    """The run's counters. Each field is a key of the checkpoint, under icefall's name if it has one."""

    batch_idx_train: int = 0
    """The number of optimizer updates made."""
    epochs_done: int = 0
    blocks_done: int = 0
    batches_done: int = 0
    """Together with `blocks_done`, the loader's position in the unfinished epoch."""
    elapsed_s: float = 0.0
    best_valid_loss: float = math.inf
    best_valid_epoch: int = -1
    best_train_loss: float = math.inf
    best_train_epoch: int = -1


class RunState:
    def __init__(
        self,
        task: Task[Any],
        learners: Mapping[str, Learner],
        config: TrainConfig,
        world: World,
        data_signature: dict[str, Any],
        flags: dict[str, Any],
    ) -> None:
        """Resumes from the experiment folder if it holds a run, and otherwise starts one."""
        self._task, self._learners, self._config, self._world = task, learners, config, world
        self._data_signature, self._flags = data_signature, flags
        self._average_period, self._blueprint = config.average_period, task.blueprint
        self._origin = origin_of(flags, learners[MODEL].module)
        self._data_changes: list[str] = []
        self.progress = Progress()
        self.first_update = task.continuation.update if task.continuation else 0
        with world.together():
            found = self._find()
            if found:
                self._restore(*found)
            elif task.continuation:
                learners[MODEL].adopt(task.continuation)
                self.progress.batch_idx_train = self.first_update
        self._check_ranks_agree()
        self._resumed = (found[0], store.blueprint_of(found[1], found[0])) if found else None
        kept = (self._average_period, config.ema_decay) if world.is_main else (0, 0.0)
        self.averages = Averages(learners[MODEL].module, *kept)
        if found:
            for key in self.averages.kept:
                self.averages.load(key, found[1].get(key))
        elif task.continuation:
            self.averages.load("model_ema", task.continuation.ema)
        with world.together():
            if world.is_main:
                self._set_aside_after(found[1] if found else None)
                if manifest_dir := flags.get("manifest_dir"):
                    note_training(Path(manifest_dir))

    def save(self, series: Series) -> None:
        """Saves a checkpoint of the series, and deletes old ones only once the new file is complete."""
        by_epoch = series == "epoch"
        number = self.progress.epochs_done if by_epoch else self.progress.batch_idx_train
        self.save_as(store.checkpoint_path(self._config.exp_dir, series, number))
        if self._world.is_main:
            keep = self._config.keep_last_epochs if by_epoch else self._config.keep_last_k
            store.prune(self._config.exp_dir, series, number, keep)
            (self._config.exp_dir / store.CHOSEN).unlink(missing_ok=True)  # or exports would ignore the new training

    def save_as(self, path: Path) -> None:
        with self._world.together():
            if self._world.is_main:
                store.save_checkpoint(path, self._checkpoint())

    def settle_finished_run(self, limit: str) -> None:
        """Lets flags such as the default vocoder reach the bundle of a run that has reached `limit` already.

        Nothing of the data may reach it, since the weights have not been trained on that.
        """
        if not self._resumed:
            return
        path, old = self._resumed
        if CORPUS in self._data_changes:
            raise UserError(
                f"{path} was trained on another corpus, and its run has reached {limit}, so nothing was trained.\n"
                "Use another --exp-dir for a new model, or raise that limit to go on training this one"
            )
        self._blueprint = self._blueprint.with_corpus_of(old)
        if self._blueprint != old:
            with self._world.together():
                if self._world.is_main:
                    flags = {name: self._flags[name] for name in _BUNDLE_FLAGS if name in self._flags}
                    changes = flags | {"blueprint": asdict(self._blueprint)}
                    store.save_checkpoint(path, store.map_checkpoint(path) | changes)

    def _checkpoint(self) -> store.Checkpoint:
        progress = self.progress
        checkpoint = {
            **self._flags,  # icefall keeps its flags at the top level
            **asdict(progress),
            **self.averages.kept,
            "cur_epoch": progress.epochs_done + (progress.batches_done > 0),
            "average_period": self._average_period,
            "scheduler": None,  # the rate and the data order follow from the counters
            "sampler": None,
            "blueprint": asdict(self._blueprint),
            ORIGIN: self._origin,
            "data_signature": self._data_signature,
        }
        for role, learner in self._learners.items():
            checkpoint[role] = learner.module.state_dict()
            checkpoint[_key(role, "optimizer")] = learner.optimizer.state_dict()
            checkpoint[_key(role, "optimizer_name")] = learner.config.optimizer
            checkpoint[_key(role, "grad_scaler")] = learner.scaler.state_dict() or None
        return checkpoint

    def _find(self) -> tuple[Path, store.Checkpoint] | None:
        config = self._config
        newest = store.newest_checkpoint(config.exp_dir)
        if config.start_batch == 0 and config.start_epoch == 1:
            return newest
        if newest and all(newest[1].get(flag) == getattr(config, flag) for flag in ("start_epoch", "start_batch")):
            log.info(
                "This run has gone back to its --start-%s already. To go back again, move the later checkpoints away",
                "batch" if config.start_batch else "epoch",
            )
            return newest
        if config.start_batch > 0:
            path = store.saved_path(config.exp_dir, "checkpoint", config.start_batch)
        else:
            path = store.saved_path(config.exp_dir, "epoch", config.start_epoch - 1)
        return path, store.map_checkpoint(path)

    def _restore(self, path: Path, checkpoint: store.Checkpoint) -> None:
        differences = self._task.blueprint.differences(store.blueprint_of(checkpoint, path))
        for role, learner in self._learners.items():
            if (was := checkpoint.get(_key(role, "optimizer_name"))) != learner.config.optimizer:
                differences.append(f"the optimizer is {learner.config.optimizer}, was {was}")
        origin = checkpoint.get(ORIGIN, self._origin)  # without a record, there is no check
        if difference := origin_difference(self._origin, origin):
            differences.insert(0, difference)
        if differences:
            raise UserError(
                f"cannot resume {path}: {'; '.join(differences)}.\n"
                "Give the flags and data that it was trained with, or use another --exp-dir"
            )
        for role, learner in self._learners.items():
            load_weights(learner.module, checkpoint[role], path)
            # On a CPU the optimizer would keep the memory-mapped tensors, and so depend on a file that gets deleted.
            state = checkpoint[_key(role, "optimizer")]
            learner.optimizer.load_state_dict(deepcopy(state) if self._world.device.type == "cpu" else state)
            if scaler := checkpoint[_key(role, "grad_scaler")]:
                learner.scaler.load_state_dict(scaler)
        self._origin = origin
        self._recall_bundle_flags(checkpoint)
        self._recall_how_many_to_keep(checkpoint)
        self.progress = Progress(
            **{field.name: checkpoint.get(field.name, field.default) for field in fields(Progress)}
        )
        with suppress(UserError):  # the best model, if there is one, may be newer than this checkpoint
            best = store.load_checkpoint(path.parent / store.BEST, lazy=True)
            self.progress.best_valid_loss = best["best_valid_loss"]
            self.progress.best_valid_epoch = best["best_valid_epoch"]
        log.info("Resuming from %s, after update %d", path, self.progress.batch_idx_train)
        # In a checkpoint, "optimizer" holds the state.
        old_flags = {**checkpoint, "optimizer": checkpoint["optimizer_name"]}
        if changed_flags := [name for name, value in self._flags.items() if old_flags.get(name, value) != value]:
            flags = (
                f"--{name.replace('_', '-')} {self._flags[name]} (was {checkpoint[name]})" for name in changed_flags
            )
            log.info("Flags that differ: %s", ", ".join(flags))

        if checkpoint["average_period"] != self._average_period:
            self._average_period = checkpoint["average_period"]
            log.warning("keeping this run's --average-period %d, on which its model_avg rests", self._average_period)
        self._data_changes = changed = signature_changes(checkpoint["data_signature"], self._data_signature)
        if changed:
            log.warning("the %s changed: epoch %d starts over", " and ".join(changed), self.progress.epochs_done + 1)
            self.progress.blocks_done = self.progress.batches_done = 0

    def _recall_bundle_flags(self, checkpoint: store.Checkpoint) -> None:
        config, old = deepcopy(self._blueprint.config), checkpoint["blueprint"]["config"]
        for flag in _BUNDLE_FLAGS:
            if self._flags.get(flag, "") is None and checkpoint.get(flag) is not None:
                self._flags = self._flags | {flag: checkpoint[flag]}
                if flag in _SAMPLING_FLAGS:
                    config["sampling"][_SAMPLING_FLAGS[flag]] = checkpoint[flag]
                elif flag in old:
                    config[flag] = old[flag]
        self._blueprint = Blueprint(config, self._blueprint.files)
        if self._flags.get("store_prompt") is False:
            self._blueprint = self._blueprint.without_prompt()

    def _recall_how_many_to_keep(self, checkpoint: store.Checkpoint) -> None:
        """A default must not delete the checkpoints that the run was told to keep."""
        for flag in ("keep_last_k", "keep_last_epochs"):
            own = checkpoint.get(flag, 0)
            if flag not in self._config.given and own != getattr(self._config, flag):
                log.info("Keeping this run's --%s %d, until that flag is given again", flag.replace("_", "-"), own)
                self._config, self._flags = replace(self._config, **{flag: own}), self._flags | {flag: own}

    def _check_ranks_agree(self) -> None:
        """Raises a UserError unless all ranks start at the same update.

        Each rank reads the folder by itself. At different updates, they would save and stop at different times.
        """
        updates = self._world.gather(self.progress.batch_idx_train)
        for rank, update in enumerate(updates):
            if update != updates[0]:
                raise UserError(
                    f"rank {rank} would start after update {update}, and rank 0 after update {updates[0]}: "
                    "--exp-dir must be on a file system that all nodes share"
                )

    def _set_aside_after(self, resumed: store.Checkpoint | None) -> None:
        """Moves the checkpoints that are later than the resumed one into a subfolder.

        They belong to an abandoned branch of the run, and must be neither overwritten nor resumed. Neither must the
        best model of an earlier run, if that is all that is left of it, and neither must that run's bundle.
        """
        exp_dir = self._config.exp_dir
        if resumed:
            ends: dict[Series, int] = {"epoch": resumed["epochs_done"], "checkpoint": resumed["batch_idx_train"]}
            later = [
                store.checkpoint_path(exp_dir, series, number)
                for series, last in ends.items()
                for number in store.saved_numbers(exp_dir, series)
                if number > last
            ]
        else:
            later = list(exp_dir.glob(store.BEST))
        if not resumed:
            forget_exports(exp_dir)
            (exp_dir / store.CHOSEN).unlink(missing_ok=True)
        if later:
            folder = next(each for number in count(1) if not (each := exp_dir / f"set-aside-{number}").exists())
            folder.mkdir()
            for path in later:
                path.rename(folder / path.name)
            log.warning("moved %d later checkpoints to %s", len(later), folder)


def _key(role: str, part: str) -> str:
    return part if role == MODEL else f"{role}_{part}"
