"""The cleaner as a task of the training loop. Every update puts its speech into new rooms."""

from collections.abc import Iterator, Mapping

import torch
import torch.nn.functional as F
from torch import nn

from tts_core.audio.mel import log_mel
from tts_core.audio.room_waveforms import recorded_in_random_rooms
from tts_core.models.cleaner import Cleaner
from tts_core.specs.cleaner import CleanerSpec
from tts_core.tasks.cleaner.batch import CROP_FRAMES, DryBatch, DryCollator
from tts_core.train.config import OptimConfig
from tts_core.train.task import MODEL, Loss, Metric, Metrics, Role, Task

_SILENCE = -4.0  # the level of a band in nats, for speech with an RMS of 1. Anything quieter counts as this
_SILENCE_WEIGHT, _HALF_WEIGHT_LEVEL = 0.3, -1.0  # errors in faint sounds count for less
_EQUALISER_KNOTS, _EQUALISER_NATS = 8, 0.4
_PITCH_WIDTH = 0.01  # of the soft target, in log pitch
_WEIGHTS = {"mel": 1.0, "pitch": 0.05, "voicing": 0.2}


class CleanerTask(Task[DryBatch]):
    def __init__(self, spec: CleanerSpec, optim: OptimConfig) -> None:
        self.model, self.blueprint, self._mel = Cleaner(spec.arch, spec.mel), spec.blueprint(), spec.mel
        blocks = (self.model.embed, *self.model.listening, *self.model.drawing)
        matrices = [weight for block in blocks for weight in block.parameters() if weight.ndim == 2]
        role = Role(self.model, optim, hidden_matrices=matrices)
        self.roles, self.collate = {MODEL: role}, DryCollator(spec.mel)

    def losses(self, nets: Mapping[str, nn.Module], batch: DryBatch, step: int) -> Iterator[Loss]:
        yield self._loss(nets[MODEL], batch)

    def evaluate(self, batch: DryBatch) -> Metrics:
        return self._loss(self.model, batch).metrics

    def _loss(self, net: nn.Module, batch: DryBatch) -> Loss:
        heard = log_mel(recorded_in_random_rooms(batch.audio, self._mel.sample_rate), self._mel)[:, :CROP_FRAMES]
        # A smooth colouring may be the speaker's own, so it is to be kept.
        knots = _EQUALISER_NATS * heard.new_empty(len(heard), 1, _EQUALISER_KNOTS).normal_()
        colour = F.interpolate(knots, heard.shape[-1], mode="linear", align_corners=True)
        estimate, level = net(heard + colour, batch.pitch_hz), self.model.bands.level

        found, dry = level(estimate.mel - colour), level(batch.mel).clamp(min=_SILENCE)
        weight = _SILENCE_WEIGHT + (1 - _SILENCE_WEIGHT) * (dry - _HALF_WEIGHT_LEVEL).sigmoid()
        weight, voiced = weight * batch.is_recorded[:, None], (batch.pitch_hz > 0).float()
        distance = (batch.pitch_hz.clamp(min=1).log()[..., None] - self.model.pitch.log_hz) / _PITCH_WIDTH
        target = (-0.5 * distance.square().clamp(max=100)).softmax(dim=-1)  # the clamp avoids slow subnormal numbers
        pitch_loss = -(target * estimate.pitch_logits.log_softmax(dim=-1)).sum(dim=-1)
        parts = {
            "mel": ((found - dry).abs() * weight).sum() / weight.sum(),
            "pitch": (pitch_loss * voiced).sum() / voiced.sum().clamp(min=1),
            "voicing": F.binary_cross_entropy_with_logits(estimate.voicing_logit, voiced),
        }
        total = torch.stack([_WEIGHTS[name] * part for name, part in parts.items()]).sum()
        metrics = {name: Metric(part * len(heard), len(heard)) for name, part in {"loss": total, **parts}.items()}
        return Loss(MODEL, total, metrics)
