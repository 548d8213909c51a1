"""The last step of an inverse STFT."""

import torch
import torch.nn.functional as F
from torch import Tensor


def overlap_add(frames: Tensor, hop: int) -> Tensor:
    """Returns the overlap-add of `frames` [batch, frames, window] at a spacing of `hop`, with trailing zeros."""
    parts = F.pad(frames, (0, -frames.shape[-1] % hop)).split(hop, dim=-1)
    shifted = [F.pad(part, (0, 0, number, len(parts) - number)) for number, part in enumerate(parts)]
    return torch.stack(shifted).sum(dim=0).flatten(1)
