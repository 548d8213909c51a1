"""The speech LM as a task of the training loop."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.base.errors import require
from tts_core.data.speech_batch import is_aligned
from tts_core.models.speech_lm.decoder import context_length
from tts_core.runtime.distributed import World
from tts_core.tasks.speech_lm.batch import ChatBatch, ChatCollator, utterance_of, with_token_noise
from tts_core.tasks.speech_lm.build import build_lm
from tts_core.tasks.speech_lm.config import LmTaskConfig
from tts_core.tasks.speech_lm.words import WordAligner, repeats_its_words
from tts_core.train.task import FRAMES, MODEL, Loss, Metric, Metrics, Role, Task

_CUTS_TO_MEASURE = 1000
_UNMASKED = "unmasked_sdpa"


class LmTask(Task[ChatBatch]):
    def __init__(self, flags: LmTaskConfig, world: World) -> None:
        with world.together():
            self._network, spec = build_lm(flags, cuts := flags.data.first_cuts("train", _CUTS_TO_MEASURE))
            aligned, word_aligner = False, None
            if flags.model.guidance_weight or flags.model.spliced_share:
                utterances = [utterance_of(cut, spec) for cut in cuts]
                aligned = is_aligned(cuts[0]) and not repeats_its_words(utterances)
                word_aligner = None if aligned else WordAligner(utterances, spec.tokens.vocab_size)
        self._token_noise, self._end_id = flags.model.token_noise, spec.chat.end_id
        self._guidance_weight = flags.model.guidance_weight
        if self._guidance_weight:
            self._network.set_attn_implementation("eager")  # only eager attention returns its weights
        elif _is_plainly_causal(self._network.config):
            _attend_without_a_mask(self._network)
        stacks = [each for each in self._network.modules() if isinstance(each, nn.ModuleList)]
        blocks = list(stacks[0]) if stacks else []
        matrices = [weight for block in blocks for weight in block.parameters() if weight.ndim == 2]
        self.roles = {MODEL: Role(self._network, flags.optim, blocks, matrices)}
        self.blueprint = spec.blueprint()
        self.collate = ChatCollator(spec, flags.model, context_length(self._network), word_aligner, aligned)

    def losses(self, nets: Mapping[str, nn.Module], batch: ChatBatch, step: int) -> Iterator[Loss]:
        if self._token_noise:
            batch = with_token_noise(batch, self._token_noise, self._end_id)
        total, metrics = self._measure(nets[MODEL], batch)
        yield Loss(MODEL, total / len(batch.targets), {**metrics, FRAMES: Metric(len(batch.targets), 1)})

    def evaluate(self, batch: ChatBatch) -> Metrics:
        return self._measure(self._network, batch)[1]

    def _measure(self, net: nn.Module, batch: ChatBatch) -> tuple[Tensor, Metrics]:
        """Returns the training loss, summed over the speech turns, and the metrics.

        The metric `loss` is the cross-entropy alone, without the guided-attention term.
        """

        def speech_turns_only(_head: nn.Module, inputs: tuple[Tensor]) -> Tensor:
            return inputs[0].flatten(end_dim=1)[None, batch.places]

        # Without a mask, transformers syncs with the GPU to look for packed sequences. Eager attention builds one
        # anyway.
        mask = torch.ones_like(batch.ids) if self._guidance_weight else None
        # Compute logits only at the targets. This uses a hook, since models differ in what they do around the LM head.
        with self._network.get_output_embeddings().register_forward_pre_hook(speech_turns_only):
            output = net(
                input_ids=batch.ids, attention_mask=mask, use_cache=False, output_attentions=batch.guides is not None
            )
        logits = output.logits[0]
        total, count = F.cross_entropy(logits.float(), batch.targets, reduction="sum"), len(batch.targets)
        correct = (logits.argmax(dim=1) == batch.targets).sum()
        metrics = {"loss": Metric(total, count), "accuracy": Metric(correct, count)}
        if batch.guides is None:
            return total, metrics
        guidance = _guidance(output.attentions, batch.places, batch.guides)
        return total + self._guidance_weight * guidance, {**metrics, "guidance": Metric(guidance, count)}


def _is_plainly_causal(config: Any) -> bool:
    """Returns whether the model uses a plain causal mask. Others may add sliding windows, chunks or biases to it."""
    return config.model_type in ("llama", "qwen2") and getattr(config, "sliding_window", None) is None


def _attend_without_a_mask(network: Any) -> None:
    """Switches the network to causal SDPA with no attention mask, which is enough for padding on the right.

    transformers builds no mask for an attention function that is registered without one. That avoids the GPU sync with
    which it checks whether a mask is needed.
    """
    functions = require("transformers", "llm").AttentionInterface
    functions.register(_UNMASKED, functions()["sdpa"])
    network.set_attn_implementation(_UNMASKED)


def _guidance(attentions: Sequence[Tensor], places: Tensor, guides: Tensor) -> Tensor:
    """Returns the guided-attention loss, given each layer's attention weights [batch, heads, ids, ids].

    Head 0 of the second-to-last layer should attend to the text being spoken, and the first heads of the last layer to
    the text that follows.
    """
    heads = [attentions[-2][:, 0], *attentions[-1].unbind(dim=1)]
    weights = [head.flatten(end_dim=1)[places, keys] for head, keys in zip(heads, guides.T, strict=False)]
    return -(torch.cat(weights).float() + 1e-9).log().sum()
