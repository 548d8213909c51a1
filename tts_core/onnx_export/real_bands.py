"""Mel fitting's Fourier transforms as real matrix products, since ONNX has no complex numbers and only a slow DFT."""

import copy
import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.models.bands import Bands


class RealBands(nn.Module):
    """`Bands` for a batch of one, by a Cooley-Tukey FFT of two stages, which takes a tenth of a dense DFT's work.

    With n_fft = rows * columns, the first stage transforms each column. Its input is real, so only the first half of
    the rows is kept. The second stage applies each row's twiddle factors and transforms it.

    A spectrum is [rows kept, real and imaginary, columns * frames]. Row r and column c hold the frequency r + rows * c,
    and those past the middle are mirror images. Frames come last, so that nothing needs transposing between stages.
    """

    def __init__(self, bands: Bands) -> None:
        super().__init__()
        self.n_fft, self.hop, self.overlap, self.level = bands.n_fft, bands.hop, bands.overlap, bands.level
        self._window, self._dual_window = bands.window[:, None].clone(), bands.dual_window[:, None].clone()
        n_fft = bands.n_fft
        self._columns = columns = max(size for size in range(1, math.isqrt(n_fft) + 1) if n_fft % size == 0)
        self._rows = rows = n_fft // columns
        self._kept = rows // 2 + 1
        row, column = torch.arange(self._kept)[:, None], torch.arange(columns)
        frequency = row + rows * column

        self._first = torch.stack(_unit_roots(row * torch.arange(rows), rows), dim=1).flatten(0, 1)
        real, imag = _unit_roots(frequency[..., None] * column, n_fft)
        self._second = torch.cat([torch.cat([real, -imag], dim=2), torch.cat([imag, real], dim=2)], dim=1)
        rows_stood_for = torch.where(2 * row % rows == 0, 1, 2)[..., None]
        self._second_inverse = (self._second.mT * rows_stood_for / n_fft).contiguous()
        self._first_inverse = self._first.T.contiguous()

        frequency = frequency.reshape(-1, 1)
        self._bin = frequency.minimum(n_fft - frequency)[:, 0]
        self._phase_sign = torch.where(2 * frequency > n_fft, -1.0, 1.0)
        self._filters = (bands.filters / self._bin.bincount()[:, None])[self._bin].T.contiguous()
        self._spread = bands.spread.T[self._bin]

    def stft(self, audio: Tensor) -> Tensor:
        spare = -self.n_fft % self.hop
        hops = (F.pad(audio, (0, spare)) if spare else audio).reshape(-1, self.hop).mT
        frames = torch.cat([hops[:, shift : shift - self.overlap or None] for shift in range(self.overlap + 1)])
        frames = (frames[: self.n_fft] if spare else frames) * self._window
        rows = (self._first @ frames.reshape(self._rows, -1)).reshape(self._kept, 2 * self._columns, -1)
        return (self._second @ rows).reshape(self._kept, 2, -1)

    def scaled(self, spectrum: Tensor, gain: Tensor) -> Tensor:
        return spectrum * gain[0].mT[self._bin].reshape(self._kept, 1, -1)

    def rotated(self, spectrum: Tensor, phase: Tensor) -> Tensor:
        phase = (phase[0].mT[self._bin] * self._phase_sign).reshape(self._kept, 1, -1)
        return spectrum * phase.cos() + torch.cat([-spectrum[:, 1:], spectrum[:, :1]], dim=1) * phase.sin()

    def fit(self, spectrum: Tensor, wanted: Tensor, max_gain: float = math.inf) -> Tensor:
        magnitude = spectrum.square().sum(dim=1).sqrt().reshape(len(self._bin), -1)
        gain = self._spread @ (wanted[0].mT / (self._filters @ magnitude + 1e-8)).clamp(max=max_gain)
        spectrum = (spectrum * gain.reshape(self._kept, 1, -1)).reshape(self._kept, 2 * self._columns, -1)
        rows = (self._second_inverse @ spectrum).reshape(2 * self._kept, -1)
        frames = (self._first_inverse @ rows).reshape(self.n_fft, -1) * self._dual_window
        spare = -self.n_fft % self.hop
        frames = F.pad(frames, (0, 0, 0, spare)) if spare else frames
        first, *others = (
            F.pad(frames[shift * self.hop : (shift + 1) * self.hop], (shift, self.overlap - shift))
            for shift in range(self.overlap + 1)
        )
        audio = sum(others, first).mT.reshape(1, -1)
        return audio[:, :-spare] if spare else audio


def with_real_bands(vocoder: nn.Module) -> nn.Module:
    """Returns a copy of `vocoder` that has `RealBands` wherever it had `Bands`."""
    replacements = {id(each): RealBands(each) for each in vocoder.modules() if isinstance(each, Bands)}
    return copy.deepcopy(vocoder, replacements)


def _unit_roots(powers: Tensor, order: int) -> tuple[Tensor, Tensor]:
    angle = -2 * math.pi * powers.double() / order
    return angle.cos().float(), angle.sin().float()
