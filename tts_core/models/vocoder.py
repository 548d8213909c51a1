"""A wrapper that runs any mel-to-waveform generator on long and batched input, in chunks."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.audio.config import MelConfig
from tts_core.audio.mel import log_mel
from tts_core.models.bigvgan import SmoothSnake
from tts_core.models.griffin_lim import GriffinLim
from tts_core.models.mel_fit import MelFit
from tts_core.runtime.compiling import bucket
from tts_core.runtime.tuned_inference import TunedNetwork

CHUNK_FRAMES = 2048  # a multiple of the period of the weightless vocoders' starting noise
_CHUNKS_TO_REPAY_COMPILING = 1000


class Vocoder(nn.Module):
    def __init__(self, generator: nn.Module, mel: MelConfig, context_frames: int) -> None:
        """`context_frames` must cover the receptive field of `generator` on each side of a sample."""
        super().__init__()
        self.generator, self.mel, self.context_frames = generator, mel, context_frames
        self.tuned: TunedNetwork | None = None

    @classmethod
    def griffin_lim(cls, mel: MelConfig) -> "Vocoder":
        generator = GriffinLim(mel)
        return cls(generator, mel, generator.context_frames)

    @classmethod
    def mel_fit(cls, mel: MelConfig) -> "Vocoder":
        generator = MelFit(mel)
        return cls(generator, mel, generator.context_frames)

    @torch.no_grad()
    def forward(self, mel: Tensor, num_frames: Tensor | None = None) -> Tensor:
        """Maps `mel` [batch, mels, frames] to audio [batch, 1, frames * hop], with zeros beyond each `num_frames`.

        The generator sees one chunk of one item at a time, with its context frames. So memory is bounded, padding has
        no effect on the output, and the chunks join exactly.
        """
        hop, context = self.mel.hop_length, self.context_frames
        audio = torch.zeros(len(mel), 1, mel.shape[-1] * hop, device=mel.device)
        for row, length in enumerate([mel.shape[-1]] * len(mel) if num_frames is None else num_frames.tolist()):
            for start in range(0, length, CHUNK_FRAMES):
                first, end = max(start - context, 0), min(start + CHUNK_FRAMES, length)
                piece = self._generate(mel[row : row + 1, :, first : min(end + context, length)])
                audio[row, :, start * hop : end * hop] = piece[0, :, (start - first) * hop : (end - first) * hop]
        return audio

    def compile_for_inference(self, min_calls: int = _CHUNKS_TO_REPAY_COMPILING) -> None:
        """Compiles BigVGAN's activations after `min_calls` chunks. Other generators have little to fuse."""
        if activations := [layer for layer in self.modules() if isinstance(layer, SmoothSnake)]:
            self.tuned = TunedNetwork(self.generator, activations, min_calls)

    def _generate(self, mel: Tensor) -> Tensor:
        """Returns the audio of one chunk.

        cuDNN plans its convolutions anew for each length, but padding would change the last samples. So the chunk is
        covered by two overlapping windows of a bucketed length, one from each of its ends.
        """
        if not self.tuned:
            return self.generator(mel)
        length, hop = mel.shape[-1], self.mel.hop_length
        half = (length + 1) // 2
        width = bucket(half + self.context_frames, per_octave=8)
        if width >= length:
            return self.tuned(mel.expand(2, -1, -1).contiguous())[:1]  # a batch of two, as below, to avoid recompiling
        first, second = self.tuned(torch.cat([mel[..., :width], mel[..., -width:]])).chunk(2)
        return torch.cat([first[..., : half * hop], second[..., (half - length) * hop :]], dim=-1)

    def resynthesize(self, audio: Tensor) -> Tensor:
        """Returns the copy synthesis of `audio` [samples]: its mel, vocoded back to a waveform."""
        whole = F.pad(audio, (0, -len(audio) % self.mel.hop_length))
        return self(log_mel(whole, self.mel).T[None])[0, 0, : len(audio)]
