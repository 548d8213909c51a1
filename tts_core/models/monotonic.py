"""Monotonic alignment search (Kim et al., 2020)."""

import numpy as np
import torch
from torch import Tensor


def monotonic_alignment_search(scores: Tensor, num_frames: Tensor, num_tokens: Tensor) -> Tensor:
    """Returns the durations [batch, tokens] of the best monotonic path through `scores` [batch, frames, tokens].

    The path visits every token in order, so each item needs at least as many frames as tokens. The search runs in NumPy
    whatever the device, since one frame's step is too little work for a kernel launch. It synchronises with the GPU
    once.
    """
    # The blocking copy below also completes this one.
    lengths = torch.stack([num_frames, num_tokens]).to("cpu", non_blocking=True)
    by_frame = scores.detach().float().transpose(0, 1).contiguous().cpu().numpy()
    frame_counts, token_counts = lengths.numpy()
    by_frame = by_frame[..., : token_counts.max()]
    frames, batch, tokens = by_frame.shape
    best = np.full((batch, 1 + tokens), -np.inf, dtype=np.float32)  # column 0 stands before the first token
    best[:, 1] = by_frame[0, :, 0]
    entered = np.zeros((frames, batch, tokens), dtype=bool)
    for frame in range(1, frames):
        np.greater(best[:, :-1], best[:, 1:], out=entered[frame])
        np.add(np.maximum(best[:, :-1], best[:, 1:]), by_frame[frame], out=best[:, 1:])

    real = np.arange(frames)[:, None] < frame_counts
    entered &= real[..., None]
    items, token = np.arange(batch), token_counts - 1
    path = np.empty((frames, batch), dtype=np.int64)
    for frame in reversed(range(frames)):
        path[frame] = token
        token = token - entered[frame, items, token]
    durations = torch.zeros(batch, scores.shape[2], dtype=torch.long)
    durations.scatter_add_(1, torch.from_numpy(path.T), torch.from_numpy(real.T).long())
    return durations.to(scores.device, non_blocking=True)
