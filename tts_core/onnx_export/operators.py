"""Stand-ins for the operators that the exporter lacks, or that onnxruntime runs slowly. The models stay as they are."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode


class OnnxOperators(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return _STAND_INS.get(func, func)(*args, **(kwargs or {}))


def _searchsorted(bounds: Tensor, values: Tensor, right: bool) -> Tensor:
    assert right
    return (bounds[:, None] <= values[..., None]).float().sum(dim=-1).long()


def _repeat_interleave(x: Tensor, repeats: int, dim: int) -> Tensor:
    """The exporter's own adds the rank to a negative `dim` in place, and so changes every -1 in the graph."""
    assert dim == -1
    return torch.stack([x] * repeats, dim=x.ndim).flatten(x.ndim - 1)


def _sinc(x: Tensor) -> Tensor:
    angle = (math.pi * x).abs().clamp(min=1e-10)
    return angle.sin() / angle


def _mish(x: Tensor, inplace: bool = False) -> Tensor:
    """onnxruntime has fast code for the sigmoid, and none for the softplus."""
    squared = (-x).sigmoid().square()
    return x * (1 - squared) / (1 + squared)


def _layer_norm(x: Tensor, shape: Sequence[int], *args: Any, **kwargs: Any) -> Tensor:
    return F.layer_norm(x, [int(size) for size in shape], *args, **kwargs)


def _attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    scores = (query * int(query.shape[-1]) ** -0.5) @ key.transpose(2, 3)
    return (scores + (mask.float() - 1) * 1e9).softmax(dim=-1) @ value


def _where(condition: Tensor, first: Tensor | float, second: Tensor | float) -> Tensor:
    dtype = torch.result_type(first, second)
    first, second = (each if isinstance(each, Tensor) else torch.tensor(each, dtype=dtype) for each in (first, second))
    return torch.where(condition, first, second)


def _irfft(spectrum: Tensor, size: int) -> Tensor:
    """Takes the real parts followed by the imaginary ones, which is what stands in for `torch.complex`."""
    ones = np.eye(size // 2 + 1)  # in NumPy, whose work is not traced
    return spectrum @ torch.from_numpy(np.fft.irfft(np.concatenate([ones, 1j * ones]), size).astype(np.float32))


_STAND_INS: dict[Any, Callable[..., Any]] = {
    Tensor.mT.__get__: lambda x: x.transpose(x.ndim - 2, x.ndim - 1),  # type: ignore[attr-defined]
    Tensor.diff: lambda x: x[..., 1:] - x[..., :-1],
    Tensor.double: Tensor.float,  # onnxruntime-web's WebGPU build has no float64
    Tensor.frac: lambda x: x - x.long().float(),
    Tensor.log: lambda x: x.float().log(),
    Tensor.repeat_interleave: _repeat_interleave,
    Tensor.sinc: _sinc,
    torch.addcmul: lambda x, first, second: x + first * second,
    torch.lerp: lambda start, end, weight: start + weight * (end - start),
    torch.searchsorted: _searchsorted,
    torch.where: _where,
    torch.complex: lambda real, imag: torch.cat([real, imag], dim=-1),
    torch.fft.irfft: _irfft,
    F.layer_norm: _layer_norm,
    F.mish: _mish,
    F.scaled_dot_product_attention: _attention,
}
