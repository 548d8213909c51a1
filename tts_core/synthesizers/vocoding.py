"""Mel to waveform: the last step of every model that generates a mel spectrogram."""

from functools import cached_property

import torch
from torch import Tensor

from tts_core.audio.config import MelConfig
from tts_core.audio.mel import log_mel
from tts_core.checkpoint.bundle import weights_digest
from tts_core.infer.request import Request
from tts_core.pretrained.vocoders import checked_for, load_vocoder, vocoder_for_inference
from tts_core.runtime.compiling import wants_compiling
from tts_core.runtime.devices import autocast
from tts_core.specs.vocoder import VOCODER_FOLDER, StoredVocoder
from tts_core.synthesizers.recordings import load_recording


class Vocoding:
    def __init__(
        self, name: str | StoredVocoder, mel: MelConfig, device: torch.device, compile: bool | None = False
    ) -> None:
        """`name` is anything that --vocoder takes, or the vocoder that a bundle holds."""
        if isinstance(name, str):
            network, self._name = load_vocoder(name, mel), name
        else:
            network, self._name = vocoder_for_inference(checked_for(mel, name)), VOCODER_FOLDER
        self.network, self._device = network.to(device), device
        if wants_compiling(compile, device):
            self.network.compile_for_inference()

    @cached_property
    def fingerprint(self) -> str:
        return f"{self._name} {weights_digest(self.network.state_dict())}"

    def __call__(self, mel: Tensor) -> Tensor:
        """Vocodes a mel [frames, mels] into a waveform [samples] on the CPU.

        There is no batching, because padding would leak into the vocoder's convolutions.
        """
        with autocast(self._device, torch.float32):
            return self.network(mel.to(self._device).T[None])[0, 0].cpu()

    def floor(self, request: Request) -> dict[str, Tensor]:
        """Returns the request's ground-truth audio as `recording`, and passed through this vocoder as `floor`.

        The dict is empty if the request has no such recording.
        """
        if request.reference_audio is None:
            return {}
        mel = self.network.mel
        recording = load_recording(request.reference_audio, mel.sample_rate)
        return {"floor": self(log_mel(recording, mel)), "recording": recording}
