"""The aligner as a task of the training loop."""

from collections.abc import Iterator, Mapping

from torch import nn

from tts_core.audio.rooms import in_random_rooms
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Bundle
from tts_core.checkpoint.weights import load_weights, with_nearest_rows
from tts_core.data.speech_batch import SpeechBatch
from tts_core.models.aligner import Aligner
from tts_core.models.layers import length_mask
from tts_core.specs.f5 import AlignerSpec
from tts_core.train.config import OptimConfig
from tts_core.train.task import MODEL, Loss, Metric, Metrics, Role, Task

_FLAT_START = OptimConfig(base_lr=1e-2, warmup_steps=10, max_grad_norm=0)
_FINE_TUNING = OptimConfig(base_lr=2e-3, warmup_steps=10, max_grad_norm=0)
_MAX_NEW_TOKENS = 0.25  # as a fraction of the heard tokens. More suggests another alphabet, which needs a flat start


def needs_flat_start(spec: AlignerSpec, pretrained: Bundle | None) -> bool:
    if not pretrained:
        return True
    heard, known = spec.tokenizer.vocabulary.heard, AlignerSpec.of(pretrained).tokenizer.vocabulary.heard
    return len(heard - known) > _MAX_NEW_TOKENS * len(heard)


class AlignerTask(Task[SpeechBatch]):
    def __init__(self, spec: AlignerSpec, num_steps: int, pretrained: Bundle | None = None) -> None:
        vocabulary = spec.tokenizer.vocabulary
        self.model, self.blueprint = Aligner(spec.arch, vocabulary.tokens), spec.blueprint()
        self._mel, self._num_steps, self._flat_start = spec.mel, num_steps, needs_flat_start(spec, pretrained)
        self.learns_rooms = self.model.room is not None and not pretrained
        if pretrained:
            old = AlignerSpec.of(pretrained)
            known = old.tokenizer.vocabulary
            if old.mel != spec.mel or vocabulary.tokens[: len(known)] != known.tokens:
                raise UserError(
                    f"the corpus lacks the mel ({old.mel.name}) or the vocabulary of {pretrained.source}: "
                    "give it as --pretrained-model-path to tts-core features and tts-core vocabulary too"
                )
            weights = with_nearest_rows(pretrained.weights, Aligner.EMBEDDINGS, known, vocabulary)
            load_weights(self.model, weights, pretrained.source)
            if self.model.room:
                self.model.room.requires_grad_(False)  # this corpus may be in a room, and has no dry version
            if self._flat_start:
                self.model.flat_start()
        self.roles = {MODEL: Role(self.model, _FLAT_START if self._flat_start else _FINE_TUNING)}

    def losses(self, nets: Mapping[str, nn.Module], batch: SpeechBatch, step: int) -> Iterator[Loss]:
        progress, mel = step / self._num_steps if self._flat_start else 1.0, batch.mel
        real = length_mask(batch.num_frames, mel.shape[1])
        in_room = in_random_rooms(mel, real, self._mel) if self.learns_rooms else None
        alignment, duration, room = nets[MODEL](mel, batch.num_frames, batch.ids, batch.num_tokens, progress, in_room)
        acoustic, frames, tokens = alignment.loss.sum(), batch.num_frames.sum(), batch.num_tokens.sum()
        metrics = {"loss": Metric(acoustic, frames), "duration_loss": Metric(duration, tokens)}
        if self.learns_rooms:
            metrics["room_loss"] = Metric(room, frames)
        yield Loss(MODEL, (acoustic + room) / frames + duration / tokens, metrics)

    def evaluate(self, batch: SpeechBatch) -> Metrics:
        return next(self.losses({MODEL: self.model}, batch, self._num_steps)).metrics
