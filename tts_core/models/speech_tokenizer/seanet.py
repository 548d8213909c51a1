"""The SEANet encoder and decoder. All layers take and return [batch, channels, time]."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from tts_core.models.speech_tokenizer.architecture import CodecArchitecture

_OUTER_KERNEL = 7
# Speech has an RMS near 0.1. With these gains and zero biases, a new network starts with unit-scale activations and a
# quiet output. With PyTorch's default initialisation, the biases swamp the signal and a small model never learns.
_INPUT_GAIN, _OUTPUT_GAIN = 8.0, 0.05


def build_encoder(arch: CodecArchitecture) -> nn.Sequential:
    """Returns the encoder, which maps [batch, 1, samples] to [batch, dimension, ceil(samples / hop)]."""
    width = arch.n_filters
    layers: list[nn.Module] = [_Conv(1, width, _OUTER_KERNEL, gain=_INPUT_GAIN)]
    for stride in reversed(arch.strides):
        layers += [*_residuals(arch, width), _activation(arch, width), _Conv(width, 2 * width, 2 * stride, stride)]
        width *= 2
    if arch.lstm_layers:
        layers.append(_Recurrent(width, arch.lstm_layers, arch.bidirectional))
        width *= 2 if arch.bidirectional else 1
    return nn.Sequential(*layers, _activation(arch, width), _Conv(width, arch.dimension, _OUTER_KERNEL))


def build_decoder(arch: CodecArchitecture) -> nn.Sequential:
    """Returns the decoder, which maps [batch, dimension, frames] to [batch, 1, frames * hop]."""
    width = arch.n_filters * 2 ** len(arch.strides)
    layers: list[nn.Module] = [_Conv(arch.dimension, width, _OUTER_KERNEL)]
    if arch.lstm_layers:
        layers.append(_Recurrent(width, arch.lstm_layers, bidirectional=False))
    for stride in arch.strides:
        layers += [_activation(arch, width), _Upsample(width, width // 2, stride), *_residuals(arch, width // 2)]
        width //= 2
    return nn.Sequential(*layers, _activation(arch, width), _Conv(width, 1, _OUTER_KERNEL, gain=_OUTPUT_GAIN))


class _Conv(nn.Conv1d):
    """A weight-normalised convolution with reflection padding, so that n positions give ceil(n / stride)."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1, gain: float = 1.0
    ) -> None:
        super().__init__(inputs, outputs, kernel, stride, dilation=dilation)
        self.overlap = (kernel - 1) * dilation + 1 - stride
        _init_weight_norm(self, gain)

    def forward(self, x: Tensor) -> Tensor:
        right = self.overlap // 2
        return super().forward(_reflect(x, self.overlap - right, right + -x.shape[-1] % self.stride[0]))


class _Upsample(nn.ConvTranspose1d):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__(inputs, outputs, 2 * stride, stride)
        _init_weight_norm(
            self, math.sqrt(stride / 2)
        )  # here the norm is an input channel's, spread over `stride` outputs

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        stride = self.stride[0]
        return super().forward(x).narrow(-1, stride - stride // 2, x.shape[-1] * stride)


class Residual(nn.Module):
    def __init__(self, arch: CodecArchitecture, width: int, dilation: int) -> None:
        super().__init__()
        self.block = nn.Sequential(
            _activation(arch, width),
            _Conv(width, width // 2, arch.residual_kernel_size, dilation=dilation),
            _activation(arch, width // 2),
            _Conv(width // 2, width, 1, gain=0.5),
        )
        self.shortcut = _Conv(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.shortcut(x) + self.block(x)


class _Recurrent(nn.Module):
    """An LSTM with a skip connection. Two directions double the channels."""

    def __init__(self, width: int, num_layers: int, bidirectional: bool) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width, num_layers, bidirectional=bidirectional)

    def forward(self, x: Tensor) -> Tensor:
        x = x.permute(2, 0, 1).float()
        # Under autocast, cuDNN's LSTM may run in float16 whatever the dtype.
        with torch.autocast(x.device.type, enabled=False):
            output = self.lstm(x)[0]
        return (output + x.repeat(1, 1, 2 if self.lstm.bidirectional else 1)).permute(1, 2, 0)


class _Snake(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.alpha = nn.Parameter(torch.ones(1, width, 1))

    def forward(self, x: Tensor) -> Tensor:
        return x + (self.alpha * x).sin().square() / (self.alpha + 1e-9)


class _Elu(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if self.training and x.is_cpu and x.dtype == torch.float32 and not torch.compiler.is_compiling():
            return EluFromExp.apply(x)
        return F.elu(x)


class EluFromExp(torch.autograd.Function):
    """ELU through exp. PyTorch's own CPU kernel uses expm1, which takes nearly half of a small codec's update."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        slope = x.clamp(max=0).exp_()
        context.save_for_backward(slope)
        return (slope - 1).add_(x.relu())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return gradient * context.saved_tensors[0]


def _activation(arch: CodecArchitecture, width: int) -> nn.Module:
    return _Snake(width) if arch.activation == "Snake" else _Elu()


def _residuals(arch: CodecArchitecture, width: int) -> list[nn.Module]:
    return [Residual(arch, width, arch.dilation_base**index) for index in range(arch.n_residual_layers)]


def _init_weight_norm(conv: nn.Conv1d | nn.ConvTranspose1d, gain: float) -> None:
    assert conv.bias is not None
    nn.init.zeros_(conv.bias)
    nn.init.constant_(weight_norm(conv).get_parameter("parametrizations.weight.original0"), gain)


def _reflect(x: Tensor, left: int, right: int) -> Tensor:
    if shortfall := max(0, max(left, right) + 1 - x.shape[-1]):  # too short to reflect, so zero-pad it first
        return _reflect(F.pad(x, (0, shortfall)), left, right)[..., :-shortfall]
    return F.pad(x, (left, right), mode="reflect") if left or right else x
