"""Passes over batches: an update, a validation, a trial of the largest batch."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Generic

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from tts_core.compiling import compile_blocks
from tts_core.data.loader import Loaded, ValidLoader
from tts_core.devices import autocast, pick_dtype
from tts_core.distributed import World
from tts_core.errors import UserError
from tts_core.seeds import derive_seed
from tts_core.train.config import TrainConfig
from tts_core.train.learner import Learner
from tts_core.train.meters import Meter, SkipWatch, means
from tts_core.train.task import Batch, Loss, Metric, Sample, Task


class Stepper(Generic[Batch]):
    def __init__(self, task: Task[Batch], config: TrainConfig, world: World) -> None:
        self._task, self._seed, self._world = task, config.seed, world
        self.dtype = pick_dtype(config.dtype, world.device)
        self.learners = {name: Learner(role, world, self.dtype) for name, role in task.roles.items()}
        self.meter, self.skips = Meter(), SkipWatch()

    def compile(self, num_updates: float) -> None:
        blocks = [block for role in self._task.roles.values() for block in role.blocks]
        compile_blocks(blocks, self._world.device, num_updates)

    def update(self, group: Sequence[Loaded], step: int, total_steps: int | None) -> None:
        """One update of every role, from the mean gradient of the batches in `group`."""
        torch.manual_seed(derive_seed(self._seed, self._world.rank, step))
        nets = {name: learner.net for name, learner in self.learners.items()}
        cut_ids, norms = [cut_id for loaded in group for cut_id in loaded.cut_ids], []
        for number, loaded in enumerate(group, start=1):
            is_last = number == len(group)
            with ExitStack() as stack:
                stack.enter_context(_naming_cuts(loaded.cut_ids))
                if not is_last:
                    for learner in self.learners.values():
                        stack.enter_context(learner.accumulating())
                for loss in self._losses(nets, loaded.batch, step):
                    learner = self.learners[loss.role]
                    learner.backward(loss.value / len(group))
                    self.meter.add(loss.metrics)
                    if is_last:
                        norms.append(learner.update(learner.config.learning_rate(step, total_steps)))
                        self.meter.add({f"{loss.role}_grad_norm": Metric(norms[-1], 1)})
        self.skips.add(step + 1, cut_ids, norms)

    def try_batch(self, loaded: Loaded, step: int) -> None:
        """Run out of memory now rather than in some hours. Leaves no trace in the model."""
        modules = {name: learner.module for name, learner in self.learners.items()}
        buffers = [(buffer, buffer.clone()) for module in modules.values() for buffer in module.buffers()]
        with _naming_cuts(loaded.cut_ids):
            # Stands for the gradients that accumulate, and for the optimizer's state if it has none yet.
            ballast = [
                weight.new_empty(1 if learner.optimizer.state else 3, *weight.shape)
                for learner in self.learners.values()
                for weight in learner.module.parameters()
            ]
            for loss in self._losses(modules, loaded.batch, step):
                loss.value.backward()
        del ballast
        for module in modules.values():
            module.zero_grad()
        for buffer, before in buffers:
            buffer.copy_(before)

    def validate(self, data: ValidLoader[Batch]) -> dict[str, float]:
        """The same draws every time, whatever the world size, so that results can be compared."""
        meter = Meter()
        with self._world.together(), self._evaluating(), _naming_cuts(["validation cuts"]):
            for number, batch in data.batches(self._world):
                torch.manual_seed(derive_seed(self._seed, "valid", number))
                with autocast(self._world.device, self.dtype):  # not around the loading, which resamples
                    meter.add(self._task.evaluate(self._to_device(batch)))
        return means(meter.take(self._world))

    def samples(self, data: ValidLoader[Batch]) -> Mapping[str, Sample]:
        with self._evaluating():
            _, batch = next(data.batches(self._world))
            torch.manual_seed(derive_seed(self._seed, "samples"))
            return self._task.samples(self._to_device(batch))

    def _losses(self, nets: Mapping[str, nn.Module], batch: Batch, step: int) -> Iterator[Loss]:
        losses = self._task.losses(nets, self._to_device(batch), step)
        while True:
            # Entered anew each time: its cache of cast weights would outlive the update in between.
            with autocast(self._world.device, self.dtype):
                loss = next(losses, None)
            if loss is None:
                return
            yield loss

    def _to_device(self, batch: Any) -> Batch:
        return tree_map_only(Tensor, lambda tensor: tensor.to(self._world.device, non_blocking=True), batch)

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        for learner in self.learners.values():
            learner.module.eval()
        with torch.no_grad():
            yield
        for learner in self.learners.values():
            learner.module.train()


@contextmanager
def _naming_cuts(cut_ids: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not isinstance(error, torch.OutOfMemoryError) and "can't allocate memory" not in str(error):
            raise
        raise UserError(
            f"out of memory on a batch of {', '.join(cut_ids)}: lower --max-duration or --max-cuts (and raise "
            "--accumulate-grad-steps to match), or shorten the crops or --filter-max-duration"
        ) from error
