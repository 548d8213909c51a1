"""Where to compute, and at what precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tts_core.base.errors import UserError
from tts_core.base.flags import Dtype
from tts_core.runtime.gpus import check_gpu_works, has_gpu


def wants_gpu(name: str) -> bool:
    """auto is the CPU only where there is no GPU. One that torch cannot use is an error."""
    if name != "cpu" and not torch.cuda.is_available() and has_gpu():
        check_gpu_works(0)
    return torch.cuda.is_available() if name == "auto" else name != "cpu"


def pick_device(name: str, local_rank: int = 0) -> torch.device:
    if not wants_gpu(name):
        return torch.device("cpu")
    kind, _, index = name.partition(":")
    if kind not in ("auto", "cuda") or not (index == "" or index.isdecimal()):
        raise UserError(f"--device {name}: use auto, cpu, cuda or cuda:N")
    number, count = int(index or 0) + local_rank, torch.cuda.device_count()
    # Slurm's --gpus-per-task shows each task only its own GPU, as number 0. Any further ranks that the task starts
    # itself have no GPU.
    if count == 1 and os.environ.get("SLURM_LOCALID") == str(local_rank):
        number = 0
    if number >= count:
        raise UserError(f"GPU {number} is needed, but {count} are visible: lower --world-size, or use --device cpu")
    check_gpu_works(number)
    # On an H100, torch prefers cuDNN's attention, which builds a plan for each new shape. Speech has a new shape in
    # every batch.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return torch.device("cuda", number)


def pick_dtype(name: Dtype, device: torch.device) -> torch.dtype:
    """Returns the named dtype. auto is float32 on a CPU, and bfloat16 on a GPU (float16 if it has no bfloat16)."""
    if name != "auto":
        return getattr(torch, {"bf16": "bfloat16", "fp16": "float16"}.get(name, name))  # icefall's spellings
    if device.type == "cpu":
        return torch.float32
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


@contextmanager
def exact_float32() -> Iterator[None]:
    """Turns off TF32 in cuDNN's convolutions and RNNs, since its rounding can change a discrete code."""
    before, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = before


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    mixed = dtype != torch.float32
    return torch.autocast(device.type, dtype if mixed else None, enabled=mixed)
