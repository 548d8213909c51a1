"""In place of the CUDA kernels that torch would reach before it sees a simulated tensor, or without one."""

import warnings
from functools import partial

import torch
from torch.utils._pytree import tree_map_only

from tests.cuda.simulated.rules import DeviceError, check_generator
from tests.cuda.simulated.tensor import HOST, DeviceTensor

aten = torch.ops.aten
# Each other factory makes an empty tensor, and fills it.
_FACTORIES = (aten.empty.memory_format, aten.empty_strided.default, aten._efficientzerotensor.default)


def register():
    """They stay registered while the result is alive."""
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings(action="ignore"):  # that they override torch's
        for func in _FACTORIES:
            library.impl(func, partial(_create, func), "CUDA")
        # These ask the GPU which of several kernels to use, before autograd records the one chosen.
        attention = aten.scaled_dot_product_attention.default
        library.impl(attention, partial(_on_host, attention), "AutogradCUDA")
        for func in (aten.lstm.input, aten.gru.input):
            library.impl(func, partial(_recurrent, func), "AutogradCUDA")
    return library


def _create(func, *args, **options):
    check_generator(func, options)
    return DeviceTensor(func(*args, **{**options, "device": HOST}))


class _Crossing(torch.autograd.Function):
    """From the device to the host or back, with no copy to count as a wait."""

    @staticmethod
    def forward(ctx, tensor):
        return tensor.held.clone() if tensor.is_cuda else DeviceTensor(tensor.detach().clone())

    backward = forward


def _on_host(func, *args, **kwargs):
    """So that autograd records the CPU's kernels."""

    def fetched(tensor):
        if not tensor.is_cuda:
            raise DeviceError(f"{func} got tensors on both cuda:0 and the CPU")
        return _Crossing.apply(tensor)

    args, kwargs = tree_map_only(torch.Tensor, fetched, (args, kwargs))
    return tree_map_only(torch.Tensor, _Crossing.apply, func(*args, **kwargs))


def _recurrent(func, *args):
    if torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda") != torch.float16:
        # A GPU does not refuse this, but loses small gradients without a word.
        raise DeviceError(f"{func} under autocast: cuDNN may run it in float16, with no loss scaling")
    return _on_host(func, *args)
