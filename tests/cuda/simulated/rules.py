"""What a GPU refuses, although the CPU underneath would do it."""

import torch

aten = torch.ops.aten
# Besides pointwise operators, these take a CPU tensor with no axes as a plain number.
_TAKE_NUMBERS = (
    aten.fill_,
    aten.masked_fill_,
    aten.index_fill_,
    aten.index_put,
    aten.index_put_,
    aten._index_put_impl_,
)


class DeviceError(RuntimeError):
    pass


def check(call):
    check_generator(call.func, call.kwargs)
    if call.on_host and call.func is not aten.copy_.default:
        _check_devices(call)


def check_generator(func, kwargs):
    if kwargs.get("generator") is not None:
        raise DeviceError(f"{func} draws on cuda:0, but its generator is on the CPU")


def _check_devices(call):
    func, first = call.func, call.args[0]
    takes_numbers = (
        torch.Tag.pointwise in func.tags or func.overloadpacket in _TAKE_NUMBERS or "_foreach" in func.name()
    )
    for tensor in call.on_host:
        is_index = any(tensor is index for index in call.indices or ())
        is_target = tensor is first and (func._schema.is_mutable or call.indices is not None)
        if is_target or not (is_index or (takes_numbers and tensor.ndim == 0)):
            raise DeviceError(f"{func} got tensors on both cuda:0 and the CPU")
