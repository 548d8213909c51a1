"""The speech LM as a task of the training loop."""

from collections.abc import Iterator, Mapping

import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.distributed import World
from tts_core.models.speech_lm.decoder import context_length
from tts_core.tasks.speech_lm.batch import ChatBatch, ChatCollator
from tts_core.tasks.speech_lm.build import build_lm
from tts_core.tasks.speech_lm.config import LmFlags
from tts_core.train.task import FRAMES, MODEL, Loss, Metric, Metrics, Role, Task


class LmTask(Task[ChatBatch]):
    def __init__(self, flags: LmFlags, world: World) -> None:
        with world.together():
            self._network, spec = build_lm(flags)
        stacks = [each for each in self._network.modules() if isinstance(each, nn.ModuleList)]
        blocks = list(stacks[0]) if stacks else []
        matrices = [weight for block in blocks for weight in block.parameters() if weight.ndim == 2]
        self.roles = {MODEL: Role(self._network, flags.optim, blocks, matrices)}
        self.blueprint = spec.blueprint()
        self.collate = ChatCollator(spec, context_length(self._network), flags.model.paired_share)

    def losses(self, nets: Mapping[str, nn.Module], batch: ChatBatch, step: int) -> Iterator[Loss]:
        total, metrics = self._measure(nets[MODEL], batch)
        yield Loss(MODEL, total / len(batch.targets), {**metrics, FRAMES: Metric(len(batch.targets), 1)})

    def evaluate(self, batch: ChatBatch) -> Metrics:
        return self._measure(self._network, batch)[1]

    def _measure(self, net: nn.Module, batch: ChatBatch) -> tuple[Tensor, Metrics]:
        """The cross-entropy summed over the speech turns."""

        def speech_turns_only(_head: nn.Module, inputs: tuple[Tensor]) -> Tensor:
            return inputs[0].flatten(end_dim=1)[None, batch.places]

        # A hook, since models differ in what they do to the head's input and output.
        with self._network.get_output_embeddings().register_forward_pre_hook(speech_turns_only):
            logits = net(input_ids=batch.ids, use_cache=False).logits[0]
        total, count = F.cross_entropy(logits.float(), batch.targets, reduction="sum"), len(batch.targets)
        correct = (logits.argmax(dim=1) == batch.targets).sum()
        return total, {"loss": Metric(total, count), "accuracy": Metric(correct, count)}
