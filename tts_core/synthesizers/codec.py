"""A SpeechTokenizer bundle, ready to encode and decode."""

from pathlib import Path

import torch
from torch import Tensor

from tts_core.audio.io import read_audio
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Bundle
from tts_core.runtime.devices import exact_float32
from tts_core.semantic.speech_tokenizer import codec_for_inference
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.resynthesis import Resynthesizer

MAX_DURATION_S = 600.0
"""The longest recording. The LSTMs run over all of it, so it cannot be encoded in pieces."""


class Codec:
    """A SpeechTokenizer codec, as returned by `tts_core.load_codec`.

    It takes one recording at a time, because padding would change the codes. `audio` is a file, or a mono waveform
    [samples] at `sample_rate`. RVQ layers count from 0, and layer 0 is the semantic layer.
    """

    def __init__(self, bundle: Bundle, device: torch.device) -> None:
        self._model, self._device = codec_for_inference(bundle).to(device), device
        self.arch, self.sample_rate = self._model.arch, self._model.arch.sample_rate

    @exact_float32()
    def encode(self, audio: str | Path | Tensor, first_layer: int = 0, num_layers: int | None = None) -> Tensor:
        """Returns the RVQ codes [layers, frames], by default for all layers from `first_layer` on."""
        layers = self._layers(first_layer, num_layers)
        return self._model.encode(self.samples(audio)[None].to(self._device))[layers, 0].cpu()

    def features(self, audio: str | Path | Tensor, first_layer: int = 0, num_layers: int | None = None) -> Tensor:
        """Returns the codebook vectors of the codes that `encode` gives, [layers, frames, dimension]."""
        codes = self.encode(audio, first_layer, num_layers).to(self._device)
        return self._model.quantizer.vectors(codes, first_layer).cpu()

    def decode(self, codes: Tensor, first_layer: int = 0, num_samples: int | None = None) -> Tensor:
        """Decodes codes [layers, frames] into a waveform [samples].

        Without the original's `num_samples`, the length is rounded up to whole frames.
        """
        arch = self.arch
        if codes.ndim != 2 or not codes.numel() or codes.is_floating_point() or codes.is_complex():
            raise UserError(f"codes must be integers of shape [layers, frames], not {codes.dtype} {list(codes.shape)}")
        self._layers(first_layer, len(codes))
        codes, num_frames = codes.long(), codes.shape[1]
        if codes.min() < 0 or codes.max() >= arch.codebook_size:
            raise UserError(f"this model's codes are 0 to {arch.codebook_size - 1}, not {codes.min()} to {codes.max()}")
        _check_duration(num_frames * arch.frame_shift_s)
        if num_samples is not None and arch.num_frames(num_samples) != num_frames:
            raise UserError(f"{num_samples} samples make {arch.num_frames(num_samples)} frames, not {num_frames}")
        return self._model.decode(codes[:, None].to(self._device), first_layer)[0, :num_samples].cpu()

    def samples(self, audio: str | Path | Tensor) -> Tensor:
        """Returns `audio` as the validated mono waveform [samples] that `encode` takes in."""
        if not isinstance(audio, Tensor):
            return read_audio(Path(audio), self.sample_rate, MAX_DURATION_S)
        if audio.ndim != 1 or not len(audio) or not audio.is_floating_point() or not audio.isfinite().all():
            raise UserError(f"audio must be finite floats of shape [samples], not {audio.dtype} {list(audio.shape)}")
        _check_duration(len(audio) / self.sample_rate)
        return audio.detach().float()

    def _layers(self, first: int, count: int | None) -> slice:
        total = self.arch.n_q
        end = total if count is None else first + count
        if not 0 <= first < end <= total:
            asked = f"layer {first}" if count is None else f"{count} layers from layer {first}"
            raise UserError(f"this model has layers 0 to {total - 1}, so it cannot give or take {asked}")
        return slice(first, end)


def codec_resynthesizer(bundle: Bundle, config: SpeakConfig, device: torch.device) -> Resynthesizer:
    """Returns a synthesizer that encodes and decodes with the first `num_layers` RVQ layers, or with all of them."""
    codec, num_layers = Codec(bundle, device), config.num_layers
    if num_layers is not None and not 1 <= num_layers <= codec.arch.n_q:
        raise UserError(f"--num-layers must be from 1 to {codec.arch.n_q} for {bundle.source}, not {num_layers}")

    def transform(audio: Tensor) -> Tensor:
        return codec.decode(codec.encode(audio, num_layers=num_layers))

    return Resynthesizer(transform, codec.sample_rate, device, MAX_DURATION_S, ("num_layers",))


def _check_duration(duration_s: float) -> None:
    if duration_s > MAX_DURATION_S + 1e-6:
        raise UserError(f"the audio lasts {duration_s:.0f} s; the limit is {MAX_DURATION_S:g} s: split it")
