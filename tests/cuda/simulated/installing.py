"""Making cuda:0 the simulated device, for the rest of this process."""

import huggingface_hub.constants
import torch
from torch import nn
from torch.optim import optimizer
from torch.utils import _foreach_utils

from tests.cuda.simulated import kernels
from tests.cuda.simulated.backward import backward
from tests.cuda.simulated.tensor import DeviceTensor

_kept_alive = []


def install():
    torch.set_num_threads(1)
    huggingface_hub.constants.HF_HUB_OFFLINE = True  # as on many a cluster's GPU nodes
    _answer_for_the_driver()
    _kept_alive.append(kernels.register())
    DeviceTensor.backward = backward
    for module in (optimizer, _foreach_utils):  # or the optimizers and clipping would not take a GPU's path
        module._foreach_supported_types.append(DeviceTensor)
    _keep_parameters_when_moving()


def _answer_for_the_driver():
    """As for one H100. `is_available` stays false, so that other libraries leave the device alone: name it cuda:0."""
    torch._C._ensureCUDADeviceGuardSet()  # these two are how torch's fake tensors do without a GPU
    torch._C._set_only_lift_cpu_tensors(True)
    torch.cuda._lazy_init = lambda: None
    torch.cuda.device_count = lambda: 1
    torch.cuda.set_device = lambda _device: None
    torch.cuda.get_device_capability = lambda device=None: (9, 0)
    torch.cuda.is_current_stream_capturing = lambda: False
    torch.cuda.is_bf16_supported = lambda including_emulation=True: True
    torch.cuda.amp.common.amp_definitely_not_available = lambda: False
    torch.backends.cudnn.enabled = False


def _keep_parameters_when_moving():
    """`Module.to` keeps each parameter's identity, on which tied weights and lists of weights rely. For a subclass
    of Tensor it would make new ones, so they are changed in place before it looks."""
    apply = nn.Module._apply

    def apply_in_place(module, convert, recurse=True):
        for weight in module.parameters(recurse=False):
            if (moved := convert(weight.detach())).device != weight.device:
                moved = nn.Parameter(moved, weight.requires_grad)
                torch._C._swap_tensor_impl(weight, moved)
                weight.__class__, weight.__dict__ = type(moved), {**vars(weight), **vars(moved)}
        return apply(module, convert, recurse)

    nn.Module._apply = apply_in_place
