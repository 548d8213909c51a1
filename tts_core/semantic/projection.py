"""The directions of a speech encoder's features that tell sounds apart, by linear discriminant analysis (LDA).

The features also hold the speaker, and in Whisper the position. Plain k-means spends most of its codes on those.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from tts_core.base.errors import require

_PARTS = 3  # of each sound, as in a recogniser's states: its start, its middle and its end
_MAX_DIMS = 48

Alignment = tuple[Sequence[str], Sequence[int]]
"""A recording's phonemes or letters, and the frames of each."""


def phonetic_projection(features: Tensor, alignments: Sequence[Alignment], lengths: Sequence[int]) -> Tensor:
    """Returns [width, dims] for `features` [tokens, width], of which each recording has one of `lengths`."""
    states = [state for each, length in zip(alignments, lengths, strict=True) for state in _states(each, length)]
    analysis = require("sklearn.discriminant_analysis", "llm").LinearDiscriminantAnalysis()
    return torch.from_numpy(analysis.fit(features.numpy(), states).scalings_[:, :_MAX_DIMS]).float().contiguous()


def _states(alignment: Alignment, num_tokens: int) -> list[str]:
    """Names the part of a sound that lies at the middle of each token."""
    sounds, frames = alignment[0], torch.tensor(alignment[1])
    ends = frames.cumsum(dim=0)
    middles = (torch.arange(num_tokens) + 0.5) * ends[-1] / num_tokens
    index = torch.searchsorted(ends, middles)
    parts = (_PARTS * (ends[index] - middles) / frames[index]).long()
    return [f"{sounds[each]}{part}" for each, part in zip(index.tolist(), parts.tolist(), strict=True)]
