"""F5 as a task of the training loop."""

from collections.abc import Iterator, Mapping

from torch import Tensor, nn

from tts_core.base.distributed import World
from tts_core.data.speech_batch import SpeechBatch
from tts_core.models.f5.text import Text
from tts_core.tasks.f5.batch import collator_for, cropping_for
from tts_core.tasks.f5.build import build_model
from tts_core.tasks.f5.config import F5TaskConfig
from tts_core.tasks.f5.preview import Preview
from tts_core.train.task import FRAMES, MODEL, Loss, Metric, Metrics, Role, Sample, Task

# The pitch predictor shares no weights with the flow. Small weights keep it from deciding when gradients are clipped.
_PITCH_WEIGHT, _VOICING_WEIGHT = 0.03, 0.1


class F5Task(Task[SpeechBatch]):
    def __init__(self, flags: F5TaskConfig, world: World) -> None:
        with world.together():
            self._model, spec, self.continuation = build_model(flags)
            speaks = world.is_main and flags.train.sample_interval != 0
            self._preview = Preview(self._model, spec, flags, flags.samples, world.device) if speaks else None
        dit = self._model.transformer
        self.roles = {MODEL: Role(self._model, flags.optim, dit.blocks(), dit.hidden_matrices())}
        self.blueprint = spec.blueprint()
        self.collate = collator_for(spec, flags.data.on_the_fly_feats)
        self.cropping = cropping_for(spec, flags.model.crop_duration)

    def losses(self, nets: Mapping[str, nn.Module], batch: SpeechBatch, step: int) -> Iterator[Loss]:
        loss, metrics = _loss(nets[MODEL], batch)
        yield Loss(MODEL, loss, {**metrics, FRAMES: Metric(batch.num_frames.sum(), 1)})

    def evaluate(self, batch: SpeechBatch) -> Metrics:
        return _loss(self._model, batch)[1]

    def samples(self, batch: SpeechBatch) -> Mapping[str, Sample]:
        return self._preview() if self._preview else {}


def _loss(net: nn.Module, batch: SpeechBatch) -> tuple[Tensor, Metrics]:
    text = Text(batch.ids, batch.num_tokens, batch.durations, batch.phrasing)
    flow, masked_frames, intonation = net(batch.mel, batch.num_frames, text, batch.pitch, batch.pitch_level)
    loss, metrics = flow / masked_frames, {"loss": Metric(flow, masked_frames)}
    if batch.pitch is not None:
        (pitch_error, voicing_error), frames = intonation, batch.num_frames.sum()
        loss = loss + (_PITCH_WEIGHT * pitch_error + _VOICING_WEIGHT * voicing_error) / frames
        metrics["pitch_loss"] = Metric(pitch_error, (batch.pitch > 0).sum().clamp(min=1))
        metrics["voicing_loss"] = Metric(voicing_error, frames)
    return loss, metrics
