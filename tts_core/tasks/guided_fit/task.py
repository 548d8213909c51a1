"""The small vocoder as a task of the training loop. It learns by regression, and makes no audio while it trains."""

from collections.abc import Iterator, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.audio.config import MelConfig
from tts_core.models.guided_fit import GuidedFitArchitecture
from tts_core.models.layers import take
from tts_core.models.mel_pitch import smooth
from tts_core.specs.vocoder import VocoderSpec
from tts_core.tasks.guided_fit.batch import AnalysedBatch, AnalysingCollator
from tts_core.train.config import OptimConfig
from tts_core.train.task import MODEL, Loss, Metric, Metrics, Role, Task

_CROP_FRAMES = 48
_GAIN_NATS, _NOISE_NATS = 0.3, 0.1
_BLURRED_SHARE = 0.7
_PITCH_WIDTH = 0.008  # of the soft target, in log pitch: about one step of the network's outputs
_WEIGHTS = {"pitch": 0.1, "voicing": 0.3, "envelope": 3.0}


class GuidedFitTask(Task[AnalysedBatch]):
    def __init__(self, mel: MelConfig, optim: OptimConfig, arch: GuidedFitArchitecture | None = None) -> None:
        arch = arch or GuidedFitArchitecture()
        self.model, self.blueprint = arch.build(mel), VocoderSpec(arch, mel).blueprint()
        self.roles, self.collate = {MODEL: Role(self.model, optim)}, AnalysingCollator(mel)

    def losses(self, nets: Mapping[str, nn.Module], batch: AnalysedBatch, step: int) -> Iterator[Loss]:
        """A generated mel is smoother in time than a true one, so most of the training mels are blurred."""
        position, blurring, chance = torch.rand(3, len(batch.mel), 1, 1, device=batch.mel.device)
        mel, pitch_hz, envelope = _crops(batch, position[:, 0, 0])
        gain, blurring = _GAIN_NATS * torch.randn_like(position), blurring * (chance < _BLURRED_SHARE)
        mel = mel + gain + blurring * (smooth(smooth(mel)) - mel + _NOISE_NATS * torch.randn_like(mel))
        yield self._loss(nets[MODEL], mel, pitch_hz, envelope + gain)

    def evaluate(self, batch: AnalysedBatch) -> Metrics:
        """Returns the losses on the middle of each cut."""
        return self._loss(self.model, *_crops(batch, torch.full_like(batch.mel[:, 0, 0], 0.5))).metrics

    def _loss(self, net: nn.Module, mel: Tensor, pitch_hz: Tensor, envelope: Tensor) -> Loss:
        guidance, voiced = net(mel.mT, guidance_only=True), (pitch_hz[..., 0] > 0).float()
        distance = (pitch_hz.clamp(min=1).log() - self.model.fit.pitch.log_hz) / _PITCH_WIDTH
        target = (-0.5 * distance.square().clamp(max=100)).softmax(dim=-1)  # the clamp avoids slow subnormal numbers
        pitch_loss = -(target * guidance.pitch_logits.log_softmax(dim=-1)).sum(dim=-1)
        parts = {
            "pitch": (pitch_loss * voiced).sum() / voiced.sum().clamp(min=1),
            "voicing": F.binary_cross_entropy_with_logits(guidance.voicing_logit, voiced),
            "envelope": F.l1_loss(guidance.envelope.flatten(1), envelope.flatten(1)),
        }
        total = torch.stack([_WEIGHTS[name] * part for name, part in parts.items()]).sum()
        metrics = {name: Metric(part * len(mel), len(mel)) for name, part in {"loss": total, **parts}.items()}
        return Loss(MODEL, total, metrics)


def _crops(batch: AnalysedBatch, position: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Crops each cut at its `position`, from 0 to 1. A cut that is too short repeats its last frame."""
    start = (position * (batch.num_frames - _CROP_FRAMES + 1).clamp(min=0)).long()
    index = (start[:, None] + torch.arange(_CROP_FRAMES, device=start.device)).minimum(batch.num_frames[:, None] - 1)
    return take(batch.mel, index), take(batch.pitch_hz, index), take(batch.envelope, index)
