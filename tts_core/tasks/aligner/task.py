"""The aligner as a task of the training loop."""

from collections.abc import Iterator, Mapping

from torch import Tensor, nn

from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Bundle
from tts_core.checkpoint.weights import grow_rows, load_weights
from tts_core.data.speech_batch import SpeechBatch
from tts_core.models.aligner import Aligner
from tts_core.specs.f5 import AlignerSpec
from tts_core.train.config import OptimConfig
from tts_core.train.task import MODEL, Loss, Metric, Metrics, Role, Task

_FLAT_START = OptimConfig(base_lr=1e-2, warmup_steps=10, max_grad_norm=0)
_FINE_TUNING = OptimConfig(base_lr=2e-3, warmup_steps=10, max_grad_norm=0)
_MAX_NEW_TOKENS = 0.25  # as a fraction of the vocabulary. More suggests another alphabet, which needs a flat start


class AlignerTask(Task[SpeechBatch]):
    def __init__(self, spec: AlignerSpec, num_steps: int, pretrained: Bundle | None = None) -> None:
        tokens = spec.tokenizer.vocabulary.tokens
        self.model, self.blueprint, self._num_steps = Aligner(spec.arch, tokens), spec.blueprint(), num_steps
        self._flat_start = True
        if pretrained:
            old = AlignerSpec.of(pretrained)
            known = old.tokenizer.vocabulary.tokens
            if old.mel != spec.mel or tokens[: len(known)] != known:
                raise UserError(
                    f"the corpus lacks the mel ({old.mel.name}) or the vocabulary of {pretrained.source}: "
                    "give it as --pretrained-model-path to tts-core features and tts-core vocabulary too"
                )
            load_weights(self.model, grow_rows(pretrained.weights, self.model, *Aligner.EMBEDDINGS), pretrained.source)
            self._flat_start = len(tokens) - len(known) > _MAX_NEW_TOKENS * len(tokens)
            if self._flat_start:
                self.model.flat_start()
        self.roles = {MODEL: Role(self.model, _FLAT_START if self._flat_start else _FINE_TUNING)}

    def losses(self, nets: Mapping[str, nn.Module], batch: SpeechBatch, step: int) -> Iterator[Loss]:
        acoustic, duration = _losses(nets[MODEL], batch, step / self._num_steps if self._flat_start else 1.0)
        frames, tokens = batch.num_frames.sum(), batch.num_tokens.sum()
        metrics = {"loss": Metric(acoustic, frames), "duration_loss": Metric(duration, tokens)}
        yield Loss(MODEL, acoustic / frames + duration / tokens, metrics)

    def evaluate(self, batch: SpeechBatch) -> Metrics:
        return next(self.losses({MODEL: self.model}, batch, self._num_steps)).metrics


def _losses(net: nn.Module, batch: SpeechBatch, progress: float) -> tuple[Tensor, Tensor]:
    alignment, duration_loss = net(batch.mel, batch.num_frames, batch.ids, batch.num_tokens, progress)
    return alignment.loss.sum(), duration_loss
