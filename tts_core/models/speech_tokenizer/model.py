"""The encoder, the quantizer and the decoder together."""

from typing import NamedTuple

from torch import Tensor, nn

from tts_core.models.layers import length_mask
from tts_core.models.speech_tokenizer.architecture import CodecArchitecture
from tts_core.models.speech_tokenizer.quantizer import ResidualQuantizer
from tts_core.models.speech_tokenizer.seanet import Residual, build_decoder, build_encoder


class Reconstruction(NamedTuple):
    audio: Tensor
    """[batch, samples], silent in the padding."""
    semantic: Tensor
    """The teacher's features as predicted from the first RVQ layer, [batch, frames, semantic_dimension]."""
    commitment: Tensor


class SpeechTokenizer(nn.Module):
    def __init__(self, arch: CodecArchitecture) -> None:
        super().__init__()
        self.arch = arch
        self.encoder, self.decoder = build_encoder(arch), build_decoder(arch)
        self.quantizer = ResidualQuantizer(arch.n_q, arch.codebook_size, arch.dimension)
        same_width = arch.dimension == arch.semantic_dimension
        self.transform = nn.Identity() if same_width else nn.Linear(arch.dimension, arch.semantic_dimension)

    def forward(self, audio: Tensor, num_samples: Tensor, may_start: bool = True) -> Reconstruction:
        """Reconstructs `audio` [batch, samples].

        While `may_start` is false, a new model trains without its quantizer.
        """
        latent = self.encoder(audio[:, None]).mT
        real_frames = length_mask(num_samples / self.arch.hop_length, latent.shape[1])
        quantized = self.quantizer(latent, real_frames, may_start)
        output = self.decoder(quantized.total.mT)[:, 0, : audio.shape[1]].float()
        output = output * length_mask(num_samples, audio.shape[1])
        return Reconstruction(output, self.transform(quantized.first).float(), quantized.commitment)

    def blocks(self) -> list[nn.Module]:
        """Returns the residual blocks to compile. torch.compile does not support the LSTMs."""
        return [layer for layer in self.modules() if isinstance(layer, Residual)]

    def hidden_matrices(self) -> list[nn.Parameter]:
        """Returns the weights that Muon updates: all convolution kernels except those that touch the waveform."""
        inner = [*self.encoder[1:].named_parameters(), *self.decoder[:-1].named_parameters()]
        return [weight for name, weight in inner if name.endswith("weight.original1")]

    def encode(self, audio: Tensor) -> Tensor:
        """Encodes audio [batch, samples] to codes [layers, batch, frames].

        The audio must not be padded, since the LSTM would carry the padding into every frame.
        """
        return self.quantizer.encode(self.encoder(audio[:, None]).mT)

    def decode(self, codes: Tensor, first_layer: int = 0) -> Tensor:
        """Decodes codes [layers, batch, frames] to audio [batch, frames * hop]."""
        return self.decoder(self.quantizer.vectors(codes, first_layer).sum(dim=0).mT)[:, 0]
