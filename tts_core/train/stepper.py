"""Running batches through the model: for an update, for validation, and for the out-of-memory check."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any, Generic

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from tts_core.base.errors import UserError
from tts_core.base.seeds import derive_seed
from tts_core.data.loader import LoadedBatch, ValidLoader
from tts_core.runtime.compiling import CompiledBlocks
from tts_core.runtime.devices import autocast, pick_dtype
from tts_core.runtime.distributed import World
from tts_core.train.compile_check import check_compiled, leaving_no_trace
from tts_core.train.config import TrainConfig
from tts_core.train.learner import Learner
from tts_core.train.meters import Meter, SkippedUpdates, means
from tts_core.train.task import Batch, Loss, Metric, Sample, Task


class Stepper(Generic[Batch]):
    def __init__(self, task: Task[Batch], config: TrainConfig, world: World) -> None:
        self._task, self._seed, self._world = task, config.seed, world
        self.roles = task.roles
        self.dtype = pick_dtype(config.dtype, world.device)
        self.learners = {name: Learner(role, world, self.dtype) for name, role in task.roles.items()}
        self.meter, self.skips = Meter(), SkippedUpdates()
        self._compiled: CompiledBlocks | None = None
        self._modules = {name: learner.module for name, learner in self.learners.items()}

    def compile(self, loaded: LoadedBatch, step: int) -> None:
        """Compiles the roles' blocks, and keeps them if they match eager mode on this batch."""
        blocks = [block for role in self.roles.values() for block in role.blocks]
        self._compiled = CompiledBlocks(blocks, dynamic=not self._task.has_fixed_shapes)
        check_compiled(self._compiled, self._modules, partial(self._backward, loaded.batch, step), self._world)

    def update(self, group: Sequence[LoadedBatch], step: int, total_steps: int | None, time_used: float = 0.0) -> None:
        """Makes one update of every role, from the mean gradient of the batches in `group`."""
        torch.manual_seed(derive_seed(self._seed, self._world.rank, step))
        for learner in self.learners.values():
            learner.set_learning_rate(learner.config.learning_rate(step, total_steps, time_used))
        cut_ids = [cut_id for loaded in group for cut_id in loaded.cut_ids]
        nets = {name: learner.net for name, learner in self.learners.items()}
        norms = []
        for number, loaded in enumerate(group, start=1):
            is_last = number == len(group)
            with _reporting_oom(loaded.cut_ids), ExitStack() as stack:
                if not is_last:
                    for learner in self.learners.values():
                        stack.enter_context(learner.accumulating())
                for loss in self._losses(nets, self._to_device(loaded.batch), step):
                    learner = self.learners[loss.role]
                    learner.backward(loss.value / len(group))
                    self.meter.add(loss.metrics)
                    if is_last:
                        norms.append(learner.update())
                        self.meter.add({f"{loss.role}_grad_norm": Metric(norms[-1], 1)})
        self.skips.add(step + 1, cut_ids, norms)

    def try_batch(self, loaded: LoadedBatch, step: int) -> None:
        """Runs a batch forward and backward, to hit an out-of-memory error now rather than hours later.

        The model is left unchanged.
        """
        with leaving_no_trace(self._modules), _reporting_oom(loaded.cut_ids):
            # This reserves memory for the accumulated gradients, and for the optimizer's state if it has none yet.
            ballast = [
                weight.new_empty(1 if learner.optimizer.state else 3, *weight.shape)
                for learner in self.learners.values()
                for weight in learner.module.parameters()
            ]
            self._backward(loaded.batch, step)
            del ballast

    def _backward(self, batch: Batch, step: int) -> dict[str, Tensor]:
        """Computes the batch's gradients without all-reducing them, and returns each role's loss."""
        losses = {}
        for loss in self._losses(self._modules, self._to_device(batch), step):
            loss.value.backward()
            losses[loss.role] = loss.value.detach()
        return losses

    def validate(self, data: ValidLoader[Batch]) -> dict[str, float]:
        """Returns the validation metrics. The seeds are fixed, whatever the world size, so results can be compared."""
        meter = Meter()
        with self._world.together(), self._evaluating(), _reporting_oom(["validation cuts"]):
            for number, batch in data.batches(self._world):
                torch.manual_seed(derive_seed(self._seed, "valid", number))
                with autocast(self._world.device, self.dtype):  # not around the loading, which resamples
                    meter.add(self._task.evaluate(self._to_device(batch)))
        values = means(meter.take(self._world))
        if not self._task.can_be_best:
            values.pop("loss", None)
        return values

    def samples(self, data: ValidLoader[Batch]) -> Mapping[str, Sample]:
        with self._evaluating():
            _, batch = next(data.batches(self._world))
            torch.manual_seed(derive_seed(self._seed, "samples"))
            return self._task.samples(self._to_device(batch))

    def _losses(self, nets: Mapping[str, nn.Module], batch: Batch, step: int) -> Iterator[Loss]:
        losses = self._task.losses(nets, batch, step)
        while True:
            # Autocast is entered anew for each loss, or its cache of cast weights would be stale after the update in
            # between.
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
        # Validation runs in eager mode, since it is too short to justify recompiling each block for eval mode.
        with torch.no_grad(), self._compiled.paused() if self._compiled else nullcontext():
            yield
        for learner in self.learners.values():
            learner.module.train()


@contextmanager
def _reporting_oom(cut_ids: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not isinstance(error, torch.OutOfMemoryError) and "can't allocate memory" not in str(error):
            raise
        raise UserError(
            f"out of memory on a batch of {', '.join(cut_ids)}: lower --max-duration or --max-cuts (and raise "
            "--accumulate-grad-steps to match), or shorten the crops or --filter-max-duration"
        ) from error
