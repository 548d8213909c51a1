"""The training loop that all models share."""

import logging
import math
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from typing import Any, Generic

from tts_core.base.errors import UserError
from tts_core.base.flags import flag_values
from tts_core.base.logs import logging_to
from tts_core.checkpoint.store import BEST
from tts_core.data.loader import LoadedBatch, Position, TrainLoader, ValidLoader
from tts_core.runtime.compiling import wants_compiling
from tts_core.runtime.distributed import STOP_SIGNALS, World
from tts_core.runtime.locks import folder_lock
from tts_core.runtime.progress import progress_bar
from tts_core.train.config import TrainConfig, is_due
from tts_core.train.meters import means
from tts_core.train.monitor import Monitor
from tts_core.train.state import RunState
from tts_core.train.stepper import Stepper
from tts_core.train.task import FRAMES, MODEL, Batch, Task

INTERRUPTED = 75
"""The exit status after a stop signal (EX_TEMPFAIL). The run is saved, and the same command resumes it."""
MIN_UPDATES_TO_COMPILE = 500
"""At some tenths of a second per update, this many updates take about as long as compiling."""
_QUICK_UPDATES_PER_S = 5

log = logging.getLogger(__name__)


def train(
    task: Task[Batch],
    train_data: TrainLoader[Batch],
    valid_data: ValidLoader[Batch],
    config: TrainConfig,
    world: World,
    flags: Any = None,
) -> None:
    """Starts or resumes training in `config.exp_dir`. `flags`, the script's dataclass, is recorded with the run."""
    values = flag_values(flags or config)
    with ExitStack() as stack:
        stack.enter_context(folder_lock(config.exp_dir, "--exp-dir", world))
        stack.enter_context(logging_to(config.exp_dir / "log" / f"train-rank-{world.rank}.log"))
        log.debug("Flags: %s", values)
        stepper = Stepper(task, config, world)
        state = RunState(task, stepper.learners, config, world, train_data.signature(world, config.seed), values)
        monitor = None
        with world.together():
            if world.is_main:
                monitor = stack.enter_context(closing(Monitor(config, values, state.progress.batch_idx_train)))
        _Run(stepper, state, monitor, train_data, valid_data, config, world).run()


class _Run(Generic[Batch]):
    def __init__(
        self,
        stepper: Stepper[Batch],
        state: RunState,
        monitor: Monitor | None,
        train_data: TrainLoader[Batch],
        valid_data: ValidLoader[Batch],
        config: TrainConfig,
        world: World,
    ) -> None:
        self.stepper, self.state, self.progress, self.monitor = stepper, state, state.progress, monitor
        self.train_data, self.valid_data, self.config, self.world = train_data, valid_data, config, world
        self.total_steps = self._total_steps()
        self.saved_at = self.validated_at = self.sampled_at = self.logged_at = self.step
        self.logged_s, self.waited_s = self.progress.elapsed_s, 0.0

    @property
    def step(self) -> int:
        return self.progress.batch_idx_train

    def run(self) -> None:
        if limit := self._limit_reached():
            self.state.settle_finished_run(limit)
            log.info("Nothing to train: the run has reached %s. Raise it, or use another --exp-dir", limit)
            self.validated_at = -1  # it may have been killed between its last save and its last validation
            self._validate()
            return
        self._log_setup()
        if wants_compiling(self.config.compile, self.world.device):
            self._compile()
        if self.config.oom_check:
            self._try_worst_batch()
        self.started = time.monotonic() - self.progress.elapsed_s
        with (
            _deferring_signals() as self.signals,
            progress_bar(self.total_steps, "updates", "Training", self.world.is_main, self.step) as self.bar,
        ):
            self._train_epochs()
            self._log()
            self._save()
            if self._limit_reached():  # even after a signal: a finished run is not resumed
                self._validate()
                self._sample()
            if self.world.any(bool(self.signals)):
                log.info("Stopped by a signal, and saved after update %d", self.step)
                raise SystemExit(INTERRUPTED)
        limit = self._limit_reached()
        log.info("Finished: %d updates in %.1f minutes, at %s", self.step, self.progress.elapsed_s / 60, limit)

    def _compile(self) -> None:
        if (updates_left := self._updates_left()) < MIN_UPDATES_TO_COMPILE:
            log.info("Not compiling: %d updates would not repay it, as %d do", updates_left, MIN_UPDATES_TO_COMPILE)
            return
        if any(role.blocks for role in self.stepper.roles.values()):
            with self.world.together():
                batch = self.train_data.first_batch(self.world, self.config.seed)
            log.info("Compiling the model's blocks, and comparing them with eager ones on the first batch")
            with progress_bar(1, "batch", "Compiling", self.world.is_main):
                self.stepper.compile(batch, self._last_step())

    def _try_worst_batch(self) -> None:
        with self.world.together():
            batch = self.train_data.worst_batch()
        # This is outside `world.together()`: a failed rank would wait there for ranks that are waiting for it in a
        # collective inside the model.
        self.stepper.try_batch(batch, self._last_step())

    def _last_step(self) -> int:
        """Returns the step for a trial batch: the run's last, since a task may start with cheaper updates."""
        return (self.total_steps or self.step + 1) - 1

    def _train_epochs(self) -> None:
        start = Position(self.progress.blocks_done, self.progress.batches_done)
        with closing(
            self.train_data.epochs(self.world, self.config.seed, self.progress.epochs_done + 1, start)
        ) as epochs:
            while self._train_epoch(next(epochs)):
                pass

    def _train_epoch(self, batches: Iterator[LoadedBatch]) -> bool:
        """Trains one epoch, and returns whether to continue with another."""
        progress, config = self.progress, self.config
        while group := self._next_group(batches):
            if self.world.any(bool(self.signals or self._limit_reached())):
                return False
            self.stepper.update(group, self.step, self.total_steps, self._time_used())
            progress.batch_idx_train += 1
            progress.blocks_done, progress.batches_done = group[-1].position
            progress.elapsed_s = self.world.maximum(time.monotonic() - self.started)  # all ranks need the same rate
            self.state.averages.update(self.step)
            self.bar.update()
            self._do_what_is_due()
        self.stepper.skips.check(self.world)
        progress.epochs_done, progress.blocks_done, progress.batches_done = progress.epochs_done + 1, 0, 0
        is_last = bool(self._limit_reached())
        if is_last or is_due(progress.epochs_done, config.save_every_n_epochs):
            self.state.save("epoch")
        return not is_last

    def _next_group(self, batches: Iterator[LoadedBatch]) -> list[LoadedBatch]:
        """Returns the batches of one update. All ranks run out of batches at the same time."""
        started = time.monotonic()
        with self._saving_on_failure(), self.world.together():
            group = list(islice(batches, self.config.accumulate_grad_steps))
            self.waited_s += time.monotonic() - started
        return group

    @contextmanager
    def _saving_on_failure(self) -> Iterator[None]:
        """Saves a checkpoint if the block raises a UserError, so that no updates are lost.

        The block must fail on all ranks or on none, and must leave the model intact.
        """
        try:
            yield
        except UserError:
            self._save()
            raise

    def _do_what_is_due(self) -> None:
        for interval, action in (
            (self.config.log_interval, self._log),
            (self.config.valid_interval, self._validate),
            (self.config.save_every_n, self._save),
            (self.config.sample_interval or self.config.valid_interval, self._sample),
        ):
            if is_due(self.step, interval):
                action()

    def _limit_reached(self) -> str | None:
        config, progress = self.config, self.progress
        for flag, limit, reached in (
            ("--max-steps", config.max_steps, self.step),
            ("--num-epochs", config.num_epochs, progress.epochs_done),
            ("--max-minutes", config.max_minutes, progress.elapsed_s / 60),
        ):
            if limit is not None and reached >= limit and self.step > 0:
                return f"{flag} {limit}"
        return None

    def _time_used(self) -> float:
        """The share of --max-minutes that has passed, for the learning rate."""
        if not self.config.max_minutes:
            return 0.0
        return self.progress.elapsed_s / 60 / self.config.max_minutes

    def _total_steps(self) -> int | None:
        config, limits = self.config, []
        if config.max_steps:
            limits.append(config.max_steps)
        if config.num_epochs:
            batches = self.train_data.batches_per_epoch(self.world, config.seed)
            limits.append(
                self.state.first_update + config.num_epochs * math.ceil(batches / config.accumulate_grad_steps)
            )
        return min(limits, default=None)

    def _updates_left(self) -> float:
        """Returns the number of updates left. It is a rough estimate if --max-minutes is what limits the run."""
        seconds = (self.config.max_minutes or math.inf) * 60 - self.progress.elapsed_s
        return min((self.total_steps or math.inf) - self.step, seconds * _QUICK_UPDATES_PER_S)

    def _log_setup(self) -> None:
        for name, learner in self.stepper.learners.items():
            millions = sum(weight.numel() for weight in learner.module.parameters()) / 1e6
            dtype = str(self.stepper.dtype).removeprefix("torch.")
            log.info(
                "The %s has %.1fM parameters: %d x %s, %s", name, millions, self.world.size, self.world.device, dtype
            )
            warmup, decay = learner.config.warmup_steps, learner.config.decay_steps
            if self.world.is_main and self.total_steps:
                if warmup >= self.total_steps:
                    log.warning("the run ends at update %d, within its --warmup-steps %d", self.total_steps, warmup)
                elif decay and warmup + decay < self.total_steps:
                    log.warning("the rate is near zero after update %d: raise --decay-steps", warmup + decay)

    def _log(self) -> None:
        self.stepper.skips.check(self.world)
        if self.logged_at == self.step:
            return
        progress, sums = self.progress, self.stepper.meter.take(self.world)
        values = means(sums)
        values["lr"] = self.stepper.learners[MODEL].learning_rate
        interval_s = progress.elapsed_s - self.logged_s
        values["updates_per_s"] = (self.step - self.logged_at) / interval_s
        if FRAMES in sums:
            values["frames_per_s"] = float(sums[FRAMES].total) / interval_s
        values["data_wait"] = max(self.world.gather(self.waited_s)) / interval_s
        self.logged_at, self.logged_s, self.waited_s = self.step, progress.elapsed_s, 0.0
        if values.get("loss", math.inf) < progress.best_train_loss:
            progress.best_train_loss, progress.best_train_epoch = values["loss"], progress.epochs_done + 1
        self.bar.set_postfix_str(f"epoch {progress.epochs_done + 1}, loss {values.get('loss', math.nan):.4g}")
        self._report("train", values, logging.DEBUG if sys.stderr.isatty() else logging.INFO)

    def _save(self) -> None:
        self.stepper.skips.check(self.world)
        if self.saved_at != self.step:
            self.state.save("checkpoint")
            self.saved_at = self.step

    def _validate(self) -> None:
        if self.validated_at == self.step:
            return
        self.validated_at = self.step
        with self._saving_on_failure():
            progress, values = self.progress, self.stepper.validate(self.valid_data)
        self._report("valid", values, logging.INFO)
        if values.get("loss", math.inf) < progress.best_valid_loss:
            progress.best_valid_loss, progress.best_valid_epoch = values["loss"], progress.epochs_done + 1
            self.state.save_as(self.config.exp_dir / BEST)

    def _sample(self) -> None:
        if self.config.sample_interval != 0 and self.sampled_at != self.step:
            self.sampled_at = self.step
            with self._saving_on_failure(), self.world.together():
                if self.monitor:
                    self.monitor.samples(self.stepper.samples(self.valid_data), self.step)

    def _report(self, group: str, values: dict[str, float], level: int) -> None:
        figures = ", ".join(f"{name} {value:.4g}" for name, value in values.items())
        log.log(level, "Update %d, %s: %s", self.step, group, figures)
        if self.monitor:
            self.monitor.scalars(group, values, self.step)


@contextmanager
def _deferring_signals() -> Iterator[list[int]]:
    """Yields a list that collects the stop signals, which would otherwise end the process in the middle of a step."""
    received: list[int] = []
    before = {number: signal.signal(number, lambda got, _frame: received.append(got)) for number in STOP_SIGNALS}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
