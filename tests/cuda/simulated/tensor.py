"""The simulated device's tensors. Each wraps a CPU tensor, on which its operators run."""

import torch

from tests.cuda.simulated import rules, syncs

aten = torch.ops.aten
DEVICE, HOST = torch.device("cuda", 0), torch.device("cpu")
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_HALVES = (torch.float16, torch.bfloat16)


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        tensor = cls._make_wrapper_subclass(
            cls, values.shape, values.stride(), values.storage_offset(), dtype=values.dtype, device=DEVICE
        )
        if values.is_complex():
            torch._C._set_conj(tensor, values.is_conj())
        elif values.is_neg():
            torch._C._set_neg(tensor, True)
        tensor.held = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        if func is aten._has_compatible_shallow_copy_type.default:  # asked by `tensor.data = ...`
            return all(isinstance(each, cls) for each in args)
        call = Call(func, args, kwargs or {})
        rules.check(call)
        syncs.note(call)
        return call.run()

    # torch does the rest of these outside its dispatcher, on memory that the wrapper does not have.

    @property
    def data(self):
        return torch.Tensor.data.__get__(self)

    @data.setter
    def data(self, other):
        torch.Tensor.data.__set__(self, other)
        self.held = other.held

    def data_ptr(self):
        return self.held.data_ptr()

    def tolist(self):
        return self.detach().cpu().tolist()

    def numpy(self, *, force=False):
        if not force:
            raise rules.DeviceError("a tensor on cuda:0 cannot become a NumPy array")
        return self.detach().cpu().numpy(force=True)

    def __repr__(self):
        return f"DeviceTensor({self.held})"

    def __format__(self, spec):
        return format(self.detach().cpu(), spec)

    def __reduce_ex__(self, protocol):
        """A checkpoint gets the CPU's tensor."""
        return self.held.__reduce_ex__(protocol)


class Call:
    """One operator with its arguments, of which at least one is on the device."""

    def __init__(self, func, args, kwargs):
        self.func, self.args, self.kwargs = func, args, kwargs
        self.on_host, self._wrappers = [], {}
        self._host_args = self._unwrapped(args)
        self._host_kwargs = {name: self._unwrapped(value) for name, value in kwargs.items()}
        self.leaves_device = kwargs.get("device") is not None and kwargs["device"].type != "cuda"
        if not self.leaves_device and "device" in kwargs:
            self._host_kwargs["device"] = HOST
        self.indices = [each for each in args[1] if each is not None] if func.overloadpacket in _INDEXING else None

    def run(self):
        result = _STAND_INS.get(self.func, self.func)(*self._host_args, **self._host_kwargs)
        return result if self.leaves_device else self._wrapped(result)

    def _unwrapped(self, value):
        if isinstance(value, DeviceTensor):
            self._wrappers[id(value.held)] = value
            return value.held
        if isinstance(value, (list, tuple)):
            return [self._unwrapped(each) for each in value]
        if isinstance(value, torch.Tensor):
            self.on_host.append(value)
        return value

    def _wrapped(self, value):
        if isinstance(value, (list, tuple)):
            return type(value)(map(self._wrapped, value))
        if not isinstance(value, torch.Tensor):
            return value
        if self.func._schema.is_mutable:  # it gives back the argument that it wrote to
            if (written := self._wrappers.get(id(value))) is not None:
                if written.shape != value.shape or written.stride() != value.stride():
                    written.data = DeviceTensor(value)
                return written
            if any(value is each for each in self.on_host):
                return value
        if self.func.is_view and torch.is_inference_mode_enabled():  # a view is of the same kind as its base
            with torch.inference_mode(self.args[0].is_inference()):
                return DeviceTensor(value)
        return DeviceTensor(value)


def _softmax(func):
    """Only CUDA's kernel can widen float16 as it goes."""
    return lambda x, dim, half_to_float: func(x.float() if half_to_float else x, dim, False)


def _softmax_backward(func):
    return lambda grad, output, dim, input_dtype: func(grad, output, dim, grad.dtype).to(input_dtype)


def _summed_in_float32(func):
    """As tensor cores do. Most CPUs are also much quicker so."""

    def run(*args):
        dtype = args[0].dtype
        if dtype not in _HALVES or any(isinstance(each, torch.Tensor) and each.dtype != dtype for each in args):
            return func(*args)
        result = func(*(each.float() if isinstance(each, torch.Tensor) else each for each in args))
        if isinstance(result, tuple):
            return tuple(each if each is None else each.to(dtype) for each in result)
        return result.to(dtype)

    return run


_STAND_INS = {
    aten._to_copy.default: lambda x, **options: aten._to_copy(x, **{**options, "pin_memory": False}),
    **{op.default: _softmax(op) for op in (aten._softmax, aten._log_softmax)},
    **{op.default: _softmax_backward(op) for op in (aten._softmax_backward_data, aten._log_softmax_backward_data)},
    **{op.default: _summed_in_float32(op.default) for op in (aten.convolution, aten.convolution_backward)},
}
