"""A vocoder as a task of the training loop."""

import math
from collections.abc import Iterator, Mapping
from itertools import islice

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.audio.mel import log_mel
from tts_core.audio.picture import mel_picture
from tts_core.data.audio_batch import AudioCollator
from tts_core.models.vocoder import Vocoder
from tts_core.models.vocos import Vocos
from tts_core.runtime.distributed import World
from tts_core.tasks.adversarial import DISCRIMINATOR
from tts_core.tasks.vocoder.batch import VocoderBatch, VocoderCollator
from tts_core.tasks.vocoder.build import build_networks
from tts_core.tasks.vocoder.config import VocoderTaskConfig
from tts_core.train.task import FRAMES, MODEL, Audio, Loss, Metric, Metrics, Role, Sample, Task

_NUM_SAMPLES = 2
_STFT_SIZES = (256, 1024, 2048)


class VocoderTask(Task[VocoderBatch]):
    has_fixed_shapes = True

    def __init__(self, flags: VocoderTaskConfig, world: World) -> None:
        with world.together():
            generator, spec, self._adversary = build_networks(flags)
        self._config, self._mel = flags.model, spec.mel
        self._vocoder = Vocoder(generator, spec.mel, spec.arch.context_frames(spec.mel))
        if isinstance(generator, Vocos):
            role = Role(generator, flags.optim, list(generator.backbone.convnext), generator.hidden_matrices())
        else:
            role = Role(generator, flags.optim, list(generator.get_submodule("resblocks").children()))
        self.roles = {MODEL: role, DISCRIMINATOR: self._adversary.role}
        self.blueprint = spec.blueprint()
        hop = spec.mel.hop_length
        audio = AudioCollator(spec.mel.sample_rate, hop, math.ceil(flags.model.crop_samples / hop))
        self.collate, self.cropping = VocoderCollator(audio, spec.mel), audio.cropping

    def losses(self, nets: Mapping[str, nn.Module], batch: VocoderBatch, step: int) -> Iterator[Loss]:
        """Yields the GAN losses. A short clip's padding is ordinary silence, so no padding mask is needed."""
        real = _random_gain(batch.audio, self._config.gain_db) if batch.mel is None else batch.audio
        mel = log_mel(real, self._mel)
        fake = nets[MODEL]((mel if batch.mel is None else batch.mel).mT)[:, 0, : real.shape[-1]].float()
        mel_error = F.l1_loss(log_mel(fake, self._mel), mel)
        own, metrics = self._config.mel_weight * mel_error, {"mel": Metric(mel_error, 1)}
        metrics[FRAMES] = Metric(batch.num_samples.sum() / self._mel.hop_length, 1)
        if self._config.stft_weight:
            stft_error = torch.stack([_stft_error(real, fake, size) for size in _STFT_SIZES]).mean()
            own, metrics["stft"] = own + self._config.stft_weight * stft_error, Metric(stft_error, 1)
        yield from self._adversary.losses(nets, real, fake, step, own, metrics)

    def evaluate(self, batch: VocoderBatch) -> Metrics:
        """Returns the mel error of whole clips, vocoded as in inference."""
        pairs = self._resynthesized(batch)
        errors = torch.cat([(log_mel(fake, self._mel) - log_mel(real, self._mel)).abs() for real, fake in pairs])
        mel_error = Metric(errors.mean(dim=1).sum(), len(errors))
        return {"mel_error": mel_error, "loss": mel_error}

    @property
    def can_be_best(self) -> bool:
        return not self._adversary.waiting

    def samples(self, batch: VocoderBatch) -> Mapping[str, Sample]:
        samples: dict[str, Sample] = {}
        for number, (real, fake) in enumerate(islice(self._resynthesized(batch), _NUM_SAMPLES), start=1):
            limits = log_mel(real, self._mel).aminmax()
            for name, audio in ((f"{number}-original", real), (f"{number}-resynthesis", fake)):
                samples[name] = Audio(audio.cpu(), self._mel.sample_rate)
                samples[f"{name}-mel"] = mel_picture(log_mel(audio, self._mel), (float(limits.min), float(limits.max)))
        return samples

    def _resynthesized(self, batch: VocoderBatch) -> Iterator[tuple[Tensor, Tensor]]:
        for row, length in enumerate(batch.num_samples.tolist()):
            real = batch.audio[row, :length]
            if batch.mel is None:
                yield real, self._vocoder.resynthesize(real)
            else:
                mel = batch.mel[row, None, : math.ceil(length / self._mel.hop_length)]
                yield real, self._vocoder(mel.mT)[0, 0, :length]


def _random_gain(audio: Tensor, range_db: float) -> Tensor:
    gain = 10 ** (range_db / 20 * (2 * torch.rand(len(audio), 1, device=audio.device) - 1))
    return audio * gain.minimum(1 / audio.abs().amax(dim=1, keepdim=True))


def _stft_error(real: Tensor, fake: Tensor, n_fft: int) -> Tensor:
    """Returns the spectral convergence of square-root magnitudes, which weights harmonics more than a log mel does."""
    window = torch.hann_window(n_fft, device=real.device)

    def compressed(audio: Tensor) -> Tensor:
        spectrum = torch.stft(audio, n_fft, window=window, return_complex=True)
        return (spectrum.real.square() + spectrum.imag.square() + 1e-8).sqrt().sqrt()

    wanted = compressed(real)
    return (compressed(fake) - wanted).norm() / wanted.norm()
