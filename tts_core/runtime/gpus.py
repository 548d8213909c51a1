"""Stopping a job whose GPUs this build of torch cannot use. Left alone, torch would only warn, and take the CPU."""

import os
import re
from pathlib import Path
from typing import NoReturn

import torch

from tts_core.base.errors import UserError, first_line

_ROOT = Path("/")
_DEVICE_FILES = ("dev/nvidia[0-9]*", "usr/lib/wsl/lib/nvidia-smi")  # under WSL, a card has no file of its own
_NONE_VISIBLE = ("", "-1", "NoDevFiles")  # the last is Slurm's, for a job without GPUs


def has_gpu() -> bool:
    """Returns whether the job or the machine has a GPU that the user has not hidden, whatever torch makes of it."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in _NONE_VISIBLE:
        return False
    files = (path for pattern in _DEVICE_FILES for path in _ROOT.glob(pattern))
    # Where a cluster fences its jobs, the cards of other jobs cannot be read.
    return os.environ.get("SLURM_GPUS_ON_NODE", "0") != "0" or any(os.access(path, os.R_OK) for path in files)


def check_gpu_works(number: int) -> None:
    """Raises a UserError unless the driver starts, and torch has kernels for the card."""
    try:
        major, minor = torch.cuda.get_device_capability(number)
    except (RuntimeError, AssertionError) as error:  # the second is from a build without CUDA
        _refuse(first_line(error).split(". ")[0])
    # Machine code runs on the later cards of its own generation, and PTX on every later card. ROCm lists neither.
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if built and not any(
        (int(first), int(second)) <= (major, minor) and (kind == "compute" or int(first) == major)
        for kind, first, second in built
    ):
        known = ", ".join(f"{first}.{second}" for kind, first, second in built if kind == "sm")
        _refuse(f"the card has compute capability {major}.{minor}, and this build is for {known}")


def _refuse(cause: str) -> NoReturn:
    raise UserError(
        f"torch {torch.__version__} cannot use the GPU: {cause}. Install a build that can, such as the one for "
        "CUDA 12.6 with an older driver or card: see docs/installing.md.\n"
        'To use the CPU instead, give --device cpu, or export CUDA_VISIBLE_DEVICES="" for all the steps of a recipe'
    )
