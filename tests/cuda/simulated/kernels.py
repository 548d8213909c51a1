"""In place of the CUDA kernels that torch would reach before it sees a simulated tensor, or without one."""

import warnings
from functools import partial
from itertools import pairwise

import torch
import torch.nn.functional as F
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


def varlen_attn(query, key, value, cu_seq_q, cu_seq_k, max_q, max_k, *, scale=None, window_size=(-1, -1)):
    """torch.nn.attention.varlen's, on [tokens, heads, width]. Rows after the last sequence come out as NaN, since
    flash attention never writes them."""
    if {query.dtype, key.dtype, value.dtype} not in ({torch.float16}, {torch.bfloat16}):
        raise DeviceError("flash attention takes one dtype, float16 or bfloat16")
    if not cu_seq_q.dtype == cu_seq_k.dtype == torch.int32:
        raise DeviceError("flash attention takes the sequences' bounds as int32")

    def attend(query, key, value, query_bounds, key_bounds):
        if query_bounds.diff().max() > max_q or key_bounds.diff().max() > max_k:
            raise DeviceError("a sequence is longer than flash attention was told")
        output = torch.full_like(query, torch.nan)
        for queries, keys in zip(_slices(query_bounds), _slices(key_bounds), strict=True):
            q, k, v = (each.transpose(0, 1).float() for each in (query[queries], key[keys], value[keys]))
            mask = _window(q.shape[1], k.shape[1], *window_size)
            output[queries] = F.scaled_dot_product_attention(q, k, v, mask, scale=scale).transpose(0, 1)
        return output

    return _on_host(attend, query, key, value, cu_seq_q, cu_seq_k)


def _slices(bounds):
    return [slice(*pair) for pair in pairwise(bounds.tolist())]


def _window(num_queries, num_keys, left, right):
    """The last query stands at the last key, and -1 is no limit."""
    ahead = torch.arange(num_keys) - torch.arange(num_keys - num_queries, num_keys)[:, None]
    return ((left < 0) | (ahead >= -left)) & ((right < 0) | (ahead <= right))
